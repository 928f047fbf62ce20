"""Points projects at the recorded mirror. scripts/test-real records and serves it."""

import contextlib
import shutil
from collections.abc import Callable, Iterator

import pytest

from tests.support import ROOT, Project
from tests.support.cluster import NODES, Cluster, obstacle
from tests.support.recorded import use_recorded_mirror


@pytest.fixture
def example(project: Project) -> Callable[..., Project]:
    """`example(NAME, lock=True)` gives `project` that example's files and the real sources."""
    use_recorded_mirror(project)

    def copy(name: str, lock: bool = True) -> Project:
        left_out = shutil.ignore_patterns(".lockstep", *([] if lock else ["lockstep.lock"]))
        shutil.copytree(ROOT / "examples" / name, project.root, ignore=left_out, dirs_exist_ok=True)
        return project

    return copy


@pytest.fixture(scope="module")
def running_cluster() -> Iterator[Cluster]:
    if reason := obstacle():
        pytest.skip(reason)
    with contextlib.closing(Cluster()) as started:
        started.start()
        yield started


@pytest.fixture
def cluster(running_cluster: Cluster) -> Iterator[Cluster]:
    """Idle and empty, whatever the last test did to it."""
    yield running_cluster
    running_cluster.run("scancel", "--user=root")
    running_cluster.revive()
    for node in NODES:
        for left in running_cluster.disk(node).iterdir():
            shutil.rmtree(left)
