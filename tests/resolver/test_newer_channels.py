"""Conditions, extras, flags and index times (CEPs 43 to 48), and a channel in a dependency."""

import json
from datetime import UTC, datetime

import pytest
import yaml

from tests.support import HOST_SUBDIR, conda, record, wheel


def lock(project, expect=0, **settings):
    project.manifest(**{"python": None, **settings})
    project.lock_path.unlink(missing_ok=True)
    return project.run("lock", expect=expect).stderr


def sources(project):
    return {name: f"{one['source']} {one['version']}" for name, one in project.packages().items()}


@pytest.fixture
def newer(project):
    depends = [
        'codec[version="<2",when="__unix"]',
        'winapi[when="__win"]',
        "backport[when=\"tool[version='<2'] or __win\"]",
        'solver[flags=["blas:*"]]',
    ]
    extras = {"gui": ["canvas[extras=fonts]"], "docs": ["nowhere"]}
    project.conda_forge.add(
        conda("app", "1"),
        conda("app", "2", depends=depends, extra_depends=extras),
        conda("canvas", extra_depends={"fonts": ["glyphs"]}, format="tar.bz2"),
        conda("solver", build="mkl_0", flags=["blas:mkl"]),
        conda("solver", build="plain_1", build_number=1),
        *(conda(name, version) for name in ("codec", "tool") for version in "12"),
        conda("backport"),
        conda("glyphs"),
    )


@pytest.mark.parametrize("shards", [False, True])
def test_v3_records_are_locked_with_their_conditions_extras_and_flags(project, newer, shards):
    project.conda_forge.shards = shards
    lock(project, conda=["app", "tool"])
    assert project.versions() == {"app": "2", "codec": "1", "solver": "1.0", "tool": "2"}
    assert project.packages()["solver"]["build"] == "mkl_0"

    assert "warning" not in lock(project, conda=["app[extras=gui]", "tool<2"])
    assert {"backport", "canvas", "glyphs"} <= project.versions().keys()
    project.run("lock", "--check")


def test_what_applies_reaches_the_tree_an_export_and_a_mirror(project, newer):
    lock(project, conda=["app[extras=gui]", "tool", "backport"])
    locked = project.lock_path.read_bytes()
    project.run("sync")
    assert "canvas" in project.run("why", "glyphs").stdout
    assert "app" not in project.run("why", "backport").stdout

    project.run("export", "--format", "conda-lock", "--out", "conda-lock.yml")
    exported = yaml.safe_load((project.root / "conda-lock.yml").read_text())["package"]
    needs = next(one["dependencies"] for one in exported if one["name"] == "app")
    assert needs == {"canvas": "", "codec": "<2", "solver": ""}

    project.run("mirror", "copy")
    channel = project.root / "copy/conda/conda-forge"
    repodata = json.loads((channel / HOST_SUBDIR / "repodata.json").read_text())
    assert list(repodata["v3"]["tar.bz2"]) == ["canvas-1.0-h0_0"]
    project.lock_path.unlink()
    project.run("lock", "--mirror", f"conda-forge={channel}")
    assert project.lock_path.read_bytes() == locked


def test_a_condition_follows_the_python_of_each_target(project):
    project.conda_forge.clear().add(
        record("python", "3.10.0", build="0_cpython"),
        record("python", "3.12.0", build="0_cpython"),
        record("app", depends=["python", 'backport[when="python<3.11"]']),
        record("backport"),
        record("tool"),
    )
    project.pypi.add(wheel("other"))
    targets = {"old": {"python": "3.10"}, "new": {"python": "3.12"}}
    lock(project, conda=["app", 'tool[when="python>=3.11"]'], pypi=["other"], targets=targets)
    assert project.versions("old").keys() == {"app", "backport", "other", "python"}
    assert project.versions("new").keys() == {"app", "tool", "other", "python"}


def test_what_cannot_be_had_is_named(project, newer):
    said = lock(project, expect=1, conda=["app=2[extras=docs]"])
    assert "app[docs] 2 needs `nowhere`" in said
    assert "mkl_0 (flags: blas:mkl)" in lock(project, expect=1, conda=["solver[flags=cuda]"])
    said = lock(project, conda=["app[extras=giu]"])
    assert "has no extra `giu`" in said
    assert "its extras are docs and gui" in said


def milliseconds(month):
    return int(datetime(2026, month, 1, tzinfo=UTC).timestamp() * 1000)


def test_exclude_newer_goes_by_the_time_of_indexing(project):
    project.conda_forge.add(
        record("app", "1", timestamp=milliseconds(9), indexed_timestamp=milliseconds(2)),
        record("app", "2", timestamp=milliseconds(1), indexed_timestamp=milliseconds(4)),
        record("app", "3", timestamp=None),
    )
    lock(project, conda=["app"], exclude_newer="2026-03-01")
    locked = project.packages()["app"]
    assert (locked["version"], locked["upload_time"]) == ("1", "2026-02-01T00:00:00Z")


def test_an_undated_build_needs_its_channel_to_be_exempt(project):
    project.conda_forge.add(record("app", timestamp=None))
    said = lock(project, expect=1, conda=["app"], exclude_newer="2026-03-01")
    line = 'exclude-newer-exempt = ["conda-forge"]'
    assert line in said
    project.manifest(f"{line}\n{project.manifest_path.read_text()}")
    project.run("lock")
    assert project.versions() == {"app": "1.0"}


@pytest.fixture
def lab(project):
    project.conda_forge.add(record("lib", "5"), record("sub", "5"))
    return project.channel("lab").add(
        record("lib", "2", depends=["lab::sub"]),
        record("sub", "2"),
        record("app", "1", depends=["lib"]),
        record("app", "2", depends=["lab::lib >=2"]),
    )


BOTH = ["conda-forge", "lab"]


def test_a_dependency_takes_its_package_from_the_channel_that_it_names(project, lab):
    lock(project, channels=BOTH, conda=["app"])
    assert sources(project) == {"app": "lab 2", "lib": "lab 2", "sub": "lab 2"}
    # Only the named channel meets this request.
    lock(project, channels=BOTH, conda=["app", "lib<3"])
    assert sources(project)["lib"] == "lab 2"


def test_a_release_that_is_not_taken_names_no_channel(project, lab):
    lock(project, channels=BOTH, conda=["app", "lib>=3"])
    assert sources(project) == {"app": "lab 1", "lib": "conda-forge 5"}
    lab.add(record("app", "3", depends=["lab::lib >=3"]))
    lock(project, channels=BOTH, conda=["app!=2"])
    assert sources(project) == {"app": "lab 1", "lib": "conda-forge 5"}
    said = lock(project, expect=1, channels=BOTH, conda=["app=3"])
    assert "no version on `lab` matches `lab::lib >=3`" in said


def test_a_dependency_cannot_add_a_channel(project, server, lab):
    project.conda_forge.add(record("tool", depends=["lab::sub"]))
    said = lock(project, expect=1, conda=["tool"])
    assert 'ask for "lab::sub" in `conda`' in said
    assert not server.requested("/lab/*")
    lock(project, conda=["tool", "lab::sub"])
    assert sources(project)["sub"] == "lab 2"


def test_a_channel_that_is_given_by_its_address_keeps_its_name(project, lab):
    lock(project, channels=["conda-forge", lab.url], conda=["app"])
    assert project.versions() == {"app": "2", "lib": "2", "sub": "2"}
