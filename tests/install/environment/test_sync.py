"""What `sync` installs, where, and when it refuses."""

import json
import os
import sys

import pytest

from tests.support import HOST_SUBDIR, PYTHON, conda, snapshot, wheel
from tests.support.environments import generations
from tests.support.shim import calls, shim

MICRO = sys.version_info.micro


def system_project(project, *wheels, python=PYTHON):
    project.pypi.add(*wheels or [wheel("app")])
    project.manifest(python=python, interpreter="system", pypi=["app"])


def test_the_first_sync_locks_and_says_what_it_did(project):
    project.pypi.add(wheel("app"))
    project.manifest(pypi=["app"])
    project.run("sync", "--locked", expect=1)
    assert not project.lock_path.exists()
    result = project.run("install")
    assert "using target `cpu`: the only target" in result.stderr
    assert "Installed 2 packages of target `cpu` at `.lockstep/cpu`" in result.stderr
    assert result.stdout == ""
    assert project.lock_path.exists()
    assert project.prefix().resolve().parent == project.prefix().parent


def test_an_update_lists_its_changes_and_keeps_the_previous_generation(project, releases):
    releases.install(1, 2)
    previous = project.prefix().resolve()
    releases.select(3)
    result = project.run("sync", "--json")
    assert "~ app 2 -> 3" in result.stderr
    assert result.json["changes"] == [
        {"name": "app", "kind": "wheel", "old": "2", "new": "3"},
        {"name": "native", "kind": "conda", "old": "2", "new": "3"},
    ]
    assert set(generations(project.prefix())) == {previous, project.prefix().resolve()}


def test_with_nothing_to_do_it_writes_and_fetches_nothing(project, releases, tmp_path):
    releases.install(1)
    project.server.requests.clear()
    assert "Up-to-date" in project.run("sync", env=shim(log=tmp_path / "calls")).stderr
    assert calls(tmp_path / "calls") == []
    assert project.server.requests == []


def test_a_dry_run_changes_nothing(project, releases):
    project.lock_path.unlink()
    before = snapshot(project.root)
    plan = project.run("sync", "--dry-run", "--json").json
    project.run("run", "--dry-run", "touch", "ran")
    assert snapshot(project.root) == before
    done = project.run("sync", "--json").json
    assert plan == {**done, "dry_run": True, "footprint": plan["footprint"]}


def test_a_stale_lock_is_refused_with_its_reasons(project, releases):
    project.manifest(pypi=["app==1", "steady", "numpy"], conda=["native==1"])
    result = project.run("sync", "--json", expect=1)
    assert result.json["error"]["code"] == "stale-lock"
    assert "numpy" in result.stderr
    project.run("run", "true", expect=125)
    assert releases.installed() is None
    project.manifest_path.unlink()
    project.run("sync", "--frozen")
    assert project.run("run", "app").stdout == "1\n"


def test_only_the_chosen_target_must_be_fresh(project):
    project.manifest()
    project.run("lock")
    project.manifest(targets={"cpu": {}, "gpu": {"cuda": "12.8"}})
    project.run("sync", "--target", "cpu")
    assert "gpu" in project.run("sync", "--target", "gpu", expect=1).stderr


def test_fault_15_a_cuda_lock_installs_on_a_login_node(project, tmp_path):
    project.conda_forge.add(
        conda("flame", build="cpu_0", files={"backend": "cpu"}),
        conda(
            "flame", build="cuda_1", build_number=1, depends=["__cuda"], files={"backend": "cuda"}
        ),
    )
    project.manifest(conda=["flame"], targets={"cpu": {}, "gpu": {"cuda": "12.0"}})
    project.env["LOCKSTEP_HOST"] = tmp_path / "login.json"
    (tmp_path / "login.json").write_text(json.dumps({"platform": HOST_SUBDIR, "glibc": "2.28"}))
    assert "needs an NVIDIA GPU" in project.run("sync", "--target", "gpu").stderr
    assert (project.prefix("gpu") / "backend").read_text() == "cuda"
    assert project.run("sync", "--json").json["target"] == "cpu"
    assert (project.prefix("cpu") / "backend").read_text() == "cpu"


def test_a_target_that_cannot_run_here_is_refused(project):
    project.manifest(targets={"future": {"glibc": "2.99"}})
    assert "glibc 2.99" in project.run("sync", "--target", "future", expect=2).stderr
    assert not (project.root / ".lockstep").exists()


@pytest.mark.parametrize("kind", ["folder", "empty folder", "file", "symlink"])
def test_a_path_that_lockstep_did_not_make_is_never_replaced(project, releases, kind, tmp_path):
    place = tmp_path / "place"
    (place / "data").mkdir(parents=True)
    (place / "data/thesis.tex").write_text("years of work")
    prefix = place / ("data" if kind == "folder" else "env")
    if kind == "empty folder":
        prefix.mkdir()
    elif kind == "file":
        prefix.touch()
    elif kind == "symlink":
        prefix.symlink_to("data")
    before = snapshot(place)
    assert "did not make" in project.run("sync", "--prefix", f"{prefix}/", expect=2).stderr
    assert snapshot(place) == before


