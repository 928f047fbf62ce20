"""Downloads that break, stall, are refused or hold the wrong bytes."""

import random
import signal
from dataclasses import replace

import pytest

from tests.support import conda, faults, snapshot, wheel


def payload(size, seed=0):
    return random.Random(seed).randbytes(size)


def heavy(size=300_000, seed=0):
    return wheel("flame", "2.0", files={"flame/data": payload(size, seed)}, compress=False)


@pytest.fixture
def locked(project):
    """A locked project whose one wheel has not been downloaded."""
    file = heavy()
    project.pypi.add(file)
    project.manifest(pypi=["flame"])
    project.run("lock")
    return file


def installed(project):
    return (project.site_packages() / "flame/data").read_bytes()


def statuses(server):
    return [request.status for request in server.requested("*.whl")]


def test_fault_29_a_cut_download_resumes(project, server, locked):
    server.fault("*.whl", faults.cut(100_000), times=1)
    project.run("sync")
    assert statuses(server) == [200, 206]
    assert server.requested("*.whl")[1].headers["range"] == "bytes=100000-"
    assert installed(project) == payload(300_000)


def test_fault_29_it_restarts_where_ranges_are_ignored(project, server, locked):
    server.fault("*.whl", faults.ignore_ranges())
    server.fault("*.whl", faults.cut(), times=2)
    project.run("sync")
    assert statuses(server) == [200, 200, 200]
    assert installed(project) == payload(300_000)


@pytest.mark.parametrize("ranges", [True, False])
def test_fault_29_while_a_large_file_is_being_unpacked(project, server, ranges):
    project.pypi.ranges = ranges
    project.pypi.add(heavy(24_000_000))
    project.manifest(pypi=["flame"])
    server.fault("*.whl", faults.cut(0.7), times=1)
    project.run("sync")
    assert statuses(server) == [200, 206 if ranges else 200]
    assert installed(project) == payload(24_000_000)


def test_fault_29_a_partial_file_is_never_cached(project, server, locked):
    server.fault("*.whl", faults.ignore_ranges())
    server.fault("*.whl", faults.cut())
    assert "gave up after" in project.run("sync", expect=2).stderr
    assert locked.filename in project.run("sync", "--offline", expect=2).stderr
    server.clear_faults()
    project.run("sync")
    assert installed(project) == payload(300_000)


def test_fault_29_silence_times_out_and_the_download_resumes(project, server, locked):
    server.fault("*.whl", faults.stall(), times=1)
    project.run("sync", env={"LOCKSTEP_HTTP_TIMEOUT": "1"})
    assert statuses(server)[-1] == 206
    assert installed(project) == payload(300_000)


def test_fault_29_a_download_that_advances_is_never_given_up(project, server, locked):
    server.etags = False
    server.fault("*.whl", faults.cut(30_000), times=9)
    project.run("sync", env={"LOCKSTEP_HTTP_RETRIES": "1"})
    assert statuses(server) == [200] + [206] * 9


def test_lasting_silence_is_named(project, server, locked):
    server.fault("*.whl", faults.stall(0))
    env = {"LOCKSTEP_HTTP_TIMEOUT": "1", "LOCKSTEP_HTTP_RETRIES": "0"}
    assert "sent nothing for 1 s" in project.run("sync", env=env, expect=2).stderr


def test_a_resumed_download_of_two_different_files_starts_again(project, server, locked):
    server.etags = False
    other = heavy(seed=1).data
    server.fault("*.whl", lambda _, reply: replace(reply, body=other, stop_at=0.5), times=1)
    project.run("sync")
    assert statuses(server) == [200, 206, 200]
    assert installed(project) == payload(300_000)


@pytest.mark.parametrize("status", [408, 429, 500, 503])
def test_a_passing_failure_is_retried(project, server, locked, status):
    server.fault("*.whl", faults.status(status), times=2)
    project.run("sync")
    assert statuses(server) == [status, status, 200]


def test_retries_are_counted(project, server, locked):
    server.fault("*.whl", faults.status(502))
    result = project.run("sync", env={"LOCKSTEP_HTTP_RETRIES": "2"}, expect=2)
    assert statuses(server) == [502] * 3
    assert "502 Bad Gateway" in result.stderr
    assert "gave up after 3 attempts" in result.stderr


def test_refusals_do_not_keep_a_broken_download_going(project, server, locked):
    server.fault("*.whl", faults.ignore_ranges())
    for _ in range(20):
        server.fault("*.whl", faults.cut(1), times=1)
        server.fault("*.whl", faults.status(429), times=1)
    project.run("sync", env={"LOCKSTEP_HTTP_RETRIES": "2"}, expect=2)
    assert statuses(server) == [200, 429, 200, 429, 200]


def test_retry_after_is_honoured(project, server, locked):
    server.fault("*.whl", faults.status(429, {"Retry-After": "1"}), times=1)
    assert "again in 1.0 s" in project.run("sync", "-v").stderr


def test_a_retry_after_of_hours_is_not_waited_for(project, server, locked):
    server.fault("*.whl", faults.status(503, {"Retry-After": "7200"}))
    assert "7200 s" in project.run("sync", expect=2).stderr
    assert statuses(server) == [503]


