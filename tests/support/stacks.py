"""Takes a folder of tests/real/stacks through lockstep as its user would, on the recorded mirror.

stack = Stack("vision", project, cache)
stack.settle("lock", "sync")   # imports the folder's file, and follows what errors print
assert stack.added == [TORCH_FROM_CONDA]
"""

import itertools
import os
import re
import shutil
import tomllib
from pathlib import Path
from typing import Any

import pytest
from packaging.requirements import Requirement

from tests.support.project import ROOT, Project, to_toml

FOLDER = ROOT / "tests/real/stacks"
NAMES = sorted(path.parent.name for path in FOLDER.glob("*/work.py"))
# A stack's file is the first of these that it has. A script names its own needs (PEP 723).
FILES = (
    *("environment.yml", "environment.yaml", "pixi.toml"),
    *("requirements.txt", "Pipfile", "pyproject.toml", "setup.cfg", "work.py"),
)
TORCH_FROM_CONDA = 'torch-backend = "conda"'


class Stack:
    def __init__(self, name: str, project: Project, cache: Path) -> None:
        self.project = project
        self.file = next(file for file in FILES if (FOLDER / name / file).exists())
        self.added: list[str] = []
        self.mirror = os.environ["RECORDED_MIRROR_URL"]
        shutil.copytree(FOLDER / name, project.root, dirs_exist_ok=True)
        project.cache = cache
        project.timeout = 1800
        project.mirrors["pypi"] = f"{self.mirror}/pypi/simple"
        project.mirrors["conda-forge"] = f"{self.mirror}/conda-forge"
        project.mirrors["pytorch-cpu"] = project.dead_url
        project.env["SSL_CERT_FILE"] = os.environ["RECORDED_MIRROR_CERTIFICATE"]
        # Thread pools that wait by spinning are slow on a busy machine.
        project.env["OMP_NUM_THREADS"] = "1"

    def settle(self, *commands: str) -> None:
        """Imports the file and runs the commands, from the first again after each added line."""
        __tracebackhide__ = True
        self.project.run("import", self.file)
        while error := self._first_error(commands):
            lines = _first_manifest_lines(error["hint"])
            settings = [line for line in lines if not line.startswith("[")]
            if not settings or settings[0] in self.added:
                pytest.fail(f"{error['message']}\nhint: {error['hint']}\nafter adding {self.added}")
            self.added += settings
            manifest = tomllib.loads(self.project.manifest_path.read_text())
            self.project.manifest(to_toml(_merged(manifest, tomllib.loads("\n".join(lines)))))

    def requested_projects(self) -> list[str]:
        """The Python projects that the lock's requests name, directly or by a conda name."""
        (section,) = self.project.read_lock()["target"].values()
        wheels = (Requirement(text) for text in section.get("pypi", []))
        names = {re.split(r"[ \[]", spec.split("::")[-1])[0] for spec in section.get("conda", [])}
        projects = [each.name for each in wheels if not each.marker or each.marker.evaluate()]
        for package in section["package"]:
            if package["name"] in names and "provides" in package:
                projects.append(package["provides"])
        return projects

    def _first_error(self, commands: tuple[str, ...]) -> dict[str, str] | None:
        for command in commands:
            result = self.project.run(command, "--json", expect=None)
            print(result.stderr)
            if result.code:
                return dict(result.json["error"])
        return None


def _first_manifest_lines(hint: str) -> list[str]:
    def is_toml(line: str) -> bool:
        return bool(re.fullmatch(r'\[[\w."-]+\]|[\w."-]+ = .+', line))

    runs = itertools.groupby(map(str.strip, hint.splitlines()), is_toml)
    return next((list(lines) for found, lines in runs if found), [])


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}
