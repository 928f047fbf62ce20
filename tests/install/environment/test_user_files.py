"""What the user saves or changes inside an environment is never lost, and never spreads."""

import errno
import os
import shutil

import pytest

from tests.support import PYTHON, File, conda, snapshot, wheel
from tests.support.environments import edit, generations
from tests.support.programs import NOBODY, Lab, as_user
from tests.support.shim import calls, shim

SITE = f"lib/python{PYTHON}/site-packages"
LATE = "import app.late; print(app.late.version)"


def kept(project):
    """The texts of the kept files, by their paths in the environment."""
    folder = project.root / ".lockstep/kept"
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {os.path.join(*path.relative_to(folder).parts[1:]): path.read_text() for path in files}


def save(project, path, text="mine"):
    (project.prefix() / path).parent.mkdir(parents=True, exist_ok=True)
    (project.prefix() / path).write_text(text)


def rewrite(path, text):
    """In place, as root or after `chmod u+w`."""
    path.chmod(0o644)
    path.write_text(text)


def upgrade_twice(project, releases):
    releases.install(2)
    releases.select(3)
    return project.run("sync")


def lose_a_file(project, _):
    (project.site_packages() / "steady/__init__.py").unlink()
    return project.run("run", "true")


def clean(project, releases):
    releases.install(2)
    return project.run("sync", "--clean", "--force")


def lose_the_records(project, _):
    for path in project.prefix().glob(".lockstep-*"):
        path.unlink()
    return project.run("sync")


REMOVALS = {
    "upgrades": upgrade_twice,
    "lost file": lose_a_file,
    "repair": lambda project, _: project.run("verify", "--repair"),
    "clean": clean,
    "link mode": lambda project, _: project.run("sync", "--link-mode", "copy"),
    "purge": lose_the_records,
}


@pytest.mark.parametrize("removal", REMOVALS)
def test_fault_31_files_saved_in_an_environment_are_kept_and_named(project, releases, removal):
    releases.install(1)
    project.python("import app.late", env={"PYTHONDONTWRITEBYTECODE": None})
    mine = {"nltk_data/mine.ckpt": "weights", f"{SITE}/app/notes.txt": "notes"}
    for path, text in mine.items():
        save(project, path, text)
    rewrite(project.prefix() / "etc/native.conf", "changed")
    told = REMOVALS[removal](project, releases).stderr
    assert kept(project) == {**mine, "etc/native.conf": "changed"}
    assert "nltk_data/mine.ckpt" in told and f"{project.root}/.lockstep/kept/cpu-" in told
    project.run("verify")


def test_a_change_that_keeps_the_size_is_kept_even_after_touch(project, releases):
    project.run("sync", "--link-mode", "copy")
    (project.site_packages() / "app/late.py").write_text("version = 7\n")
    for path in (project.root / ".lockstep").rglob("*"):
        os.utime(path, follow_symlinks=False)
    upgrade_twice(project, releases)
    assert kept(project) == {f"{SITE}/app/late.py": "version = 7\n"}


def test_a_file_that_was_moved_over_an_installed_one_is_kept(project, releases, tmp_path):
    releases.install(1)
    (tmp_path / "patched").write_text("version = 7\n")
    os.utime(tmp_path / "patched", (0, 0))
    (tmp_path / "patched").replace(project.site_packages() / "app/late.py")
    upgrade_twice(project, releases)
    assert kept(project) == {f"{SITE}/app/late.py": "version = 7\n"}


def test_nothing_is_kept_of_an_untouched_environment(project, releases):
    project.run("sync", "--compile")
    project.python("import app.late, steady", env={"PYTHONDONTWRITEBYTECODE": None})
    assert "kept" not in upgrade_twice(project, releases).stderr
    assert not (project.root / ".lockstep/kept").exists()


def test_kept_files_never_replace_each_other(project, releases):
    releases.install(1)
    for text in ("first", "second"):
        save(project, "mine", text)
        project.run("verify", "--repair")
    texts = [path.read_text() for path in (project.root / ".lockstep/kept").glob("*/mine")]
    assert sorted(texts) == ["first", "second"]


