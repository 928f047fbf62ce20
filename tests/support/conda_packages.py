"""Deterministic conda packages. Any further keyword is a field of the record.

    conda("zlib", "1.3", files={"lib/libz.so.1": b"...", "lib/libz.so": Symlink("libz.so.1")})
    conda("cfg", files={"etc/cfg": File(f"root={PLACEHOLDER}", prefix="text")}, format="tar.bz2")
    conda("geo", noarch="python", depends=["python"], entry_points=["geo = geo:main"])
    conda("hook", scripts={"post-link": "touch $PREFIX/ran"})
    record("mpi", "4.0", build="external_9", build_number=9, track_features="external")

Without `files`, a noarch Python package holds an importable package and its `.dist-info`, and any
other package holds `share/NAME/version`. A `record` has no file: it can be locked, not installed.
"""

import bz2
import hashlib
import json
import os
import platform
import posixpath
import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import zstandard

from tests.support.archives import MTIME, File, Members, Symlink, entries, tar_bytes, zip_bytes
from tests.support.wheels import normalize

HOST_SUBDIR = "linux-" + {"x86_64": "64"}.get(platform.machine(), platform.machine())
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
PLACEHOLDER = ("/opt/build/_h_env" + "_placehold" * 24)[:255]


@dataclass
class CondaPackage:
    filename: str
    record: dict[str, Any]  # what repodata says; a test may edit it
    data: bytes | None

    @property
    def subdir(self) -> str:
        return str(self.record["subdir"])

    @property
    def sha256(self) -> str:
        return str(self.record["sha256"])

    @property
    def needs_v3(self) -> bool:
        """Whether a channel must list it under `v3` (CEP 48), out of sight of older clients."""
        specs = [*(self.record.get("depends") or []), *(self.record.get("constrains") or [])]
        return bool({"flags", "extra_depends"} & self.record.keys()) or any(
            re.search(r"\b(when|extras|flags)=", spec) for spec in specs
        )


def record(
    name: str, version: str = "1.0", *, format: str = "conda", **fields: Any
) -> CondaPackage:
    """A field given as None is left out."""
    index = _index(name, version, fields)
    filename = f"{name}-{version}-{index['build']}.{format}"
    stand_in = json.dumps([filename, index], sort_keys=True).encode()
    return CondaPackage(filename, _repodata_entry(index, stand_in, fields), None)


def conda(
    name: str,
    version: str = "1.0",
    *,
    files: Members | None = None,
    entry_points: Iterable[str] = (),
    scripts: Mapping[str, str] | None = None,  # "pre-link", "post-link" or "pre-unlink": shell code
    info: Mapping[str, str | bytes | None] | None = None,  # files under `info/`; None drops one
    placeholder: str = PLACEHOLDER,
    format: str = "conda",  # or "tar.bz2"
    **fields: Any,
) -> CondaPackage:
    index = _index(name, version, fields)
    is_python = index.get("noarch") == "python"
    payload = entries(_default_files(name, version, is_python) if files is None else files)
    for action, code in (scripts or {}).items():
        payload[f"bin/.{name}-{action}.sh"] = File(code, 0o755)
    link = {"type": "python", "entry_points": list(entry_points)}
    described: dict[str, str | bytes | None] = {
        "index.json": json.dumps(index, sort_keys=True),
        "paths.json": json.dumps({"paths": _paths(payload, placeholder), "paths_version": 1}),
        "files": "".join(f"{path}\n" for path in sorted(payload)),
        "link.json": json.dumps({"noarch": link, "package_metadata_version": 1})
        if is_python
        else None,
        **(info or {}),
    }
    about = {f"info/{path}": text for path, text in described.items() if text is not None}
    stem = f"{name}-{version}-{index['build']}"
    if format == "conda":
        parts: Members = {
            "metadata.json": '{"conda_pkg_format_version": 2}',
            f"pkg-{stem}.tar.zst": zstandard.compress(tar_bytes(payload)),
            f"info-{stem}.tar.zst": zstandard.compress(tar_bytes(about)),
        }
        data = zip_bytes(parts, compress=False)
    else:
        data = bz2.compress(tar_bytes({**about, **payload}))
    return CondaPackage(f"{stem}.{format}", _repodata_entry(index, data, fields), data)


def conda_python(
    version: str = f"{PYTHON}.0", *, files: Members | None = None, **fields: Any
) -> CondaPackage:
    """A `python` whose `bin/python` runs the tests' own interpreter with the prefix as sys.prefix.

    It works as a virtual environment does, so it never reads the user's site-packages. One of
    another minor version finds its packages through PYTHONPATH.
    """
    minor = ".".join(version.split(".")[:2])
    real = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    site = fields.get("python_site_packages_path") or f"lib/python{minor}/site-packages"
    launcher = "#!/bin/bash\n"
    if site != f"lib/python{PYTHON}/site-packages":
        launcher += f'export PYTHONPATH="${{0%/*}}/../{site}${{PYTHONPATH:+:$PYTHONPATH}}"\n'
    launcher += f'exec -a "$0" {shlex.quote(real)} "$@"\n'
    members: Members = {
        f"bin/python{minor}": File(launcher, 0o755),
        "bin/python": Symlink(f"python{minor}"),
        "bin/python3": Symlink(f"python{minor}"),
        "bin/pyvenv.cfg": f"home = {os.path.dirname(real)}\ninclude-system-site-packages = false\n",
        f"{site}/README.txt": "Packages go here.\n",
        **(files or {}),
    }
    return conda("python", version, files=members, **{"build": "h0_0_cpython", **fields})


def _index(name: str, version: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    index = {
        "name": name,
        "version": version,
        "build": f"h0_{fields.get('build_number', 0)}",
        "build_number": 0,
        "depends": [],
        "subdir": "noarch" if fields.get("noarch") else HOST_SUBDIR,
        "timestamp": MTIME * 1000,
        **fields,
    }
    return {key: value for key, value in index.items() if value is not None}


def _repodata_entry(
    index: Mapping[str, Any], data: bytes, fields: Mapping[str, Any]
) -> dict[str, Any]:
    sums = {"sha256": hashlib.sha256(data).hexdigest(), "md5": hashlib.md5(data).hexdigest()}
    entry = {**sums, "size": len(data), **index, **fields}
    return {key: value for key, value in entry.items() if value is not None}


def _default_files(name: str, version: str, is_python: bool) -> Members:
    if not is_python:
        return {f"share/{name}/version": f"{version}\n"}
    module = normalize(name).replace("-", "_")
    info = f"site-packages/{module}-{version}.dist-info"
    return {
        f"site-packages/{module}/__init__.py": f'__version__ = "{version}"\n',
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/INSTALLER": "conda\n",
    }


def _paths(payload: Mapping[str, File | Symlink], placeholder: str) -> list[dict[str, Any]]:
    paths = []
    for path, member in sorted(payload.items()):
        entry: dict[str, Any] = {"_path": path.rstrip("/"), "path_type": "hardlink"}
        content: File | Symlink | None = member
        if path.endswith("/"):
            entry["path_type"], content = "directory", None
        elif isinstance(member, Symlink):
            # conda-build gives a link the hash and size of the file that it points to.
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), member.target))
            entry["path_type"], content = "softlink", payload.get(target)
        elif member.prefix:
            entry |= {"file_mode": member.prefix, "prefix_placeholder": placeholder}
        if isinstance(content, File):
            entry["sha256"] = hashlib.sha256(content.data).hexdigest()
            entry["size_in_bytes"] = len(content.data)
        paths.append(entry)
    return paths
