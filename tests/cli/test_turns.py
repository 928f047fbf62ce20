"""Commands that rewrite the manifest or the lock take turns."""

import errno
import os
import shutil
import signal
import subprocess

import pytest

from tests.support import PROGRAM, PYTHON, faults, wheel
from tests.support.environments import can_unshare
from tests.support.repositories import commit, git
from tests.support.shim import shim

pytestmark = pytest.mark.concurrent

FILES = ["lockstep.lock", "lockstep.toml"]


def hold_the_turn(project, *args, **options):
    """Starts a command, and stalls it at the page of `slow`."""
    stall = faults.stall()
    project.server.fault("*/slow/", stall, times=1)
    job = project.start(*args, **options)
    assert stall.reached.wait(60)
    return job, stall


def start_waiting(project, *args):
    job = project.start(*args)
    assert any("waiting for another lockstep" in line for line in job.stderr)
    return job


@pytest.mark.parametrize("flock_works", [True, False])
def test_edits_at_the_same_time_all_count(project, flock_works):
    project.pypi.add(*(wheel(name) for name in ("a", "b", "c", "d", "gone", "listed")))
    project.manifest(pypi=["gone"])
    (project.home / "requirements.txt").write_text("listed\n")
    commands = [("add", name) for name in "abcd"]
    commands += [("remove", "gone"), ("import", project.home / "requirements.txt")]
    commands += [("probe", "--add", "here"), ("lock",)]
    env = {} if flock_works else shim(fail={"flock": errno.ENOLCK})
    for job in [project.start(*command, env=env) for command in commands]:
        project.finish(job)
    assert sorted(os.listdir(project.root)) == FILES
    project.run("lock")
    assert set(project.versions("here")) == {"python", "a", "b", "c", "d", "listed"}


def test_two_upgrades_keep_each_other(project):
    project.pypi.add(wheel("slow", "1"), wheel("fast", "1"))
    project.manifest(targets={"one": {"pypi": ["slow"]}, "two": {"pypi": ["fast"]}})
    project.run("lock")
    project.pypi.add(wheel("slow", "2"), wheel("fast", "2"))
    first, stall = hold_the_turn(project, "lock", "--upgrade", "--target", "one")
    second = start_waiting(project, "lock", "--upgrade", "--target", "two")
    project.run("lock", "--check")
    project.run("add", "--dry-run", "--no-lock", "fast")
    stall.resume.set()
    project.finish(first)
    project.finish(second)
    assert (project.versions("one")["slow"], project.versions("two")["fast"]) == ("2", "2")


def test_a_second_init_and_a_first_sync_wait_for_the_command_before_them(project):
    project.pypi.add(wheel("slow"))
    first, stall = hold_the_turn(project, "init", "--python", PYTHON, "slow")
    second = start_waiting(project, "init")
    stall.resume.set()
    project.finish(first)
    assert "already has a lockstep.toml" in project.finish(second, expect=2).stderr

    project.manifest()
    project.lock_path.unlink()
    shutil.rmtree(project.cache)
    first, stall = hold_the_turn(project, "add", "slow")
    second = start_waiting(project, "run", "python", "-c", "import slow")
    stall.resume.set()
    project.finish(first)
    project.finish(second)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_git_sees_no_turn_and_a_dead_command_blocks_nobody(project, number):
    project.pypi.add(wheel("slow"))
    project.manifest()
    commit(project.root)
    job, _ = hold_the_turn(project, "add", "slow")
    job.send_signal(number)
    project.finish(job, expect=-number)
    assert git(project.root, "status", "--porcelain") == ""
    project.run("add", "slow")
    assert sorted(os.listdir(project.root)) == [".git", *FILES]


@pytest.mark.skipif(not can_unshare("--mount"), reason="cannot make a mount namespace")
def test_a_read_only_project_needs_no_turn(project):
    project.manifest()
    project.run("lock")
    script = 'mount --bind -o ro "$0" "$0" && cd "$0" && ! touch x && "$1" --no-config lock'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, project.root, PROGRAM]
    done = subprocess.run(command, env=project.environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
