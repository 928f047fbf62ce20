"""An environment is wholly old or wholly new after a kill, a signal or a full disk."""

import errno
import os
import signal
import subprocess
import sys

import pytest

from tests.support import ROOT, faults, snapshot
from tests.support.environments import Releases, can_unshare, edit, generations
from tests.support.shim import calls, shim

# What is installed beforehand, and whether the cache has the new packages. The last sync of
# "third" also removes the first generation.
SITUATIONS = {
    "fresh": ((), False),
    "fresh-cached": ((), True),
    "update": ((1,), False),
    "third": ((1, 2), True),
}


def arrange(releases, situation):
    before, cached = SITUATIONS[situation]
    releases.reset(cache=not cached)
    releases.install(*before)
    releases.select(3)
    return before[-1] if before else None


def count_calls(releases, situation, log, **settings):
    releases.install(3)
    arrange(releases, situation)
    releases.project.run("sync", env=shim(log=log, **settings))
    return len(calls(log))


def spread(total, count):
    """`count` call numbers from the first to the last, or all of them if there are fewer."""
    return sorted({1 + (total - 1) * i // (count - 1) for i in range(count)})


def assert_a_rerun_tidies_up(releases, old, **options):
    project = releases.project
    project.run("sync", **options)
    assert releases.installed() == 3
    kept = generations(project.prefix())
    assert len(kept) == (2 if old else 1)
    names = {path.name for path in project.prefix().parent.iterdir() if not path.is_symlink()}
    assert names == {".gitignore", ".cpu.lockstep", *(path.name for path in kept)}
    state = project.root / ".lockstep/.cpu.lockstep"
    assert [*state.glob("work/*"), *state.glob("leaving/*")] == []
    assert (project.root / ".lockstep/.gitignore").read_text() == "*\n"


@pytest.mark.parametrize("situation", SITUATIONS)
def test_killed_while_writing(project, releases, situation, tmp_path):
    """Four situations of 60 kills, each just before a call that changes the disk."""
    log = tmp_path / "calls"
    points = spread(count_calls(releases, situation, log), 64)
    kills, in_generation, outcomes = 0, 0, set()
    for point in points:
        old = arrange(releases, situation)
        result = project.run("sync", env=shim(signal_at=point, log=log), expect=None)
        # Downloads arrive in varying pieces, so a run may make fewer calls than the counted one.
        assert result.code in (0, -signal.SIGKILL), result.stderr
        if result.code:
            kills += 1
            # Another thread's earlier call may not have been logged yet.
            in_generation += "/.cpu.lockstep/work/" in calls(log)[:point][-1][1]
        outcomes.add(releases.installed())
        assert outcomes <= {old, 3}
        assert_a_rerun_tidies_up(releases, old)
    assert kills >= 60
    assert in_generation >= 15
    assert outcomes == {old, 3}


def test_killed_at_every_call_around_the_switch(project, releases, tmp_path):
    log = tmp_path / "calls"
    count_calls(releases, "third", log)
    switch = 1 + calls(log).index(("rename", str(project.prefix())))
    for point in range(switch - 14, switch + 4):
        arrange(releases, "third")
        project.run("sync", env=shim(signal_at=point), expect=-signal.SIGKILL)
        assert releases.installed() == (2 if point <= switch else 3)
        assert_a_rerun_tidies_up(releases, old=2)


def test_fault_25_a_killed_holder_blocks_nobody_without_flock(project, releases, tmp_path):
    no_flock = {"fail": {"flock": errno.ENOLCK}}
    for point in spread(count_calls(releases, "update", tmp_path / "calls", **no_flock), 15):
        arrange(releases, "update")
        project.run("sync", env=shim(signal_at=point, **no_flock), expect=None)
        assert releases.installed() in (1, 3)
        assert_a_rerun_tidies_up(releases, old=1, env=shim(**no_flock))


def test_a_killed_repair_leaves_a_whole_environment(project, releases, tmp_path):
    def damage():
        releases.reset()
        releases.install(1)
        (project.site_packages() / "app/late.py").unlink()
        edit(project.site_packages() / "steady/__init__.py")
        return snapshot(project.prefix())

    damage()
    project.run("verify", "--repair", env=shim(log=tmp_path / "calls"))
    for point in spread(len(calls(tmp_path / "calls")), 20):
        damaged = damage()
        project.run("verify", "--repair", env=shim(signal_at=point), expect=None)
        if snapshot(project.prefix()) != damaged:
            project.run("verify")
        project.run("verify", "--repair")
        assert releases.installed() == 1
        assert len(generations(project.prefix())) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_cleanly(project, releases, number, tmp_path):
    stopped = 0
    for point in spread(count_calls(releases, "update", tmp_path / "calls"), 8):
        arrange(releases, "update")
        result = project.run("sync", env=shim(signal_at=point, send=number), expect=None)
        assert result.code in (0, -number)
        assert releases.installed() in ((1, 3) if result.code else (3,))
        assert all((g / ".lockstep-generation").exists() for g in generations(project.prefix()))
        stopped += result.code != 0
    assert stopped >= 6


def test_a_signal_ends_a_silent_download(project, releases):
    releases.install(1)
    releases.select(2)
    stall = faults.stall()
    project.server.fault("*.whl", stall)
    job = project.start("sync")
    assert stall.reached.wait(60)
    job.terminate()
    project.finish(job, expect=-signal.SIGTERM)
    assert releases.installed() == 1
    assert len(generations(project.prefix())) == 1


@pytest.mark.parametrize("situation", ["fresh", "update"])
def test_a_disk_that_fills_at_any_point(project, releases, situation, tmp_path):
    refusals = 0
    for point in spread(count_calls(releases, situation, tmp_path / "calls"), 25):
        old = arrange(releases, situation)
        result = project.run("sync", "--json", env=shim(full_at=point), expect=None)
        assert releases.installed() == (old if result.code else 3)
        if result.code:
            assert (result.code, result.json["error"]["code"]) == (2, "no-space"), result.stderr
            refusals += 1
        assert_a_rerun_tidies_up(releases, old)
    assert refusals >= 20


@pytest.mark.skipif(not can_unshare("--mount"), reason="cannot make a mount namespace")
def test_a_full_tmpfs(tmp_path):
    """Runs the next test where it may mount."""
    test = f"{__file__}::test_inside_a_mount_namespace"
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path}/inner", test]
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", *command],
        cwd=ROOT,
        env={**os.environ, "IN_MOUNT_NAMESPACE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    if "2 passed" not in done.stdout:
        pytest.skip("cannot mount a tmpfs")


if "IN_MOUNT_NAMESPACE" in os.environ:

    @pytest.mark.parametrize("scarce", ["size", "nr_inodes"])
    def test_inside_a_mount_namespace(project, scarce, tmp_path):
        disk = tmp_path / "disk"
        disk.mkdir()
        if subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "size=64m,nr_inodes=9999", "tmpfs", disk]
        ).returncode:
            pytest.skip("cannot mount a tmpfs")
        project.root, project.cache = disk / "project", disk / "cache"
        project.root.mkdir()
        releases = Releases(project, padding=200_000)
        releases.learn()

        def leave(room):
            status = os.statvfs(disk)
            used = (
                (status.f_blocks - status.f_bfree) * status.f_frsize
                if scarce == "size"
                else status.f_files - status.f_ffree
            )
            # Given the source too, mount does not repeat a `uid` that this namespace lacks.
            subprocess.run(
                ["mount", "-o", f"remount,{scarce}={used + room}", "tmpfs", disk], check=True
            )

        outcomes = set()
        step = 40_960 if scarce == "size" else 8
        for room in [*range(0, 14 * step, step), 1000 * step]:
            arrange(releases, "update")
            leave(room)
            result = project.run("sync", "--json", expect=None)
            assert releases.installed() == (1 if result.code else 3)
            if result.code:
                assert result.json["error"]["code"] == "no-space", result.stderr
                assert project.run("run", "--no-sync", "app").stdout == "1\n"
            outcomes.add(result.code)
            leave(1000 * step)
            assert_a_rerun_tidies_up(releases, old=1)
        assert outcomes == {0, 2}
