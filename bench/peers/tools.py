"""A project for each tool, with a cache of its own and no source but the mirror."""

import json
import os
import re
import subprocess
import tomllib
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from bench.peers import PYTHON, RECORDED_PAGE
from bench.peers.measure import Command
from tests.support import HOST_SUBDIR, to_toml

Packages = set[str]


@dataclass
class Setting:
    work: Path
    tools: Path
    program: Path
    url: str
    dead_proxy: str

    def remove(self, path: Path) -> None:
        """Small files stay until the end: freeing them keeps some disks busy for minutes."""
        if path.exists():
            (self.work / "trash").mkdir(exist_ok=True)
            moved = path.rename(self.work / "trash" / uuid.uuid4().hex)
            subprocess.run(["find", moved, "-type", "f", "-size", "+1M", "-delete"], check=True)


class Tool:
    name: str
    lock_file: str
    environment: str

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.home = setting.work / self.name
        self.project = self.home / "project"
        self.cache = self.home / "cache"
        setting.remove(self.home)
        self.project.mkdir(parents=True)
        self.program = setting.tools / self.name
        self.variables = {
            "HOME": str(self.home),
            "PATH": f"{setting.tools}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "SSL_CERT_FILE": os.environ["RECORDED_MIRROR_CERTIFICATE"],
            "no_proxy": "127.0.0.1",
            **dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), setting.dead_proxy),
        }

    def command(self, *words: str | Path) -> Command:
        return Command([self.program, *words], self.project, self.variables)

    def unlock(self) -> None:
        (self.project / self.lock_file).unlink(missing_ok=True)

    def uninstall(self) -> None:
        self.setting.remove(self.project / Path(self.environment).parts[0])

    def forget(self) -> None:
        self.setting.remove(self.cache)

    def locked(self) -> Packages:
        raise NotImplementedError

    def installed(self) -> Packages:
        """The records of conda packages and of wheels."""
        prefix = self.project / self.environment
        records = [
            *prefix.glob("conda-meta/*.json"),
            *prefix.glob("lib/*/site-packages/*.dist-info"),
        ]
        return {record.name.lower() for record in records}

    def bytecode_files(self) -> int:
        """Of the packages, and not of lockstep's start-up hook."""
        files = (self.project / self.environment / "lib").rglob("*.pyc")
        return sum("_lockstep_startup" not in file.parts for file in files)


class Lockstep(Tool):
    name, lock_file, environment = "lockstep", "lockstep.lock", ".lockstep/main"

    def __init__(self, setting: Setting, **manifest: object) -> None:
        super().__init__(setting)
        self.program = setting.program
        channel = f"{setting.url}/conda-forge"
        self.variables |= {
            "LOCKSTEP_CACHE_DIR": str(self.cache),
            "LOCKSTEP_MIRRORS": f"pypi={setting.url}/pypi/simple conda-forge={channel}",
        }
        targets = {"main": {"platform": HOST_SUBDIR}}
        manifest = {"python": PYTHON, "targets": targets, **manifest}
        (self.project / "lockstep.toml").write_text(to_toml(manifest))

    def give_up_manifest(self) -> str:
        """Deletes lockstep.toml, and gives the same as a table for a pyproject.toml."""
        manifest = self.project / "lockstep.toml"
        settings = tomllib.loads(manifest.read_text())
        manifest.unlink()
        return to_toml({**settings, "ignore-uv": ["find-links", "no-index"]}, "tool.lockstep")

    def listed(self, *options: str) -> list[dict[str, str]]:
        packages: list[dict[str, str]] = json.loads(self.command("list", "--json", *options).run())
        return packages

    def locked(self) -> Packages:
        return {
            p["file"] if p["kind"] == "conda" else f"{p['name']}=={p['version']}"
            for p in self.listed()
        }


def lockstep_for_wheels(setting: Setting, requests: Sequence[str]) -> Lockstep:
    """On the host's Python and with PyPI's torch, as uv has it."""
    return Lockstep(setting, pypi=requests, interpreter="system", **{"torch-backend": "pypi"})


