"""The environment follows `add` and `remove`."""

import pytest

from tests.support import faults, wheel
from tests.support.environments import generations
from tests.support.source_projects import source_package


def test_add_and_remove_sync_an_environment_that_exists(project):
    project.pypi.add(wheel("one"), wheel("two"), wheel("three"))
    project.manifest()

    def installed():
        return {path.name for path in project.site_packages().iterdir()} & {"one", "two", "three"}

    project.run("add", "one")
    assert not project.prefix().exists()
    project.run("sync", "--compile")
    assert project.run("add", "two", "--json").json["sync"]["action"] == "installed"
    assert installed() == {"one", "two"}
    assert (project.site_packages() / "two/__pycache__").exists()
    project.run("remove", "one")
    assert installed() == {"two"}
    for option in ("--no-sync", "--no-lock", "--dry-run"):
        project.run("add", "one", option)
        assert installed() == {"two"}

    project.server.fault("*/three-*.whl", faults.status(404))
    failure = project.run("add", "three", expect=2).stderr
    assert "are saved" in failure and "`lockstep sync`" in failure
    assert "three" in project.versions() and installed() == {"two"}
    project.server.clear_faults()
    project.run("sync")
    assert installed() == {"one", "two", "three"}


def test_add_builds_no_other_projects_source_unasked(project):
    project.pypi.add(source_package("theirs"))
    project.manifest()
    project.run("sync")
    before = project.prefix().resolve()
    assert "`lockstep sync`" in project.run("add", "theirs").stderr
    assert project.prefix().resolve() == before
    project.run("sync")
    assert project.python("import theirs; print(theirs.__version__)") == "1.0"


@pytest.mark.concurrent
def test_thirty_adds_leave_two_generations_and_every_package(project):
    names = [f"lib{number}" for number in range(30)]
    project.pypi.add(*map(wheel, names))
    project.manifest()
    project.run("sync")
    for start in range(0, 30, 6):
        for job in [project.start("add", name) for name in names[start : start + 6]]:
            project.finish(job)
    project.run("run", "--no-sync", "python", "-c", f"import {', '.join(names)}")
    assert len(generations(project.prefix())) == 2
