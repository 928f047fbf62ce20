"""Conda channels: the forms of repodata, and where the files are."""

import json
from dataclasses import replace

import pytest

from tests.support import HOST_SUBDIR, Channel, conda, conda_python, faults

REPODATA = f"/lab/{HOST_SUBDIR}/repodata.json"


@pytest.fixture
def lab(project):
    project.manifest(conda=["codec"], channels=["lab"])
    return project.channel("lab").add(conda_python(), conda("codec"))


def test_zstd_is_preferred(project, server, lab):
    project.run("lock")
    assert not server.requested("*/repodata.json")


@pytest.mark.parametrize("status", [403, 404])
def test_plain_repodata_is_the_fall_back(project, server, lab, status):
    server.fault("*.zst", faults.status(status))
    server.fault("*.json", faults.compressed())
    server.fault("*.json", faults.headers({"Cache-Control": "max-age=600"}))
    project.run("lock")
    server.requests.clear()
    project.lock_path.unlink()
    project.run("lock")
    assert "codec" in project.versions()
    assert not server.requests


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("zstd", [True, False])
def test_cut_repodata_is_completed(project, server, lab, zstd, ranges):
    lab.zstd = zstd
    if not ranges:
        server.fault("*", faults.ignore_ranges())
    server.fault(REPODATA + ".zst" * zstd, faults.cut(), times=1)
    project.run("lock")
    assert "codec" in project.versions()


@pytest.mark.parametrize("zstd", [True, False])
def test_truncated_repodata_is_refused_and_not_cached(project, server, lab, zstd):
    lab.zstd = zstd
    server.fault(REPODATA + "*", lambda _, reply: replace(reply, body=reply.body[:-20]))
    assert "cut short" in project.run("lock", expect=2).stderr
    project.run("lock", "--offline", expect=2)


def test_a_login_page_is_not_repodata(project, server, lab):
    server.fault("/lab/*", faults.login_page())
    assert "login page" in project.run("lock", expect=2).stderr


def test_a_subdir_may_be_missing_but_noarch_may_not(project, lab):
    project.manifest(conda=["codec"], channels=["lab", "conda-forge"])
    lab.add(conda("codec", noarch="generic", subdir="noarch")).subdirs = ["noarch"]
    project.run("lock")
    assert project.packages()["python"]["source"] == "conda-forge"
    project.lock_path.unlink()
    lab.subdirs = []
    assert "there is no conda channel at" in project.run("lock", expect=2).stderr


@pytest.mark.parametrize("missing", ["sha256", "size"])
def test_fault_03_a_record_without_a_hash_or_size(project, server, lab, missing):
    package = conda("codec")
    expected = package.sha256
    del package.record[missing]
    lab.add(package)
    project.run("sync")
    assert project.packages()["codec"]["sha256"] == expected
    assert [request.method for request in server.requested("*/codec-*")].count("GET") == 1


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_base_url_applies_only_without_a_mirror(project, server, is_mirrored):
    package = conda("codec")
    lab = Channel(server, "lab", zstd=False).add(package)
    repodata = json.loads(lab.repodata(HOST_SUBDIR)) | {"info": {"base_url": "../../store/"}}
    server.files[REPODATA] = json.dumps(repodata).encode()
    server.files[f"/store/{package.filename}"] = package.data
    lab.remove(package)
    project.manifest(conda=["codec"], channels=["lab", "conda-forge"], sources={"lab": lab.url})
    if is_mirrored:
        project.mirrors["lab"] = lab.url
    project.run("sync", expect=2 if is_mirrored else 0)
    assert bool(server.requested("/store/*")) != is_mirrored


def test_a_changed_folder_is_read_again(project, lab, tmp_path):
    project.mirrors["lab"] = lab.write(tmp_path / "lab")
    project.run("lock")
    lab.clear().add(conda_python(), conda("codec", "2.0")).write(tmp_path / "lab")
    project.lock_path.unlink()
    project.run("lock")
    assert project.versions()["codec"] == "2.0"


def test_targets_share_what_was_fetched(project, server, lab):
    targets = {"a": {}, "b": {"glibc": "2.17"}, "c": {"sources": {"other": server.url + "/x"}}}
    project.manifest(conda=["codec"], channels=["lab"], targets=targets)
    project.run("lock")
    assert len(server.requested("*repodata.json*")) == 2
