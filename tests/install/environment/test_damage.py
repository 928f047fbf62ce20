"""Damage is found, mended and kept from spreading; a failed update changes nothing."""

import os
import shutil
import time

import pytest

from tests.support import PYTHON, conda, faults, snapshot, wheel
from tests.support.environments import Releases, edit, generations


def cached(project, name):
    (path,) = project.cache.rglob(name)
    return path


def problems(project, *options):
    report = project.run("verify", "--json", *options, expect=1).json
    return {problem["path"]: problem["problem"] for problem in report["problems"]}


def test_verify_names_changed_missing_and_extra_files(project, releases):
    releases.install(1)
    sound = project.run("verify", "--json").json
    site = project.site_packages()
    edit(site / "app/late.py", keep_time=True)
    (project.prefix() / "etc/native.conf").unlink()
    (site / "intruder.py").touch()
    inside = site.relative_to(project.prefix())
    assert problems(project) == {
        "etc/native.conf": "missing",
        f"{inside}/app/late.py": "changed",
        f"{inside}/intruder.py": "extra",
    }
    result = project.run("verify", expect=1)
    assert f"changed  {inside}/app/late.py (app)" in result.stdout
    assert "lockstep verify --repair" in result.stderr
    project.run("verify", "--repair", "--dry-run", expect=1)

    repaired = project.run("verify", "--repair", "--json").json
    assert (repaired["digest"], repaired["problems"]) == (sound["digest"], [])
    assert len(repaired["repaired"]) == 3
    assert releases.installed() == 1
    assert len(generations(project.prefix())) == 1
    project.run("cache", "check")


def test_verify_and_repair_need_no_project(project, releases, tmp_path):
    prefix = tmp_path / "env"
    project.run("sync", "--prefix", prefix)
    before = snapshot(prefix)
    shutil.rmtree(project.cache)
    project.manifest_path.unlink()
    project.lock_path.unlink()
    project.run("verify", "--prefix", prefix.resolve())
    (prefix / "bin/app").unlink()
    project.run("verify", "--repair", "--prefix", prefix.resolve())
    assert snapshot(prefix) == before


def test_the_loss_of_any_of_locksteps_own_files_is_repaired(project, releases):
    releases.install(1)
    names = [path.name for path in project.prefix().glob(".lockstep-*")]
    assert len(names) >= 3
    for name in names:
        (project.prefix() / name).unlink()
        assert problems(project) == {name: "missing"}
        project.run("verify", "--repair")
        edit(project.prefix() / name)
        assert problems(project) == {name: "changed"}
        project.run("verify", "--repair")
        assert releases.installed() == 1


def test_a_repair_runs_link_scripts_at_the_final_path(project):
    project.conda_forge.add(conda("hook", scripts={"post-link": 'echo "$PREFIX" > "$PREFIX/ran"'}))
    project.manifest(conda=["hook"], allow_link_scripts=["hook"])
    project.run("sync")
    folder = project.prefix().resolve()
    (folder / "share/hook/version").unlink()
    project.run("verify", "--repair")
    assert (project.prefix() / "ran").read_text() == f"{folder}\n"


def test_a_repair_that_cannot_download_changes_nothing(project, releases):
    releases.install(1)
    edit(project.site_packages() / "app/late.py")
    shutil.rmtree(project.cache)
    damaged = snapshot(project.prefix())
    project.run("verify", "--repair", "--offline", expect=2)
    assert snapshot(project.prefix()) == damaged
    assert project.run("run", "--offline", "app").stdout == "1\n"


def test_verify_says_when_there_is_nothing_or_something_older(project, releases, tmp_path):
    assert "no environment" in project.run("verify", expect=2).stderr
    assert "no environment" in project.run("verify", "--prefix", tmp_path, expect=2).stderr
    releases.install(1)
    releases.select(2)
    assert "the lock has changed" in project.run("verify").stderr


def test_a_rollback_reuses_the_kept_generation(project, releases):
    releases.install(1, 2)
    shutil.rmtree(project.cache)
    releases.select(1)
    assert project.run("sync", "--offline", "--json").json["action"] == "restored"
    assert releases.installed() == 1


