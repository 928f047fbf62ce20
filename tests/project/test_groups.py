"""Groups are solved together, and installed, shown and handed on as subsets."""

import subprocess
import tarfile

import pytest

from tests.support import conda, snapshot, wheel
from tests.support.environments import generations

NAMES = ("app", "lib", "tester", "sphinxy", "plotter", "late")
PRESENT = (
    "import importlib.util; "
    f"print(*[name for name in {NAMES} if importlib.util.find_spec(name)], flush=True)"
)
JOB = {"SLURM_JOB_ID": "7"}


@pytest.fixture
def lab(project):
    project.pypi.add(
        wheel("app", requires=["lib"], extras={"plots": ["plotter"]}),
        wheel("lib", "1.0"),
        wheel("lib", "2.0"),
        wheel("tester", requires=["lib<2"]),
        *(wheel(name) for name in ("sphinxy", "plotter", "late")),
    )
    project.conda_forge.add(conda("gdb"))
    write_manifest(project)
    project.run("lock")
    return project


def write_manifest(project, more=(), **settings):
    groups = {
        "dev": {"pypi": ["tester"], "conda": ["gdb"]},
        "docs": {"pypi": ["sphinxy", "app[plots]"]},
    }
    project.manifest(pypi=["app", *more], groups=groups, **settings)


def run_sees(project, *options, **more):
    return project.run("run", *options, "python", "-c", PRESENT, **more).stdout.strip()


def prefix_has(project):
    command = [project.prefix() / "bin/python", "-c", PRESENT]
    return subprocess.check_output(command, env=project.environment(), text=True).strip()


def listed(project, *options):
    return {each["name"]: each["version"] for each in project.run("list", "--json", *options).json}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], "app lib tester"),
        (["--no-dev"], "app lib"),
        (["--group", "Docs"], "app lib tester sphinxy plotter"),
        (["--group", "docs", "--no-dev"], "app lib sphinxy plotter"),
        (["--all-groups", "--no-dev"], "app lib sphinxy plotter"),
        (["--group", "dev,docs", "--frozen"], "app lib tester sphinxy plotter"),
    ],
)
def test_sync_and_run_take_the_chosen_groups(lab, options, expected):
    assert run_sees(lab, *options) == expected
    lab.run("sync", *options)
    assert prefix_has(lab) == expected
    assert (lab.prefix() / "share/gdb").exists() == ("tester" in expected)
    assert "lock has changed" not in lab.run("verify").stderr


def test_a_package_has_one_version_with_and_without_dev(lab):
    assert listed(lab)["lib"] == listed(lab, "--no-dev")["lib"] == "1.0"
    assert "tester" in lab.run("tree").stdout
    assert "tester" not in lab.run("tree", "--no-dev").stdout


def test_tree_and_why_name_the_group_of_a_package(lab):
    assert "--group docs" in lab.run("tree", "plotter", expect=2).stderr
    assert "asks for `sphinxy` in the group `docs`" in lab.run("why", "sphinxy").stdout
    assert "group" not in lab.run("why", "app").stdout


def test_default_groups_replace_dev(lab):
    for setting, expected in [([], set()), (["docs"], {"sphinxy"}), ("all", {"sphinxy", "tester"})]:
        write_manifest(lab, default_groups=setting)
        lab.run("lock")
        assert listed(lab).keys() & {"sphinxy", "tester"} == expected


def test_a_target_adds_to_a_group_and_drops_from_it(lab):
    own = {"groups": {"dev": {"pypi": ["late"]}, "docs": False, "own": {"pypi": ["plotter"]}}}
    write_manifest(lab, targets={"cpu": {}, "big": {**own, "without": ["gdb"]}})
    lab.run("lock")
    assert listed(lab, "--target=big", "--group=docs").keys() == {
        *("app", "lib", "python", "tester", "late")
    }
    assert "plotter" in listed(lab, "--target=big", "--group=own")
    assert "plotter" not in listed(lab, "--target=cpu", "--group=own")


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


def test_a_kernel_keeps_the_groups_of_its_server_and_sees_an_add(lab):
    (lab.root / "ipykernel_launcher.py").write_text(PRESENT)
    lab.run("sync")
    server = (
        "import subprocess, sys\nprint(flush=True)\nfor line in sys.stdin:\n"
        "    subprocess.run([sys.executable, '-m', 'ipykernel_launcher'])"
    )
    job = lab.start("run", "--group=docs", "python", "-c", server)
    job.stdout.readline()
    lab.run("add", "late")
    assert lab.finish(job, input="\n").stdout == "app lib tester sphinxy plotter late\n"
    assert prefix_has(lab) == "app lib tester late"


