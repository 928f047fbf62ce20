"""Simple indexes, wheel metadata, hashes and sizes, and the cache of all these."""

import gzip
import os
import random
import shutil
import threading
from dataclasses import replace

import pytest
import zstandard

from tests.support import Distribution, Reply, faults, wheel

X86, ARM = "py3-none-manylinux2014_x86_64", "py3-none-manylinux2014_aarch64"


def flame(seed=0, size=400_000, **options):
    files = {"flame/data": random.Random(seed).randbytes(size)}
    return wheel("flame", "2.0", files=files, **{"requires": ["helper"], **options})


@pytest.fixture
def app(project):
    project.pypi.add(flame(), wheel("helper"))
    project.manifest(pypi=["flame"])


def relock(project, *args, **options):
    project.lock_path.unlink(missing_ok=True)
    project.server.requests.clear()
    project.run("lock", *args, **options)
    return project.lock_path.read_bytes()


def exchanges(server, pattern):
    return [(request.method, request.status) for request in server.requested(pattern)]


@pytest.mark.parametrize(
    ("switches", "expected"),
    [
        ({}, []),
        ({"format": "html"}, [("HEAD", 200)]),
        ({"metadata": False}, [("GET", 206)]),
        ({"metadata": False, "sizes": False}, [("GET", 206)]),
        ({"metadata": False, "ranges": False}, [("GET", 200)]),
        ({"hashes": False}, [("GET", 200)]),
        ({"hashes": False, "metadata": False}, [("GET", 206), ("GET", 200)]),
        ({"hashes": False, "metadata": False, "ranges": False}, [("GET", 200)]),
    ],
    ids=str,
)
def test_every_kind_of_index_gives_the_same_lock(make_project, project, app, switches, expected):
    project.pypi.dates = False
    other = make_project()
    other.index("pypi", dates=False, **switches).add(flame(), wheel("helper"))
    other.manifest(pypi=["flame"])
    assert relock(other) == relock(project)
    assert exchanges(other.server, "*/flame-*.whl") == expected
    assert relock(other) == relock(project)
    assert {status for _, status in exchanges(other.server, "*/files/*")} <= {304}
    assert relock(other, "--offline") == relock(project)
    other.run("sync")
    downloads = [*expected, *exchanges(other.server, "*/flame-*.whl")]
    assert downloads.count(("GET", 200)) == 1
    assert not list(other.cache.glob("fetch/files/*"))


def test_metadata_far_from_the_end_is_read_by_ranges(project, server):
    files = {f"flame/{number:0100}.py": "" for number in range(3000)}
    project.index("pypi", metadata=False).add(
        wheel("flame", files=files, requires=["helper"]), wheel("helper")
    )
    project.manifest(pypi=["flame"])
    project.run("lock")
    assert "helper" in project.versions()
    assert len(server.requested("*/flame-*.whl")) in (2, 3)
    assert set(exchanges(server, "*/flame-*.whl")) == {("GET", 206)}


@pytest.mark.parametrize(
    "refuses",
    [
        lambda request: request.method == "HEAD",
        lambda request: request.headers.get("range", "").startswith("bytes=-"),
        lambda request: request.method == "HEAD" or "range" in request.headers,
    ],
    ids=["head", "suffix ranges", "head and ranges"],
)
@pytest.mark.parametrize("metadata", [True, False])
def test_a_server_that_refuses_some_requests(project, server, app, refuses, metadata):
    project.pypi.format, project.pypi.metadata = "html", metadata
    server.fault("*.whl", lambda request, reply: Reply(status=501) if refuses(request) else reply)
    project.run("sync")
    assert "helper" in project.versions()


def test_promised_metadata_that_is_missing_is_read_from_the_wheel(project, server, app):
    server.fault("*.metadata", faults.status(404))
    project.run("lock")
    assert "helper" in project.versions()


def test_metadata_with_a_wrong_hash_gives_way_to_the_wheel(project, server, app):
    sound = relock(project, env={"LOCKSTEP_CACHE_DIR": project.home / "another"})
    server.fault("*.metadata", faults.content(wheel("flame", "2.0").metadata))
    assert relock(project) == sound
    assert exchanges(server, "*/flame-*.whl") == [("GET", 206)]
    assert relock(project, "--offline") == sound


@pytest.mark.parametrize("fault", [faults.status(500), faults.login_page()])
def test_metadata_that_cannot_be_fetched_never_means_an_older_version(project, server, app, fault):
    project.pypi.metadata = False
    project.pypi.add(wheel("flame", "1.0"))
    server.fault("*/flame-2.0-*", fault)
    project.run("lock", expect=2)