def test_a_rollback_never_hands_back_a_damaged_generation(project, releases):
    releases.install(1)
    module = (project.site_packages() / "app/late.py").resolve()
    releases.install(2)
    edit(module, keep_time=True)
    releases.select(1)
    assert "is not reused" in project.run("sync").stderr
    assert releases.installed() == 1


def test_sync_and_run_replace_a_purged_environment(project, releases):
    releases.install(1)
    app = f"lib/python{PYTHON}/site-packages/app"
    own = [path.name for path in project.prefix().glob(".lockstep-*")]
    for lost in [".", "bin/python", "lib/libnative.so", f"{app}/late.py", f"{app}/only1", *own]:
        for command in (["sync"], ["run", "true"]):
            path = project.prefix().resolve() / lost
            shutil.rmtree(path) if path.is_dir() else path.unlink()
            project.run(*command)
            assert releases.installed() == 1, (lost, command)
            assert len(generations(project.prefix())) == 1


def test_a_purge_that_cannot_be_mended_is_no_success(project, releases):
    releases.install(1)
    (project.site_packages() / "app/late.py").unlink()
    shutil.rmtree(project.cache)
    assert project.run("sync", "--dry-run", "--json").json["action"] == "installed"
    assert "app/late.py` has gone" in project.run("sync", "--offline", expect=2).stderr
    project.run("run", "--offline", "app", expect=125)
    assert project.run("run", "--no-sync", "app").stdout == "1\n"


def test_sync_names_extra_files_and_leaves_them(project, releases):
    releases.install(1)
    project.python("import app.late", env={"PYTHONDONTWRITEBYTECODE": None})
    assert (project.site_packages() / "app/__pycache__").exists()
    assert "warning" not in project.run("sync").stderr
    mine = project.site_packages() / "mine.py"
    mine.touch()
    result = project.run("sync", "--json")
    assert "mine.py`, which lockstep did not install" in result.stderr
    assert result.json["action"] == "none"
    assert project.run("run", "true").stderr == ""
    assert mine.exists()


def test_lost_bytecode_is_put_back_by_sync_and_does_not_delay_run(project, releases):
    project.run("sync", "--compile")
    shutil.rmtree(project.site_packages() / "app/__pycache__")
    assert project.run("run", "true").stderr == ""
    project.run("sync", "--compile")
    project.run("verify")


def test_verify_says_that_an_environment_was_moved(project, releases):
    releases.install(1)
    assert "warning" not in project.run("verify").stderr
    project.root = project.root.rename(project.root.with_name("moved"))
    assert "its scripts still name that path" in project.run("verify").stderr


@pytest.mark.parametrize("where", ["cache", "environment"])
def test_an_edit_never_reaches_a_later_install(project, releases, where, tmp_path):
    project.run("sync", "--link-mode", "hardlink")
    module = project.site_packages() / "app/late.py"
    original = module.read_bytes()
    edit(cached(project, "late.py") if where == "cache" else module)
    project.run("sync", "--prefix", tmp_path / "later")
    assert (tmp_path / "later" / module.relative_to(project.prefix())).read_bytes() == original
    assert list(problems(project).values()) == ["changed"]


def test_a_file_purged_from_the_cache_is_fetched_again(project, releases):
    releases.install(1)
    releases.reset(cache=False)
    cached(project, "late.py").unlink()
    assert project.run("sync", "--json").json["downloaded_packages"] == 1
    assert releases.installed() == 1


def test_a_cut_download_resumes(project):
    releases = Releases(project, padding=300_000)
    project.server.fault("*/app-1*.whl", faults.cut(), times=1)
    project.server.requests.clear()
    releases.install(1)
    assert [request.status for request in project.server.requested("*/app-1*.whl")] == [200, 206]
    project.run("verify")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (faults.login_page(), "login"),
        (faults.content(b"other"), "app-2"),
        (faults.status(404), "404"),
    ],
    ids=["login page", "other bytes", "gone"],
)
def test_a_failed_download_leaves_the_old_environment(project, releases, fault, words):
    releases.install(1)
    releases.select(2)
    project.server.fault("*/app-2*.whl", fault)
    assert words in project.run("sync", expect=2).stderr
    assert releases.installed() == 1
    assert len(generations(project.prefix())) == 1
    project.server.clear_faults()
    project.run("sync")
    assert releases.installed() == 2


