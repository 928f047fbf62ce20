"""The real quickstart, killed and installed side by side."""

import shutil
import signal

import pytest

from tests.support.environments import generations
from tests.support.shim import calls, shim

pytestmark = pytest.mark.real


def digest(project, *options):
    return project.run("verify", "--json", *options).json["digest"]


def test_ten_kills(example, tmp_path):
    project = example("quickstart")
    log = tmp_path / "calls"
    project.run("sync", env=shim(log=log))
    cold, old = len(calls(log)), digest(project)
    old_files = {path: path.read_bytes() for path in (project.manifest_path, project.lock_path)}

    # Three kills of a first install, each of which goes on from what the last one cached.
    shutil.rmtree(project.root / ".lockstep")
    shutil.rmtree(project.cache)
    for point in (cold // 20, cold // 8, cold // 4):
        project.run("sync", env=shim(signal_at=point), expect=-signal.SIGKILL)
        assert not project.prefix().is_symlink()
    project.run("sync")
    assert digest(project) == old

    project.manifest_path.write_text(project.manifest_path.read_text().replace('"einops", ', ""))
    project.run("lock")
    new_files = {path: path.read_bytes() for path in old_files}
    project.run("sync", env=shim(log=log))
    warm, new = len(calls(log)), digest(project)
    assert new != old
    for point in [*(warm * i // 6 for i in range(1, 6)), warm - 3, warm]:
        for path, content in old_files.items():
            path.write_bytes(content)
        project.run("sync", "--clean")
        for path, content in new_files.items():
            path.write_bytes(content)
        project.run("sync", env=shim(signal_at=point), expect=-signal.SIGKILL)
        assert digest(project) in (old, new)
        project.run("sync")
        assert digest(project) == new
        assert len(generations(project.prefix())) == 2
    assert project.python("import torch; print(torch.ones(3).sum().item())") == "3.0"


@pytest.mark.concurrent
def test_four_installs_at_once(example, tmp_path):
    project = example("quickstart")
    prefixes = [tmp_path / name for name in ("shared", "shared", "second", "third")]
    jobs = [project.start("sync", "--json", "--prefix", prefix) for prefix in prefixes]
    results = [project.finish(job).json for job in jobs]
    assert sum(result["downloaded_packages"] for result in results) == results[0]["packages"]
    assert len({digest(project, "--prefix", prefix) for prefix in prefixes}) == 1
