"""`envs-dir` keeps every project's environments under one folder."""

import shutil
import subprocess

import pytest

from tests.support import wheel
from tests.support.environments import generations

PREFIX = "import app, sys; print(sys.prefix)"


@pytest.fixture
def scratch(project, tmp_path):
    project.pypi.add(wheel("app"), wheel("late"))
    project.manifest(pypi=["app"])
    project.env["LOCKSTEP_ENVS_DIR"] = tmp_path / "scratch"
    return tmp_path / "scratch"


def direct(project, code=PREFIX):
    command = [project.prefix() / "bin/python", "-c", code]
    return subprocess.check_output(command, env=project.environment(), text=True).strip()


def test_the_project_holds_only_a_link(project, scratch):
    project.run("sync")
    assert project.python(PREFIX).startswith(f"{scratch}/project.")
    assert direct(project) == project.python(PREFIX)
    assert not generations(project.prefix())
    assert (project.root / ".lockstep/.gitignore").read_text() == "*\n"
    project.run("add", "late")
    assert direct(project, "import late; print(late.__version__)") == "1.0"
    project.run("verify")
    project.run("verify", "--prefix", project.prefix())


def test_the_configuration_sets_it(project, scratch):
    del project.env["LOCKSTEP_ENVS_DIR"]
    file = project.home / ".config/lockstep/config.toml"
    file.parent.mkdir(parents=True)
    file.write_text('envs-dir = "${SCRATCH}/envs"\n')
    project.run("sync", config=True, env={"SCRATCH": scratch})
    assert direct(project).startswith(f"{scratch}/envs/")


def test_a_job_without_the_setting_uses_the_same_environment(project, scratch):
    there = project.python(PREFIX)
    del project.env["LOCKSTEP_ENVS_DIR"]
    assert project.run("sync", "--json").json["action"] == "none"
    assert project.python(PREFIX) == there
    project.prefix().unlink()
    assert project.python(PREFIX).startswith(f"{project.root}/.lockstep/cpu-")


def test_an_installed_environment_moves_and_frees_its_space(project, scratch):
    project.run("sync", env={"LOCKSTEP_ENVS_DIR": None})
    (old,) = generations(project.prefix())
    (old / "notes.txt").write_text("mine")
    project.run("add", "late")
    assert not generations(project.prefix())
    assert (project.root / ".lockstep/kept" / old.name / "notes.txt").read_text() == "mine"
    recorded = subprocess.check_output([old / "bin/python", "-c", PREFIX], text=True)
    assert recorded.startswith(f"{scratch}/")


@pytest.mark.parametrize("symlinks", [True, False])
@pytest.mark.parametrize("setting", [True, False])
def test_a_copy_of_the_project_gets_its_own(project, scratch, tmp_path, symlinks, setting):
    first = project.python(PREFIX)
    copy = tmp_path / "other place/project"
    shutil.copytree(project.root, copy, symlinks=symlinks)
    project.run("add", "late", cwd=copy, env={} if setting else {"LOCKSTEP_ENVS_DIR": None})
    assert project.python("import late; " + PREFIX, cwd=copy) != first
    assert direct(project) == first


def test_a_purge_and_a_lost_link_are_mended(project, scratch):
    there = project.python(PREFIX)
    shutil.rmtree(scratch)
    assert project.python(PREFIX) == there
    shutil.rmtree(project.root / ".lockstep")
    project.run("run", "true")
    assert direct(project) == there


def test_a_link_of_the_users_is_never_replaced(project, scratch, tmp_path):
    project.prefix().parent.mkdir()
    project.prefix().symlink_to(tmp_path / "home")
    assert "did not make" in project.run("sync", expect=2).stderr
    assert project.prefix().readlink() == tmp_path / "home"


def test_a_dry_run_and_a_given_prefix_leave_it_alone(project, scratch, tmp_path):
    assert project.run("sync", "--dry-run", "--json").json["prefix"].startswith(f"{scratch}/")
    project.run("sync", "--prefix", tmp_path / "env")
    assert not scratch.exists() and not project.prefix().parent.exists()