def test_a_change_of_another_group_rebuilds_nothing(lab):
    lab.run("sync")
    lab.manifest_path.write_text(lab.manifest_path.read_text().replace("sphinxy", "late"))
    assert "late" in lab.run("sync", expect=1).stderr
    lab.run("lock")
    assert lab.run("sync", "--json").json["action"] == "none"


@pytest.mark.parametrize(
    ("options", "expected"), [([], "app lib"), (["--group=docs"], "app lib sphinxy plotter")]
)
def test_a_pack_takes_a_group_only_when_asked(lab, tmp_path, options, expected):
    pack = tmp_path / "env.pack"
    lab.run("pack", "--out", pack, *options)
    with tarfile.open(pack) as archive:
        assert not [name for name in archive.getnames() if "tester" in name or "gdb" in name]
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    options = {"cwd": elsewhere, "env": {"LOCKSTEP_CACHE_DIR": tmp_path / "empty"}}
    lab.run("sync", "--from", pack, "--offline", **options)
    assert run_sees(lab, **options) == expected
    assert "no group `dev`" in lab.run("sync", "--from", pack, "--dev", expect=2, **options).stderr


def test_an_image_takes_a_group_only_when_asked(lab):
    plan = ("image", "--format=squashfs", "--out=env.sqfs", "--dry-run", "--json")
    assert lab.run(*plan).json["packages"] == 3
    assert lab.run(*plan, "--dev").json["packages"] == 5


def test_diff_sets_an_environment_against_the_same_groups_of_the_lock(lab):
    lab.run("sync", "--no-dev")
    (lab.root / "frozen.txt").write_text("app==1.0\nlib==1.0\ntester==1.0\n")
    for side in (lab.prefix(), "frozen.txt"):
        shown = lab.run("diff", side, "lockstep.lock", expect=None).stdout
        assert "sphinxy" not in shown and "tester" not in shown
    lab.run("add", "late", "--no-sync")
    assert "late" in lab.run("diff", lab.prefix(), "lockstep.lock", expect=None).stdout


def test_fetch_serves_every_group_offline(lab):
    lab.run("fetch")
    assert run_sees(lab, "--offline", "--all-groups") == "app lib tester sphinxy plotter"


@pytest.mark.parametrize(
    "command", [["sync"], ["list"], ["tree"], ["shell-hook"], ["pack", "--out=env.pack"]]
)
def test_an_unknown_group_changes_nothing(lab, command):
    before = snapshot(lab.root)
    error = lab.run(*command, "--group", "doc", expect=2).stderr
    assert "there is no group `doc`" in error and "did you mean `docs`?" in error
    assert snapshot(lab.root) == before


def test_an_unknown_group_makes_no_first_lock(lab):
    lab.lock_path.unlink()
    assert "no group `doc`" in lab.run("run", "--group=doc", "true", expect=125).stderr
    assert not lab.lock_path.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('default-groups = ["dve"]\n[groups.dev]\n', "1: `default-groups` names `dve`"),
        ('[groups]\ndev = ["tester"]\n', "2: the group `dev` must be a table"),
        ('[groups.dev]\npip = ["tester"]\n', "2: unknown key `pip`"),
        ('[groups."a b"]\n', "1: `a b` cannot be the name of a group"),
        ("[groups.a_b]\n[groups.A-b]\n", "2: `A-b` is in `groups` twice"),
        ("default = true\n", "1: `default` belongs in a target"),
    ],
)
def test_a_bad_group_is_named_with_its_line(project, text, message):
    project.manifest(text + '[targets.cpu]\nplatform = "linux-64"\n')
    assert f"lockstep.toml:{message}" in project.run("lock", expect=2).stderr


def test_a_default_target_wins_a_tie(lab):
    write_manifest(lab, targets={"new": {}, "old": {}})
    lab.run("lock")
    assert "`default = true` under `[targets.new]`" in lab.run("sync", expect=2).stderr
    write_manifest(lab, targets={"new": {}, "old": {"default": True}})
    lab.run("lock")
    for options in ([], ["--frozen"]):
        assert lab.run("sync", "--json", *options).json["target"] == "old"


def test_a_default_target_does_not_beat_a_better_fit(lab):
    write_manifest(lab, targets={"new": {}, "old": {"default": True, "glibc": "2.17"}})
    assert lab.run("lock").code == 0
    assert lab.run("sync", "--json").json["target"] == "new"
