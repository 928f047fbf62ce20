"""`outdated`: which packages have a newer release, and what holds each back."""

import shlex

from tests.support import PYTHON, conda, conda_python, snapshot, wheel


def outdated(project, *options):
    return {each["name"]: each for each in project.run("outdated", "--json", *options).json}


def summary(found):
    return {
        name: (each["newest"], each["held_by"][0]["reason"], each["upgrade"])
        for name, each in found.items()
    }


def test_each_package_has_its_cause_and_its_line_gives_what_it_says(project):
    names = ["free", "capped", "lib", "pinned", "foreign", "modern", "yanked", "early", "needy"]
    project.pypi.add(*map(wheel, names), wheel("app", requires=["lib<2"]))
    project.conda_forge.add(conda("zlib"), conda("hdf", depends=["mpi <2"]), conda("mpi"))
    requests = ["capped<2", "app", *(name for name in names if name not in ("capped", "lib"))]
    project.manifest(pypi=requests, conda=["zlib", "hdf"], pypi_pins={"pinned": "1.0"})
    project.run("lock")
    assert project.run("outdated", "--json").json == []
    assert project.run("outdated").stdout == ""

    project.pypi.add(
        *(wheel(name, "2.0") for name in ("free", "capped", "lib", "pinned")),
        wheel("capped", "1.5"),
        wheel("foreign", "2.0", tag="py3-none-win_amd64"),
        wheel("modern", "2.0", requires_python=">=3.99"),
        wheel("early", "2.0rc1"),
        wheel("needy", "2.0", requires=["capped>=2"]),
    )
    project.pypi.add(wheel("yanked", "2.0"), wheel("free", "3.0"), yanked="broken")
    project.conda_forge.add(conda("zlib", "1.3"), conda("mpi", "2.0"), conda_python("3.99.0"))
    before = snapshot(project.root)
    found = outdated(project, "--refresh")
    assert summary(found) == {
        "capped": ("2.0", "request", "1.5"),
        "foreign": ("2.0", "target", None),
        "free": ("2.0", "lock", "2.0"),
        "lib": ("2.0", "dependency", None),
        "modern": ("2.0", "target", None),
        "mpi": ("2.0", "dependency", None),
        "needy": ("2.0", "dependency", None),
        "pinned": ("2.0", "pin", None),
        "python": ("3.99.0", "request", None),
        "zlib": ("1.3", "lock", "1.3"),
    }
    assert found["python"]["version"] == f"{PYTHON}.0"
    rows = {row.split()[0]: row for row in project.run("outdated").stdout.splitlines()}
    assert "`lib<2`, which app 1.0 needs" in rows["lib"] and "capped" in rows["needy"]
    assert "`lockstep lock --upgrade-package free`" in rows["free"]
    assert outdated(project, "--offline") == found
    assert snapshot(project.root) == before

    for each in project.run("outdated", "--json", "--project", project.root, cwd=project.home).json:
        if each["command"]:
            project.run(*shlex.split(each["command"])[1:], cwd=project.home)
            assert project.versions()[each["name"]] == each["upgrade"]


def test_the_targets_own_settings_and_all_its_groups_count(project):
    project.pypi.add(wheel("app"), wheel("docs"), uploaded="2020-01-01T00:00:00Z")
    targets = {"old": {"exclude_newer": "2021-01-01"}, "bold": {"prerelease": "allow"}}
    groups = {"docs": {"pypi": ["docs"]}}
    project.manifest(pypi=["app"], groups=groups, targets=targets, interpreter="system")
    project.run("lock")
    project.pypi.add(wheel("app", "2.0"), wheel("app", "3.0b1"), uploaded="2022-01-01T00:00:00Z")
    project.pypi.add(wheel("docs", "1.1"), uploaded="2020-06-01T00:00:00Z")
    old = outdated(project, "--target", "old", "--refresh")
    assert summary(old) == {"app": ("2.0", "exclude-newer", None), "docs": ("1.1", "lock", "1.1")}
    bold = outdated(project, "--target", "bold")["app"]
    assert bold["newest"] == "3.0b1" and bold["command"].endswith("app --target bold")


def test_a_source_that_cannot_be_asked_is_an_error_and_not_an_empty_list(project, tmp_path):
    project.pypi.add(wheel("app"))
    project.manifest(pypi=["app"])
    project.run("lock")
    env = {"LOCKSTEP_CACHE_DIR": tmp_path / "empty"}
    failure = project.run("outdated", "--offline", "--json", env=env, expect=2)
    assert failure.json["error"]["code"] == "offline"
