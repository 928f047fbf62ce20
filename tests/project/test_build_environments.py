"""The locked environments in which source packages are built."""

import pytest

from tests.support import PYTHON, conda, conda_python, sdist, wheel
from tests.support.source_projects import source_package, write_project


def entries(project):
    (section,) = project.read_lock()["target"].values()
    return {entry["name"]: entry for entry in section["package"]}


def environment(entry):
    return {inner["name"]: inner for inner in entry.get("build-package", [])}


def versions(entry):
    return {name: one["version"] for name, one in environment(entry).items() if name != "python"}


def test_every_build_requirement_is_locked_by_hash_and_stays_out_of_the_target(project):
    project.pypi.add(source_package("a", build_requires=["base<2"], dynamic=["late"]))
    files = [wheel("base", requires=["helper"]), wheel("helper"), wheel("late"), wheel("extra")]
    project.pypi.add(*files, wheel("base", "2.0"))
    project.conda_forge.add(conda("cmake", "3.30"))
    project.manifest(pypi=["a", "base"], build={"a": {"pypi": ["extra"], "conda": ["cmake"]}})
    project.run("lock")
    locked = environment(entries(project)["a"])
    assert "built with base 1.0, cmake 3.30" in project.run("why", "a").stdout
    assert set(locked) == {"base", "helper", "late", "extra", "cmake", "python"}
    assert all(locked[file.name]["sha256"] == file.sha256 for file in files)
    assert project.versions() == {"a": "1.0", "base": "2.0", "python": f"{PYTHON}.0"}


def test_the_build_has_the_very_python_of_the_target(project):
    project.conda_forge.add(
        conda_python(f"{PYTHON}.5"), conda("old", depends=[f"python <{PYTHON}.5"])
    )
    project.pypi.add(source_package("a"))
    project.manifest(pypi=["a"], conda=["old"])
    project.run("lock")
    assert environment(entries(project)["a"])["python"] == entries(project)["python"]
    project.run("remove", "old")
    project.run("lock", "-P", "python")
    assert environment(entries(project)["a"])["python"]["version"] == f"{PYTHON}.5"


def test_build_pins_stay_until_they_are_upgraded(project):
    project.pypi.add(source_package("a", build_requires=["x", "y"]), *map(wheel, "xyz"))
    project.manifest(pypi=["a"])
    project.run("lock")
    project.pypi.add(wheel("x", "2.0"), wheel("y", "2.0"))
    project.manifest(pypi=["a"], build={"a": {"pypi": ["z"]}})
    project.run("lock", "--refresh")
    assert versions(entries(project)["a"]) == {"x": "1.0", "y": "1.0", "z": "1.0"}
    assert "Changed the build environment of `a`" in project.run("lock", "-P", "x").stderr
    assert versions(entries(project)["a"]) == {"x": "2.0", "y": "1.0", "z": "1.0"}
    project.run("lock", "-P", "a")
    assert versions(entries(project)["a"])["y"] == "2.0"


@pytest.mark.parametrize("static", [True, False])
def test_fault_13_a_build_that_imports_an_undeclared_package(project, static):
    code = "import flame\nBODY = f'built_with = {flame.__version__!r}'"
    project.pypi.add(source_package("fastattn", static=static, requires=["flame"], code=code))
    project.pypi.add(wheel("flame", "1.0", requires=["gpulib"]), wheel("flame", "2.0"))
    project.pypi.add(wheel("gpulib"))
    project.manifest(pypi=["fastattn", "flame==1.0"])
    message = project.run("sync", expect=2).stderr
    assert "fastattn" in message.partition("error:")[2].splitlines()[0]
    assert "No module named 'flame'" in message
    assert 'locked = ["flame"]' in message

    project.manifest(pypi=["fastattn", "flame==1.0"], build={"fastattn": {"locked": ["flame"]}})
    assert project.python("import fastattn; print(fastattn.built_with)") == "1.0"
    assert versions(entries(project)["fastattn"]) == {"flame": "1.0", "gpulib": "1.0"}


