"""`deactivate` in each shell."""

import json
import shutil
import subprocess
import venv

import pytest

from tests.support import conda, wheel

POSIX = {
    "activate": 'eval "$(lockstep --no-config --project {} shell-hook)"',
    "set": 'export {}="{}"',
    "venv": ". v/bin/activate",
}
SHELLS = {
    "sh": (["-eu"], POSIX),
    "bash": (["-eu"], POSIX),
    "zsh": (["-feu"], POSIX),
    "fish": (
        ["--no-config"],
        {
            "activate": "lockstep --no-config --project {} shell-hook --shell fish | source",
            "set": 'set -gx {} "{}"',
            "venv": "source v/bin/activate.fish",
        },
    ),
    "tcsh": (
        ["-f"],
        {
            "activate": 'eval "`lockstep --no-config --project {} shell-hook --shell csh`"',
            "set": 'setenv {} "{}"',
            "venv": "set prompt = '> '; source v/bin/activate.csh",
        },
    ),
}


class Shell:
    def __init__(self, project, name):
        self.project = project
        self.program = shutil.which(name) or pytest.skip(f"{name} is not installed")
        self.options, self.words = SHELLS[name]
        folder = project.home / "it's $(my) bin"
        folder.mkdir()
        shutil.copy(project.program, folder / "lockstep")
        project.env["PATH"] = f"{folder}:{project.env['PATH']}"

    def run(self, *steps):
        """A step is a line, or a key of `words` with values. Gives the variables at each look."""
        lines = [
            "env -0; echo @@"
            if step == "look"
            else step
            if isinstance(step, str)
            else self.words[step[0]].format(*step[1:])
            for step in steps
        ]
        (self.project.root / "script").write_text("\n".join(lines) + "\n")
        done = subprocess.run(
            [self.program, *self.options, "script"],
            cwd=self.project.root,
            env=self.project.environment(),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return [
            dict(entry.split("=", 1) for entry in look.split("\0")[:-1] if entry[:2] != "_=")
            for look in done.stdout.split("@@\n")[:-1]
        ]


@pytest.fixture(params=SHELLS)
def shell(request, project):
    return Shell(project, request.param)


def test_deactivate_restores_every_variable_after_any_activations(shell, project):
    files = {
        "etc/conda/env_vars.d/a.json": json.dumps({"MODE": "package"}),
        "etc/conda/activate.d/a.sh": 'export FLAGS="${FLAGS-} -O2"; unset DOOMED',
    }
    project.conda_forge.add(conda("extra", files=files))
    project.manifest(interpreter="system")
    (project.root / "../other").mkdir()
    project.manifest_path.rename(project.root / "../other/lockstep.toml")
    project.manifest(conda=["extra"], variables={"HF_TOKEN": "${MY_TOKEN}", "CPATH": "/a:${CPATH}"})
    project.env |= {
        "MODE": "it's $mine",
        "DOOMED": "",
        "PYTHONPATH": "/m",
        "MY_TOKEN": "hunter2xyz",
    }
    project.env |= {"CONDA_PREFIX": "/conda", "CONDA_SHLVL": "1"}
    activate = ("activate", ".")
    before, once, twice, other, after = shell.run(
        *("look", activate, "look", activate, "look"),
        *(("activate", "../other"), "look", "deactivate", "look"),
    )
    assert (once["MODE"], once["FLAGS"], once["CPATH"]) == ("package", " -O2", "/a")
    assert b"hunter2xyz" not in bytes.fromhex(once["LOCKSTEP_UNDO"])
    assert twice == once
    assert other["MODE"] == before["MODE"] and not {"FLAGS", "HF_TOKEN"} & other.keys()
    assert str(project.prefix()) not in other["PATH"]
    assert after == before


def test_what_was_loaded_since_stays(shell, project):
    project.manifest(variables={"MODE": "fast", "LD_LIBRARY_PATH": "/a:${LD_LIBRARY_PATH}"})
    project.env["PYTHONPATH"] = "/early"
    loaded = {"PATH": "/cuda:$PATH", "LD_LIBRARY_PATH": "/cuda:$LD_LIBRARY_PATH"}
    loaded |= {"PYTHONPATH": "/late", "MODE": "mine"}
    steps = [("set", *pair) for pair in loaded.items()]
    before, after = shell.run("look", ("activate", "."), *steps, "deactivate", "look")
    assert after == before | {
        "PATH": f"/cuda:{before['PATH']}",
        "LD_LIBRARY_PATH": "/cuda",
        "PYTHONPATH": "/late:/early",
        "MODE": "mine",
    }


def test_a_venv_that_was_active_comes_back_with_its_own_deactivate(shell, project):
    project.manifest()
    venv.create(project.root / "v", symlinks=True)
    activate = ("activate", ".")
    before, in_venv, back, after = shell.run(
        *("look", ("venv",), "look", activate, activate),
        *("deactivate", "look", "deactivate", "look"),
    )
    assert back == in_venv and "VIRTUAL_ENV" in back
    assert after["PATH"] == before["PATH"] and "VIRTUAL_ENV" not in after


@pytest.mark.parametrize("name", ["sh", "bash", "zsh"])
def test_bin_activate_keeps_what_was_loaded_and_goes_with_the_hook(project, name):
    project.manifest(interpreter="system")
    project.run("sync")
    script, load = ". .lockstep/cpu/bin/activate", ("set", "PATH", "/cuda:$PATH")
    before, after, again = Shell(project, name).run(
        *("look", script, script, load, "deactivate", "look"),
        *(("activate", "."), script, "deactivate", "look"),
    )
    assert after == again == before | {"PATH": f"/cuda:{before['PATH']}"}


def test_a_shell_gets_the_groups_that_it_asks_for(project):
    project.pypi.add(wheel("sphinx"))
    project.manifest(groups={"docs": {"pypi": ["sphinx"]}})
    project.run("sync")
    Shell(project, "sh").run(
        'eval "$(lockstep --no-config shell-hook --group docs)"', 'python -c "import sphinx"'
    )


@pytest.mark.parametrize("record", [None, "damaged"])
def test_without_a_record_there_is_nothing_to_undo(project, record):
    undone = project.run("shell-hook", "--deactivate", "--json", env={"LOCKSTEP_UNDO": record})
    assert undone.json["variables"] == ({"LOCKSTEP_UNDO": None} if record else {})