class Uv(Tool):
    name, lock_file, environment = "uv", "pylock.toml", ".venv"

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.variables |= {
            "UV_CACHE_DIR": str(self.cache),
            "UV_PYTHON": str(setting.tools / "python"),
            "UV_PYTHON_DOWNLOADS": "never",
        }

    def compile(self, requests: Sequence[str]) -> Command:
        """For one platform, since `uv lock` would solve for more than lockstep does."""
        (self.project / "requirements.in").write_text("\n".join(requests))
        platform = f"--python-platform={os.uname().machine}-manylinux_2_28"
        index = f"--default-index={self.setting.url}/pypi/simple"
        return self.command(
            "pip", "compile", "requirements.in", platform, index, "-o", self.lock_file
        )

    def make_project(self, requests: Sequence[str], tables: Mapping[str, object] = {}) -> None:
        """On the page of recorded files, since `uv lock` reads other platforms' wheels too."""
        here = f"sys_platform == 'linux' and platform_machine == '{os.uname().machine}'"
        page = f"{self.setting.url}/{RECORDED_PAGE}"
        project = {"name": "work", "version": "0", "requires-python": f"=={PYTHON}.*"}
        manifest = {
            "project": {**project, "dependencies": requests},
            "tool": {"uv": {"environments": [here], "no-index": True, "find-links": [page]}},
            **tables,
        }
        (self.project / "pyproject.toml").write_text(to_toml(manifest))
        self.command("lock").run()

    def locked(self) -> Packages:
        lock = tomllib.loads((self.project / self.lock_file).read_text())
        return {f"{package['name']}=={package['version']}" for package in lock["packages"]}


def pixi_dependency(spec: str) -> tuple[str, dict[str, str | None]]:
    """From `name`, `name<2`, `name==2.0`, `name=2` or `name=2=build`."""
    name = re.split("[<=>]", spec)[0]
    version, build = spec.removeprefix(name), ""
    if re.match("=[^=]", version):
        series, _, build = version[1:].partition("=")
        version = f"{series}.*"
    return name, {"version": version or "*", "build": build or None}


class Pixi(Tool):
    name, lock_file, environment = "pixi", "pixi.lock", ".pixi/envs/default"

    def __init__(self, setting: Setting, specs: Sequence[str], wheels: Sequence[str] = ()) -> None:
        super().__init__(setting)
        self.variables |= {"PIXI_CACHE_DIR": str(self.cache), "PIXI_HOME": str(self.home / "own")}
        dependencies = dict(map(pixi_dependency, specs))
        channel = f"{setting.url}/conda-forge"
        workspace: dict[str, object] = {"channels": [channel], "platforms": [HOST_SUBDIR]}
        manifest: dict[str, object] = {"workspace": workspace, "dependencies": dependencies}
        if wheels:
            # pixi would ask a service which projects the conda packages hold.
            (self.project / "names.json").write_text("{}")
            workspace["conda-pypi-map"] = {channel: "names.json"}
            workspace["pypi-options"] = {"index-url": f"{setting.url}/pypi/simple"}
            named = map(pixi_dependency, wheels)
            manifest["pypi-dependencies"] = {name: spec["version"] for name, spec in named}
        (self.project / "pixi.toml").write_text(to_toml(manifest))

    def locked(self) -> Packages:
        lock = yaml.safe_load((self.project / self.lock_file).read_text())
        return {package["conda"].rpartition("/")[2] for package in lock["packages"]}


class Micromamba(Tool):
    name, lock_file, environment = "micromamba", "explicit.txt", "prefix"

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.variables |= {
            "MAMBA_ROOT_PREFIX": str(self.cache),
            "MAMBA_SSL_VERIFY": self.variables["SSL_CERT_FILE"],
            "MAMBA_ADD_PIP_AS_PYTHON_DEPENDENCY": "false",
            "CONDA_OVERRIDE_GLIBC": "2.28",
            "CONDA_OVERRIDE_CUDA": "",
        }

    def create(self, *words: str, prefix: Path | None = None) -> Command:
        channel = ["--override-channels", "--channel", f"{self.setting.url}/conda-forge"]
        place = ["--prefix", str(prefix or self.project / self.environment)]
        return self.command("create", "--no-rc", "--yes", *place, *channel, *words)
