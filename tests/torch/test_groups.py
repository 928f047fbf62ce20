"""Advice about torch leaves every request in its group."""

import re
import tomllib

import pytest

from tests.support.torch_sources import torch_wheel
from tests.torch.support import A100, PIN, X86, refusal, run_suggested_command

OLD_DRIVER = {**X86, "cuda": "11.8"}
OLDER = {"pypi": ["torch==2.7.1"]}
OWN_DEV = {"groups": {"dev": {"pypi": ["numpy"]}}}


@pytest.mark.parametrize(
    ("target", "settings", "lines", "has_torch"),
    [
        (OLD_DRIVER, {"groups": {"train": {"pypi": PIN}}}, {"groups": {"train": OLDER}}, False),
        (OLD_DRIVER | OWN_DEV, {"pypi": PIN}, OLDER, True),
        (OLD_DRIVER, {"pypi": PIN, "groups": {"dev": {"pypi": ["torch>=2"]}}}, OLDER, True),
        (
            {"platform": "linux-ppc64le", "glibc": "2.34"},
            {"groups": {"train": {"conda": ["pytorch==2.10.0"]}}},
            {"groups": {"train": {"pypi": PIN}}},
            False,
        ),
    ],
)
def test_the_lines_keep_each_group(project, torch_sources, target, settings, lines, has_torch):
    message = refusal(project, target, **settings)
    block = re.search(r"(^ *(\[targets\..*\]|[\w-]+ = .*)\n)+", message, re.MULTILINE)[0]
    assert tomllib.loads(block) == {"targets": {"t": lines}}

    project.manifest(targets={"t": target | lines}, **settings)
    project.run("lock")
    names = {each["name"] for each in project.run("list", "--json", "--no-dev").json}
    assert ("torch" in names) == has_torch
    assert "numpy" not in names


def test_the_command_keeps_torch_in_its_group(project, torch_sources):
    lab = project.index("lab").add(torch_wheel("2.10.0+cpu"))
    sources = {"indexes": ["lab", "pypi"], "sources": {"lab": lab.url}}
    message = refusal(project, A100, groups={"gpu": {"pypi": PIN}}, **sources)
    run_suggested_command(project, message.partition("the fault lies")[0])
    section = project.read_lock()["target"]["t"]
    assert section["groups"]["gpu"]["pypi"] == ["torch==2.10.0+cpu"]
    assert "pypi" not in section
