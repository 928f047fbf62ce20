import contextlib
from collections.abc import Callable, Iterator

import pytest

from tests.support import Project, Server
from tests.support.environments import Releases
from tests.support.programs import Lab, open_folder


@pytest.fixture
def releases(project: Project) -> Releases:
    """Version 1 is selected, and nothing is installed or cached."""
    releases = Releases(project)
    releases.learn()
    project.server.requests.clear()
    return releases


@pytest.fixture
def open_project(make_server: Callable[..., Server]) -> Iterator[Project]:
    """A project that other users may read."""
    with open_folder() as folder, contextlib.closing(Project(folder, make_server())) as project:
        yield project


@pytest.fixture(params=["conda", "system"])
def lab(request: pytest.FixtureRequest, open_project: Project) -> Iterator[Lab]:
    """With a stand-in for conda's Python, and a system one. tests/real has conda's real one."""
    with contextlib.closing(Lab(open_project, interpreter=request.param)) as made:
        yield made
