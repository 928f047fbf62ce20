"""`diff` where a lock keeps a version, or shares it with another target."""

import shutil

import pytest

from tests.support import wheel

JANUARY, MARCH, MAY = (f"2026-0{month}-11T10:00:00Z" for month in (1, 3, 5))
NEW_GLIBC = "cp312-cp312-manylinux_2_28_x86_64"
CPU = {"platform": "linux-64"}
LEGACY = {"platform": "linux-64", "glibc": "2.17"}
ARM = {"platform": "linux-aarch64"}


def lock(project, *options, pypi=("app",), keep=False, **targets):
    targets = targets or {"cpu": CPU}
    project.manifest(python="3.12", interpreter="system", pypi=list(pypi), targets=targets)
    project.run("lock", *options)
    if keep:
        shutil.copy(project.lock_path, project.root / "old.lock")


def causes(project, *sides, offline=False):
    if offline:
        shutil.rmtree(project.cache, ignore_errors=True)
    sides = sides or ("old.lock:cpu", ":cpu")
    result = project.run("diff", *sides, "--json", *["--offline"] * offline, expect=1)
    change = next(one for one in result.json["changes"] if one["name"] == "app")
    return {cause["factor"]: cause["detail"] for cause in change["causes"]}


def test_a_release_that_was_there_for_both_locks_is_not_blamed_on_the_date(project):
    project.pypi.add(wheel("app", "1"), uploaded=JANUARY).add(wheel("app", "2"), uploaded=MARCH)
    project.pypi.add(wheel("tool"), uploaded=MAY)
    lock(project, pypi=["app<2", "tool"])
    lock(project, pypi=["app", "tool"], keep=True)
    lock(project, "--upgrade", pypi=["app", "tool"])
    assert "`old.lock:cpu` keeps an earlier choice" in causes(project)["kept"]
    assert list(causes(project, ":cpu", "old.lock:cpu")) == ["kept"]
    assert list(causes(project, offline=True)) == ["kept"]

    project.pypi.add(wheel("app", "3"), uploaded="2026-06-01T00:00:00Z")
    lock(project, "--upgrade", pypi=["app", "tool"])
    assert list(causes(project)) == ["date", "kept"]


@pytest.mark.parametrize("offline", [False, True])
def test_two_targets_of_one_lock_do_not_differ_by_date(project, offline):
    project.pypi.add(wheel("app", "1"), uploaded=JANUARY)
    lock(project, cpu=CPU, other=CPU)
    project.pypi.add(wheel("app", "2"), uploaded=MARCH)
    lock(project, "--upgrade", "--target", "other", cpu=CPU, other=CPU)
    assert list(causes(project, ":cpu", ":other", offline=offline)) == ["kept"]


@pytest.mark.parametrize(
    ("holder", "offline", "reason"),
    [
        (LEGACY, True, "2 needs glibc 2.28 and `other` has 2.17"),
        (LEGACY, False, "2 needs glibc 2.28 and `other` has 2.17"),
        (ARM, False, "gets no more than 1 when solved alone"),
    ],
)
def test_a_version_that_another_target_holds_back(project, holder, offline, reason):
    project.pypi.add(wheel("app", "1"), uploaded=JANUARY)
    project.pypi.add(wheel("app", "2", tag=NEW_GLIBC), uploaded=MARCH)
    lock(project, keep=True, cpu=CPU, other=holder)
    assert project.versions("cpu") == {"app": "1"}
    lock(project, "--upgrade", cpu=CPU | {"align": False}, other=holder)
    for sides in (("old.lock:cpu", ":cpu"), (":cpu", "old.lock:cpu")):
        found = causes(project, *sides, offline=offline)
        assert list(found) == ["aligned"]
        assert "is held to 1, as in target `other`" in found["aligned"]
        assert reason in found["aligned"]


@pytest.mark.parametrize("offline", [False, True])
def test_targets_that_move_together_differ_by_date(project, offline):
    project.pypi.add(wheel("app", "1"), uploaded=JANUARY)
    lock(project, keep=True, cpu=CPU, other=LEGACY)
    older = wheel("app", "2", tag=NEW_GLIBC.replace("2_28", "2_17"))
    project.pypi.add(wheel("app", "2", tag=NEW_GLIBC), older, uploaded=MARCH)
    lock(project, "--upgrade", cpu=CPU, other=LEGACY)
    assert list(causes(project, offline=offline)) == ["date"]


def test_a_target_that_went_back_to_the_version_of_another(project):
    project.pypi.add(wheel("app", "1"), uploaded=JANUARY)
    project.pypi.add(wheel("app", "2", tag=NEW_GLIBC), uploaded=MARCH)
    lock(project, keep=True, cpu=CPU | {"align": False}, other=ARM)
    lock(project, "--upgrade", cpu=CPU, other=ARM)
    assert "which had it before" in causes(project, offline=True)["aligned"]
    assert list(causes(project)) == ["aligned"]
