"""Runs pip, uv and micromamba where they reach only a project's own server, and serves folders.

peers = Peers(project)
peers.pip("install", "--no-deps", "--target", folder, "-r", "requirements.txt")
assert distributions(folder) == locked_python(project)
"""

import json
import mimetypes
import shutil
import subprocess
import sys
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest

from tests.support.project import SEARCH_PATH, Project
from tests.support.server import Reply, Request, Server
from tests.support.wheels import normalize


class Peers:
    def __init__(self, project: Project, tools: Path | None = None) -> None:
        """`tools` is the folder of the Python that has pip, and of uv and micromamba."""
        self.project = project
        self.tools = tools or Path(sys.executable).parent
        nowhere = f"{project.server.url}/nowhere"
        certificate = project.env["SSL_CERT_FILE"]
        self.env: dict[str, str | Path | None] = {
            "PATH": f"{tools}:{SEARCH_PATH}" if tools else SEARCH_PATH,
            **dict.fromkeys(("PIP_INDEX_URL", "CONDA_CHANNEL_ALIAS", "CONDA_CHANNELS"), nowhere),
            **dict.fromkeys(("PIP_CERT", "MAMBA_SSL_VERIFY"), certificate),
            "PIP_CONFIG_FILE": "/dev/null",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_NO_COMPILE": "0",
            "PIP_BREAK_SYSTEM_PACKAGES": "1",
            "UV_NO_CONFIG": "1",
            "UV_PYTHON_DOWNLOADS": "never",
            "MAMBA_NO_RC": "true",
            "MAMBA_PYC": "false",
            "MAMBA_ROOT_PREFIX": project.home / "mamba",
        }

    def run(self, *command: str | Path, works: bool = True, cwd: Path | None = None) -> str:
        """Gives stdout and stderr."""
        __tracebackhide__ = True
        done = subprocess.run(
            command,
            cwd=cwd or self.project.root,
            env=self.project.environment(self.env),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=self.project.timeout,
        )
        if (done.returncode == 0) != works:
            pytest.fail(f"{command} exited {done.returncode}\n{done.stdout}")
        return done.stdout

    def pip(self, *args: str | Path, works: bool = True) -> str:
        python = shutil.which("python3", path=self.tools) or sys.executable
        return self.run(python, "-m", "pip", *args, works=works)


def distributions(folder: Path) -> dict[str, str]:
    """The version of each project that is installed in a folder."""
    found = [PathDistribution(path) for path in folder.glob("*.*-info")]
    return {normalize(one.name): one.version for one in found}


def conda_files(prefix: Path) -> set[str]:
    """The name, version and build of each conda package in a prefix."""
    records = (json.loads(path.read_text()) for path in prefix.glob("conda-meta/*.json"))
    return {"{name}-{version}-{build}".format_map(record) for record in records}


def locked_python(project: Project, target: str | None = None) -> dict[str, str]:
    """The versions of the locked packages that are not conda's."""
    return {one["name"]: one["version"] for one in project.listed(target) if one["kind"] != "conda"}


def serve_folder(server: Server, folder: Path) -> str:
    """Serves it as a static web server does, and gives its URL."""

    def answer(request: Request) -> Reply:
        path = folder / request.path.removeprefix("/static/")
        path = path / "index.html" if request.path.endswith("/") else path
        if not path.is_file():
            return Reply(status=404)
        kind = mimetypes.types_map.get(path.suffix, "application/octet-stream")
        return Reply(path.read_bytes(), headers={"Content-Type": kind})

    server.mount("/static/", answer)
    return f"{server.url}/static"
