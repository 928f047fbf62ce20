"""`fetch`, and what works offline after it."""

import pytest

from tests.support import conda, conda_python, faults, wheel

POWER = "linux-ppc64le"


@pytest.fixture
def login(project):
    """A locked project with a target of this architecture and one of another."""
    project.pypi.add(wheel("app", requires=["lib"]), wheel("lib"))
    project.conda_forge.add(conda_python(subdir=POWER), conda("vsx", subdir=POWER))
    targets = {"cpu": {}, "power": {"platform": POWER, "conda": ["vsx"]}}
    project.manifest(pypi=["app"], targets=targets)
    project.run("lock")
    project.run("cache", "prune")
    return project


def archives(project):
    return sorted(path.name for path in project.cache.glob("fetch/files/*"))


def offline(project, *args, **options):
    before = len(project.server.requested())
    result = project.run(*args, "--offline", **options)
    assert len(project.server.requested()) == before
    return result


def test_fetch_prepares_every_target_for_offline_use(login):
    result = login.run("fetch", "--json").json
    assert (result["targets"], result["packages"]) == (["cpu", "power"], 5)
    assert result["downloaded_packages"] == 5
    assert not (login.root / ".lockstep").exists()
    assert offline(login, "fetch", "--json").json["downloaded_packages"] == 0
    offline(login, "run", "python", "-c", "import app, lib")
    for name in ("one", "two"):
        offline(login, "pack", "-o", name)
        (login.root / name).unlink()


def test_offline_one_error_lists_every_missing_file(login):
    login.run("fetch", "--target", "cpu")
    lacking = {each["file"] for each in login.listed("power") if each["kind"] == "conda"}
    for command in (["fetch"], ["pack", "-o", "p"]):
        stderr = offline(login, *command, expect=2).stderr
        assert "the cache lacks 2 files" in stderr
        assert all(file in stderr for file in lacking) and "app-1.0" not in stderr


def test_archives_are_kept_only_by_fetch_and_only_as_asked(login):
    login.run("sync")
    login.run("fetch", "--archives", "none")
    assert login.run("fetch", "--json").json["downloaded_packages"] == 0
    assert archives(login) == []
    assert "--archives all" in offline(login, "pack", "-o", "p", expect=2).stderr
    assert login.run("fetch", "--archives", "all", "--json").json["downloaded_packages"] == 5
    assert len(archives(login)) == 5
    offline(login, "pack", "-o", "p")


def test_a_damaged_archive_is_never_packed(login):
    login.run("fetch")
    whole = offline(login, "pack", "-o", "p", "--json").json["sha256"]
    (login.root / "p").unlink()
    (login.cache / "fetch/files" / login.packages("cpu")["app"]["sha256"]).write_bytes(b"x" * 9999)
    assert "app-1.0" in offline(login, "pack", "-o", "p", expect=2).stderr
    assert login.run("pack", "-o", "p", "--json").json["sha256"] == whole


def test_fetching_all_archives_replaces_a_damaged_one(login):
    login.run("fetch")
    (login.cache / "fetch/files" / login.packages("cpu")["app"]["sha256"]).write_bytes(b"x")
    assert "app-1.0" in offline(login, "fetch", "--archives", "all", expect=2).stderr
    login.run("fetch", "--archives", "all")
    offline(login, "pack", "-o", "p")


def test_a_mirror_leaves_the_archives_and_takes_files_from_packs(login):
    login.run("fetch")
    offline(login, "mirror", "first")
    offline(login, "pack", "-o", "p")
    login.run("cache", "prune")
    offline(login, "mirror", "second")


def test_a_restarted_download_is_kept_whole(login):
    login.server.fault("*.whl", faults.ignore_ranges())
    login.server.fault("*app-1.0*.whl", faults.cut(), times=1)
    login.run("fetch")
    offline(login, "pack", "-o", "p")


def test_a_dry_run_counts_what_fetch_then_downloads(login):
    before = len(login.server.requested())
    foreseen = login.run("fetch", "--dry-run", "--json").json
    assert len(login.server.requested()) == before
    assert login.run("fetch", "--json").json == foreseen | {"dry_run": False}
