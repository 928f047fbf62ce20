"""Source packages that build at once, with a backend of their own.

project.pypi.add(source_package("fast", "2.0", requires=["lib"]))
source_package("old", static=False, build_requires=["tool"], code="import flame")
write_project(project.root / "lib", "lib", requires=["helper"])

`code` runs whenever the backend is loaded, and every hook appends its name to the file `log`.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tests.support.wheels import Distribution, sdist

_BACKEND = """
import pathlib, zipfile

STEM = f"{NAME.replace('-', '_')}-{VERSION}"
METADATA = f"Metadata-Version: 2.1\\nName: {NAME}\\nVersion: {VERSION}\\n" + "".join(
    f"Requires-Dist: {line}\\n" for line in REQUIRES
)

def note(hook):
    if LOG:
        with open(LOG, "a") as log:
            print(NAME, VERSION, hook, file=log)

def get_requires_for_build_wheel(config_settings=None):
    note("requires")
    return DYNAMIC

def get_requires_for_build_editable(config_settings=None):
    note("requires-editable")
    return DYNAMIC

def prepare_metadata_for_build_wheel(folder, config_settings=None):
    note("metadata")
    info = pathlib.Path(folder, f"{STEM}.dist-info")
    info.mkdir()
    (info / "METADATA").write_text(METADATA)
    return info.name

prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel

def pack(folder, files):
    files[f"{STEM}.dist-info/METADATA"] = METADATA
    fields = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files[f"{STEM}.dist-info/WHEEL"] = fields
    files[f"{STEM}.dist-info/RECORD"] = "".join(f"{path},,\\n" for path in files)
    with zipfile.ZipFile(pathlib.Path(folder, f"{STEM}-py3-none-any.whl"), "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
    return f"{STEM}-py3-none-any.whl"

def build_wheel(folder, config_settings=None, metadata_directory=None):
    note("wheel")
    return pack(folder, {NAME.replace("-", "_") + ".py": f"__version__ = {VERSION!r}\\n{BODY}"})

def build_editable(folder, config_settings=None, metadata_directory=None):
    return pack(folder, {f"{STEM}.pth": str(pathlib.Path.cwd())})
"""


def project_files(
    name: str,
    version: str = "1.0",
    *,
    requires: Sequence[str] = (),
    static: bool = True,  # whether there is a `[project]` table
    build_requires: Sequence[str] = (),
    dynamic: Sequence[str] = (),  # what `get_requires_for_build_wheel` gives
    code: str = "",  # may set REQUIRES, VERSION, or BODY, the text of the built module
    log: Path | None = None,
) -> dict[str, str]:
    values = {"NAME": name, "VERSION": version, "REQUIRES": list(requires), "BODY": ""}
    values |= {"DYNAMIC": list(dynamic), "LOG": str(log or "")}
    table = f"[build-system]\nrequires = {json.dumps(list(build_requires))}\n"
    table += 'build-backend = "backend"\nbackend-path = ["."]\n'
    if static:
        table += f'[project]\nname = "{name}"\nversion = "{version}"\n'
        table += f"dependencies = {json.dumps(list(requires))}\n"
    settings = "".join(f"{key} = {value!r}\n" for key, value in values.items())
    return {"pyproject.toml": table, "backend.py": f"{settings}{code}\n{_BACKEND}"}


def source_package(
    name: str, version: str = "1.0", *, requires_python: str | None = None, **options: Any
) -> Distribution:
    """An sdist. With `static=False` only its backend knows its requirements."""
    static = options.get("static", True)
    return sdist(
        name,
        version,
        requires=options.get("requires", ()) if static else (),
        requires_python=requires_python,
        metadata=None if static else {"Dynamic": "Requires-Dist"},
        files=project_files(name, version, **options),
    )


def write_project(folder: Path, name: str, version: str = "1.0", **options: Any) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in project_files(name, version, **options).items():
        (folder / path).write_text(text)
    return folder
