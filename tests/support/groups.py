"""A project with the groups `dev` and `docs`, and ways to ask which packages a Python has."""

import subprocess
from collections.abc import Iterable
from typing import Any

from tests.support.conda_packages import conda
from tests.support.project import Project, Variables
from tests.support.wheels import wheel

NAMES = ("app", "lib", "tester", "sphinxy", "plotter", "late")
PRESENT = (
    "import importlib.util; "
    f"print(*[name for name in {NAMES} if importlib.util.find_spec(name)], flush=True)"
)


def lock_groups(project: Project) -> Project:
    project.pypi.add(
        wheel("app", requires=["lib"], extras={"plots": ["plotter"]}),
        wheel("lib", "1.0"),
        wheel("lib", "2.0"),
        wheel("tester", requires=["lib<2"]),
        *(wheel(name) for name in ("sphinxy", "plotter", "late")),
    )
    project.conda_forge.add(conda("gdb"))
    write_manifest(project)
    project.run("lock")
    return project


def write_manifest(project: Project, more: Iterable[str] = (), **settings: Any) -> None:
    groups = {
        "dev": {"pypi": ["tester"], "conda": ["gdb"]},
        "docs": {"pypi": ["sphinxy", "app[plots]"]},
    }
    project.manifest(pypi=["app", *more], groups=groups, **settings)


def run_sees(project: Project, *options: str, **more: Any) -> str:
    return project.run("run", *options, "python", "-c", PRESENT, **more).stdout.strip()


def prefix_has(project: Project, env: Variables | None = None) -> str:
    command = [str(project.prefix() / "bin/python"), "-c", PRESENT]
    return subprocess.check_output(command, env=project.environment(env), text=True).strip()
