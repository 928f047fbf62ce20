"""Conflicts on conda-forge's own repodata name only what takes part, and their hints work."""

import os
import re
import tomllib
from pathlib import Path

import pytest

pytestmark = [pytest.mark.real, pytest.mark.conflicts]

LINES = Path(__file__).with_name("conflicts.txt").read_text().splitlines()
CONFLICTS = [line for line in LINES if not line.startswith("#")]


def lock(project, specs, expect=0, **target):
    project.lock_path.unlink(missing_ok=True)
    project.manifest(python="", conda=specs, targets={"cpu": {"platform": "linux-64", **target}})
    return project.run("lock", expect=expect).stderr


def after(changes, specs):
    """The requests, once a hint's changes have been made."""
    by_name = {re.split("[<=> ]", spec)[0]: spec for spec in specs}
    found = re.findall(r"(?:change|remove) `([^ `]+)[^`]*`(?: to `([^`]+)`)?", changes)
    assert found
    for name, replacement in found:
        by_name[name] = replacement
    return [spec for spec in by_name.values() if spec]


@pytest.mark.parametrize("line", CONFLICTS)
def test_a_real_conflict_is_short_and_can_be_acted_on(project, line):
    project.mirrors["conda-forge"] = os.environ["RECORDED_MIRROR_URL"] + "/conda-forge"
    project.env["SSL_CERT_FILE"] = os.environ["SSL_CERT_FILE"]

    message = lock(project, line.split(), expect=1)

    assert len(message.splitlines()) <= 12
    named = re.findall("`([^`]+)`", re.search("you asked for (.*)", message)[1])
    lock(project, named, expect=1)
    for dropped in named:
        lock(project, [spec for spec in named if spec != dropped])
    hint = message.partition("hint: ")[2]
    if "set these lines" in hint:  # as for a conflict over torch itself
        for remedy in hint.split("or, for "):
            lock(project, line.split(), **tomllib.loads(remedy.partition("[targets.cpu]")[2]))
    else:
        for changes in hint.split(", or "):
            lock(project, after(changes, line.split()))
