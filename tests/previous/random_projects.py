"""Seeded projects over a few names that conda and PyPI both have, so that many solves backtrack."""

import random
from typing import Any

from tests.support import HOST_SUBDIR, Project, conda, sdist, wheel
from tests.support.source_projects import source_package

PROJECTS = [f"p{number}" for number in range(8)]
LIBRARIES = [f"lib{number}" for number in range(4)]
VERSIONS = ["1.0", "1.5", "2.0", "2.1rc1", "3.0"]
MARKERS = ["python_version >= '3'", "sys_platform == 'win32'", "platform_machine == 'x86_64'"]
TARGETS: dict[str, dict[str, Any]] = {
    "cpu": {},
    "gpu": {"cuda": "12.8"},
    "old": {"glibc": "2.17"},
}


def bound(dice: random.Random) -> str:
    return dice.choice(["", "", "", "", ">=1.5", "<3", "<2", "==2.0", "!=3.0", ">=2"])


def requirement(dice: random.Random, name: str) -> str:
    extra = "[more]" if dice.random() < 0.15 else ""
    marker = f"; {dice.choice(MARKERS)}" if dice.random() < 0.15 else ""
    return name + extra + bound(dice) + marker


def some(dice: random.Random, names: list[str], most: int) -> list[str]:
    return dice.sample(names, dice.randint(0, most))


def add_wheels(project: Project, dice: random.Random, name: str) -> None:
    others = [other for other in PROJECTS if other != name]
    for month, version in enumerate(VERSIONS, 1):
        needs = [requirement(dice, other) for other in some(dice, others, 2)]
        file = dice.choices(
            [
                None,
                wheel(name, version, requires=needs, extras={"more": some(dice, others, 1)}),
                wheel(name, version, tag="py3-none-manylinux_2_28_x86_64", requires=needs),
                wheel(name, version, requires_python="<3"),
                source_package(name, version, requires=needs),
                sdist(name, version, requires=needs),
            ],
            [20, 65, 8, 3, 3, 1],
        )[0]
        if file:
            listing = {"yanked": "broken"} if dice.random() < 0.05 else {}
            project.pypi.add(file, uploaded=f"2025-0{month}-01T00:00:00Z", **listing)


def add_builds(project: Project, dice: random.Random, name: str) -> None:
    others = [other for other in LIBRARIES if other != name]
    for version in dice.sample(VERSIONS, dice.randint(2, 4)):
        needs = [f"{other} {bound(dice)}".strip() for other in some(dice, others, 2)]
        limits = [f"{other} <3" for other in some(dice, others, 1)]
        if name in PROJECTS:
            package = conda(name, version, noarch="python", depends=["python", *needs])
        else:
            package = conda(name, version, depends=needs, constrains=limits, subdir=HOST_SUBDIR)
        project.conda_forge.add(package)


def fill_sources(project: Project, dice: random.Random) -> None:
    for name in PROJECTS:
        add_wheels(project, dice, name)
    for name in LIBRARIES + some(dice, PROJECTS, 3):
        add_builds(project, dice, name)


def random_settings(dice: random.Random) -> dict[str, Any]:
    """Keywords for `Project.manifest`."""
    rare = {
        "constraints": [dice.choice(PROJECTS) + "<3"],
        "overrides": [dice.choice(PROJECTS) + ">=1"],
        "prerelease": "allow",
        "exclude_newer": "2025-04-15",
    }
    return {
        "pypi": [requirement(dice, name) for name in dice.sample(PROJECTS, dice.randint(1, 3))],
        "conda": [name + bound(dice) for name in some(dice, LIBRARIES + PROJECTS[:1], 2)],
        "targets": {name: TARGETS[name] for name in ["cpu", *some(dice, ["gpu", "old"], 1)]},
        **{key: value for key, value in rare.items() if dice.random() < 0.12},
    }
