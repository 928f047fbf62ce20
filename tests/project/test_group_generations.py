"""Several choices of groups live side by side, in generations of one prefix."""

import os
import shlex

import pytest

from tests.support import conda, wheel
from tests.support.environments import edit, generations
from tests.support.groups import PRESENT, lock_groups, prefix_has, run_sees, write_manifest

JOB = {"SLURM_JOB_ID": "7"}


@pytest.fixture
def lab(project):
    return lock_groups(project)


def follow(project, error, **options):
    project.run(*shlex.split(error.rpartition("`lockstep ")[2].partition("`")[0]), **options)


def start_server(lab, *options):
    """A stand-in for Jupyter, and a function that starts one of its kernels."""
    (lab.root / "ipykernel_launcher.py").write_text(PRESENT)
    code = (
        "import subprocess, sys\nprint(flush=True)\nfor line in sys.stdin:\n"
        "    subprocess.run([sys.executable, '-m', 'ipykernel_launcher'], timeout=60)"
    )
    server = lab.start("run", *options, "python", "-c", code)
    server.stdout.readline()

    def kernel_sees():
        print(file=server.stdin, flush=True)
        return server.stdout.readline().strip()

    return kernel_sees


def test_selections_in_turn_rebuild_nothing(lab):
    selections = ([], ["--no-dev"], ["--all-groups"])
    for options in selections:
        assert lab.run("sync", "--json", *options).json["action"] == "installed"
    made = {path: path.stat().st_ino for path in generations(lab.prefix())}
    for options in selections * 2:
        assert lab.run("sync", "--json", *options).json["action"] == "restored"
        for other in selections:
            assert lab.run("run", *other, "true").stderr == ""
    assert {path: path.stat().st_ino for path in generations(lab.prefix())} == made
    lab.run("sync", "--clean")
    assert len(generations(lab.prefix())) == 1


def test_run_with_other_groups_leaves_the_prefix_to_shells_and_editors(lab):
    lab.run("sync")
    assert run_sees(lab, "--no-dev") == "app lib"
    assert prefix_has(lab) == "app lib tester"
    assert run_sees(lab, "--no-dev", "--no-sync") == "app lib"
    lab.run("sync", "--all-groups")
    assert run_sees(lab) == "app lib tester"
    assert run_sees(lab, "--no-sync") == prefix_has(lab) == "app lib tester sphinxy plotter"


def test_shell_hook_gives_the_prefix_its_groups(lab):
    lab.run("sync")
    lab.run("shell-hook", "--no-dev")
    assert prefix_has(lab) == "app lib"


def test_other_groups_follow_the_options_and_edits_of_the_prefix(lab):
    lab.run("sync", "--compile")
    cached = "import app, os; print(os.path.exists(app.__cached__))"
    assert lab.run("run", "--no-dev", "python", "-c", cached).stdout == "True\n"
    lab.run("edit", "app")
    (lab.site_packages() / "app/__init__.py").write_text("print('edited')\n")
    for options in (["--no-dev"], [], ["--group=docs"]):
        assert lab.run("run", *options, "python", "-c", "import app").stdout == "edited\n"


def test_a_job_keeps_each_selection_that_it_began_with(lab):
    assert run_sees(lab, "--no-dev", env=JOB) == "app lib"
    assert run_sees(lab, env=JOB) == "app lib tester"
    write_manifest(lab, ["late"])
    lab.run("lock")
    assert run_sees(lab, "--no-dev") == "app lib late"
    assert run_sees(lab) == "app lib tester late"
    assert run_sees(lab, "--no-dev", env=JOB) == "app lib"
    assert run_sees(lab, env=JOB) == "app lib tester"


def test_add_keeps_the_groups_of_the_last_sync(lab):
    lab.run("sync", "--group", "docs", "--no-dev")
    lab.run("add", "late")
    assert prefix_has(lab) == "app lib sphinxy plotter late"


def test_a_kernel_keeps_the_groups_of_its_server_and_sees_every_sync(lab):
    lab.run("sync")
    kernel_sees = start_server(lab, "--group=docs")
    lab.run("add", "late")
    assert kernel_sees() == "app lib tester sphinxy plotter late"
    assert prefix_has(lab) == "app lib tester late"
    lab.run("sync", "--clean")
    assert kernel_sees() == "app lib tester sphinxy plotter late"
    write_manifest(lab)
    lab.run("lock")
    lab.run("sync")
    assert kernel_sees() == "app lib tester sphinxy plotter"


def test_a_kernel_whose_generation_was_given_up_gets_the_prefix(lab):
    lab.run("sync")
    kernel_sees = start_server(lab, "--group=docs")
    lab.run("add", "late")
    (lost,) = (each for each in generations(lab.prefix()) if has(each, "late", "sphinxy"))
    lost.rename(lab.home / "lost")
    lost.symlink_to(lab.prefix())
    assert kernel_sees() == "app lib tester late"


def has(generation, *names):
    return all(list(generation.glob(f"lib/*/site-packages/{name}")) for name in names)


