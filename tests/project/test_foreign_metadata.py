"""Computed metadata for a target that the locking machine cannot run."""

import json

import pytest

from tests.support import HOST_SUBDIR, conda_python, wheel
from tests.support.source_projects import source_package, write_project

OTHER = "linux-ppc64le"


def entry(project, target, name):
    packages = project.read_lock()["target"][target]["package"]
    return next(package for package in packages if package["name"] == name)


def test_fault_63_a_target_that_runs_here_answers_for_the_others(project):
    project.conda_forge.add(conda_python(subdir=OTHER))
    project.pypi.add(wheel("b"), wheel("c"), wheel("power"), wheel("tool"))
    requires = ["b", "power; platform_machine == 'ppc64le'"]
    write_project(project.root / "a", "a", "2.5", static=False, requires=requires, dynamic=["tool"])
    project.manifest(pypi=["a @ ./a"], targets={"cpu": {}, "far": {"platform": OTHER}})
    assert "what its code says for target `cpu`" in project.run("lock").stderr
    assert project.versions("far").items() >= {"a": "2.5", "b": "1.0", "power": "1.0"}.items()
    assert "power" not in project.versions("cpu")
    far = entry(project, "far", "a")
    assert (far["metadata-from"], "metadata-from" in entry(project, "cpu", "a")) == ("cpu", False)
    assert [tool["name"] for tool in far["build-package"]] == ["python", "tool"]
    assert far["build-package"][0]["subdir"] == OTHER

    before = project.lock_path.read_text()
    project.run("add", "c", "--no-build")
    project.run("remove", "c", "--no-build")
    assert project.lock_path.read_text() == before


def test_the_target_that_answers_may_be_locked_already_and_have_a_wheel(project):
    project.conda_forge.add(conda_python(subdir=OTHER))
    machine = {"linux-64": "x86_64"}.get(HOST_SUBDIR, HOST_SUBDIR.removeprefix("linux-"))
    project.pypi.add(wheel("a", tag=f"py3-none-manylinux2014_{machine}", requires=["b"]))
    project.pypi.add(source_package("a", static=False, requires=["b"]), wheel("b"))
    project.manifest(pypi=["a"], targets={"cpu": {}, "far": {"platform": OTHER}})
    project.run("lock", "--target", "cpu")
    assert "`--no-build` forbids" in project.run("lock", "--no-build", expect=1).stderr
    project.run("lock")
    assert entry(project, "cpu", "a")["kind"] == "wheel"
    assert entry(project, "far", "a")["requires"] == ["b"]


@pytest.mark.parametrize(
    ("there", "words"),
    [
        ("pass", ""),
        ("REQUIRES = ['c']", "here it needs `c`"),
        ("VERSION = '1.1'", "not the locked version"),
    ],
)
def test_fault_63_the_build_on_the_real_target_checks_the_answer(project, tmp_path, there, words):
    code = f"import os\nif 'FAR' in os.environ: {there}"
    source = source_package("a", static=False, requires=["b", "d; extra == 'x'"], code=code)
    source.filename = "main.tar.gz"
    project.pypi.add(source, wheel("b"), wheel("c"))
    far = {"glibc": "2.99", "build": {"a": {"variables": {"FAR": "1"}}}}
    project.manifest(pypi=[f"a @ {project.pypi.file_url(source)}"], targets={"cpu": {}, "far": far})
    project.run("lock")
    facts = project.run("probe", "--json").json | {"glibc": "2.99"}
    project.env["LOCKSTEP_HOST"] = tmp_path / "far.json"
    (tmp_path / "far.json").write_text(json.dumps(facts))
    before = project.lock_path.read_text()
    project.run("lock")
    assert project.lock_path.read_text() == before
    if words:
        result = project.run("sync", "--target", "far", expect=None)
        assert result.code != 0
        assert words in result.stderr
        assert "run `lockstep lock --target far`" in result.stderr
        project.run("lock", "--target", "far")
        assert "metadata-from" not in entry(project, "far", "a")
    project.run("sync", "--target", "far")
