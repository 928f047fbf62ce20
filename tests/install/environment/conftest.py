import pytest

from tests.support import Project
from tests.support.environments import Releases


@pytest.fixture
def releases(project: Project) -> Releases:
    """Version 1 is selected, and nothing is installed or cached."""
    releases = Releases(project)
    releases.learn()
    project.server.requests.clear()
    return releases
