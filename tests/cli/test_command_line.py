"""What every command shares: help, mistakes, JSON errors and streams."""

import re

import pytest


def commands(project):
    listing = project.run("--help").stdout.partition("Commands:")[2].partition("\n\n")[0]
    return re.findall(r"^  ([a-z-]+)", listing, re.MULTILINE)


def test_every_command_has_help_with_an_example(project):
    names = commands(project)
    assert {"init", "lock", "sync", "run", "shell-hook", "list", "tree", "why"} <= set(names)
    for name in names:
        text = project.run(name, "--help").stdout
        assert f"lockstep {name}" in text.partition("Shared options:")[2], name
        assert project.run("help", name).stdout == text


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["lcok"], "did you mean `lock`?"),
        (["lock", "--chek"], "did you mean `--check`?"),
        (["lock", "--color", "nevr"], "did you mean `never`?"),
        (["lock", "--target"], "see `lockstep lock --help`"),
        (["install", "numpy"], "lockstep add numpy"),
        (["python", "train.py"], "lockstep run python"),
        (["activate"], "lockstep shell-hook"),
        (["update"], "lockstep lock --upgrade"),
        (["uninstall", "numpy"], "lockstep remove"),
        (["unistall", "numpy"], "`lockstep remove numpy`"),
        (["instal"], "did you mean `install`?"),
        (["pip", "install", "numpy>=2", "rich"], "`lockstep add 'numpy>=2' rich`"),
        (["pip", "install", "-U", "numpy"], "`lockstep add PACKAGE`"),
        (["uv", "pip", "install", "-r", "requirements.txt"], "`lockstep import FILE`"),
        (["pip", "freeze"], "lockstep export --format requirements"),
        (["pip", "list"], "`lockstep list`"),
        (["pip"], "`lockstep add PACKAGE`"),
        (["conda", "install", "ffmpeg"], "`lockstep add --conda ffmpeg`"),
        (["conda", "env", "create", "-f", "environment.yml"], "`lockstep import FILE`"),
        (["conda", "create", "-n", "mine"], "`lockstep init`"),
        (["venv", ".venv"], "`lockstep sync` makes its environment"),
        (["train.py"], "`lockstep run python train.py`"),
        (["cache", "purge"], "`lockstep cache prune`"),
        (["frobnicate"], "see `lockstep --help`"),
        (["lock", "--upgrade", "numpy"], "--upgrade-package numpy"),
        (["why"], "`lockstep why` needs"),
        (["lock"], "lockstep init"),
    ],
)
def test_a_mistake_exits_2_with_a_hint_also_in_json(project, words, expected):
    result = project.run("--json", *words, expect=2)
    assert expected in result.stderr
    assert set(result.json["error"]) == {"code", "message", "hint"}


def test_shared_options_stand_before_or_after_the_command(project):
    project.manifest(targets={"lock": {}, "other": {}})
    assert project.run("--target", "lock", "-q", "lock").stderr == ""
    assert project.read_lock()["targets"] == ["lock"]
    assert "\x1b[" in project.run("lock", "--color=always").stderr
    assert project.run("lock").stdout == ""