@pytest.mark.parametrize("first", ["run", "path"])
def test_a_job_keeps_its_generations_when_the_prefix_gets_other_groups(lab, first):
    lab.run("sync")
    assert (run_sees(lab, env=JOB) if first == "run" else prefix_has(lab, JOB)) == "app lib tester"
    assert run_sees(lab, "--no-dev", env=JOB) == "app lib"
    lab.run("add", "late")
    lab.run("sync", "--no-dev")
    assert run_sees(lab, "--no-dev", env=JOB) == "app lib"
    assert run_sees(lab, env=JOB) == "app lib tester"
    assert run_sees(lab, "--no-sync", env=JOB) == prefix_has(lab, JOB) == "app lib tester"


def test_a_sync_in_a_job_moves_every_choice_on(lab):
    lab.run("sync")
    lab.run("run", "--no-dev", "true", env=JOB)
    lab.run("add", "late")
    follow(lab, lab.run("run", "--no-dev", "true", env=JOB).stderr, env=JOB)
    assert run_sees(lab, "--no-dev", env=JOB) == "app lib late"


@pytest.mark.parametrize(
    ("option", "problem"),
    [
        ("--group=docs", "lacks the group `docs`"),
        ("--all-groups", "lacks the group `docs`"),
        ("--no-dev", "has the group `dev`"),
        ("--no-default-groups", "has the group `dev`"),
    ],
)
def test_without_a_sync_the_groups_that_are_asked_for_must_be_installed(lab, option, problem):
    lab.run("sync")
    assert problem in lab.run("shell-hook", "--no-sync", option, expect=2).stderr
    error = lab.run("run", "--no-sync", option, "true", expect=125).stderr
    assert problem in error
    follow(lab, error)
    lab.run("run", "--no-sync", option, "true")
    assert "no group `doc`" in lab.run("run", "--no-sync", "--group=doc", "true", expect=125).stderr


def test_without_a_sync_other_groups_may_be_installed_too(lab):
    lab.run("sync", "--all-groups")
    assert run_sees(lab, "--no-sync", "--dev") == "app lib tester sphinxy plotter"


def test_leaving_out_a_group_does_not_end_the_edit_of_its_package(lab):
    lab.run("sync")
    lab.run("edit", "tester")
    (lab.site_packages() / "tester/__init__.py").write_text("print('edited')\n")
    lab.run("run", "--no-dev", "true", expect=125)
    error = lab.run("sync", "--no-dev", expect=2).stderr
    assert "`tester` is open for editing" in error
    assert lab.python("import tester") == "edited"
    follow(lab, error)
    assert run_sees(lab, "--no-dev") == "app lib"


def test_a_choice_about_a_groups_package_outlasts_a_sync_without_it(lab):
    lab.conda_forge.add(conda("hooked", scripts={"post-link": 'touch "$PREFIX/ran"'}))
    lab.run("add", "--dev", "--conda", "hooked")
    lab.run("sync", "--allow-link-scripts", "hooked")
    lab.run("sync", "--no-dev")
    assert lab.run("run", "true").stderr == ""
    assert lab.run("sync", "--json").json["action"] == "restored"
    assert (lab.prefix() / "ran").exists()


def test_the_manifest_may_name_a_package_of_a_group_that_is_left_out(lab):
    write_manifest(lab, allow_link_scripts=["gdb"], prefer_files_from=["tester"])
    lab.run("lock")
    assert run_sees(lab, "--no-dev") == "app lib"


def test_a_repair_reaches_the_generations_of_other_groups(lab):
    lab.run("sync")
    code = ("run", "--group=docs", "python", "-c", "import app, sphinxy; print(sphinxy.__file__)")
    file = lab.root / lab.run(*code).stdout.strip()
    for each in (file, file.parent.with_name("app") / "__init__.py"):
        edit(each)
    assert "`lockstep verify --repair`" in lab.run(*code, expect=1).stderr
    lab.run("verify", "--repair")
    lab.run(*code)


def test_a_run_that_waited_for_a_sync_leaves_the_prefix_its_groups(lab):
    gate = lab.home / "gate"
    os.mkfifo(gate)
    lab.conda_forge.add(conda("slow", scripts={"post-link": f"cat '{gate}'"}))
    lab.run("add", "--group=docs", "--conda", "slow")
    sync = lab.start("sync", "--all-groups", "--allow-link-scripts=slow")
    with gate.open("w"):
        run = lab.start("run", "python", "-c", PRESENT)
        assert any("waiting" in line for line in run.stderr)
    lab.finish(sync)
    assert lab.finish(run).stdout == "app lib tester\n"
    assert prefix_has(lab) == "app lib tester sphinxy plotter"


def test_add_says_that_a_group_is_not_installed(lab):
    lab.run("sync")
    assert "without the group `docs`" in lab.run("add", "--group=docs", "late").stderr


def test_bench_takes_the_group_that_has_torch(project):
    project.pypi.add(wheel("torch", "2.5.0"))
    project.manifest(groups={"train": {"pypi": ["torch"]}}, torch_backend="pypi")
    assert "`--group NAME`" in project.run("bench", expect=2).stderr
    assert "+ torch" in project.run("bench", "--group=train", "--dry-run").stderr


def test_add_keeps_the_groups_of_an_environment_that_moves_to_scratch(lab, tmp_path):
    lab.run("sync", "--no-dev")
    lab.run("add", "late", env={"LOCKSTEP_ENVS_DIR": tmp_path / "scratch"})
    assert prefix_has(lab) == "app lib late"
