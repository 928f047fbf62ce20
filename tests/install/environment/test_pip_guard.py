"""pip in an environment says to use `lockstep add`, and installs nothing."""

import re
import shlex
import shutil

import pytest

from tests.support import PYTHON, File, snapshot, wheel
from tests.support.repositories import write_files

PIP = {
    "pip/__init__.py": "import sys\ndef main(): print('pip', *sys.argv[1:])",
    "pip/__main__.py": "import pip; pip.main()",
}
SCRIPTS = dict.fromkeys(["pip", "pip3"], "pip:main")


@pytest.mark.parametrize("has_pip", [False, True])
def test_every_way_to_pip_install_prints_the_line_that_works(lab, has_pip):
    project = lab.project
    host = write_files(project.home / "bin", {"pip": File("#!/bin/sh\necho host\n", 0o755)})
    project.env["PATH"] = f"{host}:{project.env['PATH']}"
    project.pypi.add(wheel("pip", files=PIP, scripts=SCRIPTS))
    project.manifest(pypi=["pip"] if has_pip else [], **lab.settings)
    project.run("sync")
    before, shell = snapshot(project.prefix()), lab.activated()
    install = ["install", "-U", "--break-system-packages", "-i", "here", "app>=2"]
    child = "import subprocess, sys; sys.exit(subprocess.call(['pip', *sys.argv[1:]]))"
    ways = [
        (["lockstep", "run", "python", "-m", "pip"], {}),
        (["lockstep", "run", "sh", "-c", 'pip "$@"', "sh"], {}),
        (["env", "pip3", "-q"], shell),
        (["env", f"pip{PYTHON}"], shell),
        ([lab.python, "-Impip"], {}),
        ([lab.python, "-c", child], {}),
    ]
    if lab.settings["interpreter"] == "system":
        ways.append((["sh", "-c", '. "$0/bin/activate"; pip "$@"', lab.prefix], {}))
    for words, env in ways:
        refused = lab.call(*words, *install, env=env, expect=1)
        assert not refused.stdout and "run `lockstep add 'app>=2'`" in refused.stderr, words
    assert snapshot(project.prefix()).keys() - before.keys() <= {
        path for path in snapshot(project.prefix()) if "__pycache__" in path
    }
    project.run("verify")
    probe = "import importlib.util as u; print(u.find_spec('pip') is not None)"
    assert project.python(probe) == str(has_pip)
    project.run(*shlex.split(re.search("`lockstep (.*)`", refused.stderr)[1]))
    assert lab.version(lab.python) == 7


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ("pip uninstall -y app", "lockstep remove app"),
        ("pip install -r needs.txt lib", "lockstep import needs.txt && lockstep add lib"),
        ("pip install -qr a.txt", "lockstep import a.txt && lockstep lock && lockstep sync"),
        ("pip install -ra.txt -Uihere lib", "lockstep import a.txt && lockstep add lib"),
        ("pip install -e .", "lockstep add -e ."),
        ("pip install git+https://me:hunter2@git.example/a", "lockstep add URL"),
        ("pip list", "lockstep list"),
        ("ensurepip --upgrade", "lockstep add pip"),
    ],
)
def test_other_commands_of_pip_get_their_own_line(project, words, line):
    project.manifest()
    assert f"`{line}`" in project.run("run", "python", "-m", *words.split(), expect=1).stderr


def test_pip_still_does_what_leaves_the_environment_alone(lab):
    lab.project.pypi.add(wheel("pip", files=PIP, scripts=SCRIPTS))
    lab.project.manifest(pypi=["pip"], **lab.settings)
    for words in ("list", "show install", "install --target=out app", "install --dry-run app"):
        assert lab.project.run("run", "pip", *words.split()).stdout == f"pip {words}\n"
    (lab.project.root / "tool.py").write_text("print('tool')")
    assert lab.call(lab.python, "-m", "tool", "-m", "pip", "install").stdout == "tool\n"

    lab.project.run("run", "python", "-m", "venv", "--without-pip", "v")
    write_files(lab.project.root / f"v/lib/python{PYTHON}/site-packages", PIP)
    own = lab.project.run("run", "v/bin/python", "-m", "pip", "install", "app")
    assert own.stdout == "pip install app\n"


def test_an_earlier_releases_environment_gets_the_scripts_and_keeps_its_digest(project):
    project.manifest()
    project.run("sync")
    digest = project.run("verify", "--json").json["digest"]
    script = project.prefix() / "_lockstep_startup/pip"
    shutil.rmtree(script.parent)
    assert project.run("verify", "--json").json["digest"] == digest
    assert "Installed" not in project.run("run", "true").stderr
    assert "lockstep add" in project.run("run", script, "install", "app", expect=1).stderr
