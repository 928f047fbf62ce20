"""Runs the real program in a folder of its own, where it can reach nothing but loopback.

    project.pypi.add(...); project.conda_forge.add(...)  # conda-forge starts with `conda_python()`
    project.index("pytorch-cpu", missing=403).add(...)   # any other source, mirrored at once
    project.manifest(pypi=["app"], index_strategy="merged", targets={"gpu": {"cuda": "12.8"}})
    project.run("lock", expect=1).stderr                 # the exit status is always checked
    job = project.start("sync"); job.kill(); project.finish(job, expect=None)

The program is build/lockstep, or LOCKSTEP_PROGRAM. It gets a scrubbed environment (`project.env`),
its own HOME and cache, a PATH of declared programs (`SEARCH_PATH`), `--no-config`, a mirror for
every built-in source (`project.mirrors`) and a proxy that refuses every host but loopback.
"""

import json
import os
import re
import signal
import socket
import subprocess
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from tests.support.conda_packages import HOST_SUBDIR, PYTHON, conda_python
from tests.support.server import Server
from tests.support.sources import Channel, Index

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("LOCKSTEP_PROGRAM") or ROOT / "build/lockstep").absolute()
# The PATH of every program that a test starts: what the scripts install, and the base system.
SEARCH_PATH = os.environ.get("LOCKSTEP_TEST_PATH") or os.environ["PATH"]

_VARIANTS = (
    *("cpu", "xpu"),
    *(f"cu{version}" for version in (102, 113, 116, 117, 118, 121, 124, 126, 128, 129, 130, 132)),
    *(f"rocm{version}" for version in ("5.7", "6.0", "6.1", "6.2", "6.2.4", "6.3", "6.4")),
    *(f"rocm{version}" for version in ("7.0", "7.1", "7.2")),
)
_INDEXES = ("ibm-power", *(f"pytorch-{variant}" for variant in _VARIANTS))
_CHANNELS = ("open-ce", "rocketce")
_INHERITED = ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS", "LLVM_PROFILE_FILE", "GCOV_PREFIX")

Variables = Mapping[str, str | Path | None]


def shared_data(name: str) -> Path:
    """A folder of the data sets kept beside the checkout. Skips the test or module without it."""
    path = ROOT.parent / "shared/data" / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is absent", allow_module_level=True)
    return path


def to_toml(table: Mapping[str, Any], path: str = "") -> str:
    """Writes nested dictionaries as tables, and leaves out values that are None."""
    lines, tables = "", ""
    for name, value in table.items():
        key = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name)
        if isinstance(value, Mapping):
            tables += to_toml(value, f"{path}.{key}" if path else key)
        elif value is not None:
            lines += f"{key} = {json.dumps(value, ensure_ascii=False, default=str)}\n"
    header = f"\n[{path}]\n" if path and (lines or not tables) else ""
    return header + lines + tables


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)