def test_metadata_that_needs_the_locked_package_follows_it(project):
    code = "import flame\nREQUIRES = [f'flame=={flame.__version__}']"
    project.pypi.add(source_package("fast", static=False, code=code), wheel("flame", "1.0"))
    project.manifest(pypi=["fast"], build={"fast": {"locked": ["flame"]}})
    project.run("lock")
    assert entries(project)["fast"]["requires"] == ["flame==1.0"]
    project.pypi.add(wheel("flame", "2.0"))
    project.run("lock", "-P", "flame")
    assert entries(project)["fast"]["requires"] == ["flame==2.0"]
    assert versions(entries(project)["fast"]) == {"flame": "2.0"}


def test_metadata_that_moves_the_locked_package_moves_the_environment_too(project):
    project.pypi.add(source_package("fast", static=False, requires=["flame<2"]))
    project.pypi.add(wheel("flame", "1.0"), wheel("flame", "2.0"))
    project.manifest(pypi=["fast", "flame"], build={"fast": {"locked": ["flame"]}})
    project.run("lock")
    assert project.versions()["flame"] == versions(entries(project)["fast"])["flame"] == "1.0"


def test_a_locked_package_may_be_condas_or_itself_source(project):
    project.conda_forge.add(conda("blas"), conda("blas", "2.0"))
    project.conda_forge.add(conda("flame", noarch="python", depends=["python", "blas"]))
    project.pypi.add(wheel("flame", "2.0"), wheel("tool"), wheel("helper"))
    project.pypi.add(
        source_package("mid", static=False, requires=["helper"], build_requires=["tool"])
    )
    project.pypi.add(source_package("fast", static=False, build_requires=["flame>=2"]))
    project.manifest(
        pypi=["fast", "mid"],
        conda=["flame", "blas<2"],
        build={"fast": {"locked": ["flame", "mid"]}},
    )
    assert (
        "asks for `flame>=2` to build, and gets the locked flame 1.0" in project.run("lock").stderr
    )
    locked = entries(project)
    assert versions(locked["fast"]) == dict.fromkeys(["blas", "flame", "helper", "mid"], "1.0")
    assert environment(locked["fast"])["flame"]["kind"] == "conda"
    assert environment(locked["fast"])["mid"] == locked["mid"]


def test_a_build_that_asks_for_torch_gets_the_targets(project):
    project.index("pytorch-cpu").add(wheel("torch", "2.9.0+cpu"), wheel("torch", "2.10.0+cpu"))
    project.pypi.add(source_package("ext", build_requires=["torch"]))
    project.pypi.add(source_package("picky", build_requires=["torch==2.10.0"]))
    project.manifest(pypi=["ext", "picky", "torch==2.9.0"])
    stderr = project.run("lock", expect=1).stderr
    assert "picky 1.0 would be built with torch 2.10.0+cpu, and run with torch 2.9.0+cpu" in stderr
    project.manifest(project.manifest_path.read_text() + stderr[stderr.index("[build.picky]") :])
    project.run("lock")
    for name in ("ext", "picky"):
        assert environment(entries(project)[name])["torch"] == entries(project)["torch"]


def test_a_build_may_ask_for_the_torch_that_its_metadata_then_brings(project):
    project.index("pytorch-cpu").add(wheel("torch", "2.9.0+cpu"), wheel("torch", "2.10.0+cpu"))
    needs = ["torch==2.9.0"]
    project.pypi.add(source_package("ext", static=False, build_requires=needs, requires=needs))
    project.manifest(pypi=["ext", "torch"])
    project.run("lock")
    assert environment(entries(project)["ext"])["torch"] == entries(project)["torch"]


@pytest.mark.parametrize("static", [True, False])
def test_a_locked_name_must_be_in_the_target(project, static):
    project.pypi.add(source_package("a", static=static), wheel("flame"))
    project.manifest(pypi=["a"], build={"a": {"locked": ["flame"]}})
    assert "`lockstep add flame`" in project.run("lock", expect=2).stderr


