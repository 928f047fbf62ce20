"""The `pypi` half of the mirror: simple/PROJECT/index.{json,html} and files/FILE[.metadata]."""

import gzip
import hashlib
import json
import os
import platform
import re
import subprocess
import sys
import zipfile
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.utils import canonicalize_name, parse_wheel_filename

from scripts.mirror import RecordError, write_if_changed


def pip_target_options(python: str, glibc_minor: int = 28) -> list[str]:
    """Makes pip choose as lockstep does for this architecture and glibc, whatever the host's."""
    systems = [f"manylinux_2_{minor}" for minor in range(glibc_minor, 4, -1)]
    for alias, minor in (("manylinux2014", 17), ("manylinux2010", 12), ("manylinux1", 5)):
        systems.insert(systems.index(f"manylinux_2_{minor}") + 1, alias)
    platforms = [f"--platform={system}_{platform.machine()}" for system in systems]
    return ["--only-binary=:all:", f"--python-version={python}", *platforms]


class WheelRecorder:
    def __init__(self, folder: Path, scratch: Path, python: str) -> None:
        self.files = folder / "files"
        self.simple = folder / "simple"
        self.pages = scratch / "pages"
        self.discarded = scratch / "wheels"
        self.python = python
        for path in (self.files, self.simple, self.pages, self.discarded):
            path.mkdir(parents=True, exist_ok=True)

    def requirements(self, requirements: Sequence[str], *, dependencies: bool = True) -> None:
        options = pip_target_options(self.python) + ([] if dependencies else ["--no-deps"])
        self._pip("download", "--dest", self.files, *options, *requirements)

    def sdist(self, project: str, version: str) -> None:
        """pip runs the package's backend for its metadata, so one that is here is left alone."""
        if not any(self.files.glob(f"{project}-{version}.tar.gz")):
            options = ["--no-deps", f"--no-binary={project}"]
            self._pip("download", "--dest", self.files, *options, f"{project}=={version}")

    def metadata(self, requirement: str) -> None:
        options = pip_target_options(self.python)
        self._pip("download", "--dest", self.discarded, "--no-deps", *options, requirement)

    def attempts(self, requirements: Sequence[str]) -> None:
        """Every file that pip tries on this machine, so that it can backtrack on the mirror too."""
        arguments = ["install", "--dry-run", "--ignore-installed", *requirements]
        self._pip(*arguments, env={**os.environ, "KEEP_DOWNLOADS": str(self.files)})

    def page(self, project: str) -> None:
        self._pip("index", "versions", "--pre", project)

    def file(self, filename: str, python: str) -> Path:
        """Fetches one wheel, by telling pip of a machine that takes only its tags."""
        name, version, _, tags = parse_wheel_filename(filename)
        if not ((self.files / filename).exists() and (self.simple / name).exists()):
            options = {f"--platform={tag.platform}" for tag in tags}
            options |= {f"--abi={tag.abi}" for tag in tags}
            if match := re.fullmatch(r"cp3(\d+)", min(tag.interpreter for tag in tags)):
                python = f"3.{match[1]}"
            options |= {f"--python-version={python}", "--ignore-requires-python", "--no-deps"}
            self._pip("download", "--dest", self.files, *sorted(options), f"{name}=={version}")
        return self.files / filename

    def publish(self) -> None:
        """Writes the metadata files, and every page in both forms."""
        for wheel in [*self.files.glob("*.whl"), *self.discarded.glob("*.whl")]:
            write_if_changed(self.files / f"{wheel.name}.metadata", _metadata_of(wheel))
        sources = {path.parent.name: path for path in self.simple.glob("*/index.json")}
        sources |= {canonicalize_name(path.stem): path for path in self.pages.iterdir()}
        for project, source in sources.items():
            page = json.loads(source.read_bytes())
            for entry in page["files"]:
                self._point_at_mirror(entry)
            _write_page(self.simple / project / "index.json", json.dumps(page).encode())
            write_if_changed(self.simple / project / "index.html", _html(page).encode())
        projects = {parse_wheel_filename(path.name)[0] for path in self.files.glob("*.whl")}
        if pageless := sorted(projects - sources.keys()):
            raise RecordError(f"pip's index gave no JSON page (PEP 691) for {', '.join(pageless)}")

    def _point_at_mirror(self, entry: dict[str, Any]) -> None:
        entry["url"] = f"../../files/{quote(entry['filename'])}"
        for key in ("core-metadata", "dist-info-metadata", "data-dist-info-metadata", "provenance"):
            entry.pop(key, None)
        metadata = self.files / f"{entry['filename']}.metadata"
        if metadata.exists():
            entry["core-metadata"] = {"sha256": hashlib.sha256(metadata.read_bytes()).hexdigest()}

    def _pip(self, *args: str | Path, env: dict[str, str] | None = None) -> None:
        wrapper = Path(__file__).with_name("pip_keeping_pages.py")
        quiet = ["--quiet", "--disable-pip-version-check", "--no-cache-dir"]
        command = [sys.executable, "-P", wrapper, self.pages, *quiet, *args]
        words = [str(word) for word in command]
        if subprocess.run(words, stdout=subprocess.DEVNULL, env=env).returncode:
            raise RecordError(f"pip failed on `{args[-1]}`")


def _write_page(path: Path, data: bytes) -> None:
    """The server sends the compressed twin to clients that accept it, as a real index would."""
    twin = path.with_name(f"{path.name}.gz")
    if not (twin.exists() and path.exists() and path.read_bytes() == data):
        write_if_changed(twin, gzip.compress(data, 6, mtime=0))
        write_if_changed(path, data)


def _metadata_of(wheel: Path) -> bytes:
    """PEP 658 defines the metadata file as these very bytes."""
    with zipfile.ZipFile(wheel) as archive:
        names = (n for n in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", n))
        return archive.read(next(names))


def _html(page: dict[str, Any]) -> str:
    links = []
    for entry in page["files"]:
        digest = entry["hashes"].get("sha256")
        attributes = {"href": entry["url"] + (f"#sha256={digest}" if digest else "")}
        if entry.get("requires-python"):
            attributes["data-requires-python"] = entry["requires-python"]
        if yanked := entry.get("yanked"):
            attributes["data-yanked"] = "" if yanked is True else yanked
        if "core-metadata" in entry:
            attributes["data-core-metadata"] = f"sha256={entry['core-metadata']['sha256']}"
        text = " ".join(f'{name}="{escape(value)}"' for name, value in attributes.items())
        links.append(f"<a {text}>{escape(entry['filename'])}</a><br>\n")
    return f"<!DOCTYPE html>\n<html><body>\n{''.join(links)}</body></html>\n"
