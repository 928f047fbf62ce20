"""Every selection of groups, in 200 random projects, against a walk of the packages' own needs."""

import itertools
import random
from dataclasses import dataclass, field

import pytest

from tests.support import record, wheel

GROUPS = ("dev", "docs", "train")
EXTRAS = ("fast", "plots")
WHEELS = [f"w{i}" for i in range(12)]
LIBRARIES = [f"c{i}" for i in range(6)]
TWINS = ["w10", "w11"]  # conda has these projects too


@dataclass(frozen=True)
class Need:
    name: str
    extra: str = ""
    bound: str = ""
    marker: str = ""

    def __str__(self):
        extra = f"[{self.extra}]" if self.extra else ""
        return f"{self.name}{extra}{self.bound}" + (f"; {self.marker}" if self.marker else "")

    def applies(self):
        return "win32" not in self.marker

    def allows(self, version):
        return self.bound != "<2" or version == "1"


@dataclass
class Universe:
    rng: random.Random
    needs: dict = field(default_factory=dict)  # by name, version, kind and extra

    def wheel_needs(self, most):
        """Version 1 meets every bound, so each project has a solution. Cycles are common."""
        return [
            Need(
                name,
                "" if name in TWINS else self.rng.choice(["", "", *EXTRAS]),
                self.rng.choice(["", "", "", "<2"]),
                self.rng.choice(["", "", "", 'sys_platform == "win32"', 'os_name == "posix"']),
            )
            for name in self.rng.sample(WHEELS, self.rng.randint(0, most))
        ]

    def conda_needs(self, most):
        names = self.rng.sample(LIBRARIES + TWINS, self.rng.randint(0, most))
        return [Need(name, bound=self.rng.choice(["", "", "<2"])) for name in names]

    def publish(self, project):
        for name, version in itertools.product(WHEELS, "12"):
            own = {extra: self.wheel_needs(2 if extra else 1) for extra in ("", *EXTRAS)}
            for extra, needs in own.items():
                needs[:] = [need for need in needs if need.name != name or extra]
                needs[:] = [Need(n.name, n.extra, n.bound) if extra else n for n in needs]
                needs[:] = [Need(name, n.extra) if n.name == name else n for n in needs]
                self.needs[name, version, "wheel", extra] = needs
            texts = {extra: [str(need) for need in needs] for extra, needs in own.items()}
            project.pypi.add(wheel(name, version, requires=texts.pop(""), extras=texts))
        for name, version in itertools.product(LIBRARIES + TWINS, "12"):
            needs = [need for need in self.conda_needs(1) if need.name != name]
            self.needs[name, version, "conda", ""] = needs
            depends = [f"{need.name} {need.bound}".strip() for need in needs]
            if name in TWINS:
                project.conda_forge.add(
                    record(name, version, depends=[*depends, "python"], noarch="python")
                )
            else:
                project.conda_forge.add(record(name, version, depends=depends))

    def closure(self, requests, whole):
        reached, waiting = set(), list(requests)
        while waiting:
            need = waiting.pop()
            if not need.applies():
                continue
            package = whole[need.name]
            assert need.allows(package["version"])
            for extra in {"", need.extra}:
                if (need.name, extra) not in reached:
                    reached.add((need.name, extra))
                    waiting += self.needs[need.name, package["version"], package["kind"], extra]
        return reached


def lists(needs):
    return {"pypi": [str(need) for need in needs[0]], "conda": [str(need) for need in needs[1]]}


def listed(project, *options):
    return {each["name"]: each for each in project.run("list", "--json", *options).json}


@pytest.mark.parametrize("seed", range(10))
def test_each_selection_is_closed_and_has_the_versions_of_the_whole(project, seed):
    universe = Universe(random.Random(seed))
    universe.publish(project)
    smaller = 0
    for _ in range(20):
        asked = {name: (universe.wheel_needs(2), universe.conda_needs(1)) for name in ("", *GROUPS)}
        groups = {name: lists(asked[name]) for name in GROUPS}
        project.manifest(**lists(asked[""]), groups=groups, default_groups=[])
        project.lock_path.unlink(missing_ok=True)
        project.run("lock")
        whole = listed(project, "--all-groups")
        for count in range(len(GROUPS)):
            for chosen in itertools.combinations(GROUPS, count):
                part = listed(project, *(f"--group={name}" for name in chosen))
                requests = [need for name in ("", *chosen) for need in sum(asked[name], [])]
                found = {
                    (name, extra) for name, each in part.items() for extra in ("", *each["extras"])
                }
                assert found == universe.closure(requests, whole) | {("python", "")}, chosen
                for name, package in part.items():
                    assert {**package, "extras": []} == {**whole[name], "extras": []}
                smaller += len(part) < len(whole)
    assert smaller > 40
