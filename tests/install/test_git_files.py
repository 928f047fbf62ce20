"""Git sources arrive whole: with their LFS files, and as checkouts where they are editable."""

import hashlib
import json
import re
import shlex
import shutil

import pytest

from tests.support import File, sdist, wheel
from tests.support.repositories import commit, git, write_files
from tests.support.scripted_builds import source_files
from tests.support.source_projects import project_files

WEIGHTS = "the real weights"
OID = hashlib.sha256(WEIGHTS.encode()).hexdigest()
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{OID}\nsize {len(WEIGHTS)}\n"
LFS_FILES = {".gitattributes": "*.pt filter=lfs -text\n", "src/fast/model.pt": POINTER}


@pytest.fixture
def repository(tmp_path):
    return tmp_path / "fast.git"


def use(project, repository, **settings):
    build = {"fast": settings} if settings else None
    project.manifest(pypi=[f"fast @ git+{repository.as_uri()}"], build=build)


def git_lfs(project, folder, content):
    """A `git-lfs` whose `fetch` stores this content as the one object."""
    store = f"$GIT_DIR/lfs/objects/{OID[:2]}/{OID[2:4]}"
    fetch = f'mkdir -p "{store}"; printf "{content}" > "{store}/{OID}"'
    write_files(folder, {"git-lfs": File(f'#!/bin/sh\n[ "$1" != fetch ] || {{ {fetch}; }}', 0o755)})
    return {"PATH": f"{folder}:{project.env['PATH']}"}


def follow_table(project, error):
    lines = re.search(r"\[build\.fast\]\s+lfs = .*", error)[0]
    project.manifest(project.manifest_path.read_text() + lines)


def follow_command(project, error, **options):
    project.run(*shlex.split(re.search(r"run `lockstep (add .*)`", error)[1]), **options)


def test_fault_62_lfs_files_are_real_or_sync_stops(project, repository, tmp_path):
    commit(repository, {**source_files(), **LFS_FILES})
    use(project, repository)
    error = project.run("sync", expect=2).stderr
    assert "Git LFS pointers in place of `fast/model.pt`" in error
    assert not project.prefix().exists()
    follow_table(project, error)
    assert "no `git-lfs` program" in project.run("lock", expect=2).stderr
    wrong = git_lfs(project, tmp_path / "bin", WEIGHTS.upper())
    assert "Git LFS did not give" in project.run("lock", env=wrong, expect=2).stderr
    project.run("lock", env=git_lfs(project, tmp_path / "bin", WEIGHTS))
    project.run("pack", "--out", tmp_path / "pack")
    shutil.rmtree(project.cache)
    project.run("sync", "--from", tmp_path / "pack")
    assert (project.site_packages() / "fast/model.pt").read_text() == WEIGHTS


def test_a_pointer_that_is_not_installed_does_no_harm(project, repository):
    commit(repository, {**source_files(), "docs/demo.pt": POINTER})
    use(project, repository)
    assert project.python("import fast; print(fast.value)") == "1"


def test_pointers_in_an_archive_are_installed_only_when_asked_for(project):
    project.pypi.add(sdist("fast", files={**source_files(), **LFS_FILES}))
    project.manifest(pypi=["fast"])
    follow_table(project, project.run("sync", expect=2).stderr)
    project.run("lock")
    project.run("sync")
    assert (project.site_packages() / "fast/model.pt").read_text() == POINTER


def checkout(project, revision):
    return project.root / "lockstep-checkouts" / f"fast-{revision[:12]}"


def value(project):
    return project.python("from loose import code; print(code.value)")


def test_fault_62_an_editable_is_a_checkout_whose_edits_are_never_lost(project, repository):
    first = commit(repository, {**project_files("fast"), "loose/code.py": "value = 1"})
    project.manifest(pypi=[])
    project.run("add", "-e", f"git+{repository.as_uri()}")
    project.run("sync", "--dry-run")
    assert not checkout(project, first).parent.exists()
    project.run("sync")
    assert project.run("sync", "--json").json["action"] == "none"
    folder = checkout(project, first)
    assert (git(folder, "rev-parse", "HEAD"), git(folder, "status", "--short")) == (first, "")
    assert git(folder, "remote", "get-url", "origin") == repository.as_uri()
    record = (project.site_packages() / "fast-1.0.dist-info/direct_url.json").read_text()
    assert json.loads(record) == {"dir_info": {"editable": True}, "url": folder.as_uri()}
    exported = project.run("export", "--format", "requirements", "--no-hashes").stdout
    assert f"-e git+{repository.as_uri()}@{first}#egg=fast" in exported

    write_files(folder, {"loose/code.py": "value = 'mine'"})
    shutil.rmtree(project.root / ".lockstep")
    project.run("cache", "prune")
    assert value(project) == "mine"
    assert git(folder, "log", "--format=%H") == first

    second = commit(repository, {"loose/code.py": "value = 2"})
    project.run("lock", "-P", "fast")
    assert (
        f"none of your changes to `lockstep-checkouts/{folder.name}`" in project.run("sync").stderr
    )
    assert value(project) == "2"
    shutil.rmtree(checkout(project, second))
    assert value(project) == "2"
    project.run("remove", "fast")
    project.run("sync", "--clean")
    assert (folder / "loose/code.py").read_text() == "value = 'mine'"


def test_a_pack_holds_the_commit_and_stops_for_edits(project, make_project, repository, tmp_path):
    first = commit(repository, {**project_files("fast"), "loose/code.py": "value = 1"})
    use(project, repository, editable=True)
    project.mirrors["url"] = tmp_path / "mirror"
    project.run("sync")
    project.run("pack", "--out", tmp_path / "pack")
    other = make_project()
    assert "no git history" in other.run("sync", "--from", tmp_path / "pack").stderr
    assert value(other) == "1"

    write_files(checkout(project, first), {"loose/code.py": "value = 'mine'"})
    job = ["--prefix", tmp_path / "job"]
    project.run("sync", "--from", tmp_path / "pack", *job)
    project.run("verify", "--repair", "--from", tmp_path / "pack", *job)
    code = "from loose import code; print(code.value)"
    assert project.run("run", "--no-sync", *job, "python", "-c", code).stdout == "1\n"

    write_files(checkout(project, first), {"loose/new.py": "", "results.csv": "", "build/a.py": ""})
    below = project.root / "below"
    below.mkdir()
    error = project.run("pack", "--out", tmp_path / "pack", cwd=below, expect=2).stderr
    assert "in `loose/code.py` and `loose/new.py`\n" in error
    follow_command(project, error, cwd=below)
    project.run("pack", "--out", tmp_path / "pack")
    other.run("sync", "--from", tmp_path / "pack")
    assert value(other) == "mine"


def test_a_checkout_that_needs_more_than_its_commit_stops_sync(project, repository):
    first = commit(repository, project_files("fast"))
    project.pypi.add(wheel("helper"))
    use(project, repository, editable=True)
    project.run("sync")
    write_files(checkout(project, first), project_files("fast", "1.1", requires=["helper"]))
    error = project.run("sync", expect=1).stderr
    assert "needs `helper`, which the lock lacks" in error
    follow_command(project, error)
    assert project.python("import helper; print(helper.__version__)") == "1.0"


def test_a_checkout_is_not_made_of_pointers(project, repository):
    commit(repository, {**source_files(), **LFS_FILES})
    use(project, repository, editable=True)
    assert 'lfs = "fetch"' in project.run("sync", expect=2).stderr
    assert not (project.root / "lockstep-checkouts").exists()
