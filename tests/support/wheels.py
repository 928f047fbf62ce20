"""Deterministic wheels and sdists.

    wheel("flame", "2.0+cpu", tag="cp312-cp312-manylinux_2_28_x86_64", requires=["helper>=1"])
    wheel("tool", files={"tool.py": "def main(): ..."}, scripts={"tool": "tool:main"})
    wheel("app", extras={"gpu": ["gpulib"]}, data={"scripts/go": File("#!python\\n", 0o755)})
    wheel("fast", "1.0+cu1", metadata={"Version": "1.0"}, dist_info="fast-1.0")

Without `files`, a wheel holds one package of its own name with `__version__`.
"""

import base64
import csv
import gzip
import hashlib
import io
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.support.archives import File, Members, entries, tar_bytes, zip_bytes

Headers = Mapping[str, str | Sequence[str] | None]


def normalize(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@dataclass
class Distribution:
    """A file for an `Index`. Make one directly to serve arbitrary bytes."""

    name: str
    version: str
    filename: str
    data: bytes
    metadata: bytes | None = None
    requires_python: str | None = None

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    def write(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / self.filename).write_bytes(self.data)
        return folder / self.filename


def wheel(
    name: str,
    version: str = "1.0",
    *,
    tag: str = "py3-none-any",
    build: str | None = None,
    requires: Iterable[str] = (),
    extras: Mapping[str, Iterable[str]] | None = None,
    requires_python: str | None = None,
    files: Members | None = None,
    data: Members | None = None,  # paths under `.data/`, such as "scripts/tool"
    scripts: Mapping[str, str] | None = None,  # console_scripts
    entry_points: Mapping[str, Mapping[str, str]] | None = None,  # by group
    metadata: Headers | None = None,  # replaces fields of METADATA; None drops one
    wheel_fields: Headers | None = None,  # the same for WHEEL
    dist_info: str | None = None,  # the stem of the `.dist-info` and `.data` folders
    dist_info_files: Mapping[str, str | bytes | None] | None = None,  # None drops, even RECORD
    filename: str | None = None,
    compress: bool = True,
    zip64: bool = False,
    descriptors: bool = False,
) -> Distribution:
    module = normalize(name).replace("-", "_")
    stem = dist_info or f"{module}-{version}"
    if files is None:
        files = {f"{module}/__init__.py": f'__version__ = "{version}"\n'}
    core = _core_metadata(name, version, requires, extras or {}, requires_python, metadata or {})
    groups = {**({"console_scripts": scripts} if scripts else {}), **(entry_points or {})}
    info: dict[str, str | bytes | None] = {
        "METADATA": core,
        "WHEEL": _wheel_file(tag, build, wheel_fields or {}),
        "entry_points.txt": _entry_points(groups) or None,
        **(dist_info_files or {}),
    }
    members = {
        **files,
        **{f"{stem}.data/{path}": member for path, member in (data or {}).items()},
        **{f"{stem}.dist-info/{path}": text for path, text in info.items() if text is not None},
    }
    if "RECORD" not in info:
        members[f"{stem}.dist-info/RECORD"] = _record(members, f"{stem}.dist-info/RECORD")
    filename = filename or "-".join(filter(None, [module, version, build, tag])) + ".whl"
    content = zip_bytes(members, compress=compress, zip64=zip64, descriptors=descriptors)
    served = File(info["METADATA"]).data if info["METADATA"] is not None else None
    return Distribution(name, version, filename, content, served, requires_python)


def sdist(
    name: str,
    version: str = "1.0",
    *,
    requires: Iterable[str] = (),
    requires_python: str | None = None,
    files: Members | None = None,
    metadata: Headers | None = None,
) -> Distribution:
    """A `.tar.gz` with PKG-INFO and `files`. It builds only if those hold a build backend."""
    stem = f"{normalize(name).replace('-', '_')}-{version}"
    core = _core_metadata(name, version, requires, {}, requires_python, metadata or {})
    members = {"PKG-INFO": core, **(files or {})}
    content = gzip.compress(tar_bytes({f"{stem}/{p}": m for p, m in members.items()}), mtime=0)
    return Distribution(name, version, f"{stem}.tar.gz", content, None, requires_python)


def _headers(fields: Headers) -> str:
    return "".join(
        f"{key}: {value}\n"
        for key, values in fields.items()
        for value in ([values] if isinstance(values, str) else values or [])
    )


def _core_metadata(
    name: str,
    version: str,
    requires: Iterable[str],
    extras: Mapping[str, Iterable[str]],
    requires_python: str | None,
    overrides: Headers,
) -> str:
    lines = list(requires)
    for extra, requirements in extras.items():
        for requirement in requirements:
            spec, _, marker = requirement.partition(";")
            condition = f"({marker.strip()}) and " if marker else ""
            lines.append(f'{spec.strip()} ; {condition}extra == "{extra}"')
    fields: Headers = {
        "Metadata-Version": "2.3",
        "Name": name,
        "Version": version,
        "Requires-Python": requires_python,
        "Provides-Extra": list(extras),
        "Requires-Dist": lines,
    }
    return _headers({**fields, **overrides})


def _wheel_file(tag: str, build: str | None, overrides: Headers) -> str:
    tags = itertools.product(*(part.split(".") for part in tag.split("-")))
    fields: Headers = {
        "Wheel-Version": "1.0",
        "Generator": "lockstep-tests",
        "Root-Is-Purelib": "true" if tag.endswith("-any") else "false",
        "Build": build,
        "Tag": ["-".join(parts) for parts in tags],
    }
    return _headers({**fields, **overrides})


def _entry_points(groups: Mapping[str, Mapping[str, str]]) -> str:
    return "".join(
        f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in points.items())
        for group, points in groups.items()
    )


def _record(members: Members, own_path: str) -> str:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for path, member in entries(members).items():
        if isinstance(member, File) and not path.endswith("/"):
            digest = base64.urlsafe_b64encode(hashlib.sha256(member.data).digest()).rstrip(b"=")
            rows.writerow([path, f"sha256={digest.decode()}", len(member.data)])
    rows.writerow([own_path, "", ""])
    return text.getvalue()
