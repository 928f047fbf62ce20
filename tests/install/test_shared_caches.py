"""Caches of a lab or site, which a second user reads and never writes."""

import contextlib
import hashlib
import os
import random
import shutil
import subprocess
import tempfile
import zlib
from pathlib import Path

import pytest

from tests.support import PROGRAM, File, Project, Symlink, conda, sdist, snapshot, wheel
from tests.support.environments import edit
from tests.support.mixed_project import lock_source_packages
from tests.support.programs import NOBODY, as_user, open_folder
from tests.support.source_projects import project_files

OWNER = NOBODY - 1
# Large enough to be unpacked while it is read.
APP = wheel(
    "app",
    files={"app/__init__.py": "answer = 42\n", "app/blob": random.Random(0).randbytes(1_200_000)},
    scripts={"app": "app:main"},
)
TOOL = conda("tool", files={"bin/tool": File("#!/bin/sh\n", 0o755), "bin/alias": Symlink("tool")})
FORMS = {"archives": "all", "unpacked": "none"}


def lock_app(project):
    project.pypi.add(APP)
    project.conda_forge.add(TOOL)
    project.manifest(pypi=["app"], conda=["tool"])
    project.run("lock")


def share(project, form, name="lab"):
    """Fills a shared cache, names it in the project's variables, and empties the user's own."""
    shared = project.root.parent / name
    project.run("fetch", "--archives", FORMS[form], env={"LOCKSTEP_CACHE_DIR": shared})
    project.env["LOCKSTEP_SHARED_CACHES"] = shared
    shutil.rmtree(project.cache, ignore_errors=True)
    project.server.requests.clear()
    return shared


def state(folder):
    """With the times of change, which a new hard link or a passing lock file would move."""
    changed = {path: path.lstat().st_ctime_ns for path in (folder, *folder.rglob("*"))}
    return snapshot(folder), changed


def digest(project, *args):
    return project.run("verify", "--json", *args).json["digest"]


def entry(shared, package=APP):
    return shared / "packages-v1" / package.sha256


@pytest.fixture
def app(project):
    lock_app(project)
    return project


