"""Projects whose manifest is their pyproject.toml.

write_pyproject(project, 'dependencies = ["app"]', '[dependency-groups]\\ndev = ["pytest"]')
write_pyproject(project, package=True, log=tmp_path / "hooks")
"""

import tomllib
from pathlib import Path
from typing import Any

from tests.support.conda_packages import HOST_SUBDIR, PYTHON
from tests.support.project import Project
from tests.support.source_projects import project_files

TARGET = f'[tool.lockstep.targets.cpu]\nplatform = "{HOST_SUBDIR}"\n'


def write_pyproject(
    project: Project,
    fields: str = "",  # further lines of `[project]`
    tables: str = "",
    *,
    settings: str | None = f'python = "{PYTHON}"',  # None leaves out all of lockstep's tables
    own: str = "",  # further lines of the target `cpu`
    package: bool = False,
    **backend: Any,  # as for `project_files`
) -> Path:
    """The project is `mine`. As a package it has that module, and a backend of its own."""
    version = "" if '"version"' in fields else 'version = "1.0"\n'
    text = f'[project]\nname = "mine"\n{version}{fields}\n\n{tables}\n\n'
    if package:
        files = project_files("mine", static=False, **backend)
        text += files["pyproject.toml"] + "\n"
        (project.root / "backend.py").write_text(files["backend.py"])
        (project.root / "mine.py").write_text("value = 1\n")
    if settings is not None:
        text += f"[tool.lockstep]\n{settings}\n\n{TARGET}{own}\n"
    path = project.root / "pyproject.toml"
    path.write_text(text)
    return path


def read_pyproject(project: Project) -> dict[str, Any]:
    return tomllib.loads((project.root / "pyproject.toml").read_text())
