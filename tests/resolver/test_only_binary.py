"""`only-binary` keeps sdists out of a solve, and out of those of its build environments."""

import pytest

from tests.support import wheel
from tests.support.source_projects import source_package, write_project


def kinds(project):
    return {name: (one["version"], one["kind"]) for name, one in project.packages().items()}


@pytest.mark.parametrize(
    ("settings", "built"),
    [
        ({"only_binary": ["*"]}, ""),
        ({"only_binary": ["A"]}, "b"),
        ({"only_binary": ["*"], "build": {"a": {"from-source": True}}}, "a"),
    ],
)
def test_an_older_wheel_goes_before_a_barred_sdist(project, settings, built):
    for name in "ab":
        project.pypi.add(wheel(name, "1.0"), source_package(name, "2.0"))
    project.manifest(pypi=["a", "b"], **settings)
    project.run("lock")
    for name in "ab":
        assert kinds(project)[name] == (("2.0", "sdist") if name in built else ("1.0", "wheel"))


def test_a_conflict_names_the_setting_and_runs_no_code(project, tmp_path):
    log = tmp_path / "hooks"
    project.pypi.add(source_package("a", static=False, log=log), wheel("a", tag="cp27-none-any"))
    project.manifest(pypi=["a"], only_binary=["*"])
    said = project.run("lock", expect=1).stderr
    assert "has wheels for cp27-none, and `only-binary` rules out its sdist" in said
    assert not log.exists()
    lines = [line.strip() for line in said.splitlines()[-2:]]
    project.manifest("\n".join([project.manifest_path.read_text(), *lines]))
    project.run("lock")
    assert kinds(project)["a"] == ("1.0", "sdist")


def test_a_folder_is_still_built_but_only_with_wheels(project):
    project.pypi.add(wheel("tool", "1.0"), source_package("tool", "2.0"))
    write_project(project.root / "mine", "mine", build_requires=["tool"])
    project.manifest(pypi=["mine @ ./mine"], only_binary=["*"])
    project.run("lock")
    lock = project.lock_path.read_text()
    assert ("tool-1.0-py3-none-any.whl" in lock, "tool-2.0" in lock) == (True, False)


def test_diff_and_why_name_the_setting(project):
    project.pypi.add(wheel("a", "1.0"), source_package("a", "2.0"))
    project.manifest(pypi=["a"])
    project.run("lock")
    (project.root / "old.lock").write_bytes(project.lock_path.read_bytes())
    project.manifest(pypi=["a"], only_binary=["a"])
    project.run("lock")
    (change,) = project.run("diff", "old.lock", "lockstep.lock", "--json", expect=1).json["changes"]
    assert change["causes"][0]["factor"] == "request"
    assert "only-binary" in change["causes"][0]["detail"]
    assert "only-binary" in project.run("why", "a").stdout
