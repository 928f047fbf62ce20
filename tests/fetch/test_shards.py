"""Sharded repodata (CEP 16), and the way back to the whole repodata."""

import json
from dataclasses import replace

import msgpack
import pytest
import zstandard

from scripts.mirror.shards import INDEX, sharded_files
from tests.support import HOST_SUBDIR, Channel, conda, conda_python, faults

WHOLE = "*/repodata.json*"


@pytest.fixture
def lab(project):
    project.manifest(conda=["codec"], channels=["lab"])
    channel = project.channel("lab").add(
        conda_python(),
        conda("codec", "1.0"),
        conda("codec", "2.0", depends=["tables >=1"], constrains=["other <2"]),
        conda("tables", noarch="generic", subdir="noarch"),
        conda("unrelated"),
    )
    channel.shards = True
    return channel


def lock_afresh(project, *arguments):
    project.lock_path.unlink(missing_ok=True)
    project.run("lock", *arguments)
    return project.lock_path.read_bytes()


def shard_of(channel, name):
    index = sharded_files(json.loads(channel.repodata(HOST_SUBDIR)))[INDEX]
    return f"*/{msgpack.unpackb(zstandard.decompress(index))['shards'][name].hex()}.*"


def test_shards_give_the_same_lock_as_the_whole_repodata(project, server, lab):
    sharded = lock_afresh(project)
    assert project.versions()["codec"] == "2.0"
    assert not server.requested(WHOLE)
    assert not server.requested(shard_of(lab, "unrelated"))
    project.run("sync")
    lab.shards = False
    assert lock_afresh(project) == sharded
    assert server.requested(WHOLE)


def test_only_a_changed_shard_is_fetched_again(project, server, lab):
    lock_afresh(project)
    lab.add(conda("codec", "3.0"))
    server.requests.clear()
    lock_afresh(project)
    assert project.versions()["codec"] == "3.0"
    assert server.requested("*/shards/*") == server.requested(shard_of(lab, "codec")) != []


def test_cached_shards_serve_offline(project, lab):
    assert lock_afresh(project) == lock_afresh(project, "--offline")


@pytest.mark.parametrize("files", ["*/shards/*", f"*/{INDEX}"])
@pytest.mark.parametrize(
    "fault",
    [
        faults.status(404),
        faults.status(403),
        faults.status(406),
        faults.status(500),
        faults.login_page(),
        lambda _, reply: replace(reply, body=reply.body[:-3]),
        lambda _, reply: replace(reply, body=zstandard.compress(b"\x91\x01")),
        lambda _, reply: replace(
            reply, body=zstandard.compress(msgpack.packb({"shards": {"a": 1}}))
        ),
    ],
)
def test_missing_or_damaged_shards_fall_back(project, server, lab, files, fault):
    server.fault(files, fault)
    lock_afresh(project)
    assert project.versions()["codec"] == "2.0"
    assert server.requested(WHOLE)


def test_a_lost_shard_is_not_taken_for_an_absent_package(project, server, lab):
    lab.plain = lab.zstd = False
    server.fault(shard_of(lab, "codec"), faults.status(404))
    assert "the shard of `codec`" in project.run("lock", expect=2).stderr


def test_a_channel_without_shards_is_asked_for_them_once(project, server, lab):
    lab.shards = False
    lock_afresh(project)
    server.requests.clear()
    lock_afresh(project)
    assert server.requested(WHOLE)
    assert not server.requested(f"*/{INDEX}")
    lab.shards = True
    lock_afresh(project, "--refresh")
    assert server.requested("*/shards/*")


def test_a_channel_may_turn_to_shards_alone(project, lab):
    lab.shards = False
    before = lock_afresh(project)
    lab.shards, lab.plain, lab.zstd = True, False, False
    assert lock_afresh(project) == before


def publish(server, channel, repodata):
    for name, content in sharded_files(repodata).items():
        server.files[f"/{channel.name}/{HOST_SUBDIR}/{name}"] = content


def test_a_removed_file_is_left_out(project, server, lab):
    repodata = json.loads(lab.repodata(HOST_SUBDIR))
    publish(server, lab, repodata | {"removed": [conda("codec", "2.0").filename]})
    lock_afresh(project)
    assert project.versions()["codec"] == "1.0"


def test_a_mirror_is_not_left_for_the_shards_of_another_host(project, server, lab):
    elsewhere = lab.url.replace("127.0.0.1", "localhost") + "/elsewhere/"
    repodata = json.loads(lab.repodata(HOST_SUBDIR))
    publish(server, lab, repodata | {"info": {"shards_base_url": elsewhere}})
    lock_afresh(project)
    assert project.versions()["codec"] == "2.0"
    assert not server.requested("*/elsewhere/*")


