"""The package store notices damage, and keeps nothing unverified."""

import os
import random
import shutil
import signal
import subprocess

import pytest

from tests.support import PROGRAM, conda, faults, snapshot, wheel
from tests.support.shim import calls, shim

BULK = random.Random(1).randbytes(2_000_000)


@pytest.fixture
def app(project):
    app = wheel("app", files={"app/core.py": "value = 1\n", "app/bulk": BULK})
    project.pypi.add(app, wheel("lib"))
    project.manifest(pypi=["app", "lib"])
    project.run("lock")
    return app


def edit(path, text):
    path.chmod(0o644)
    path.write_text(text)
    path.chmod(0o444)


def edit_keeping_the_time(path, text):
    before = path.stat()
    edit(path, text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace_with_symlink(path):
    path.unlink()
    path.symlink_to("bulk")


def flip_a_byte_of_the_listing(path):
    listing = path.parents[2] / "listing"
    data = listing.read_bytes()
    listing.unlink()
    listing.write_bytes(data.replace(b"core.py", b"cord.py"))


DAMAGE = {
    "purged": lambda path: path.unlink(),
    "folder purged": lambda path: shutil.rmtree(path.parent),
    "edited": lambda path: edit(path, "value = 2\n"),
    "resized": lambda path: edit_keeping_the_time(path, ""),
    "symlink": replace_with_symlink,
    "listing purged": lambda path: (path.parents[2] / "listing").unlink(),
    "listing changed": flip_a_byte_of_the_listing,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_package_alone_is_fetched_again(project, app, damage):
    project.run("sync")
    good = snapshot(project.prefix())
    shutil.rmtree(project.root / ".lockstep")
    DAMAGE[damage](next(project.cache.rglob("core.py")))
    project.server.requests.clear()
    assert "was changed or damaged" in project.run("sync").stderr
    assert snapshot(project.prefix()) == good
    assert [request.path for request in project.server.requested("*.whl")] == [
        f"/pypi/files/{app.filename}"
    ]


def test_an_edit_through_a_hard_link_reaches_no_later_install(project, app, tmp_path):
    project.run("sync", "--link-mode", "hardlink")
    edit(project.site_packages() / "app/core.py", "value = 2\n")
    project.run("sync", "--prefix", tmp_path / "later")
    assert next((tmp_path / "later").glob("lib/*/*/app/core.py")).read_text() == "value = 1\n"
    project.run("verify", expect=1)


@pytest.mark.parametrize("where", [100, 1_500_000, -30])
def test_unverified_bytes_are_never_kept(project, app, where):
    forged = bytearray(app.data)
    forged[where] ^= 1
    project.server.fault("*/app-*.whl", faults.content(bytes(forged)))
    error = project.run("sync", "--json", expect=2).json["error"]
    assert error["code"] == "hash-mismatch"
    assert not list(project.cache.rglob(f"{app.sha256}*"))


def test_offline_every_missing_file_is_listed(project):
    packages = [conda("one"), conda("two", format="tar.bz2")]
    wheels = [wheel("three"), wheel("four")]
    project.conda_forge.add(*packages)
    project.pypi.add(*wheels)
    project.manifest(conda=["one", "two"], pypi=["three", "four"])
    project.run("lock")
    project.server.requests.clear()
    message = project.run("sync", "--offline", expect=2).stderr
    assert "the cache lacks 5 packages" in message
    assert all(one.filename in message for one in [*packages, *wheels])
    assert project.server.requests == []


@pytest.mark.parametrize("mode", [0o664, 0o555], ids=oct)
def test_a_touched_cache_is_hashed_and_used(project, app, tmp_path, mode):
    project.run("sync")
    good = snapshot(project.prefix())
    shutil.rmtree(project.root / ".lockstep")
    core = next(project.cache.rglob("core.py"))
    core.touch()
    core.chmod(mode)
    project.run("sync", "--offline")
    assert snapshot(project.prefix()) == good
    edit(core, "value = 2\n")
    result = project.run("sync", "--offline", "--prefix", tmp_path / "later", expect=2)
    assert app.filename in result.stderr


def test_a_large_conda_package_fails_cleanly_and_resumes(project):
    bulk = random.Random(2).randbytes(9_000_000)
    package = conda("big", files={"lib/big": bulk})
    project.conda_forge.add(package)
    project.manifest(conda=["big"])
    project.server.fault("*/big-*", faults.content(package.data[:-1] + b"x"))
    project.run("sync", expect=2)
    assert not list(project.cache.rglob("big"))
    project.server.clear_faults()
    project.server.fault("*/big-*", faults.cut(0.7), times=1)
    project.run("sync")
    assert (project.prefix() / "lib/big").read_bytes() == bulk


def test_concurrent_installs_download_each_file_once(project, app, tmp_path):
    project.server.requests.clear()
    project.server.fault("*.whl", faults.delay(0.2))
    jobs = [project.start("sync", "--prefix", tmp_path / f"env{i}") for i in range(8)]
    for job in jobs:
        project.finish(job)
    assert len(project.server.requested("*.whl")) == 2
    assert len(project.server.requested("*.conda")) == 1


def test_an_install_survives_the_cache_being_purged_under_it(project, app, tmp_path):
    log = tmp_path / "calls"
    project.run("sync", "--link-mode", "hardlink")
    shutil.rmtree(project.root / ".lockstep")
    project.run("sync", "--link-mode", "hardlink", env=shim(log=log))
    good = snapshot(project.prefix())
    shutil.rmtree(project.root / ".lockstep")
    first_link = [call for call, _ in calls(log)].index("link") + 1
    pause = shim(signal_at=first_link, send=signal.SIGSTOP)
    job = project.start("sync", "--link-mode", "hardlink", env=pause)
    os.waitpid(job.pid, os.WUNTRACED)
    shutil.rmtree(project.cache / "packages-v1" / app.sha256)
    job.send_signal(signal.SIGCONT)
    assert "the cache changed during the install" in project.finish(job).stderr
    assert snapshot(project.prefix()) == good


def test_the_next_run_clears_what_a_killed_one_left(project, app):
    stall = faults.stall(0.9)
    project.server.fault("*/app-*.whl", stall, times=1)
    job = project.start("sync")
    assert stall.reached.wait(30)
    job.kill()
    project.finish(job, expect=None)
    work = project.cache / "packages-v1/work"
    assert list(work.iterdir())
    project.run("sync")
    assert list(work.iterdir()) == []


@pytest.mark.parametrize(
    ("place", "limit", "problem"),
    [
        ("cache", "size=1m", "needs at least 2.0 MB"),
        ("cache", "nr_inodes=100", "inodes"),
        ("prefix", "size=1m", "installing needs at least"),
        ("prefix", "nr_inodes=100", "inodes"),
    ],
)
def test_missing_space_is_stated(project, tmp_path, place, limit, problem):
    small = tmp_path / "small"
    small.mkdir()
    mount = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        f'mount -t tmpfs -o {limit} none "$0" && exec "$@"',
        small,
    ]
    if not shutil.which("unshare") or subprocess.run([*mount, "true"], check=False).returncode:
        pytest.skip("cannot mount a tmpfs")
    files = {"app/bulk": BULK} if "size" in limit else {f"app/{i}": "x" for i in range(200)}
    project.pypi.add(wheel("app", files=files))
    project.manifest(pypi=["app"])
    project.run("lock")
    result = subprocess.run(
        [
            *mount,
            PROGRAM,
            "--no-config",
            "sync",
            "--prefix",
            (small if place == "prefix" else tmp_path) / "env",
        ],
        env=project.environment({"LOCKSTEP_CACHE_DIR": small} if place == "cache" else {}),
        cwd=project.root,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 2
    assert "not enough space" in result.stderr
    assert problem in result.stderr
