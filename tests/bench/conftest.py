import pytest

from tests.bench.support import Bench
from tests.support import Project


@pytest.fixture
def bench(project: Project) -> Bench:
    return Bench(project)
