"""Extras that a package lacks."""

from tests.support import record, wheel
from tests.support.source_projects import source_package


def test_fault_50_a_misspelt_extra_stops_add(project):
    project.pypi.add(wheel("jax", extras={"cuda12": ["plugin"], "tpu": []}), wheel("plugin"))
    project.manifest()
    before = project.manifest_path.read_text()

    stderr = project.run("add", "jax[cuda-12]", expect=1).stderr

    assert "jax 1.0 has no extra `cuda-12`" in stderr
    assert "did you mean `jax[cuda12]`?" in stderr
    assert project.manifest_path.read_text() == before
    project.run("add", "jax[cuda12]")
    assert "plugin" in project.versions()


def test_a_locked_version_does_not_cost_the_extra_that_a_newer_one_has(project):
    project.pypi.add(wheel("jax"), wheel("plugin"))
    project.manifest(pypi=["jax"])
    project.run("lock")
    project.pypi.add(wheel("jax", "2.0", extras={"cuda": ["plugin"]}))
    assert "ask for `jax[cuda]>=2.0`" in project.run("add", "jax[cuda]", expect=1).stderr
    project.run("add", "jax[cuda]>=2.0")
    assert "plugin" in project.versions()


def test_aligning_does_not_cost_a_target_its_extra(project):
    project.pypi.add(wheel("jax"), wheel("plugin"))
    project.pypi.add(wheel("jax", "2.0", tag="py3-none-linux_x86_64", extras={"cuda": ["plugin"]}))
    targets = {
        "arm": {"platform": "linux-aarch64", "pypi": ["jax"]},
        "x86": {"platform": "linux-64", "pypi": ["jax[cuda]"]},
    }
    project.manifest(interpreter="system", targets=targets)
    project.run("lock")
    assert project.versions("x86") == {"jax": "2.0", "plugin": "1.0"}


def test_an_unknown_extra_that_a_package_or_its_build_asks_for_is_a_warning(project):
    project.pypi.add(wheel("lib", extras={"fast": []}), wheel("app", requires=["lib[all]"]))
    project.pypi.add(source_package("ext", build_requires=["lib[build]"]))
    project.manifest(pypi=["app", "ext", "lib[fast]"])
    stderr = project.run("lock", "--no-build").stderr
    assert "warning: lib 1.0 has no extra `all`" in stderr
    assert "warning: to build ext: lib 1.0 has no extra `build`" in stderr


def test_an_extra_that_no_wheel_describes_is_not_dropped(project):
    project.conda_forge.add(record("geo", depends=["python"]))
    project.manifest(pypi=["geo[maps]"])
    assert "ask for `geo` without `maps`" in project.run("lock", expect=1).stderr
    project.manifest(pypi=["geo"])
    project.run("lock")


def test_a_new_release_without_extras_does_not_stop_a_locked_project(project):
    project.pypi.add(wheel("cli", "1.0"), wheel("other"))
    project.manifest(pypi=["cli[all]"])
    project.run("lock")
    project.pypi.add(wheel("cli", "2.0"))
    assert "warning: cli 1.0 has no extra `all`" in project.run("add", "other").stderr
