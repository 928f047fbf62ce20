"""Helpers for tests of `lockstep import`."""

import shlex
import tomllib
from typing import Any

from tests.support.project import Project, Result


def import_text(
    project: Project, text: str, *args: str, name: str = "input.txt", **options: Any
) -> Result:
    """Writes a file into the project and imports it."""
    __tracebackhide__ = True
    write_files(project, {name: text})
    return project.run("import", name, *args, **options)


def skip_as_told(project: Project, refusal: Result) -> Result:
    """Runs the command that a refused import ends with."""
    __tracebackhide__ = True
    program, *args = shlex.split(refusal.stderr.splitlines()[-1])
    assert program == "lockstep"
    return project.run(*args)


def write_files(project: Project, files: dict[str, str]) -> None:
    for name, text in files.items():
        (project.root / name).parent.mkdir(parents=True, exist_ok=True)
        (project.root / name).write_text(text)


def written(project: Project) -> dict[str, Any]:
    """The manifest as it is on disk."""
    return tomllib.loads(project.manifest_path.read_text(encoding="utf-8-sig"))


def comments(project: Project) -> str:
    lines = project.manifest_path.read_text().splitlines()
    return "\n".join(line for line in lines if line.startswith("#"))
