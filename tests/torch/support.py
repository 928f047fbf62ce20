"""Targets for the tests of torch, and ways to read a lock's outcome and follow its advice."""

import re
import shlex
import tomllib
from collections.abc import Iterator
from typing import Any

import pytest

from tests.support import HOST_SUBDIR, Project, Result, to_toml

X86 = {"platform": "linux-64"}
ARM = {"platform": "linux-aarch64"}
V100 = {**X86, "cuda": "13.0", "gpu": ["7.0"]}
A100 = {**X86, "cuda": "12.8", "gpu": ["8.0"]}
GH200 = {**ARM, "cuda": "12.8", "gpu": ["9.0"]}
PIN = ["torch==2.10.0"]

on_x86 = pytest.mark.skipif(HOST_SUBDIR != "linux-64", reason="installs an x86-64 target")


def lock(project: Project, target: dict[str, Any], expect: int = 0, **settings: Any) -> Result:
    project.manifest(targets={"t": target}, **settings)
    return project.run("lock", "--json", expect=expect)


def refusal(project: Project, target: dict[str, Any], **settings: Any) -> str:
    project.manifest(targets={"t": target}, **settings)
    message = project.run("lock", expect=1).stderr
    assert not project.lock_path.exists()
    return message


def torch_of(result: Result) -> tuple[str, str, str] | None:
    torch = result.json["targets"][0]["torch"]
    return torch and (torch["version"], torch["source"], torch["backend"])


def origin(project: Project, name: str) -> tuple[str, str]:
    package = project.packages("t")[name]
    return package["version"], package["source"]


def suggestions(message: str) -> list[dict[str, Any]]:
    """Each `[targets.NAME]` in a message with the lines under it, read as TOML."""
    blocks = re.findall(r"^\s*(\[targets\.\S+\]\n(?:\s*[\w-]+ = .*\n)+)", message, re.MULTILINE)
    assert blocks, message
    return [tomllib.loads(block)["targets"] for block in blocks]


def each_suggestion(project: Project, message: str) -> Iterator[dict[str, str]]:
    """Applies one suggestion at a time to the manifest as it was, and locks."""
    original = project.manifest_path.read_text()
    for suggestion in suggestions(message):
        manifest = tomllib.loads(original)
        for name, lines in suggestion.items():
            manifest["targets"][name] |= lines
        project.manifest(to_toml(manifest))
        project.lock_path.unlink(missing_ok=True)
        locked = project.run("lock", "--json").json["targets"]
        yield next(each["torch"] for each in locked if each["name"] in suggestion)


def suggested_torches(project: Project, message: str) -> list[tuple[str, str]]:
    return [(torch["version"], torch["source"]) for torch in each_suggestion(project, message)]


def run_suggested_command(project: Project, message: str) -> None:
    (command,) = re.findall(r"^\s*lockstep (.*)$", message, re.MULTILINE)
    project.run(*shlex.split(command))