def test_base_url_says_where_the_files_are(project, server):
    package = conda("codec")
    lab = Channel(server, "lab", shards=True).add(package)
    publish(server, lab, json.loads(lab.repodata(HOST_SUBDIR)) | {"info": {"base_url": "/store/"}})
    server.files[f"/store/{package.filename}"] = package.data
    lab.remove(package)
    project.manifest(conda=["codec"], channels=["lab", "conda-forge"], sources={"lab": lab.url})
    project.run("sync")
    assert server.requested("/store/*")


def test_a_misspelt_name_is_corrected_from_the_index(project, server, lab):
    project.manifest(conda=["codex"], channels=["lab"])
    assert "did you mean `codec`" in project.run("lock", expect=1).stderr


def freeze_shards(server, channel):
    """From now on the shards stay as they are, and only the whole repodata changes."""
    publish(server, channel, json.loads(channel.repodata(HOST_SUBDIR)))


@pytest.mark.parametrize("request_", ["fresh", "codec>=3", "codec"])
def test_what_lagging_shards_lack_is_taken_from_the_whole_repodata(project, server, lab, request_):
    # The shards have codec 3.0, but not the package that it needs.
    lab.add(conda("codec", "3.0", depends=["fresh"]))
    freeze_shards(server, lab)
    lab.add(conda("fresh"))
    project.manifest(conda=[request_], channels=["lab"])
    lagging = lock_afresh(project)
    assert "fresh" in project.versions()
    server.files.clear()
    assert lock_afresh(project) == lagging


def test_lagging_shards_neither_hide_a_version_nor_take_a_locked_one_away(project, server, lab):
    freeze_shards(server, lab)
    lab.add(conda("codec", "3.0"))
    project.manifest(conda=["codec=3"], channels=["lab"])
    project.run("lock")
    project.manifest(conda=["codec", "unrelated"], channels=["lab"])
    project.run("lock")
    assert project.versions()["codec"] == "3.0"


def test_lagging_shards_do_not_let_a_namesake_in(project, server, lab):
    freeze_shards(server, lab)
    lab.add(conda("fresh", "1.0"))
    project.conda_forge.add(conda("fresh", "9.0"))
    project.manifest(conda=["fresh"], channels=["lab", "conda-forge"])
    project.run("lock")
    assert project.packages()["fresh"]["source"] == "lab"


def test_a_conflict_between_listed_packages_needs_no_whole_repodata(project, server, lab):
    lab.add(conda("other", "2.0"))
    project.manifest(conda=["codec=2", "other"], channels=["lab"])
    project.run("lock", expect=1)
    assert not server.requested(WHOLE)


def test_a_channel_of_shards_alone_can_lack_a_package(project, lab):
    lab.plain = lab.zstd = False
    project.manifest(conda=["fresh"], channels=["lab"])
    assert "there is no `fresh` on `lab`" in project.run("lock", expect=1).stderr


@pytest.mark.parametrize("status", [403, 503])
def test_an_outage_behind_lagging_shards_lets_no_namesake_in(project, server, lab, status):
    freeze_shards(server, lab)
    lab.add(conda("fresh", "1.0"))
    project.conda_forge.add(conda("fresh", "9.0"))
    project.manifest(conda=["fresh"], channels=["lab", "conda-forge"])
    server.fault("/lab/*/repodata.json*", faults.status(status))
    assert "lag behind on `fresh`" in project.run("lock", expect=2).stderr
    assert not project.lock_path.exists()


@pytest.mark.parametrize("where", ["shard", "repodata", "repodata beside shards"])
def test_a_withdrawn_build_stops_no_upgrade(project, server, lab, where):
    lab.shards = where != "repodata"
    project.run("lock")
    withdrawn = conda("codec", "2.0")
    lab.add(conda("codec", "3.0")).remove(withdrawn)
    repodata = json.loads(lab.repodata(HOST_SUBDIR)) | {"removed": [withdrawn.filename]}
    if where == "shard":
        publish(server, lab, repodata)
    else:
        lab.zstd = False
        server.files[f"/lab/{HOST_SUBDIR}/repodata.json"] = json.dumps(repodata).encode()
    project.run("lock", "--upgrade")
    assert project.versions()["codec"] == "3.0"


def test_a_locked_build_that_the_shards_lack_stops_no_upgrade(project, server, lab):
    project.run("lock")
    late = conda("codec", "2.0")
    lab.add(conda("codec", "3.0")).remove(late)
    freeze_shards(server, lab)
    lab.add(conda("codec", "2.0", depends=["tables >=1"], constrains=["other <2"]))
    project.run("lock", "--upgrade")
    assert project.versions()["codec"] == "3.0"
