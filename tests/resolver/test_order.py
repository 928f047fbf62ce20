"""Which earlier choices give way, so that a later package need not take an old release."""

import pytest

from tests.support import record, sdist, wheel


@pytest.fixture(autouse=True)
def sources(project):
    """The newest `tables` has a bound on `files`, which its first release lacked."""
    project.conda_forge.add(
        record("flame", depends=["python", "files"]),
        *(record("files", version, depends=["python", "paths"]) for version in "12"),
        record("paths", depends=["python"]),
    )
    project.pypi.add(
        *(wheel("files", version, requires=["paths", "bundled>=2"]) for version in "12"),
        wheel("tables", "1", requires=["files"]),
        wheel("tables", "2", requires=["files<2"]),
        wheel("flame", requires=["files"]),
        wheel("trainer", requires=["tables", "paths"]),
        wheel("paths"),
        wheel("bundled", "2"),
    )


def locked(project):
    packages = project.packages()
    return [f"{packages[name]['kind']} {packages[name]['version']}" for name in ("tables", "files")]


@pytest.mark.parametrize(
    ("requests", "expected"),
    [
        ({"conda": ["flame"], "pypi": ["tables"]}, ["wheel 2", "conda 1"]),
        ({"conda": ["flame"], "pypi": ["trainer"]}, ["wheel 2", "conda 1"]),
        ({"pypi": ["flame", "trainer"]}, ["wheel 2", "wheel 1"]),
        ({"conda": ["flame", "files"], "pypi": ["tables"]}, ["wheel 2", "conda 1"]),
        ({"pypi": ["files", "tables"]}, ["wheel 2", "wheel 1"]),
        ({"pypi": ["files>=2", "tables"]}, ["wheel 1", "wheel 2"]),
        ({"pypi": ["files", "trainer"]}, ["wheel 1", "wheel 2"]),
    ],
)
def test_a_dependency_gives_way_and_a_request_only_to_another(project, requests, expected):
    project.manifest(**requests)
    assert "comes from" not in project.run("lock").stderr
    assert locked(project) == expected


@pytest.mark.parametrize("pypi", [[], ["paths"]])
def test_a_conda_request_gives_way_to_one_that_is_split_into_parts(project, pypi):
    for version, need in (("1", "files"), ("2", "files <2")):
        project.conda_forge.add(
            record("tables", version, depends=[f"tables-base {version}"]),
            record("tables-base", version, depends=["python", need]),
        )
    project.manifest(conda=["files", "tables"], pypi=pypi)
    project.run("lock")
    assert locked(project) == ["conda 2", "conda 1"]


@pytest.mark.parametrize(
    ("other", "need"), [(sdist("grid", "1"), "grid<2"), (wheel("grid", "3a1"), "grid>=3a1")]
)
def test_no_request_gives_way_to_an_sdist_or_a_pre_release(project, other, need):
    project.pypi.add(other, wheel("grid", "2"), wheel("maps"), wheel("maps", "2", requires=[need]))
    project.manifest(pypi=["grid", "maps"])
    project.run("lock", "--no-build")
    assert project.versions().items() >= {"grid": "2", "maps": "1.0"}.items()


def test_no_request_gives_up_the_gpu(project):
    project.conda_forge.add(
        record("grid", "2", build="cuda120_0", depends=["__cuda"]),
        record("grid", "1", build="cpu_0"),
        record("maps", "1", depends=["grid"]),
        record("maps", "2", depends=["grid <2"]),
    )
    project.manifest(conda=["grid", "maps"], targets={"gpu": {"cuda": "12.8"}})
    project.run("lock")
    assert project.packages("gpu")["grid"]["build"] == "cuda120_0"


@pytest.mark.parametrize("is_locked", [True, False])
def test_giving_way_costs_no_other_request_its_version(project, is_locked):
    project.pypi.add(
        wheel("keep", "1"),
        wheel("keep", "2", requires=["paths>=1"]),
        wheel("paths", "0.5"),
        wheel("maps", "1"),
        wheel("maps", "2", requires=["files<2", "paths<1"]),
    )
    project.manifest(pypi=["keep"] if is_locked else [])
    project.run("lock")
    project.manifest(pypi=["files", "keep", "maps"])
    project.run("lock")
    assert project.versions().items() >= {"files": "2", "keep": "2", "maps": "1"}.items()


def test_what_gave_way_is_still_taken_at_its_conda_records_word(project):
    project.conda_forge.add(record("bundled", "1", depends=["python"]))
    project.manifest(conda=["flame", "bundled"], pypi=["tables"])
    project.run("lock")
    assert locked(project) == ["wheel 2", "conda 1"]


def test_a_locked_dependency_gives_way_when_told_to(project):
    project.manifest(conda=["flame"])
    project.run("lock")
    assert "`lockstep lock --upgrade-package tables`" in project.run("add", "tables").stderr
    assert locked(project) == ["wheel 1", "conda 2"]
    project.run("lock", "--upgrade-package", "tables")
    assert locked(project) == ["wheel 2", "conda 1"]


@pytest.mark.parametrize(
    ("first", "needs", "expected"),
    [
        ([], ["bars"], ("3", "conda")),
        (["bars"], ["bars"], ("3", "conda")),
        ([], ["bars", "absent"], ("1", "wheel")),
    ],
    ids=["new", "locked", "in vain"],
)
@pytest.mark.parametrize(
    "score",
    [wheel("score", tag="py3-none-win_amd64"), sdist("score", requires=["words"])],
    ids=["conda's need", "the sdist's too"],
)
def test_a_wheel_gives_way_to_the_build_that_a_fall_back_needs(
    project, score, first, needs, expected
):
    project.conda_forge.add(
        record("score", depends=["python", "words"]),
        record("words", "1", depends=["python"]),
        record("words", "3", depends=["python", *needs]),
        record("bars", "4.1", depends=["python"]),
    )
    project.pypi.add(score, wheel("bars", "4.2"))
    project.manifest(pypi=first)
    project.run("lock")
    project.run("add", "bars", "score")
    packages = project.packages()
    assert (packages["words"]["version"], packages["bars"]["kind"]) == expected