def test_a_target_may_be_called_kept(project):
    project.manifest(targets={"kept": {}})
    project.run("sync")
    (project.prefix("kept") / "mine").touch()
    project.run("verify", "--repair")
    assert len(list(project.root.glob(".lockstep/kept-files/*/mine"))) == 1


def test_going_back_finds_the_files_where_they_were(project, releases):
    releases.install(1)
    save(project, "mine")
    releases.install(2, 1)
    assert (project.prefix() / "mine").read_text() == "mine"


def test_no_kill_or_full_disk_during_a_removal_loses_a_file(project, releases, tmp_path):
    def arrange():
        releases.reset(cache=False)
        releases.install(1)
        save(project, "data/mine")
        save(project, f"{SITE}/app/mine")
        releases.install(2)

    arrange()
    project.run("sync", "--clean", env=shim(log=tmp_path / "calls"))
    total = len(calls(tmp_path / "calls"))
    last_move = max(i for i, (call, _) in enumerate(calls(tmp_path / "calls")) if call == "rename")
    for point in [*range(1, last_move + 4), total]:
        arrange()
        fault = shim(signal_at=point) if point % 3 else shim(full_at=point)
        project.run("sync", "--clean", env=fault, expect=None)
        project.run("sync", "--clean")
        assert kept(project) == {"data/mine": "mine", f"{SITE}/app/mine": "mine"}, point
        assert len(generations(project.prefix())) == 1


@pytest.mark.parametrize("keep_time", [False, True])
@pytest.mark.parametrize("options", [[], ["--compile"]], ids=["plain", "compiled"])
def test_fault_35_an_edit_never_runs_in_another_environment(
    project, releases, tmp_path, keep_time, options
):
    other = tmp_path / "other"
    for prefix in ([], ["--prefix", other]):
        project.run("sync", "--link-mode", "hardlink", *options, *prefix)
    edit(project.site_packages() / "app/late.py", keep_time)

    def in_other(expect):
        guarded = "try: import app.late\nexcept ImportError: pass"
        return project.run("run", "--prefix", other, "python", "-c", guarded, expect=expect).stderr

    assert "`lockstep edit app`" in in_other(expect=1)
    told = project.run("verify", "--repair").stderr
    assert project.python(LATE) == "1"
    # The other environment now has the only link to the file.
    assert "app/late.py` has been edited" in in_other(expect=1)
    assert f"`lockstep verify --repair --prefix {other}`" in told
    assert "shares" not in project.run("verify", "--repair", "--prefix", other).stderr
    assert in_other(expect=0) == ""


def test_a_file_that_is_this_environments_own_may_be_changed(project, releases):
    project.run("sync", "--link-mode", "hardlink")
    module = project.site_packages() / "app/late.py"
    module.unlink()
    module.write_text("version = 7\n")
    assert project.python(LATE) == "7"


def test_edit_gives_one_environment_a_copy_until_it_is_undone(project, releases, tmp_path):
    project.run("sync", "--link-mode", "hardlink")
    project.run("sync", "--prefix", tmp_path / "other")
    sound = project.run("verify", "--json").json["digest"]
    before = snapshot(project.prefix())
    project.run("edit", "--dry-run", "app")
    assert snapshot(project.prefix()) == before

    assert project.run("edit", "App").stdout == f".lockstep/cpu/{SITE}/app\n"
    assert "open for editing: app" in project.run("verify").stderr
    module = project.site_packages() / "app/late.py"
    assert (module.stat().st_nlink, module.stat().st_mode & 0o777) == (1, 0o644)
    module.write_text("version = 7\n")
    assert project.python(LATE) == "7"
    project.run("verify", "--prefix", tmp_path / "other")
    project.run("cache", "check")
    report = project.run("verify", "--json", expect=1)
    assert report.json["edited"] == ["app"]
    assert [(p["problem"], p["package"]) for p in report.json["problems"]] == [("edited", "app")]
    assert "`lockstep edit --undo app`" in report.stderr

    assert "late.py" in project.run("edit", "--undo", "app").stderr
    assert project.python(LATE) == "1"
    assert kept(project) == {f"{SITE}/app/late.py": "version = 7\n"}
    after = project.run("verify", "--json").json
    assert (after["digest"], after["edited"], releases.installed()) == (sound, [], 1)
    assert "not open for editing" in project.run("edit", "--undo", "app").stderr