class Project:
    def __init__(self, folder: Path, server: Server) -> None:
        self.server = server
        self.root = folder / "project"
        self.home = folder / "home"
        self.cache = folder / "cache"
        self.program = PROGRAM
        self.timeout = 120.0
        for path in (self.root, self.home, folder / "tmp"):
            path.mkdir(parents=True)
        self.mirrors: dict[str, str | Path] = {
            **{name: f"{server.url}/{name}/simple" for name in _INDEXES},
            **{name: f"{server.url}/{name}" for name in _CHANNELS},
        }
        self.pypi = self.index("pypi")
        self.conda_forge = self.channel("conda-forge").add(conda_python())
        self._jobs: list[subprocess.Popen[str]] = []
        # A port that is bound and never listens refuses every connection, and stays ours.
        self._dead_port = socket.socket()
        self._dead_port.bind(("127.0.0.1", 0))
        self.dead_url = f"http://127.0.0.1:{self._dead_port.getsockname()[1]}"
        self.env: dict[str, str | Path | None] = {
            "PATH": SEARCH_PATH,
            "HOME": self.home,
            "TMPDIR": folder / "tmp",
            "LANG": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
            "LOCKSTEP_HTTP_BACKOFF": "0.01",
            "SSL_CERT_FILE": server.certificate,
            "no_proxy": "127.0.0.1,localhost",
            **dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), self.dead_url),
            **{name: os.environ.get(name) for name in _INHERITED},
        }

    def close(self) -> None:
        for job in self._jobs:
            if job.poll() is None:
                os.killpg(job.pid, signal.SIGKILL)
                job.communicate()
        self._dead_port.close()

    def index(self, name: str, **switches: Any) -> Index:
        """Makes or replaces the index of this name. The manifest may need it in `sources`."""
        index = Index(self.server, name, **switches)
        self.mirrors[name] = index.url
        return index

    def channel(self, name: str, **switches: Any) -> Channel:
        channel = Channel(self.server, name, **switches)
        self.mirrors[name] = channel.url
        return channel

    @property
    def manifest_path(self) -> Path:
        return self.root / "lockstep.toml"

    @property
    def lock_path(self) -> Path:
        return self.root / "lockstep.lock"

    def prefix(self, target: str = "cpu") -> Path:
        return self.root / ".lockstep" / target

    def site_packages(self, target: str = "cpu") -> Path:
        return self.prefix(target) / f"lib/python{PYTHON}/site-packages"

    def manifest(self, text: str | None = None, /, **settings: Any) -> None:
        """Writes lockstep.toml from text, or from settings with `_` for `-`.

        `python` defaults to the tests' own, `targets` to one named `cpu`, and a target's
        `platform` to this machine's.
        """
        if text is None:
            table = {"python": PYTHON, **_dashed(settings)}
            table["targets"] = {
                name: {"platform": HOST_SUBDIR, **_dashed(target)}
                for name, target in table.get("targets", {"cpu": {}}).items()
            }
            text = to_toml(table)
        self.manifest_path.write_text(text)

    def environment(self, env: Variables | None = None) -> dict[str, str]:
        """What a command gets. A value of None in `env` unsets the variable."""
        variables = {
            "LOCKSTEP_CACHE_DIR": self.cache,
            "LOCKSTEP_MIRRORS": " ".join(f"{name}={url}" for name, url in self.mirrors.items()),
            **self.env,
            **(env or {}),
        }
        return {name: str(value) for name, value in variables.items() if value is not None}

    def start(
        self,
        *args: str | Path,
        env: Variables | None = None,
        cwd: Path | None = None,
        config: bool = False,  # True leaves out `--no-config`
        **popen: Any,
    ) -> subprocess.Popen[str]:
        """Starts lockstep in a process group of its own, which ends with the test."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        job = subprocess.Popen(
            [self.program, *([] if config else ["--no-config"]), *args],
            cwd=cwd or self.root,
            env=self.environment(env),
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            **{**pipes, **popen},
        )
        self._jobs.append(job)
        return job

    def finish(
        self, job: subprocess.Popen[str], *, expect: int | None = 0, input: str | None = None
    ) -> Result:
        """Waits for a started command. `expect=None` accepts any status."""
        __tracebackhide__ = True
        stdout, stderr = job.communicate(input, timeout=self.timeout)
        if expect is not None and job.returncode != expect:
            pytest.fail(f"{job.args!r} exited {job.returncode}, not {expect}\n{stdout}\n{stderr}")
        return Result(job.returncode, stdout, stderr)

    def run(
        self, *args: str | Path, expect: int | None = 0, input: str | None = None, **options: Any
    ) -> Result:
        """`start` and `finish` in one."""
        __tracebackhide__ = True
        return self.finish(self.start(*args, **options), expect=expect, input=input)

    def python(self, code: str, target: str | None = None, **options: Any) -> str:
        """What `lockstep run python -c CODE` prints."""
        __tracebackhide__ = True
        return self.run("run", *_target(target), "python", "-c", code, **options).stdout.strip()

    def listed(self, target: str | None = None) -> list[dict[str, Any]]:
        """The records of `list --json`."""
        return list(self.run("list", "--json", *_target(target)).json)

    def packages(self, target: str | None = None) -> dict[str, dict[str, Any]]:
        """The same by name. Fails if a name is locked twice."""
        records = self.listed(target)
        by_name = {record["name"]: record for record in records}
        assert len(by_name) == len(records), f"a name is locked twice: {records}"
        return by_name

    def versions(self, target: str | None = None) -> dict[str, str]:
        return {name: record["version"] for name, record in self.packages(target).items()}

    def read_lock(self) -> dict[str, Any]:
        return tomllib.loads(self.lock_path.read_text())


def _dashed(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key.replace("_", "-"): value for key, value in settings.items()}


def _target(name: str | None) -> list[str]:
    return ["--target", name] if name else []
