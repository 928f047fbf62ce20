"""Source packages whose in-tree backend needs nothing but Python.

`source_files(build=CODE)` runs CODE in the source folder when the wheel is built. It may change
`files`, `version` and `tag`, and read `settings`.
"""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tests.support import Distribution, File, Project, sdist

BACKEND = """\
import glob, json, os, sys, tomllib, zipfile

def _project():
    with open("pyproject.toml", "rb") as file:
        return tomllib.load(file)

def _run(step, **scope):
    scope |= {"os": os, "sys": sys, "json": json}
    exec(_project()["tool"]["tiny"][step], scope)
    return scope

def _metadata():
    project = _project()["project"]
    version = project.get("version") or _run("version")["version"]
    return project["name"], version

def _text(name, version):
    return f"Metadata-Version: 2.3\\nName: {name}\\nVersion: {version}\\n"

def get_requires_for_build_wheel(settings=None):
    return _run("requires", requires=[])["requires"]

def prepare_metadata_for_build_wheel(folder, settings=None):
    os.mkdir(f"{folder}/x.dist-info")
    with open(f"{folder}/x.dist-info/METADATA", "w") as file:
        file.write(_text(*_metadata()))
    return "x.dist-info"

def _build(folder, settings, files):
    name, version = _metadata()
    made = _run("build", files=files, settings=settings, version=version, tag="py3-none-any")
    stem = f"{name}-{made['version']}"
    files[f"{stem}.dist-info/METADATA"] = _text(name, made["version"])
    files[f"{stem}.dist-info/WHEEL"] = "Wheel-Version: 1.0\\n"
    files[f"{stem}.dist-info/RECORD"] = ""
    with zipfile.ZipFile(f"{folder}/{stem}-{made['tag']}.whl", "w") as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)
    return f"{stem}-{made['tag']}.whl"

def build_wheel(folder, settings=None, metadata_directory=None):
    paths = filter(os.path.isfile, glob.glob("src/**", recursive=True))
    return _build(folder, settings, {path[4:]: open(path, "rb").read() for path in paths})

def build_editable(folder, settings=None, metadata_directory=None):
    return _build(folder, settings, {"editable.pth": os.path.abspath("src")})
"""


def source_files(
    name: str = "fast",
    version: str = "1.0",
    *,
    needs: Sequence[str] = (),
    build: str = "",
    requires: str = "",
    find_version: str = "",
) -> dict[str, str]:
    stated = 'dynamic = ["version"]' if find_version else f'version = "{version}"'
    return {
        "pyproject.toml": f"""\
[build-system]
requires = {list(needs)}
build-backend = "tiny"
backend-path = ["."]

[project]
name = "{name}"
{stated}

[tool.tiny]
build = '''{build}'''
requires = '''{requires}'''
version = '''{find_version}'''
""",
        "tiny.py": BACKEND,
        f"src/{name}/__init__.py": "value = 1\n",
    }


def buildable(name: str = "fast", version: str = "1.0", **options: Any) -> Distribution:
    return sdist(name, version, files=source_files(name, version, **options))


def write_files(folder: Path, files: Mapping[str, str | File]) -> Path:
    for path, member in files.items():
        file = member if isinstance(member, File) else File(member)
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(file.data)
        (folder / path).chmod(file.mode)
    return folder


def git(folder: Path, *arguments: str) -> str:
    settings = ["user.name=A", "user.email=a@example.org", "protocol.file.allow=always"]
    variables = {
        "PATH": "/usr/bin:/bin",
        "HOME": str(folder),
        "GIT_CONFIG_NOSYSTEM": "1",
        **dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2024-01-01T00:00:00Z"),
    }
    command = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder: Path, files: Mapping[str, str | File]) -> str:
    """Makes the repository if there is none, and gives the new commit."""
    write_files(folder, files)
    if not (folder / ".git").exists():
        git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message=change")
    return git(folder, "rev-parse", "HEAD")


def built_wheels(project: Project) -> list[Path]:
    return sorted(project.cache.glob("packages-v1/*-wheel/files/*.whl"))