@pytest.mark.parametrize("form", FORMS)
def test_a_second_user_installs_without_a_download(make_server, form):
    with open_folder() as folder, contextlib.closing(Project(folder, make_server())) as project:
        lock_app(project)
        for path in (folder, project.root):
            path.chmod(0o777)

        def run(user, *words, **env):
            command = [*as_user(user), PROGRAM, "--no-config", *words]
            options = {"cwd": project.root, "env": project.environment(env), "umask": 0o022}
            done = subprocess.run(command, capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stderr
            return done.stdout + done.stderr

        shared = folder / "lab"
        run(OWNER, "fetch", "--archives", FORMS[form], LOCKSTEP_CACHE_DIR=shared)
        before = state(shared)
        project.server.requests.clear()
        student = {"LOCKSTEP_CACHE_DIR": folder / "own", "LOCKSTEP_SHARED_CACHES": shared}
        said = run(NOBODY, "sync", "--offline", **student)
        assert f"took 3 packages from the shared cache `{shared}`" in said
        assert "warning" not in said
        assert (project.server.requests, state(shared)) == ([], before)
        assert not list(folder.glob("own/fetch/files/*"))
        installed = (project.site_packages() / "app/__init__.py").stat()
        assert (installed.st_uid, installed.st_nlink) == (NOBODY, 2)

        # What the owner closes is fetched.
        for path in (entry(shared) / "files/app/blob", *shared.glob(f"fetch/files/{APP.sha256}")):
            path.chmod(0o400)
        other = {**student, "LOCKSTEP_CACHE_DIR": folder / "other"}
        said = run(NOBODY, "sync", "--prefix", folder / "second", **other)
        assert "`app/blob` cannot be read: Permission denied" in said and "1 package (" in said
        shared.chmod(0o700)
        assert f"{shared} (Permission denied)" in run(NOBODY, "cache", **student)

        edit(entry(shared) / "files/app/__init__.py")
        run(NOBODY, "verify", **student)
        shutil.rmtree(shared)
        assert "42" in run(
            NOBODY, "run", "python", "-c", "import app; print(app.answer)", **student
        )


@pytest.mark.parametrize("form", FORMS)
def test_no_command_writes_a_shared_cache_even_if_it_could(app, form):
    app.run("sync", "--prefix", "plain", "--compile")
    expected = digest(app, "--prefix", "plain")
    shared = share(app, form)
    # lockstep would put these right in its own cache.
    os.utime(entry(shared) / "files/app/blob")
    (entry(shared, TOOL) / "files/bin/tool").chmod(0o644)
    (shared / f"packages-v1/work/{APP.sha256}.leftover").mkdir()
    before = state(shared)

    plan = app.run("sync", "--dry-run", "--json").json
    assert (plan["downloaded_bytes"], plan["footprint"]["uncounted_packages"]) == (0, 0)
    assert app.run("fetch", "--dry-run", "--json").json["downloaded_packages"] == 0
    assert (
        "nothing to download"
        in app.run("image", "--format", "squashfs", "--out", "i.sqfs", "--dry-run").stderr
    )
    assert not (app.cache / "packages-v1").exists()
    assert app.run("sync", "--compile", "--json").json["downloaded_packages"] == 0
    assert digest(app) == expected
    edit(app.site_packages() / "app/__init__.py")
    app.run("verify", "--repair", "--offline")
    assert digest(app) == expected
    assert app.run("cache", "--json").json["shared"] == [
        {"directory": str(shared), "packages": 3, "problem": None}
    ]
    app.run("cache", "check")
    app.run("cache", "prune")
    shutil.rmtree(app.cache)
    assert app.run("fetch", "--offline", "--json").json["downloaded_packages"] == 0
    assert (app.server.requests, state(shared)) == ([], before)
    shutil.rmtree(shared)
    app.run("sync", "--offline", "--prefix", "after-fetch")


def replace_in_listing(folder, old, new):
    """Keeps the listing's checksum right, as someone who means it would."""
    body = (folder / "listing").read_bytes()[:-4].replace(old, new)
    (folder / "listing").unlink()
    (folder / "listing").write_bytes(body + zlib.crc32(body).to_bytes(4, "little"))


def make_fifo(path):
    path.unlink()
    os.mkfifo(path)


DAMAGE = {
    "`app/__init__.py` has changed": lambda at: edit(at / "files/app/__init__.py", keep_time=True),
    "`app/blob` is missing": lambda at: (at / "files/app/blob").unlink(),
    "`app/blob` has changed": lambda at: make_fifo(at / "files/app/blob"),
    "its listing is missing": lambda at: (at / "listing").unlink(),
    "its listing is damaged": lambda at: replace_in_listing(at, b"app/blob", b"app/../b"),
    "its listing is that of `ape-": lambda at: replace_in_listing(at, b"app-1.0-", b"ape-1.0-"),
}


@pytest.mark.parametrize("problem", DAMAGE)
def test_a_damaged_entry_is_passed_over(app, problem):
    shared = share(app, "unpacked")
    DAMAGE[problem](entry(shared))
    stderr = app.run("sync", "--offline", expect=2).stderr
    assert "the cache lacks 1 package" in stderr and not app.prefix().exists()
    result = app.run("sync", "--json")
    assert (
        f"passed over `{APP.filename}` in the shared cache `{shared}`: {problem}" in result.stderr
    )
    assert result.json["downloaded_bytes"] == len(APP.data)
    assert app.python("import app; print(app.answer)") == "42"


def test_an_archive_goes_before_any_entry_and_must_have_the_locked_hash(app):
    forged, sound = share(app, "unpacked", "forged"), share(app, "archives")
    module = entry(forged) / "files/app/__init__.py"
    module.unlink()
    module.write_bytes(b"answer = 13\n")
    hashes = [hashlib.sha256(b"answer = %d\n" % number).digest() for number in (42, 13)]
    replace_in_listing(entry(forged), *hashes)
    app.run("sync", "--offline", env={"LOCKSTEP_SHARED_CACHES": f"{forged}:{sound}"})
    assert app.python("import app; print(app.answer)") == "42"

    for package in (APP, TOOL):
        edit(sound / "fetch/files" / package.sha256)
    shutil.rmtree(app.cache)
    stderr = app.run("sync", "--offline", "--prefix", "other").stderr
    assert stderr.count("its archive does not have the hash in the lock") == 2
    assert digest(app, "--prefix", "other") == digest(app)


def test_an_absent_shared_cache_stops_nothing(app):
    shared = share(app, "unpacked")
    (app.root / "unmounted").mkdir()
    app.env["LOCKSTEP_SHARED_CACHES"] = f"/no/such/lab:unmounted::{app.cache}:{shared}/"
    stderr = app.run("sync", "--offline").stderr
    assert "without the shared cache `/no/such/lab`: there is no such folder" in stderr
    assert "unmounted`: it holds no packages" in stderr
    assert "warning" not in app.run("sync").stderr
    assert [each["packages"] for each in app.run("cache", "--json").json["shared"]] == [0, 0, 3]


def test_packs_take_shared_archives_and_install_without_them(app):
    expected = app.run("pack", "-o", "plain", "--json").json["sha256"]
    (app.root / "plain").unlink()
    shared = share(app, "archives")
    packed = app.run("pack", "-o", "p", "--offline", "--json").json
    assert (packed["sha256"], packed["downloaded_packages"]) == (expected, 0)
    assert "shared cache" not in app.run("sync", "--from", "p").stderr
    (app.root / "p").unlink()

    edit(shared / "fetch/files" / APP.sha256)
    result = app.run("pack", "-o", "p", "--json")
    assert (result.json["sha256"], result.json["downloaded_packages"]) == (expected, 1)
    assert f"passed over `{APP.filename}`" in result.stderr
    (app.root / "p").unlink()
    assert app.run("fetch", "--archives", "all", "--json").json["downloaded_packages"] == 1
    assert len(list(app.cache.glob("fetch/files/*"))) == 3


@pytest.fixture
def scratch(project):
    """A folder on another file system than the project's cache."""
    if (
        not os.access("/dev/shm", os.W_OK)
        or os.stat("/dev/shm").st_dev == project.root.stat().st_dev
    ):
        pytest.skip("needs a second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.mark.parametrize("form", FORMS)
def test_an_environment_on_scratch_leaves_no_copy_at_home(app, scratch, form):
    app.run("sync")
    share(app, form)
    stderr = app.run("sync", "--offline", "--prefix", scratch / "env").stderr
    assert "warning" not in stderr
    assert digest(app, "--prefix", scratch / "env") == digest(app)
    assert not list(app.cache.rglob("blob")) and len(list(scratch.glob("**/blob"))) == 1
    assert not list(scratch.rglob("listing"))


@pytest.mark.parametrize("form", FORMS)
def test_sources_are_shared_and_each_user_builds_them(project, scratch, form):
    log = project.home / "hooks"
    files = project_files("linked", log=log, code="open('README').read()")
    project.pypi.add(sdist("linked", files={**files, "text": "x", "README": Symlink("text")}))
    lock_source_packages(project, "linked")
    shared = share(project, form)
    project.run("sync", "--prefix", "owners", env={"LOCKSTEP_CACHE_DIR": shared})
    shutil.rmtree(project.home / "pinned")
    project.server.requests.clear()
    before = state(shared)
    for prefix in (project.root / "env", scratch / "env"):
        log.unlink()
        shutil.rmtree(project.cache, ignore_errors=True)
        project.run("sync", "--offline", "--prefix", prefix)
        assert "linked 1.0" in log.read_text()
        assert digest(project, "--prefix", prefix) == digest(project, "--prefix", "owners")
    assert (project.server.requests, state(shared)) == ([], before)
    assert {path.stat().st_mode & 0o077 for path in shared.glob("builds-v1/logs/*")} == {0}


def test_a_page_with_signed_links_is_closed_to_other_users(project):
    signed = wheel("signed")
    link = f"/files/{signed.filename}?X-Amz-Signature=0123456789abcdef#sha256={signed.sha256}"
    project.server.files[f"/files/{signed.filename}"] = signed.data
    project.server.files["/links.html"] = f'<html><a href="{link}">x</a></html>'.encode()
    project.pypi.add(wheel("open"))
    project.manifest(pypi=["signed", "open"], find_links=[f"{project.server.url}/links.html"])
    project.run("fetch", umask=0o022)
    files = [path for path in project.cache.rglob("*") if path.is_file()]
    secret = [path for path in files if b"0123456789abcdef" in path.read_bytes()]
    assert secret and secret == [path for path in files if not path.stat().st_mode & 0o004]


def configure(project, text):
    path = project.home / ".config/lockstep/config.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    project.env["XDG_CONFIG_DIRS"] = project.home / "site"
    return path


def listed(project, **options):
    return [each["directory"] for each in project.run("cache", "--json", **options).json["shared"]]


def test_the_variable_goes_before_the_users_file_and_that_before_the_sites(app):
    site = app.home / "site/lockstep/config.toml"
    site.parent.mkdir(parents=True)
    site.write_text('shared-caches = "/site"')
    configure(app, "")
    assert listed(app, config=True) == ["/site"]
    path = configure(app, '\ufeffshared-caches = ["~/a", "${LAB}/b/", "c"]\r\nenvs-dir = "/e"')
    app.env["LAB"] = "/lab"
    assert listed(app, config=True) == [f"{app.home}/a", "/lab/b", f"{path.parent}/c"]
    app.run("lock", "--upgrade", config=True)
    assert listed(app) == []
    assert listed(app, config=True, env={"LOCKSTEP_SHARED_CACHES": "/x:~/y"}) == [
        "/x",
        f"{app.home}/y",
    ]
    assert listed(app, config=True, env={"LOCKSTEP_SHARED_CACHES": ":"}) == []
    configure(app, "shared-caches = []")
    assert listed(app, config=True) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('shared-caches = ["${LAB}/cache"]', "the variable `LAB` is not set"),
        ('shared-caches = ["${EMPTY}/cache"]', "the variable `EMPTY` is not set"),
        ('shared-caches = ["$HOME/cache"]', "write a variable as `${NAME}`"),
        ('shared-caches = ["~prof/cache"]', "cannot be expanded"),
        ("shared-caches = [1]", "expected text in quotes"),
        ('[mirrors]\nshared-caches = ["/lab"]', "must stand above the line `[mirrors]`"),
    ],
)
def test_a_bad_setting_names_its_file(project, text, message):
    path = configure(project, text)
    stderr = project.run("cache", config=True, env={"EMPTY": ""}, expect=2).stderr
    assert message in stderr and str(path) in stderr
