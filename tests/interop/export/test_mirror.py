"""`lockstep mirror`. tests/real/test_exchange.py installs from it with uv and micromamba."""

import hashlib
import html
import json
import re
import shlex
import shutil
import tomllib
import zipfile
from urllib.parse import unquote

import pytest
import zstandard

from tests.support import HOST_SUBDIR, conda_python, faults, wheel
from tests.support.mixed_project import lock_mixed
from tests.support.peers import Peers, distributions, locked_python, serve_folder


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "the mirror"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def listed_files(folder):
    """The names on all pages, each checked to be there with the hash that the page gives."""
    named = []
    for page in folder.rglob("index.html"):
        for link, rest in re.findall(r'<a href="([^"]*)"([^>]*)>', page.read_text()):
            path, _, digest = html.unescape(link).partition("#sha256=")
            path = page.parent / unquote(path)
            assert digest or (path / "index.html").exists()
            named += [(path, digest)] if digest else []
            for digest in re.findall(r'core-metadata="sha256=(\w+)', rest):
                named.append((path.with_name(f"{path.name}.metadata"), digest))
    for page in folder.rglob("repodata.json"):
        assert zstandard.decompress(page.with_suffix(".json.zst").read_bytes()) == page.read_bytes()
        repodata = json.loads(page.read_text())
        for name, record in (repodata["packages"] | repodata["packages.conda"]).items():
            assert hashlib.md5((page.parent / name).read_bytes()).hexdigest() == record["md5"]
            named.append((page.parent / name, record["sha256"]))
    for path, digest in named:
        assert hashlib.sha256(path.read_bytes()).hexdigest() == digest
    return {path.name for path, _ in named if path.suffix != ".metadata"}


def lock_app(project, *others, app=None):
    app = app or wheel("app")
    project.pypi.add(app, *others)
    project.manifest(pypi=[f"{one.name}=={one.version}" for one in (app, *others)])
    project.run("lock")
    return app


@pytest.mark.parametrize("served", [False, True])
def test_the_mirror_alone_gives_the_same_lock_and_installs(project, make_server, folder, served):
    lock_mixed(project)
    lock = project.lock_path.read_text()
    url = ["--url", serve_folder(make_server(), folder)] if served else []
    lines = project.run("mirror", folder, *url).stdout.splitlines()
    assert listed_files(folder) == {package["file"] for package in project.listed()}
    project.server.close()
    for path in (project.cache, project.root / "wheels", project.root / "dist"):
        shutil.rmtree(path)

    (setting,) = (shlex.split(line)[1] for line in lines if line.startswith("export "))
    project.env["LOCKSTEP_MIRRORS"] = setting.removeprefix("LOCKSTEP_MIRRORS=")
    project.lock_path.unlink()
    project.run("lock")
    assert project.lock_path.read_text() == lock
    assert project.python("import app, direct, flame, geo, near, vendored; print(1)") == "1"

    (pip,) = (shlex.split(line) for line in lines if line.startswith("pip "))
    Peers(project).pip(*pip[1:], "--target", project.home / "site")
    assert distributions(project.home / "site") == locked_python(project)


@pytest.mark.usefixtures("torch_sources")
def test_each_targets_torch_is_locked_again_from_the_mirror(project, folder):
    gpu = {"platform": "linux-64", "cuda": "12.8", "gpu": ["8.0"]}
    targets = {"cpu": {}, "gpu": gpu, "old": {**gpu, "cuda": "12.2"}}
    project.manifest(pypi=["torch==2.10.0"], interpreter="system", targets=targets)
    project.run("lock")
    lock = project.lock_path.read_text()
    project.mirrors |= project.run("mirror", folder, "--json").json["mirrors"]
    project.server.close()
    shutil.rmtree(project.cache)
    project.lock_path.unlink()
    project.run("lock")
    assert project.lock_path.read_text() == lock


def test_metadata_is_the_wheels_whole_file(project, folder):
    text = "Metadata-Version: 2.1\nName: app\nVersion: 1.0\n\nA description.\n"
    app = lock_app(project, app=wheel("app", dist_info_files={"METADATA": text}))
    project.run("mirror", folder)
    assert (folder / f"indexes/pypi/app/{app.filename}.metadata").read_text() == text
    assert zipfile.is_zipfile(folder / "indexes/pypi/app" / app.filename)


def test_mirrors_made_in_any_order_are_the_same(project, folder, tmp_path):
    project.conda_forge.add(conda_python(subdir="osx-arm64"))
    project.pypi.add(wheel("app"), wheel("app", "2.0"))
    targets = {"cpu": {"pypi": ["app<2"]}, "mac": {"platform": "osx-arm64", "pypi": ["app"]}}
    project.manifest(targets=targets)
    project.run("lock")
    assert project.run("mirror", folder, "--json").json["targets"] == ["cpu", "mac"]
    project.run("mirror", tmp_path / "other", "--target", "mac")
    second = project.run("mirror", tmp_path / "other", "--target", "cpu", "--json").json
    assert (second["files"], second["other_files"]) == (2, 2)
    assert contents(folder) == contents(tmp_path / "other")
    subdirs = {path.parent.name for path in folder.rglob("repodata.json")}
    assert subdirs == {"noarch", HOST_SUBDIR, "osx-arm64"}


