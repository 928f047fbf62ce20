"""One solve for all groups, and what a conflict says of them."""

import shlex

from tests.support import record, wheel


def test_groups_share_a_version_and_a_clash_names_them(project):
    project.pypi.add(*(wheel("lib", f"{n}.0") for n in (1, 2, 3)))
    project.manifest(groups={"dev": {"pypi": ["lib<3"]}, "docs": {"pypi": ["lib>=2"]}})
    project.run("lock")
    assert project.versions()["lib"] == "2.0"

    told = project.run("add", "--dev", "lib<2", expect=1).stderr
    assert "you asked for `lib<2` in the group `dev` and `lib>=2` in the group `docs`" in told
    assert "need a target each" in told


def test_the_line_of_a_group_s_conflict_locks_the_rest(project):
    project.conda_forge.add(record("lib"), record("lib", "2.0"), record("gdb", depends=["lib <2"]))
    project.manifest(conda=["lib>=2"], groups={"dev": {"conda": ["gdb>=1"]}})
    told = project.run("lock", expect=1).stderr
    assert "you asked for `gdb >=1` in the group `dev` and `lib >=2`" in told
    assert "a target each" not in told
    project.run(*shlex.split(told.splitlines()[-1])[1:])
    assert project.versions()["lib"] == "2.0"