@pytest.mark.parametrize("size", [300_000, 1_000, 900_000])
def test_fault_04_a_replaced_file(project, server, size):
    project.manifest()
    project.run("sync")
    before = snapshot(project.prefix())
    original, impostor = heavy(), heavy(size, seed=1)
    project.pypi.add(original)
    project.manifest(pypi=["flame"])
    project.run("lock")
    server.fault("*.whl", faults.content(impostor.data))
    result = project.run("sync", expect=2)
    for fact in ("`flame`", project.pypi.file_url(original), original.sha256, impostor.sha256):
        assert fact in result.stderr
    assert snapshot(project.prefix()) == before
    assert not [path for path in project.cache.rglob(f"*{original.sha256}*") if path.is_dir()]
    project.run("sync", "--offline", expect=2)


def test_fault_04_a_stale_hash_on_the_index(project):
    file, stale = heavy(), "ab" * 32
    project.pypi.add(file, hash=stale)
    project.manifest(pypi=["flame"])
    error = project.run("sync", "--json", expect=2)
    assert error.json["error"]["code"] == "hash-mismatch"
    assert stale in error.stdout
    assert file.sha256 in error.stdout


def test_fault_04_a_replaced_conda_package(project, server):
    original, impostor = conda("codec"), conda("codec", files={"other": "x"})
    project.conda_forge.add(original)
    project.manifest(conda=["codec"])
    server.fault("*/codec-*", faults.content(impostor.data))
    result = project.run("sync", expect=2)
    assert original.sha256 in result.stderr
    assert impostor.sha256 in result.stderr


def test_a_file_far_beyond_its_locked_size_is_abandoned(project, server, locked):
    server.fault("*.whl", faults.content(bytes(20_000_000)))
    assert "far larger than the locked" in project.run("sync", expect=2).stderr


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        (faults.login_page(), "unauthorized", "login page"),
        (faults.status(401), "unauthorized", "LOCKSTEP_PYPI_PASSWORD"),
        (faults.status(403), "unauthorized", "403 Forbidden"),
        (faults.status(404), "not-found", "404 Not Found"),
    ],
)
def test_each_refusal_has_its_own_message(project, server, locked, fault, code, words):
    server.fault("*.whl", fault)
    result = project.run("sync", "--json", expect=2)
    assert result.json["error"]["code"] == code
    assert words in result.stdout
    assert locked.filename in result.stdout
    assert len(statuses(server)) == 1


def test_a_slurm_job_is_told_of_the_login_node(project, server, locked):
    server.close()
    assert "login node" not in project.run("sync", expect=2).stderr
    assert "login node" in project.run("sync", env={"SLURM_JOB_ID": "7"}, expect=2).stderr


def test_a_file_that_moved_is_looked_up_again(project, server, locked):
    server.files["/elsewhere/" + locked.filename] = locked.data
    project.pypi.add(locked, url=f"{server.url}/elsewhere/{locked.filename}")
    server.fault("/pypi/files/*", faults.status(404))
    project.run("sync")
    assert statuses(server) == [404, 200]


def test_a_file_missing_from_a_cached_page_is_looked_up_again(make_project, project, server):
    server.fault("*/simple/*", faults.headers({"Cache-Control": "max-age=600"}))
    project.pypi.add(wheel("flame", "1.0"))
    project.manifest(pypi=["flame"])
    project.run("lock")
    colleague = make_project()
    project.pypi.add(heavy())
    colleague.pypi.add(heavy())
    colleague.manifest(pypi=["flame"])
    colleague.run("lock")
    project.lock_path.write_bytes(colleague.lock_path.read_bytes())
    project.run("sync")
    assert installed(project) == payload(300_000)


def test_a_withdrawn_file_is_named(project, locked):
    project.pypi.add(wheel("flame", "1.0")).remove(locked)
    result = project.run("sync", expect=2)
    assert "does not list it" in result.stderr
    assert "--upgrade-package flame" in result.stderr


def test_installing_needs_no_repodata(project, server, locked, tmp_path):
    server.requests.clear()
    project.run("sync", env={"LOCKSTEP_CACHE_DIR": tmp_path / "empty"})
    assert not server.requested("*repodata*")
    assert server.requested("*/python-*.conda")


def test_a_file_is_never_decoded(project, server, locked):
    server.fault("*.whl", faults.headers({"Content-Encoding": "gzip"}))
    project.run("sync")
    assert server.requested("*.whl")[0].headers["accept-encoding"] == "identity"


@pytest.mark.parametrize("waiting", ["for bytes", "to retry"])
def test_an_interrupt_ends_a_wait(project, server, locked, waiting):
    stall = faults.stall()
    server.fault("*.whl", stall)
    if waiting == "to retry":
        server.fault("*.whl", faults.status(429, {"Retry-After": "290"}))
    job = project.start("sync", env={"LOCKSTEP_HTTP_TIMEOUT": "1000"})
    assert stall.reached.wait(60)
    job.send_signal(signal.SIGTERM)
    assert "interrupted" in project.finish(job, expect=None).stderr
    assert not project.prefix().exists()