def test_a_folder_with_a_generations_name_is_left_alone(project, releases):
    planned = project.run("sync", "--dry-run", "--json").json["generation"]
    os.makedirs(f"{planned}/mine")
    releases.install(1, 2, 3)
    project.run("sync", "--clean")
    assert os.listdir(planned) == ["mine"]


def test_a_generation_stands_for_its_prefix_and_holds_no_other(project, releases):
    releases.install(1)
    assert project.run("run", "--prefix", project.prefix().resolve(), "app").stdout == "1\n"
    result = project.run("sync", "--prefix", project.prefix() / "share/env", expect=2)
    assert "cannot install inside the environment" in result.stderr
    assert releases.installed() == 1


def test_what_is_in_the_way_of_a_folder_is_named(project, releases, tmp_path):
    (project.root / ".lockstep").symlink_to(tmp_path / "purged")
    assert f"`{tmp_path}/purged`, which is not there" in project.run("sync", expect=2).stderr
    (tmp_path / "purged").mkdir()
    env = {"LOCKSTEP_CACHE_DIR": project.lock_path}
    assert "lockstep.lock` is a file" in project.run("sync", env=env, expect=2).stderr
    project.run("sync")


def test_a_moved_project_is_installed_afresh(project, releases):
    releases.install(1)
    project.root = project.root.rename(project.root.with_name("moved"))
    assert project.run("run", "--offline", "app").stdout == "1\n"
    assert (
        project.prefix() / "etc/native.conf"
    ).read_text() == f"root={project.prefix().resolve()}\n"
    assert len(generations(project.prefix())) == 1


def test_a_link_mode_that_is_asked_for_is_applied(project, releases):
    module = project.site_packages() / "app/late.py"
    project.run("sync", "--link-mode", "hardlink")
    assert module.stat().st_nlink == 2
    project.run("sync", "--link-mode", "copy")
    assert module.stat().st_nlink == 1
    assert releases.installed() == 1


def test_run_keeps_the_options_of_the_last_sync(project, releases):
    project.run("sync", "--compile", "--link-mode", "copy")
    compiled = project.prefix().resolve()
    assert project.run("run", "true").stderr == ""
    assert project.prefix().resolve() == compiled
    releases.select(2)
    project.run("run", "true")
    assert list(project.site_packages().glob("app/__pycache__/late.*.pyc"))
    assert (project.site_packages() / "app/late.py").stat().st_nlink == 1


def test_a_system_python_is_started_once_and_then_remembered(project, tmp_path):
    system_project(project)
    project.run("sync", "--python", sys.executable, env={"PATH": tmp_path})
    assert project.run("sync", "--json", env={"PATH": tmp_path}).json["action"] == "none"
    code = "import app, os, sys; print(sys.prefix == os.environ['VIRTUAL_ENV'])"
    assert project.python(code, env={"PATH": tmp_path}) == "True"


def test_a_system_python_of_another_minor_version_is_refused(project, tmp_path):
    system_project(project, python="3.8")
    result = project.run("sync", "--python", sys.executable, expect=2)
    assert "no Python 3.8" in result.stderr
    assert f"is Python {PYTHON}.{MICRO}" in result.stderr
    assert "no Python on `PATH`" in project.run("sync", env={"PATH": tmp_path}, expect=2).stderr
    assert "does not run" in project.run("sync", "--python", "/bin/false", expect=2).stderr


def test_a_system_python_on_which_a_marker_differs_is_refused(project):
    marker = f'python_full_version > "{PYTHON}.{MICRO}"'
    wheels = wheel("app", requires=[f"newer; {marker}"]), wheel("newer")
    system_project(project, *wheels, python=f"{PYTHON}.{MICRO + 1}")
    result = project.run("sync", "--python", sys.executable, expect=2)
    assert "python_full_version" in result.stderr
    assert f'python = "{PYTHON}.{MICRO}"' in result.stderr
    system_project(project, *wheels, python=f"{PYTHON}.{MICRO}")
    project.run("lock")
    project.run("sync", "--python", sys.executable)


def test_a_system_python_that_a_package_rules_out_is_refused(project):
    app = wheel("app", requires_python=f">{PYTHON}.{MICRO}")
    system_project(project, app, python=f"{PYTHON}.{MICRO + 1}")
    assert (
        "app 1.0 needs Python" in project.run("sync", "--python", sys.executable, expect=2).stderr
    )


def test_python_is_no_option_for_a_locked_interpreter(project):
    project.manifest()
    assert "does not apply" in project.run("sync", "--python", sys.executable, expect=2).stderr


@pytest.mark.parametrize(
    "script", ["echo hello; {}; echo bye", "{} | grep -v ^WARNING", 'echo "$({})"', "{}; exit 1"]
)
def test_a_system_python_may_be_behind_a_wrapper(project, tmp_path, script):
    project.pypi.add(wheel("app"))
    project.manifest(pypi=["app"], interpreter="system")
    wrapper = tmp_path / "python"
    wrapper.write_text("#!/bin/sh\n" + script.format(f'"{sys.executable}" "$@"'))
    wrapper.chmod(0o755)
    project.run("sync", "--python", wrapper)
    assert project.python("import app; print(app.__version__)") == "1.0"
