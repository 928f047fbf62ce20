"""`--upgrade-package` with a version, and `exclude-newer` as a span."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.project.test_merges import branch_out, relock, try_git
from tests.support import conda_python, record, wheel
from tests.support.lock_edits import reseal
from tests.support.source_projects import source_package

TWO = {"a": {}, "b": {"platform": "linux-aarch64"}}


def test_a_package_goes_to_the_version_and_stays(project):
    for n in (1, 2, 3):
        project.pypi.add(wheel("lib", f"{n}.0"), wheel("app", f"{n}.0", requires=[f"lib>={n}"]))
    project.pypi.add(wheel("other"))
    relock(project, pypi=["app", "other"], targets=TWO)
    project.pypi.add(wheel("other", "2.0"))
    manifest = project.manifest_path.read_bytes()
    for request, app, lib in [("lib==2", 2, 2), ("Lib <2", 1, 1), ("lib>=2,<9", 1, 3)]:
        project.run("lock", "--upgrade-package", request)
        assert "up to date" in project.run("lock").stderr
        for target in TWO:
            assert project.versions(target) == {
                "app": f"{app}.0",
                "lib": f"{lib}.0",
                "other": "1.0",
            }
    project.run("lock", "-P", "lib==2.0", "--target", "b")
    assert [project.versions(target)["lib"] for target in TWO] == ["3.0", "2.0"]
    assert project.manifest_path.read_bytes() == manifest


def test_conda_packages_move_by_either_name_and_syntax(project):
    for version in ("1.0", "1.1", "2.0"):
        project.conda_forge.add(
            record("msgpack-python", version, depends=["python"]),
            *(record("blas", version, build=build) for build in ("mkl", "open")),
        )
    project.conda_forge.add(conda_python("3.12.9"))
    relock(project, interpreter=None, conda=["blas", "msgpack-python"])
    project.run("lock", "-P", "blas=1.*=open", "-P", "msgpack==1.0", "-P", "python==3.12.0")
    assert project.versions() == {"blas": "1.1", "msgpack-python": "1.0", "python": "3.12.0"}
    assert project.packages()["blas"]["build"] == "open"
    assert "blas ==7" in project.run("lock", "-P", "blas==7", expect=1).stderr


@pytest.mark.parametrize(
    ("request_", "code", "words"),
    [
        ("lib==1.0", 1, "app 2.0 needs `lib>=2`"),
        ("lib==9", 1, "no version on `pypi` matches `lib==9`"),
        ("app==3.0", 1, "`app<3`"),
        ("lib==2.5", 1, "yanked by the publisher"),
        ("absent==1", 2, "the lock holds no such package"),
        ("lib==", 2, "takes a name, alone or with the versions"),
        ("lib @ https://files.example/lib.whl", 2, "takes a name"),
    ],
)
def test_an_impossible_version_changes_nothing(project, request_, code, words):
    project.pypi.add(wheel("lib"), wheel("lib", "2.0"), wheel("app", "3.0"))
    project.pypi.add(wheel("app", "2.0", requires=["lib>=2"]))
    project.pypi.add(wheel("lib", "2.5"), yanked="broken")
    relock(project, groups={"dev": {"pypi": ["app<3"]}})
    locked = project.lock_path.read_bytes()
    told = project.run("lock", "-P", request_, expect=code).stderr
    assert words in told and "lockstep remove" not in told
    assert project.lock_path.read_bytes() == locked


def test_a_move_in_a_target_that_lacks_the_package_is_an_error(project):
    project.pypi.add(wheel("lib"), wheel("lib", "2.0"), wheel("app"))
    relock(project, pypi=["app"], targets={"a": {}, "b": {"pypi": ["lib"]}})
    told = project.run("lock", "-P", "lib==1", "--target", "a", expect=2).stderr
    assert "target `a` holds no such package" in told


def test_a_release_that_does_without_the_package_is_no_way_to_move_it(project):
    project.pypi.add(wheel("lib"), wheel("lib", "2.0"), wheel("app", "1.0", requires=["lib"]))
    project.pypi.add(wheel("app", "2.0"), wheel("app", "3.0", requires=["lib>=2"]))
    relock(project, pypi=["app"])
    project.run("lock", "-P", "lib==9", expect=1)
    project.run("lock", "-P", "lib==1")
    assert project.versions() == {"app": "1.0", "lib": "1.0"}


def test_a_build_s_package_moves_unless_the_target_has_its_own(project):
    project.pypi.add(source_package("a", build_requires=["x", "y>=2"]))
    project.pypi.add(*(wheel(name, version) for name in "xy" for version in ("1.0", "2.0")))
    relock(project, pypi=["a", "y"])
    project.run("lock", "-P", "x==1", "-P", "y==1")
    built, own = project.read_lock()["target"]["cpu"]["package"]
    assert [each["version"] for each in (*built["build-package"], own)] == ["1.0", "2.0", "1.0"]


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).strftime("%Y-%m-%dT%H:%M:%SZ")


def times(project):
    sections = project.read_lock()["target"].values()
    return {section["solution"]["exclude-newer"] for section in sections}


def lock_a_month_ago(project):
    """Gives the time of that lock. `lib` has since had a release 20 days ago, and one yesterday."""
    project.pypi.add(wheel("lib"), wheel("tool"), uploaded=days_ago(60))
    relock(project, pypi=["lib"], exclude_newer="1 week", targets={"a": {}})
    (time,) = times(project)
    assert days_ago(7.01) < time <= days_ago(7)
    then = days_ago(37)
    project.lock_path.write_text(project.lock_path.read_text().replace(time, then))
    reseal(project.lock_path)
    project.pypi.add(wheel("lib", "2.0"), wheel("tool", "2.0"), uploaded=days_ago(20))
    project.pypi.add(wheel("lib", "3.0"), uploaded=days_ago(1))
    return then


def test_the_time_of_a_span_moves_only_with_an_upgrade(project):
    then = lock_a_month_ago(project)
    assert project.read_lock()["target"]["a"]["exclude-newer"] == "7 days"
    project.run("lock", "--check")
    relock(project, pypi=["lib", "tool"], exclude_newer="P7D", targets=TWO)
    assert f"`exclude-newer` stays at {then}" in project.run("lock", "-P", "lib").stderr
    for command, code in [("lock -P lib==2", 1), ("outdated --target a", 0)]:
        assert f"stays at {then}" in project.run(*command.split(), expect=code).stderr
    assert "`lockstep lock --upgrade`" in project.run("add", "lib>1", expect=1).stderr
    assert times(project) == {then}
    assert project.versions("b") == {"lib": "1.0", "tool": "1.0"}

    project.run("lock", "--upgrade", "--target", "b")
    (time,) = times(project)
    assert time > days_ago(7.01)
    assert [project.versions(target)["lib"] for target in TWO] == ["1.0", "2.0"]
    project.run("lock", "--check")

    relock(project, "-P", "lib", pypi=["lib"], exclude_newer="12 hours", targets=TWO)
    assert project.versions("a") == {"lib": "3.0"}


def test_a_merge_takes_the_later_time(project):
    lock_a_month_ago(project)
    branch_out(project, lambda: project.run("add", "tool"), lambda: project.run("lock", "-U"))
    try_git(project.root, "merge", "other")
    project.run("lock")
    assert min(times(project)) > days_ago(7.01)
    assert project.versions() == {"lib": "2.0", "tool": "1.0"}


def test_a_span_holds_for_builds_and_explains_a_diff(project, tmp_path):
    lock_a_month_ago(project)
    (tmp_path / "old.lock").write_bytes(project.lock_path.read_bytes())
    project.run("lock", "--upgrade")
    told = project.run("diff", tmp_path / "old.lock", "lockstep.lock", expect=None).stdout
    assert "`exclude-newer`" in told

    project.pypi.add(source_package("a", build_requires=["lib"]))
    project.run("add", "a")
    built = project.read_lock()["target"]["a"]["package"][0]
    assert [each["version"] for each in built["build-package"]] == ["2.0"]


def test_uv_s_span_is_imported(project):
    (project.root / "pyproject.toml").write_text(
        '[project]\nname = "x"\ndependencies = ["lib"]\n[tool.uv]\nexclude-newer = "2 weeks"\n'
    )
    project.manifest(exclude_newer="2026-01-01")
    project.run("import", "pyproject.toml", "--no-lock")
    assert 'exclude-newer = "14 days"' in project.manifest_path.read_text()
