"""Usage: python -m tests.real.stack_rounds lockstep|peers FOLDER [STACK...]

One round of finding what the stacks need of the mirror, since only a solver knows what it will
read. Tries each stack that has no result in FOLDER, and prints the paths that it asked for in vain,
for `record-mirror --paths`. A stack that lacked nothing gets its result: lockstep's lock as
STACK.lock, or how far uv or pixi came as STACK.txt, with their output in STACK.log.
"""

import contextlib
import functools
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.support import HOST_SUBDIR, ROOT, Project, Server, to_toml
from tests.support.peers import Peers
from tests.support.stacks import NAMES, Stack

MIRROR = Path(os.environ.get("LOCKSTEP_MIRROR_DIR") or ROOT / ".mirror").absolute()
TOOLS = Path(os.environ.get("LOCKSTEP_TOOLS_DIR") or ROOT / ".tools").absolute() / "peers/bin"
UV_REQUESTS = {
    "requirements.txt": ["-r", "requirements.txt"],
    "pyproject.toml": ["-e", "."],
    "setup.cfg": ["-e", "."],
    "work.py": ["-r", "work.py"],
}

Step = tuple[str, list[str | Path]]


def lock(stack: Stack, result: Path) -> set[str]:
    """A stack that does not lock gets an empty result, and its test says why."""
    with contextlib.suppress(pytest.fail.Exception), contextlib.redirect_stdout(None):
        stack.settle("lock")
    path = stack.project.lock_path
    result.write_text(path.read_text() if path.exists() else "")
    return set()


def uv_steps(stack: Stack) -> Iterator[Step]:
    """For one platform, since `uv lock` would read the wheels of all."""
    python = stack.project.root / ".venv/bin/python"
    install: list[str | Path] = [TOOLS / "uv", "pip", "install", *UV_REQUESTS[stack.file]]
    install += [f"--python-platform={platform.machine()}-manylinux_2_28"]
    install += [f"--default-index={stack.project.mirrors['pypi']}"]
    yield "make a venv", [TOOLS / "uv", "venv", "--python", TOOLS / "python"]
    yield "lock", [*install, "--dry-run"]
    yield "install", install
    yield "do the work", [python, "work.py"]
    yield "pass `pip check`", [sys.executable, "-m", "pip", "--python", python, "check"]


def pixi_steps(stack: Stack) -> Iterator[Step]:
    pixi, root = TOOLS / "pixi", stack.project.root
    if stack.file != "pixi.toml":
        yield "import the file", [pixi, "init", "--import", stack.file]
    manifest = tomllib.loads((root / "pixi.toml").read_text())
    channel = str(stack.project.mirrors["conda-forge"])
    manifest["workspace" if "workspace" in manifest else "project"].update(
        {
            "channels": [channel],
            "conda-pypi-map": {channel: "names.json"},
            "pypi-options": {"index-url": stack.project.mirrors["pypi"]},
        }
    )
    (root / "pixi.toml").write_text(to_toml(manifest).replace('"conda-forge"', f'"{channel}"'))
    (root / "names.json").write_text(json.dumps(project_names()))
    python = root / ".pixi/envs/default/bin/python"
    yield "lock", [pixi, "lock"]
    yield "install", [pixi, "install"]
    yield "do the work", [pixi, "run", "python", "work.py"]
    yield "pass `pip check`", [sys.executable, "-m", "pip", "--python", python, "check"]


@functools.cache
def project_names() -> dict[str, str | None]:
    """pixi asks a service which project a conda package holds. lockstep's table stands in."""
    names: dict[str, str | None] = {}
    for subdir in (HOST_SUBDIR, "noarch"):
        repodata = json.loads((MIRROR / "conda-forge" / subdir / "repodata.json").read_bytes())
        for record in (repodata["packages"] | repodata["packages.conda"]).values():
            if any(spec.split()[0] == "python" for spec in record.get("depends", [])):
                names[record["name"]] = record["name"]
    table = (ROOT / "packages/conda/project_names.txt").read_text().partition("\n[")[0]
    rows = re.findall(r"^([\w.-]+) +([\w-]+)", table, re.M)
    return names | {name: None if project == "-" else project for name, project in rows}


def run_peer(stack: Stack, result: Path) -> set[str]:
    """Gives the files of pixi's lock, since an install stops at the first that is missing."""
    if stack.file == "Pipfile":
        result.write_text(f"{result.stem}: neither uv nor pixi reads a Pipfile\n")
        return set()
    tool, steps = ("uv", uv_steps) if stack.file in UV_REQUESTS else ("pixi", pixi_steps)
    project, outcome = stack.project, "locks, installs, does the work and passes `pip check`"
    variables = Peers(project, TOOLS).env | {"XDG_CACHE_HOME": project.cache, "UV_NO_CONFIG": None}
    env = project.environment(variables)
    with result.with_suffix(".log").open("w") as log:
        for purpose, command in steps(stack):
            if (locked := project.root / "pixi.lock").exists():
                paths = set(re.findall(rf"- \w+: {stack.mirror}(/[^\s#]+)", locked.read_text()))
                if missing := unrecorded({unquote(path) for path in paths}):
                    return missing
            if subprocess.call(command, stdout=log, stderr=log, cwd=project.root, env=env):
                outcome = f"does not {purpose}"
                break
    result.write_text(f"{result.stem}: {tool} {outcome}\n")
    return set()


def unrecorded(paths: set[str]) -> set[str]:
    def is_known(path: str) -> bool:
        places = (path, path.replace("/simple/", "/absent/"))
        return any((MIRROR / place.strip("/")).exists() for place in places)

    recordable = r"/pypi/(simple/.+/|files/.+)|/conda-forge/.+\.(conda|tar\.bz2)"
    return {path for path in paths if re.fullmatch(recordable, path) and not is_known(path)}


def main() -> None:
    who, folder, names = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
    attempt, ending = {"lockstep": (lock, ".lock"), "peers": (run_peer, ".txt")}[who]
    with (
        open(os.environ["RECORDED_MIRROR_LOG"]) as log,
        contextlib.closing(Server()) as server,
    ):
        for name in names or NAMES:
            if (result := folder / f"{name}{ending}").exists():
                continue
            scratch = Path(tempfile.mkdtemp(dir=folder))
            with contextlib.closing(Project(scratch, server)) as project:
                missing = attempt(Stack(name, project, folder / "cache"), result)
            shutil.rmtree(scratch)
            missing |= unrecorded(set(re.findall(r"^404 \S+ \d+ (.+)", log.read(), re.M)))
            if who == "lockstep":
                # It only tries PyPI's torch as a second way out, at the price of 4 GB.
                missing = {path for path in missing if "/files/torch-" not in path}
            if missing:
                result.unlink(missing_ok=True)
                # Without a page, a solver steps back through releases that it will not need.
                pages = {path for path in missing if path.endswith("/")}
                print(*sorted(pages or missing), sep="\n")
    # uv keeps files by their address, and the next round's mirror has another port.
    shutil.rmtree(folder / "cache/uv", ignore_errors=True)


if __name__ == "__main__":
    main()
