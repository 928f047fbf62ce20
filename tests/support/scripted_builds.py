"""Source packages whose in-tree backend needs nothing but Python.

`source_files(build=CODE)` runs CODE in the source folder when the wheel is built. It may change
`files`, `version` and `tag`, and read `settings`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tests.support import Distribution, Project, sdist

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


def built_wheels(project: Project) -> list[Path]:
    return sorted(project.cache.glob("packages-v1/*-wheel/files/*.whl"))