def test_a_wheel_that_is_no_zip_file_is_called_faulty(project):
    broken = Distribution("flame", "2.0", "flame-2.0-py3-none-any.whl", bytes(300_000))
    project.pypi.add(broken)
    project.manifest(pypi=["flame"])
    result = project.run("lock", expect=None)
    assert result.code != 0
    assert "flame" in result.stderr
    assert "zip" in result.stderr


def test_fault_03_a_file_without_a_hash_is_hashed(project, server):
    x86, arm = flame(tag=X86, requires=[]), flame(1, tag=ARM, requires=[])
    project.index("pypi", format="html").add(x86).add(arm, hash=False)
    targets = {"x86": {"platform": "linux-64"}, "arm": {"platform": "linux-aarch64"}}
    project.manifest(pypi=["flame"], interpreter="system", targets=targets)
    project.run("lock")
    assert project.packages("x86")["flame"]["sha256"] == x86.sha256
    assert project.packages("arm")["flame"]["sha256"] == arm.sha256
    assert exchanges(server, "*x86_64.whl") == [("HEAD", 200)]


def test_fault_03_a_file_that_cannot_be_hashed_is_named(project, server, app):
    project.pypi.hashes = False
    server.fault("*/flame-*.whl", faults.status(403))
    assert flame().filename in project.run("lock", expect=2).stderr
    assert not project.lock_path.exists()


@pytest.mark.parametrize("etags", [True, False])
@pytest.mark.parametrize("metadata", [True, False])
def test_a_replaced_file_without_a_hash_is_read_afresh(project, server, app, etags, metadata):
    server.etags, project.pypi.hashes, project.pypi.metadata = etags, False, metadata
    server.fault("*/files/*", faults.headers({"Cache-Control": "max-age=31536000, immutable"}))
    project.run("lock")
    replacement = flame(1, requires=[])
    project.pypi.add(replacement)
    relock(project)
    assert project.packages()["flame"]["sha256"] == replacement.sha256
    assert "helper" not in project.versions()


def test_a_damaged_kept_file_is_downloaded_again(project, server, app):
    project.pypi.hashes = False
    project.run("lock")
    (project.cache / "fetch/files" / flame().sha256).write_bytes(flame(1).data)
    project.run("sync")
    assert exchanges(server, "*/flame-*.whl") == [("GET", 200)] * 2


def two_indexes(project, name):
    project.index(name, missing=403).add(flame())
    project.pypi.add(wheel("helper"))
    project.manifest(pypi=["flame"], indexes=[name, "pypi"])


def test_fault_05_forbidden_means_absent_on_pytorchs_index(project, server):
    two_indexes(project, "pytorch-cpu")
    server.fault("/pytorch-cpu/simple/helper/", faults.status(500), times=1)
    first = relock(project)
    assert project.packages()["helper"]["source"] == "pypi"
    assert exchanges(server, "/pytorch-cpu/simple/helper/") == [("GET", 500), ("GET", 403)]
    assert relock(project, "--offline") == first


@pytest.mark.parametrize(
    ("name", "status"), [("ibm-power", 403), ("pytorch-cpu", 401), ("pytorch-cpu", 500)]
)
def test_fault_05_any_other_refusal_stops_the_lock(project, server, name, status):
    two_indexes(project, name)
    server.fault(f"/{name}/simple/helper/", faults.status(status))
    assert f"answered {status}" in project.run("lock", expect=2).stderr


def test_fault_05_another_index_can_be_marked(project):
    two_indexes(project, "ibm-power")
    config = project.home / ".config/lockstep/config.toml"
    config.parent.mkdir(parents=True)
    config.write_text('forbidden-means-absent = ["ibm-power"]')
    project.run("lock", config=True)
    assert project.packages()["helper"]["source"] == "pypi"


def test_replies_are_revalidated(project, server, app):
    first = relock(project)
    assert relock(project) == first
    assert {request.status for request in server.requests} == {304}
    project.pypi.add(wheel("helper", "2.0"))
    relock(project)
    assert project.versions()["helper"] == "2.0"


def test_replies_are_revalidated_by_date(project, server, app):
    server.etags, date = False, "Wed, 01 Jan 2020 00:00:00 GMT"
    server.fault("*", faults.headers({"Last-Modified": date}))
    relock(project)
    relock(project)
    assert {request.headers.get("if-modified-since") for request in server.requests} == {date}


