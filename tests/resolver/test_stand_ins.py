"""What a wheel requires also holds where conda's build is taken in its place."""

import pytest

from tests.support import Distribution, record, sdist, wheel, zip_bytes

ELSEWHERE = "py3-none-win_amd64"


def module(name, version, *depends):
    return record(name, version, depends=["python", *depends])


def lock(project, expect=0, **settings):
    project.manifest(**settings)
    return project.run("lock", expect=expect).stderr


def locked(project):
    packages = project.packages()
    return {name: f"{packages[name]['kind']} {packages[name]['version']}" for name in packages}


@pytest.mark.parametrize(
    ("tag", "depends", "conda"),
    [
        ("py3-none-any", ["colours"], ["colours"]),
        ("py3-none-any", [], []),
        (ELSEWHERE, ["colours"], []),
    ],
    ids=["lax", "left out", "another platform's wheel"],
)
def test_fault_53_the_older_wheel_is_taken_else_there_is_a_conflict(project, tag, depends, conda):
    project.conda_forge.add(module("prompt", "3.4", *depends), module("colours", "13"))
    project.pypi.add(wheel("prompt", "3.4", tag=tag, requires=["colours>=14"]))
    project.pypi.add(wheel("prompt", "3.3", requires=["colours"]), wheel("colours", "13"))

    assert "prompt 3.4 needs `colours>=14`" in lock(project, 1, pypi=["prompt>=3.4"], conda=conda)
    lock(project, pypi=["prompt"], conda=conda)
    assert locked(project)["prompt"] == "wheel 3.3"


def test_a_conda_request_is_taken_at_its_records_word(project):
    project.conda_forge.add(module("prompt", "3.4", "colours"), module("colours", "13"))
    project.pypi.add(wheel("prompt", "3.4", requires=["colours>=14"]))
    lock(project, pypi=["prompt"], conda=["prompt"])
    assert locked(project)["prompt"] == "conda 3.4"


def test_a_fall_back_keeps_the_bounds_but_brings_nothing_that_conda_does_without(project):
    project.conda_forge.add(
        module("geo", "2", "arrays", "toolkit"),
        module("toolkit", "1"),
        *(module("arrays", version) for version in "123"),
    )
    project.pypi.add(
        wheel("geo", "2", tag=ELSEWHERE, requires=["arrays<3", "bundled"]),
        wheel("toolkit", "1", requires=["bundled"]),
        wheel("bundled"),
        wheel("new"),
    )
    lock(project, pypi=["geo", "toolkit"])
    first = project.lock_path.read_bytes()
    assert locked(project).items() >= {"geo": "conda 2", "arrays": "conda 2"}.items()
    assert "bundled" not in locked(project)

    project.run("add", "new")
    project.run("remove", "new")
    assert project.lock_path.read_bytes() == first


NEEDS = ["paths<2", "backport; python_version < '3'", "plots; extra == 'all'"]
EGG_INFO = {
    "src/Core_Lib.egg-info/requires.txt": "paths<2 # why\n[:python_version<'3']\nbackport\n"
    "[all]\nplots; python_version>'3'",
    "tests/data/old/core_lib.egg-info/requires.txt": "backport",
    "vendor/other.egg-info/requires.txt": "backport",
}
ZIPPED = {"PKG-INFO": "Metadata-Version: 1.0\nName: core-lib\nVersion: 1.0\n", **EGG_INFO}


@pytest.mark.parametrize(
    "archive",
    [
        sdist("core-lib", requires=NEEDS, metadata={"Dynamic": "Requires-Dist"}),
        sdist("core-lib", files=EGG_INFO, metadata={"Metadata-Version": "1.1"}),
        Distribution(
            "core-lib",
            "1.0",
            "core-lib-1.0.zip",
            zip_bytes({f"core-lib-1.0/{path}": text for path, text in ZIPPED.items()}),
        ),
    ],
    ids=["PKG-INFO", "requires.txt", "zip"],
)
def test_a_fall_back_for_an_sdist_gets_what_that_needs(project, archive):
    project.conda_forge.add(module("core-lib", "1.0"))
    project.pypi.add(archive, wheel("paths", "1"), wheel("paths", "2"), wheel("plots"))
    lock(project, pypi=["core-lib"])
    assert locked(project).items() >= {"core-lib": "conda 1.0", "paths": "wheel 1"}.items()
    assert "plots" not in locked(project)

    project.run("add", "core-lib[all]")
    assert locked(project).items() >= {"core-lib": "conda 1.0", "plots": "wheel 1.0"}.items()


def test_a_faulty_sdist_tells_nothing_of_its_fall_back(project):
    project.conda_forge.add(module("old", "1.0"))
    project.pypi.add(Distribution("old", "1.0", "old-1.0.tar.gz", b"no archive"))
    lock(project, pypi=["old"])
    assert locked(project)["old"] == "conda 1.0"


def test_an_extra_of_an_sdist_that_lists_nothing_is_not_passed_over(project):
    project.conda_forge.add(module("old", "1.0"))
    project.pypi.add(sdist("old", metadata={"Metadata-Version": "1.1"}))
    project.manifest(pypi=["old[all]"])
    assert "no file that tells what its extra `all`" in project.run("lock", expect=1).stderr


def test_declared_metadata_corrects_what_an_sdist_lists(project):
    project.conda_forge.add(module("old", "1.0"))
    project.pypi.add(sdist("old", requires=["paths<2"]), wheel("paths", "2"))
    lock(project, pypi=["old", "paths"], build={"old": {"metadata": {"requires": ["paths"]}}})
    assert locked(project).items() >= {"old": "conda 1.0", "paths": "wheel 2"}.items()