def test_a_locked_name_that_no_index_has_is_no_reason_to_step_back(project):
    project.pypi.add(wheel("a", "1.0"), source_package("a", "2.0", static=False))
    project.manifest(pypi=["a"], build={"a": {"locked": ["falme"]}})
    assert "`[build.a] locked` names `falme`" in project.run("lock", expect=2).stderr


def test_a_build_requirement_may_be_source_too(project):
    project.pypi.add(source_package("a", build_requires=["b"], code="import b"), wheel("c"))
    project.pypi.add(source_package("b", static=False, build_requires=["c"], code="import c"))
    project.manifest(pypi=["a"])
    assert "to build a: b 1.0 will be built from source" in project.run("lock").stderr
    assert versions(environment(entries(project)["a"])["b"]) == {"c": "1.0"}
    assert project.python("import a; print(a.__version__)") == "1.0"


def test_a_cycle_of_builds_is_named_unless_a_wheel_breaks_it(project):
    project.pypi.add(
        source_package("a", build_requires=["b"]), source_package("b", build_requires=["a"])
    )
    project.manifest(pypi=["a"], build={"a": {"from-source": True}})
    assert "a needs b needs a" in project.run("lock", expect=1).stderr
    project.pypi.add(wheel("a"))
    project.run("lock", "--refresh")
    inner = environment(entries(project)["a"])["b"]
    assert environment(inner)["a"]["kind"] == "wheel"


def test_a_build_environment_without_a_solution_names_its_package(project):
    project.pypi.add(wheel("a", "1.0"), source_package("a", "2.0", build_requires=["tool>=9"]))
    project.pypi.add(wheel("tool"))
    project.manifest(pypi=["a"])
    message = project.run("lock", expect=1).stderr
    assert "cannot lock a 2.0" in message
    assert "its build needs `tool>=9`" in message


def test_a_backend_that_cannot_be_asked_gets_what_it_usually_asks_for(project):
    table = '[build-system]\nrequires = []\nbuild-backend = "scikit_build_core.build"\n'
    project.pypi.add(sdist("a", files={"pyproject.toml": table}), wheel("ninja"), wheel("cmake"))
    project.conda_forge.add(conda("cmake", "3.30"))
    project.manifest(pypi=["a"], build={"a": {"conda": ["cmake"]}})
    project.run("lock", "--no-build")
    assert versions(entries(project)["a"]) == {"cmake": "3.30", "ninja": "1.0"}


def test_torch_itself_may_be_a_folder_that_others_are_built_against(project):
    write_project(project.root / "torch", "torch", "2.10.0a0+git1", static=False)
    project.pypi.add(source_package("ext", build_requires=["torch"], code="import torch"))
    project.manifest(pypi=["ext", "torch @ ./torch"])
    project.run("lock")
    assert environment(entries(project)["ext"])["torch"] == entries(project)["torch"]


def test_the_targets_pins_and_constraints_do_not_bind_a_build(project):
    project.pypi.add(source_package("a", build_requires=["x"]), wheel("x"), wheel("x", "2.0"))
    project.manifest(pypi=["a", "x"], constraints=["x<2"], pypi_pins={"x": "1.0"})
    assert "imported pins keep `x` from moving" in project.run("lock", "--upgrade").stderr
    assert (project.versions()["x"], versions(entries(project)["a"])) == ("1.0", {"x": "2.0"})


def test_the_lock_is_the_same_from_any_folder_and_cache(make_project):
    locks = set()
    for project in (make_project(), make_project()):
        project.pypi.add(source_package("a", static=False, dynamic=["x"]), wheel("x"))
        project.manifest(pypi=["a"], targets={"one": {}, "two": {"glibc": "2.17"}})
        project.run("lock")
        locks.add(project.lock_path.read_text())
    assert len(locks) == 1