@pytest.mark.parametrize(
    ("headers", "is_asked"),
    [
        ({"Cache-Control": "public, max-age=600"}, False),
        ({"Cache-Control": "max-age=600", "Age": "600"}, True),
        ({"Cache-Control": "max-age=600, no-cache"}, True),
    ],
)
def test_a_fresh_reply_needs_no_request(project, server, app, headers, is_asked):
    server.fault("*", faults.headers(headers))
    first = relock(project)
    assert relock(project) == first
    assert bool(server.requests) == is_asked
    relock(project, "--refresh")
    assert server.requested("*/simple/flame/")


def test_offline_names_what_is_missing_and_asks_nobody(project, server, app):
    result = project.run("lock", "--offline", "--json", expect=2)
    assert result.json["error"]["code"] == "offline"
    assert not server.requests


@pytest.mark.parametrize("damage", ["emptied", "cut", "first byte", "middle byte", "last byte"])
def test_a_damaged_cache_changes_nothing(project, server, app, damage):
    project.pypi.format = "html"
    server.fault("*", faults.headers({"Cache-Control": "max-age=600"}))
    first = relock(project)
    entries = list(project.cache.glob("fetch/*/*"))
    assert len(entries) >= 8
    for path in entries:
        data, times = bytearray(path.read_bytes()), path.stat()
        if damage.endswith("byte"):
            data[{"f": 0, "m": len(data) // 2, "l": -1}[damage[0]]] ^= 1
        else:
            del data[0 if damage == "emptied" else len(data) // 2 :]
        path.write_bytes(data)
        os.utime(path, (times.st_atime, times.st_mtime))
    assert relock(project) == first
    assert relock(project) == first
    assert not server.requests


def test_many_locks_share_one_cache(project, app):
    folders = [project.root.with_name(f"copy{number}") for number in range(8)]
    for folder in folders:
        shutil.copytree(project.root, folder)
    for job in [project.start("lock", cwd=folder) for folder in folders]:
        project.finish(job)
    locks = {(folder / "lockstep.lock").read_bytes() for folder in folders}
    assert locks == {relock(project, "--offline")}
    assert not list(project.cache.glob("fetch/drafts/*"))


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
def test_compressed_replies(project, server, app, encoding):
    def encode(request, reply):
        assert encoding in request.headers["accept-encoding"]
        body = (gzip if encoding == "gzip" else zstandard).compress(reply.body)
        return replace(reply, body=body, headers=reply.headers | {"Content-Encoding": encoding})

    server.fault("/pypi/*", encode)
    server.fault("*/flame/", faults.cut(), times=1)
    project.run("lock")
    assert "helper" in project.versions()


def test_a_cut_page_is_resumed(project, server, app):
    server.fault("*/flame/", faults.cut(), times=1)
    project.run("lock")
    assert exchanges(server, "*/flame/") == [("GET", 200), ("GET", 206)]


def test_a_reply_that_unpacks_beyond_the_limit_is_refused(project, server, app):
    bomb = zstandard.compress(b" " * 33_000_000)
    server.fault("*.metadata", faults.status(200, {"Content-Encoding": "zstd"}, bomb))
    result = project.run("lock", "--json", expect=2)
    assert result.json["error"]["code"] == "limit-exceeded"


def test_a_page_beyond_the_limit_is_refused_unread(project, server, app):
    server.fault("*/flame/", faults.headers({"Content-Length": "9000000000"}))
    assert "limit of 256" in project.run("lock", expect=2).stderr


def test_a_login_page_is_not_taken_for_an_empty_project(project, server, app):
    server.fault("*/flame/", faults.login_page())
    assert "login page" in project.run("lock", expect=2).stderr


def test_a_page_cannot_link_to_local_files(project, tmp_path):
    local = wheel("flame", "3.0")
    project.pypi.add(wheel("flame", "2.0")).add(local, url=local.write(tmp_path).as_uri())
    project.manifest(pypi=["flame"])
    project.run("lock")
    assert project.versions()["flame"] == "2.0"


def test_pages_are_fetched_side_by_side(project, server):
    names = [f"part{number}" for number in range(12)]
    project.pypi.add(*map(wheel, names))
    project.manifest(pypi=names)
    everyone = threading.Barrier(len(names))

    def meet(request, reply):
        everyone.wait(60)
        return reply

    server.fault("*/simple/part*", meet)
    project.run("lock")
    assert not everyone.broken