def test_an_edit_lasts_while_the_package_does(project, releases):
    releases.install(1)
    project.run("edit", "steady", "app")
    (project.site_packages() / "steady/__init__.py").write_text("print('patched')\n")
    (project.site_packages() / "app/late.py").write_text("version = 7\n")
    (project.prefix() / "etc/native.conf").unlink()
    project.run("verify", "--repair", expect=1)
    assert (project.python(LATE), kept(project)) == ("7", {})

    releases.select(2)
    assert "`app` is installed afresh, which ends its edit" in project.run("sync").stderr
    assert project.python(f"import steady; {LATE}") == "patched\n2"
    releases.install(3)
    assert project.run("verify", "--json", expect=1).json["edited"] == ["steady"]
    assert kept(project) == {f"{SITE}/app/late.py": "version = 7\n"}


def test_an_edit_carries_new_files_and_scripts_over(project, releases):
    releases.install(1)
    project.run("edit", "app")
    save(project, f"{SITE}/app/debug/helper.py", "print('helped')\n")
    script = project.prefix() / "bin/app"
    script.write_text(
        script.read_text().replace("import sys", "import sys, app.debug.helper, more")
    )
    project.pypi.add(wheel("more"))
    project.run("add", "more")
    assert project.run("run", "app").stdout == "helped\n1\n"
    assert str(project.prefix().resolve()) in script.read_text()


def test_a_read_only_folder_of_the_users_is_kept_too(open_project):
    lab = Lab(open_project)
    as_user(NOBODY)
    for path in (open_project.root, open_project.root.parent):
        os.chown(path, NOBODY, NOBODY)
    open_project.manifest(pypi=["app==1"])
    lab.call("lockstep", "sync", user=NOBODY)
    script = "cd .lockstep/cpu && mkdir data && echo mine >data/file && chmod a-w data lib ."
    lab.call("sh", "-c", script, user=NOBODY)
    for version in (2, 3):
        assert "warning" not in lab.call("lockstep", "add", f"app=={version}", user=NOBODY).stderr
    assert kept(open_project) == {"data/file": "mine\n"}


def test_a_file_saved_under_a_removed_generations_path_is_not_replaced(project, releases):
    releases.install(1)
    removed = project.prefix().resolve()
    releases.install(2, 3)
    (removed / "bin/mine").write_text("mine")
    project.root = project.root.rename(project.root.with_name("moved"))
    project.run("sync", "--clean")
    assert (project.root / ".lockstep" / removed.name / "bin/mine").read_text() == "mine"


def test_an_undo_that_cannot_download_keeps_the_edit(project, releases):
    releases.install(1)
    project.run("edit", "app")
    (project.site_packages() / "app/late.py").write_text("version = 7\n")
    shutil.rmtree(project.cache)
    project.run("edit", "--undo", "--offline", "app", expect=2)
    assert project.python(LATE) == "7"


def test_edit_names_what_it_cannot_open(project, releases):
    assert "lockstep sync" in project.run("edit", "app", expect=2).stderr
    releases.install(1)
    assert "did you mean `steady`" in project.run("edit", "app", "stedy", expect=2).stderr
    assert project.run("verify", "--json").json["edited"] == []
    full = project.run("edit", "app", env=shim(fail={"rename": errno.ENOSPC}), expect=2)
    assert "space" in full.stderr
    project.run("verify")


def test_fault_39_private_copies_and_templates_are_writable(project):
    templates = ["lib/venv/scripts/common/activate", "share/configs/run.info", "share/job.tmpl"]
    shared = ["lib/libcode.so", "share/templates/code.py"]
    files = {path: File("text") for path in templates + shared}
    project.conda_forge.add(conda("extra", files=files))
    project.pypi.add(wheel("app", scripts={"app": "app:main"}))
    project.manifest(conda=["extra"], pypi=["app"])

    def writable(*options):
        project.run("sync", *options)
        paths = [*files, "bin/app"]
        return [path for path in paths if (project.prefix() / path).stat().st_mode & 0o200]

    assert writable("--link-mode", "hardlink") == [*templates, "bin/app"]
    assert {(project.prefix() / path).stat().st_nlink for path in templates} == {1}
    assert writable("--link-mode", "copy") == [*files, "bin/app"]
