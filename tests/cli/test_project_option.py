"""`--project DIR` says where the project is, and leaves the current folder alone."""

import re
import shlex

import pytest

from tests.support import snapshot, wheel
from tests.support.repositories import commit
from tests.support.source_projects import write_project


@pytest.fixture
def away(project):
    """Runs commands in the home folder, with a locked project beside it."""
    project.pypi.add(wheel("app"), wheel("lib"))
    project.manifest(pypi=["app"])
    project.run("lock")
    return lambda *args, **options: project.run(*args, cwd=project.home, **options)


def advised(result, command):
    """The words of the printed command that has this name, without `lockstep`."""
    found = re.search(rf"lockstep (--project (?:'.*?'|\S+) {command}[^`\n]*)", result.stderr)
    assert found, result.stderr
    return shlex.split(found[1])


def test_commands_give_what_they_give_in_the_project(project, away):
    commit(project.root)
    project.run("sync")
    (project.root / "src").mkdir()
    (project.home / "link").symlink_to(project.root)
    for words in ("list", "tree", "why app", "verify", "diff", "shell-hook", "lock --check"):
        expected = project.run(*words.split()).stdout
        for folder in ("../project/", "link", project.root / "src"):
            assert away("--project", folder, *words.split()).stdout == expected
    assert "Up-to-date" in away("sync", "--project", "link").stderr
    assert away("completions", "suggest", "--", "--project", "link", "why", "a").stdout == "app\n"


def test_relative_arguments_start_where_the_user_is(project, away):
    write_project(project.home / "mine", "mine")
    (project.home / "wanted.txt").write_text("lib\n")
    (project.home / "where.py").write_text("import app, lib, mine, os; print(os.getcwd())")
    away("add", "--project", project.root, "./mine")
    away("import", "--project", project.root, "wanted.txt", "--lock")
    assert "../home/mine" in project.manifest_path.read_text()
    ran = away("run", "--project", project.root, "python", "where.py")
    assert ran.stdout == f"{project.home}\n"
    away("export", "--project", project.root, "--format", "pylock", "--out", "pylock.toml")
    packed = away("pack", "--project", project.root, "--out", "env.pack")
    assert "`lockstep sync --from env.pack`" in packed.stderr
    assert {"env.pack", "pylock.toml"} <= {path.name for path in project.home.iterdir()}
    assert not (project.home / ".lockstep").exists()

    (project.home / "node").mkdir()
    used = advised(away("sync", "--project", "node", "--from", "env.pack"), "run")
    assert away(*used, "where.py").stdout == f"{project.home}\n"


def test_printed_commands_name_the_project(project, away):
    folder = project.home / "my study"
    folder.mkdir()
    (folder / "requirements.txt").write_text("lib\n")
    away(*advised(away("init", "--project", "my study"), "import"))
    away(*advised(away("sync", "--project", "my study", "--locked", expect=1), "lock"))
    away("run", "--project", "my study", "--locked", "python", "-c", "import lib")


def test_init_makes_the_folder_only_if_it_succeeds(project, away):
    before = snapshot(project.home, times=False)
    away("init", "--project", "new/study", "--dry-run", "app")
    away("init", "--project", "new/study", "absent", expect=1)
    assert snapshot(project.home, times=False) == before
    away(*advised(away("sync", "--project", "new/study", expect=2), "init"))
    assert (project.home / "new/study/lockstep.toml").is_file()


@pytest.mark.parametrize("command", ["sync", "add lib", "run true", "list", "verify", "diff"])
def test_a_wrong_folder_never_falls_back_to_the_current_project(project, away, command):
    before = snapshot(project.root)
    status = 125 if command == "run true" else 2
    for folder, message in {
        "absent": "there is no folder `absent`",
        "../home": "in `../home` or above it",
        "lockstep.toml": "pass `--project .`",
        "": "`--project` is empty",
    }.items():
        assert message in project.run("--project", folder, *command.split(), expect=status).stderr
    assert snapshot(project.root) == before