def test_a_second_run_touches_nothing(project, folder):
    lock_app(project)
    project.run("mirror", folder)
    before = {path: path.stat().st_ino for path in folder.rglob("*")}
    project.server.close()
    assert project.run("mirror", folder, "--json", "--offline").json["downloaded_files"] == 0
    assert {path: path.stat().st_ino for path in folder.rglob("*")} == before


def test_a_damaged_file_is_fetched_again_and_a_deleted_one_is_dropped(project, folder):
    old = lock_app(project, app=wheel("old"))
    project.run("mirror", folder)
    app = lock_app(project)
    project.run("mirror", folder)
    assert {old.filename, app.filename} <= listed_files(folder)
    (folder / "indexes/pypi/old" / old.filename).unlink()
    (folder / "indexes/pypi/app" / app.filename).write_bytes(bytes(len(app.data)))
    stderr = project.run("mirror", folder).stderr
    assert "is damaged" in stderr
    assert f"{old.filename}` is gone" in stderr
    assert listed_files(folder) == {package["file"] for package in project.listed()}


def test_wrong_bytes_reach_neither_the_folder_nor_a_page(project, folder):
    lock_app(project)
    project.run("mirror", folder)
    before = contents(folder)
    bad = wheel("bad")
    lock_app(project, bad)
    project.server.fault("*/bad-*.whl", faults.content(bytes(len(bad.data))))
    assert bad.sha256 in project.run("mirror", folder, expect=2).stderr
    assert contents(folder) == before


def test_a_killed_run_is_resumed(project, folder, tmp_path):
    lock_app(project, wheel("slow"))
    stall = faults.stall()
    project.server.fault("*/slow-*.whl", stall, times=1)
    job = project.start("mirror", folder)
    assert stall.reached.wait(30)
    job.kill()
    project.finish(job, expect=None)
    assert not listed_files(folder)
    whole = [path for path in folder.glob("[!.]*/*/*/*") if path.is_file()]
    assert not any(path.name.startswith("slow") for path in whole)
    assert project.run("mirror", folder, "--json").json["downloaded_files"] == 3 - len(whole)
    project.run("mirror", tmp_path / "other")
    assert contents(folder) == contents(tmp_path / "other")


def test_a_restarted_download_leaves_no_first_part(project, folder):
    app = lock_app(project)
    project.server.fault("*.whl", faults.ignore_ranges())
    project.server.fault("*.whl", faults.cut(), times=1)
    project.run("mirror", folder)
    assert app.filename in listed_files(folder)


def test_runs_at_the_same_time_lose_nothing(make_project, folder):
    projects = [make_project() for _ in range(3)]
    apps = [lock_app(one, app=wheel(f"app{i}")) for i, one in enumerate(projects)]
    for one, job in [(one, one.start("mirror", folder)) for one in projects]:
        one.finish(job)
    assert {app.filename for app in apps} <= listed_files(folder)


def test_a_file_of_another_lock_is_never_replaced(project, make_project, folder):
    lock_app(project)
    project.run("mirror", folder)
    before = contents(folder)
    other = make_project()
    lock_app(other, app=wheel("app", files={"app.py": ""}))
    assert "already has another `app-1.0" in other.run("mirror", folder, expect=2).stderr
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        ("simple/index.html", "mine", "not a mirror that lockstep made"),
        ("lockstep-mirror.json", '{"version": 2}', "update lockstep"),
        ("lockstep-mirror.json", '{"version": 1, "fil', "mirror into a new folder"),
        (
            "lockstep-mirror.json",
            json.dumps({"version": 1, "files": {"links/../x": {"sha256": "0" * 64, "size": 1}}}),
            "is invalid",
        ),
    ],
)
def test_a_folder_that_cannot_be_understood_is_left_alone(project, folder, path, text, cause):
    lock_app(project)
    (folder / path).parent.mkdir(parents=True)
    (folder / path).write_text(text)
    assert cause in project.run("mirror", folder, expect=2).stderr
    assert contents(folder) == {path: text.encode()}


def test_a_dry_run_counts_and_offline_lists_all_that_is_missing(project, folder):
    app = lock_app(project)
    result = project.run("mirror", folder, "--dry-run", "--json").json
    assert (result["downloaded_files"], result["dry_run"]) == (2, True)
    assert result["downloaded_bytes"] == len(app.data) + len(conda_python().data)
    assert not folder.exists()
    stderr = project.run("mirror", folder, "--offline", expect=2).stderr
    assert app.filename in stderr
    assert conda_python().filename in stderr


def test_a_name_that_the_variable_cannot_hold_is_printed_as_configuration(project, folder):
    wheel("app").write(project.root / "my wheels")
    project.manifest(pypi=["app"], find_links=["./my wheels"])
    project.run("lock")
    setting = project.run("mirror", folder).stdout.partition("# conda")[0]
    assert "find-links:./my wheels" in tomllib.loads(setting)["mirrors"]
    shutil.rmtree(project.root / "my wheels")
    (project.home / ".config/lockstep").mkdir(parents=True)
    (project.home / ".config/lockstep/config.toml").write_text(setting)
    assert project.python("import app; print(1)", config=True) == "1"
