"""Copying, touching, sharing and power cuts leave an environment usable."""

import errno
import json
import os
import shutil
import subprocess

import pytest

from tests.support import PROGRAM
from tests.support.environments import generations
from tests.support.programs import NOBODY, Lab, as_user
from tests.support.shim import calls, shim


def downloads(project):
    return project.server.requested("*.whl") + project.server.requested("*.conda")


def test_fault_36_all_is_on_the_disk_before_it_counts_as_complete(project, releases, tmp_path):
    releases.install(1)
    releases.select(2)
    project.run("sync", env=shim(log=tmp_path / "calls"))
    log = calls(tmp_path / "calls")
    (flush,) = [i for i, (call, _) in enumerate(log) if call == "syncfs"]
    tree = log[flush][1]
    after = [(call, path) for call, path in log[flush + 1 :] if path.startswith(tree)]
    assert after == [("rename", f"{tree}/.lockstep-{name}") for name in ("lock", "generation")]
    assert log.index(("rename", str(project.prefix()))) > flush


def test_a_tree_that_cannot_be_flushed_is_not_used(project, releases):
    releases.install(1)
    releases.select(2)
    result = project.run("sync", env=shim(fail={"syncfs": errno.EIO}), expect=2)
    assert "to the disk" in result.stderr
    assert releases.installed() == 1


def test_fault_38_a_project_works_after_a_copy_that_follows_symlinks(lab):
    project = lab.project
    lab.install(1, 2, 3)
    project.run("sync", "--compile")
    project.run("run", "true", env={"SLURM_JOB_ID": "41"})
    (lab.prefix / "mine").write_text("mine")
    copy = project.root.with_name("copy")
    subprocess.run(["cp", "-rL", project.root, copy], check=True)
    # Only the prefix and the two generations are whole trees; removed ones cost almost nothing.
    assert len(list(copy.glob(".lockstep/*/lib"))) == 3

    project.root = copy
    code = "import app, sys; print(app.version, app.__cached__, sys.prefix)"
    version, bytecode, prefix = project.python(code).split()
    assert (version, prefix) == ("3", str(project.prefix().resolve()))
    assert os.path.exists(bytecode)
    project.run("verify")
    project.run("sync", "--clean", "--force", "--compile")
    assert generations(project.prefix()) == [project.prefix().resolve()]
    kept = [path.name for path in (copy / ".lockstep/kept").rglob("*") if path.is_file()]
    assert set(kept) == {"mine"}
    for removed in copy.glob(".lockstep/cpu-*"):
        seen = lab.call(removed / "bin/python", "-c", "import sys; print(sys.prefix)").stdout
        assert seen == f"{prefix}\n"


def test_fault_38_touching_every_file_downloads_nothing_again(project, releases):
    releases.install(2, 1)
    for path in [*project.root.rglob("*"), *project.cache.rglob("*")]:
        os.utime(path, follow_symlinks=False)
    project.server.requests.clear()
    assert project.run("sync", "--json").json["action"] == "none"
    assert project.python("import app.late; print(app.late.version)") == "1"
    project.run("cache", "check")
    releases.reset(cache=False)
    releases.install(2)
    assert (releases.installed(), downloads(project)) == (2, [])


def test_fault_38_two_users_share_a_cache(open_project):
    project, first, second = open_project, NOBODY - 1, NOBODY
    lab = Lab(project)
    project.cache.mkdir()
    os.chown(project.cache, 0, NOBODY)
    project.cache.chmod(0o2775)
    project.root.chmod(0o777)

    def run(user, *words):
        shell = ["sh", "-c", 'umask 002 && exec "$@"', "sh"]
        member = ["setpriv", f"--reuid={user}", f"--regid={user}", f"--groups={NOBODY}"]
        as_user(user)
        return lab.call(*member, *shell, PROGRAM, "--no-config", *words).stdout

    project.manifest(pypi=["app==1"])
    run(first, "sync", "--prefix", "one/env")
    (project.root / "one").chmod(0o700)
    stored = sorted((project.cache / "packages-v1").iterdir())
    assert json.loads(run(second, "cache", "prune", "--json"))["packages"] == 0
    assert sorted((project.cache / "packages-v1").iterdir()) == stored
    assert json.loads(run(first, "cache", "prune", "--json"))["packages"] == 0

    for path in project.cache.rglob("*.py"):
        os.utime(path)
    project.server.requests.clear()
    run(second, "sync", "--prefix", "two/env")
    run(second, "verify", "--prefix", "two/env")
    assert downloads(project) == []

    next(project.cache.rglob("late.py")).unlink()
    run(second, "sync", "--prefix", "three/env")
    run(second, "verify", "--prefix", "three/env")
    shutil.rmtree(project.root / "one")
    run(first, "cache", "prune")
    assert os.listdir(project.cache / "packages-v1/work") == []


@pytest.mark.parametrize(("umask", "mode"), [(0o077, 0o700), (0o027, 0o750), (0o002, 0o755)])
def test_fault_42_the_umask_decides_who_may_enter(project, releases, umask, mode):
    project.run("sync", umask=umask)
    (project.prefix() / "mine").touch()
    project.run("verify", "--repair", umask=umask)
    (kept,) = (project.root / ".lockstep/kept").iterdir()
    for folder in (project.prefix(), kept):
        assert folder.stat().st_mode & 0o777 == mode
    assert (project.root / ".lockstep/.cpu.lockstep").stat().st_mode & umask == 0


def test_sync_and_run_put_back_a_lost_start_up_hook(project, releases):
    releases.install(1)
    digest = project.run("verify", "--json").json["digest"]
    for command in (["sync"], ["run", "true"]):
        (project.site_packages() / "00-lockstep.pth").unlink()
        shutil.rmtree(project.site_packages() / "_lockstep_startup")
        shutil.rmtree(project.root / ".lockstep/.cpu.lockstep")
        assert project.run("verify", "--json").json["digest"] == digest
        assert "Installed" not in project.run(*command).stderr
        code = "import sys; print(sys.prefix)"
        seen = subprocess.check_output([project.prefix() / "bin/python", "-Bc", code], text=True)
        assert seen == f"{project.prefix().resolve()}\n"
