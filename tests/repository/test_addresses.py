"""The repository names no registry's host: the build asks the registries' own clients."""

import importlib
import re
import subprocess
from urllib.parse import urlsplit

import pytest

from tests.support import ROOT


def pypi_hosts():
    index = importlib.import_module("pip._internal.models.index").PyPI
    return [urlsplit(index.simple_url).hostname, index.file_storage_domain]


def conda_hosts():
    command = ["bash", "-c", "source scripts/tools.sh; echo $conda_client; default_conda"]
    answer = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.splitlines()
    if not answer[0]:
        pytest.skip("there is no conda client to ask")
    return [urlsplit(answer[1]).hostname]


def spellings(host):
    """The host's domain in any case, with its dot escaped, encoded or between string pieces."""
    name, suffix = host.split(".")[-2:]
    dot = r"""[\\\["' +]*(\.|%2e|&#46;|x2e|u002e)[\]"' +]*"""
    return re.compile(rf"{name}{dot}{suffix}\b".encode(), re.IGNORECASE)


@pytest.mark.parametrize("text", ["a.Wheels.example", r"wheels\.example", '"wheels" ".example"'])
def test_other_spellings_are_recognised(text):
    assert spellings("files.wheels.example").search(text.encode())


@pytest.mark.parametrize("hosts", [pypi_hosts, conda_hosts])
def test_no_tracked_file_names_a_registry(hosts):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")
    patterns = [spellings(host) for host in hosts()]
    found = [
        name
        for name in names
        if (ROOT / name).is_file()
        and any(pattern.search((ROOT / name).read_bytes()) for pattern in patterns)
    ]
    assert found == []