@pytest.mark.parametrize("padding", [0, 2_000_000], ids=["small", "unpacked as it comes"])
def test_a_failed_download_ends_a_stalled_one(project, padding):
    Releases(project, padding=padding)
    stall = faults.stall()

    def fail_once_stalled(request, reply):
        stall.reached.wait(60)
        return faults.status(404)(request, reply)

    project.server.fault("*/app-1*.whl", stall)
    project.server.fault("*/native-1*.conda", fail_once_stalled)
    result = project.run("sync", env={"LOCKSTEP_HTTP_TIMEOUT": "3600"}, expect=2)
    assert "native-1" in result.stderr
    assert "404" in result.stderr


@pytest.mark.parametrize("options", [[], ["--frozen"]])
def test_a_lock_cut_at_any_record_is_refused(project, releases, options):
    whole = project.lock_path.read_bytes()
    cuts = [at + 1 for at in range(len(whole)) if whole.startswith(b"\n[", at)]
    assert len(cuts) >= 5
    for cut in cuts:
        project.lock_path.write_bytes(whole[:cut])
        assert "lockstep.lock" in project.run("sync", *options, expect=2).stderr
        assert not (project.root / ".lockstep").exists()


def test_no_file_differs_between_two_installs(project, releases):
    umask = os.umask(0o077)
    try:
        project.run("sync", "--link-mode", "copy")
    finally:
        os.umask(umask)
    assert releases.installed() == 1


def test_cache_shows_and_prunes_what_no_environment_uses(project, releases):
    assert project.run("cache", "dir").stdout == f"{project.cache}\n"
    assert project.run("cache", "--json").json["inodes"] == 0
    releases.install(1, 2, 3)
    shown = project.run("cache", "--json").json
    assert shown["environments"] == [
        {"prefix": str(project.prefix()), "generations": 2, "packages": 6}
    ]
    assert (shown["stored"]["packages"], shown["unused"]["packages"]) == (8, 2)
    assert shown["inodes"] == len(snapshot(project.cache))
    assert str(project.prefix()) in project.run("cache").stdout

    before = snapshot(project.cache)
    assert project.run("cache", "prune", "--dry-run", "--json").json["packages"] == 2
    assert snapshot(project.cache) == before
    assert project.run("cache", "prune", "--json").json["packages"] == 2
    releases.reset(cache=False)
    project.run("sync", "--offline")
    releases.reset(cache=False)
    assert project.run("cache", "prune", "--json").json["packages"] == 6


def test_prune_clears_what_locking_left(project):
    def age(days):
        for path in (project.cache / "fetch").glob("*/*"):
            os.utime(path, (time.time() - days * 86400,) * 2)

    project.index("pypi", hashes=False).add(wheel("app"))
    project.manifest(pypi=["app"])
    project.run("lock")
    (kept,) = (project.cache / "fetch/files").iterdir()
    size = kept.stat().st_size
    foreign = kept.with_name("notes.txt")
    foreign.touch()
    assert project.run("cache", "prune", "--json").json["bytes"] == 0

    age(1)
    shown = project.run("cache", "--json").json
    assert shown["fetched"]["bytes"] > shown["unused"]["bytes"] == size
    assert project.run("cache", "prune", "--json").json["bytes"] == size
    assert not kept.exists()
    project.lock_path.unlink()
    project.run("lock", "--offline")

    age(31)
    project.run("cache", "prune")
    assert list((project.cache / "fetch").glob("*/*")) == [foreign]
    project.run("sync")


def test_cache_check_finds_an_edit_that_kept_size_and_time(project, releases):
    releases.install(1)
    releases.reset(cache=False)
    edit(cached(project, "late.py"), keep_time=True)
    assert "app/late.py" in project.run("cache", "check", "--dry-run", expect=1).stdout
    (damaged,) = project.run("cache", "check", "--json", expect=1).json["damaged"]
    assert damaged["file"] == "app-1-py3-none-any.whl"
    project.run("cache", "check")
    project.run("sync")
    assert releases.installed() == 1
