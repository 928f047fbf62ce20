"""A source that is down, cut off, blocked or busy never changes what is locked."""

from dataclasses import replace

import pytest

from tests.support import HOST_SUBDIR, Index, Reply, conda, faults, wheel

NOTICE = b"""<!DOCTYPE html><html><head><title>Down for maintenance</title></head>
<body>Back soon. See <a href="/status.html">the status page</a>.</body></html>"""
DENIAL = b"""<?xml version="1.0" encoding="UTF-8"?>
<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"""


def refusal(project):
    message = project.run("lock", expect=2).stderr
    assert not project.lock_path.exists()
    return message


def locked(project, name="flame"):
    project.run("lock")
    package = project.packages()[name]
    return package["version"], package["source"]


@pytest.fixture
def lab(project):
    """A private index before PyPI, which has a namesake of its project."""
    project.pypi.add(wheel("flame", "9.0"), wheel("helper"))
    lab = project.index("lab", format="html")
    project.manifest(pypi=["flame"], indexes=["lab", "pypi"], sources={"lab": lab.url})
    return lab.add(wheel("flame", "1.0"), wheel("flame", "2.0", requires=["helper"]))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (faults.content(NOTICE), "it starts with `Down for maintenance`"),
        (faults.content(b""), "the page is empty"),
        (faults.content(b'{"status": "maintenance"}'), "no list of `files`"),
        (faults.unmeasured(until=b"<a "), "cut short"),
    ],
)
def test_an_index_that_is_down_is_named_and_not_remembered(project, server, lab, fault, words):
    server.fault("/lab/*", faults.headers({"Cache-Control": "max-age=600"}))
    server.fault("/lab/simple/flame/", fault, times=1)
    message = refusal(project)
    assert "the source `lab`" in message
    assert words in message
    assert locked(project) == ("2.0", "lab")


def test_whole_pages_need_no_length_and_may_list_nothing(project, server, lab):
    server.files["/lab/simple/helper/"] = b"<html><body><h1>Links for helper</h1></body></html>"
    server.fault("/lab/*", faults.unmeasured())
    assert locked(project) == ("2.0", "lab")
    assert project.packages()["helper"]["source"] == "pypi"


def test_a_find_links_page_that_is_down_is_named(project, server):
    links = Index(server, "links").add(wheel("flame", "2.0"))
    project.pypi.add(wheel("flame", "1.0"))
    project.manifest(pypi=["flame"], find_links=[links.links_url])
    server.fault("/links/*", faults.content(NOTICE))
    assert links.links_url in refusal(project)


@pytest.mark.parametrize(
    "fault", [faults.content(b"Back soon"), faults.unmeasured(until=b"Requires-Dist")]
)
def test_metadata_without_a_hash_must_be_whole(project, server, lab, fault):
    def without_hash(request, reply):
        return replace(reply, body=reply.body.replace(b'metadata="sha256', b'metadata="md5'))

    server.fault("/lab/simple/*", without_hash)
    server.fault("/lab/*/flame-2.0-*.metadata", fault)
    assert locked(project) == ("2.0", "lab")
    assert "helper" in project.versions()


@pytest.mark.parametrize("metadata", [True, False])
def test_a_notice_is_not_taken_for_a_wheel_without_a_hash(project, server, lab, metadata):
    lab.hashes, lab.metadata = False, metadata
    server.fault("*/flame-2.0-*.whl", faults.content(b"Back soon"))
    assert "not a whole archive" in refusal(project)


def test_only_storage_means_absence_by_403(project, server):
    project.pypi.add(wheel("flame"))
    project.manifest(pypi=["flame"], indexes=["pytorch-cpu", "pypi"])
    server.fault("/pytorch-cpu/*", faults.status(403, body=NOTICE), times=1)
    server.fault("/pytorch-cpu/*", faults.status(403, body=DENIAL), times=1)
    message = refusal(project)
    assert "the source `pytorch-cpu`" in message
    assert "firewall" in message
    assert locked(project) == ("1.0", "pypi")


def test_any_403_is_absence_where_the_user_says_so(project, server, lab):
    settings = project.home / ".config/lockstep/config.toml"
    settings.parent.mkdir(parents=True, exist_ok=True)
    settings.write_text('forbidden-means-absent = ["lab"]')
    server.fault("/lab/simple/helper/", faults.status(403, body=NOTICE))
    project.run("lock", config=True)
    assert project.packages()["helper"]["source"] == "pypi"


def test_a_403_for_torch_is_never_absence(project, server):
    project.pypi.add(wheel("torch", "2.10.0"))
    project.manifest(pypi=["torch"], indexes=["pytorch-cpu", "pypi"])
    server.fault("/pytorch-cpu/*", faults.status(403, body=DENIAL))
    assert "`pytorch-cpu`" in refusal(project)


@pytest.mark.parametrize(
    ("form", "reply"),
    [
        ("plain", Reply(b"")),
        ("plain", Reply(b'{"status": "maintenance"}')),
        ("zstd", Reply(b"")),
        ("shards", Reply(NOTICE)),
        ("shards", Reply(status=503)),
    ],
    ids=["empty", "json", "empty zstd", "shards notice", "shards 503"],
)
def test_a_channel_that_is_down_is_named(project, server, form, reply):
    forms = {name: name == form for name in ("plain", "zstd", "shards")}
    project.channel("lab", **forms).add(conda("codec", "1.0"))
    project.conda_forge.add(conda("codec", "9.0"))
    project.manifest(conda=["codec"], channels=["lab", "conda-forge"])
    server.fault(f"/lab/{HOST_SUBDIR}/*", lambda _, usual: reply if usual.status == 200 else usual)
    assert "lab" in refusal(project)
    server.clear_faults()
    assert locked(project, "codec") == ("1.0", "lab")


def test_a_rate_limit_slows_the_lock_and_does_not_end_it(project, server):
    names = [f"part{number}" for number in range(40)]
    project.pypi.add(*map(wheel, names))
    project.manifest(pypi=names)
    server.fault("/pypi/simple/*", faults.rate_limit(per_second=10))
    project.run("lock", env={"LOCKSTEP_HTTP_RETRIES": "2"})
    assert set(names) < set(project.versions())


def test_a_host_that_refuses_everyone_is_given_up(project, server):
    project.manifest(pypi=[f"part{number}" for number in range(40)])
    server.fault("/pypi/*", faults.status(429))
    assert "429 Too Many Requests" in refusal(project)


def test_one_address_that_is_always_refused_is_given_up_among_answers(project, server):
    names = [f"part{number}" for number in range(40)]
    project.pypi.add(*map(wheel, names))
    project.manifest(pypi=names)
    server.fault("/pypi/simple/part0/", faults.status(503))
    assert "503 Service Unavailable" in refusal(project)
    assert len(server.requested("/pypi/simple/part0/")) <= 33
