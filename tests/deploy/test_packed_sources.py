"""Source packages through `fetch`, `pack` and `sync`."""

import shutil
import tarfile

import pytest

from tests.support import File, wheel
from tests.support.images import oci_files, system_layer, write_archive
from tests.support.repositories import commit, write_files
from tests.support.scripted_builds import buildable, source_files

NAMES = ["fast", "pinned", "local", "live"]
SHOW = f"import {', '.join(NAMES)}; print({', '.join(f'{name}.value' for name in NAMES)})"


@pytest.fixture
def home(project, tmp_path):
    """An sdist that is built with another, a commit, a folder, and the project as an editable."""
    project.pypi.add(
        buildable("fast", needs=["tool"], build="import tool"),
        buildable("tool", needs=["deep"], build="import deep"),
        wheel("deep"),
    )
    commit(tmp_path / "pinned.git", source_files("pinned"))
    script = {"run.sh": File("#!/bin/sh\n", 0o755)}
    build = 'assert os.system("./link.sh") == 0'
    write_files(project.root / "vendor", source_files("local", build=build) | script)
    (project.root / "vendor/link.sh").symlink_to("run.sh")
    write_files(project.root, source_files("live"))
    pinned = f"pinned @ git+{(tmp_path / 'pinned.git').as_uri()}"
    project.manifest(
        pypi=["fast", pinned, "local @ ./vendor", "live @ ."], build={"live": {"editable": True}}
    )
    project.run("lock")
    shutil.rmtree(project.cache)
    return project


def test_sources_are_built_from_a_pack_alone(home, make_project, tmp_path):
    first = home.run("pack", "-o", "env.pack", "--json").json
    assert not list(home.cache.glob("packages-v1/*-wheel"))
    assert home.run("pack", "-o", "again.pack", "--json").json["sha256"] == first["sha256"]
    node = make_project()
    shutil.copy(home.root / "env.pack", node.root)
    for folder in (home.root, tmp_path / "pinned.git"):
        shutil.rmtree(folder)

    node.run("sync", "--from", "env.pack", "--dry-run")
    assert [path.name for path in node.root.iterdir()] == ["env.pack"]
    assert "--no-build" in node.run("sync", "--from", "env.pack", "--no-build", expect=2).stderr
    node.run("sync", "--from", "env.pack")
    again = node.run("sync", "--from", "env.pack", "--dry-run", "--json").json
    assert (again["action"], again["footprint"]["uncounted_packages"]) == ("none", 0)
    (node.site_packages() / "local/__init__.py").unlink()
    node.run("verify", "--repair", "--from", "env.pack")
    shutil.rmtree(node.cache)
    assert node.python(SHOW) == "1 1 1 1"
    assert node.server.requested() == []


def test_fetch_builds_nothing_and_leaves_nothing_to_download(home, tmp_path):
    stderr = home.run("fetch", "--offline", expect=2).stderr
    assert all(name in stderr for name in ("fast-1.0.tar.gz", "tool-1.0.tar.gz", "deep-1.0"))
    foreseen = home.run("sync", "--dry-run", "--json").json["downloaded_packages"]
    assert home.run("fetch", "--json").json["downloaded_packages"] == foreseen == 5
    assert not list(home.cache.glob("packages-v1/*-wheel"))
    shutil.rmtree(tmp_path / "pinned.git")
    assert home.python(SHOW, env={"LOCKSTEP_OFFLINE": "1"}) == "1 1 1 1"
    home.run("pack", "-o", "env.pack", "--offline")


def test_an_edited_local_package_is_rebuilt(project):
    folder = write_files(project.root / "vendor", source_files("local"))
    project.manifest(pypi=["local @ ./vendor"])
    show = "import local; print(local.value)"
    assert project.python(show) == "1"
    assert project.run("sync", "--json").json["action"] == "none"

    (folder / "src/local/__init__.py").write_text("value = 2\n")
    refused = project.run("run", "true", env={"LOCKSTEP_NO_BUILD": "1"}, expect=125)
    assert "cannot build `local`" in refused.stderr
    assert "local package has changed" in project.run("verify", "--repair", expect=2).stderr
    assert project.python(show) == "2"
    project.run("verify", "--repair")


def test_a_snapshot_holds_no_credentials_and_nothing_that_lockstep_wrote(project):
    write_files(project.root, source_files("live") | {".gitignore": "*.json\n", "key.json": ""})
    (project.root / "link").symlink_to(project.root / "tiny.py")
    project.manifest(pypi=["live @ ."])
    first = project.run("pack", "-o", "env.pack", "--json")
    assert "leaving out `key.json` of `live`" in first.stderr
    with (
        tarfile.open(project.root / "env.pack") as pack,
        tarfile.open(fileobj=pack.extractfile("folders/0.tar")) as snapshot,
    ):
        assert snapshot.getmember("link").linkname == "tiny.py"

    private = dict.fromkeys((".env", "src/.env.local", ".netrc", ".ssh/id_rsa"), "secret")
    jobs = {"lockstep-jobs/1/cpu/job.log": "", "native/submission.json": '"lockstep-submission"'}
    write_files(project.root, private | jobs)
    project.run("mirror", "copies")
    base = write_archive(project.root / "base.tar", oci_files([system_layer()]))
    assert (
        "is the base"
        in project.run(
            "image", "--format", "oci", "--base", base, "-o", "base.tar", expect=2
        ).stderr
    )
    assert project.run("pack", "-o", "env.pack", "--json").json["sha256"] == first.json["sha256"]


def test_snapshots_are_checked_and_pruned(project, make_project):
    node = make_project()
    pack = project.home / "env.pack"

    def deliver(value):
        (project.root / "vendor/src/local/__init__.py").write_text(f"value = {value}\n")
        project.run("pack", "-o", pack)
        return node.run("sync", "--from", pack, "--clean").stderr

    def snapshots():
        found = node.root.glob(".lockstep/.cpu.lockstep/folders/*/src/local/__init__.py")
        return {path.read_text().split()[-1]: path for path in found}

    write_files(project.root / "vendor", source_files("local"))
    project.manifest(pypi=["local @ ./vendor"])
    deliver(1)
    snapshots()["1"].write_text("value = 9\n")
    assert "unpacked again" in deliver(1)
    assert node.python("import local; print(local.value)") == "1"

    project.manifest(pypi=["local @ ./vendor"], build={"local": {"editable": True}})
    project.run("lock")
    deliver(2)
    assert snapshots().keys() == {"2", "9"}
    snapshots()["2"].write_text("value = 8\n")
    assert "no longer as it is in the pack" in deliver(2)
    assert "yours to remove" in deliver(3)
    assert snapshots().keys() == {"3", "8", "9"}
