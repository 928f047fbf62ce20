"""One pyproject.toml for lockstep, uv and pip, with the real build backends."""

import os
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support import PYTHON, ROOT, wheel
from tests.support.peers import Peers
from tests.support.pyprojects import write_pyproject
from tests.support.repositories import write_files

pytestmark = pytest.mark.real

TOOLS = Path(os.environ.get("LOCKSTEP_TOOLS_DIR") or ROOT / ".tools") / "interop/bin"


@pytest.mark.interop
def test_uv_locks_and_runs_the_file_that_add_wrote(project):
    project.pypi.add(*(wheel(name, v) for name in ("app", "check", "plot") for v in ("1.0", "2.0")))
    far = wheel("far")
    lab = project.index("lab").add(far)
    extras = "[project.optional-dependencies]\nviz = []"
    write_pyproject(project, f'requires-python = ">={PYTHON}"', extras, settings=None)
    project.run("init", "--pyproject", "--python", PYTHON, "app<2")
    project.run("add", "--dev", "check")
    project.run("add", "--group", "viz", "plot", f"far @ {lab.file_url(far)}")
    peers = Peers(project, TOOLS)
    peers.env |= {"UV_NO_CONFIG": None, "UV_DEFAULT_INDEX": project.pypi.url}
    code = "import app, check, plot, far; print(app.__version__, check.__version__)"
    run = [TOOLS / "uv", "run", "--python", sys.executable, "--extra", "viz", "python", "-c", code]
    assert peers.run(*run).splitlines()[-1] == "1.0 2.0"
    assert project.run("run", "--group", "viz", "python", "-c", code).stdout == "1.0 2.0\n"
    locked = tomllib.loads((project.root / "uv.lock").read_text())["package"]
    assert {each["name"] for each in locked} == {"mine", "app", "check", "plot", "far"}


@pytest.mark.parametrize(
    ("tool", "backend", "package"),
    [("hatchling", "hatchling.build", "src/mine"), ("setuptools", "setuptools.build_meta", "mine")],
)
def test_the_project_is_editable_and_travels_in_a_pack(example, tmp_path, tool, backend, package):
    project = example("quickstart", lock=False)
    project.manifest_path.unlink()
    system = f'[build-system]\nrequires = ["{tool}"]\nbuild-backend = "{backend}"'
    write_pyproject(project, 'dependencies = ["humanize"]', system, settings=None)
    write_files(project.root, {f"{package}/__init__.py": "value = 1"})
    project.run("init", "--pyproject")
    code = "import mine, humanize; print(mine.value)"
    assert project.python(code, cwd=project.root / package) == "1"
    write_files(project.root, {f"{package}/__init__.py": "value = 22"})
    assert "building" not in project.run("add", "--dev", "tabulate").stderr
    project.run("pack", "--out", tmp_path / "env.pack")
    (tmp_path / "node").mkdir()
    project.run("sync", "--from", tmp_path / "env.pack", cwd=tmp_path / "node")
    assert project.python(code, cwd=tmp_path / "node") == "22"
