"""Many syncs at once, and programs that run while one replaces their environment."""

import errno
import os
import signal
import time
from collections import Counter

import pytest

from tests.support import faults
from tests.support.environments import edit, generations
from tests.support.shim import shim

WAIT_THEN_IMPORT = """
import sys, app
print(app.version, flush=True)
sys.stdin.readline()
import app.late, app.only1.part3
print(app.late.version)
"""


def all_at_once(project, commands, **options):
    jobs = [project.start(*command, **options) for command in commands]
    return [project.finish(job) for job in jobs]


def downloads(project):
    files = project.server.requested("*.whl") + project.server.requested("*.conda")
    return Counter(request.path for request in files)


def start_waiting_program(project):
    job = project.start("run", "python", "-c", WAIT_THEN_IMPORT)
    assert job.stdout.readline() == "1\n"
    return job


@pytest.mark.concurrent
def test_32_installs_to_one_prefix(project, releases):
    results = all_at_once(project, [["sync", "--json"]] * 32)
    assert Counter(result.json["action"] for result in results) == {"installed": 1, "none": 31}
    assert releases.installed() == 1
    assert list(downloads(project).values()) == [1] * 4


@pytest.mark.concurrent
def test_32_installs_to_separate_prefixes(project, releases, tmp_path):
    prefixes = [tmp_path / f"envs/{i}" for i in range(32)]
    all_at_once(project, [["sync", "--prefix", prefix] for prefix in prefixes])
    reports = all_at_once(project, [["verify", "--json", "--prefix", p] for p in prefixes])
    assert len({report.json["digest"] for report in reports}) == 1
    assert list(downloads(project).values()) == [1] * 4


@pytest.mark.concurrent
def test_a_job_array_starts_without_a_lock(project, releases):
    project.lock_path.unlink()
    results = all_at_once(project, [["run", "app"]] * 16)
    assert [result.stdout for result in results] == ["1\n"] * 16
    assert len(project.server.requested("*/simple/app/")) <= 2


@pytest.mark.concurrent
def test_pruning_never_breaks_an_install(project, releases, tmp_path):
    commands = [[["sync", "--prefix", tmp_path / f"env{i}"], ["cache", "prune"]] for i in range(8)]
    all_at_once(project, [command for pair in commands for command in pair])
    all_at_once(project, [["verify", "--prefix", tmp_path / f"env{i}"] for i in range(8)])


@pytest.mark.concurrent
@pytest.mark.parametrize("error", [errno.ENOSYS, errno.ENOLCK, 524])
def test_fault_25_installs_exclude_each_other_without_flock(project, releases, error, tmp_path):
    commands = [["sync"]] * 4 + [["sync", "--prefix", tmp_path / f"env{i}"] for i in range(4)]
    all_at_once(project, commands, env=shim(fail={"flock": error, "link": errno.EPERM}))
    assert releases.installed() == 1
    assert list(downloads(project).values()) == [1] * 4
    assert project.run("cache", "check", "--json").json["damaged"] == []


def test_fault_25_another_hosts_claim_holds_until_it_is_no_longer_renewed(project, releases):
    claim = project.root / ".lockstep/.cpu.lockstep/lock.claim/held/node7+scope+41+1+0"
    claim.parent.mkdir(parents=True)
    claim.touch()
    job = project.start("sync", env=shim(fail={"flock": errno.ENOSYS}))
    assert any("waiting for another lockstep" in line for line in job.stderr)
    assert releases.installed() is None
    os.utime(claim, (time.time() - 60,) * 2)
    project.finish(job)
    assert releases.installed() == 1
    assert not claim.parent.parent.exists()


def test_a_waiting_sync_can_be_stopped_and_outlives_a_killed_one(project, releases):
    stall = faults.stall()
    project.server.fault("*/app-1*.whl", stall, times=1)
    holder = project.start("sync")
    assert stall.reached.wait(60)
    waiters = [project.start("sync"), project.start("sync")]
    for waiter in waiters:
        assert any("waiting for another lockstep" in line for line in waiter.stderr)
    waiters[0].send_signal(signal.SIGINT)
    project.finish(waiters[0], expect=-signal.SIGINT)
    holder.kill()
    project.finish(waiters[1])
    assert releases.installed() == 1


def test_a_running_program_keeps_its_environment(project, releases):
    job = start_waiting_program(project)
    releases.install(2, 3)
    project.run("sync", "--clean")
    assert project.run("run", "app").stdout == "3\n"
    assert project.finish(job, input="\n").stdout == "1\n"
    assert len(generations(project.prefix())) == 2
    project.run("sync")
    assert generations(project.prefix()) == [project.prefix().resolve()]


def test_a_repair_spares_a_running_program(project, releases):
    job = start_waiting_program(project)
    edit(project.site_packages() / "steady/__init__.py")
    project.run("verify", "--repair")
    project.run("verify")
    assert project.run("sync", "--json").json["action"] == "none"
    assert project.finish(job, input="\n").stdout == "1\n"
    project.run("sync")
    assert releases.installed() == 1
    assert len(generations(project.prefix())) == 1
