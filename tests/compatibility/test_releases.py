"""What each release stored still opens. Its folder holds what it wrote, and is never edited."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import HOST_SUBDIR

TREE_DIGESTS = {"0.1.0": "56c9423c1752aa98eca8a3b1a583178a5af15f680df9e83b5396838c91c53678"}

installs = pytest.mark.skipif(HOST_SUBDIR != "linux-64", reason="the stored target is linux-64")


@pytest.fixture(params=TREE_DIGESTS)
def release(request, project):
    """The project has the release's manifest and lock, and no source is ever asked."""
    folder = Path(__file__).with_name(request.param)
    for name in ("lockstep.toml", "lockstep.lock"):
        shutil.copy(folder / name, project.root)
    yield folder
    assert project.server.requested() == []
    assert project.lock_path.read_bytes() == (folder / "lockstep.lock").read_bytes()


def unpack_environment(project, release):
    subprocess.run(["tar", "-xpf", release / "environment.tar.gz"], cwd=project.root, check=True)
    record = project.prefix("tools") / ".lockstep-generation"
    text = record.read_text().replace('"/project/', f'"{project.root}/')
    record.unlink()
    record.write_text(text)


def check_environment(project, release):
    assert project.run("run", "--target", "tools", "native").stdout == "native\n"
    report = project.run("verify", "--target", "tools", "--json").json
    assert (report["digest"], report["problems"]) == (TREE_DIGESTS[release.name], [])


def test_the_lock_is_fresh_for_its_manifest(project, release):
    project.run("lock", "--check")
    project.run("lock")
    assert project.versions("tools") == {"helper": "1.0", "native": "1.0"}
    assert project.versions("wheels") == {"app": "1.0", "lib": "1.0"}


@installs
def test_the_pack_installs(project, release):
    project.run("sync", "--target", "tools", "--from", release / "env.pack")
    check_environment(project, release)


@installs
def test_the_environment_is_used_as_it_is(project, release):
    unpack_environment(project, release)
    assert "Up-to-date" in project.run("sync", "--target", "tools").stderr
    check_environment(project, release)


@installs
def test_files_saved_in_the_environment_survive_its_upgrade(project, release):
    unpack_environment(project, release)
    (project.prefix("tools") / "mine.ckpt").write_text("weights")
    old = project.prefix("tools").resolve()
    lease = project.root / f".lockstep/.tools.lockstep/leases/node7+scope+41+1+{old.name[6:]}"
    lease.touch()
    sync = ["sync", "--target", "tools", "--slim", "--clean", "--from", release / "env.pack"]
    assert "node7" in project.run(*sync).stderr
    assert (old / "mine.ckpt").read_text() == "weights"
    assert "mine.ckpt" in project.run(*sync, "--force").stderr
    kept = project.root / ".lockstep/kept" / old.name
    assert [(path.name, path.read_text()) for path in kept.iterdir()] == [("mine.ckpt", "weights")]
    assert not lease.exists()


def test_the_report_is_compared(project, release):
    for name in ("a.json", "b.json"):
        shutil.copy(release / "report.json", project.root / name)
    comparison = project.run("bench", "compare", "a.json", "b.json", "--json").json
    assert [each["name"] for each in comparison["strict"]["workloads"]] == ["exact-sum"]
    assert comparison["strict"]["verdict"] == "identical"
