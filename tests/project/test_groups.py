"""Groups are solved together, and installed, shown and handed on as subsets."""

import tarfile

import pytest

from tests.support import snapshot
from tests.support.groups import lock_groups, prefix_has, run_sees, write_manifest


@pytest.fixture
def lab(project):
    return lock_groups(project)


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
