"""The `pypi` half of the mirror: simple/PROJECT/index.{json,html} and files/FILE[.metadata].

An empty file absent/PROJECT says that the index has no such project either.
"""

import contextlib
import gzip
import hashlib
import json
import os
import platform
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterable, Sequence
from email import message_from_bytes
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

from scripts.mirror import RecordError, write_if_changed

# pip's arguments, and the file after which it may stop.
Run = tuple[Sequence[str | Path], str | None]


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
        self.absent = folder / "absent"
        self.scratch = scratch
        self.pages = scratch / "pages"
        self.discarded = scratch / "wheels"
        self.python = python
        for path in (self.files, self.simple, self.pages, self.discarded):
            path.mkdir(parents=True, exist_ok=True)

    def requirements(self, requirements: Sequence[str], *, dependencies: bool = True) -> None:
        options = pip_target_options(self.python) + ([] if dependencies else ["--no-deps"])
        self._pip("download", "--dest", self.files, *options, *requirements)

    def metadata(self, requirement: str) -> None:
        options = pip_target_options(self.python)
        self._pip("download", "--dest", self.discarded, "--no-deps", *options, requirement)

    def attempts(self, requirements: Sequence[str]) -> None:
        """Every file that pip tries on this machine, so that it can backtrack on the mirror too."""
        arguments = ["install", "--dry-run", "--ignore-installed", *requirements]
        self._run([(arguments, None)], self.files)

    def page(self, project: str) -> None:
        self._pip("index", "versions", "--pre", project)

    def missing_pages(self, projects: Iterable[str]) -> None:
        """Those that the mirror lacks. It is no error if the index lacks one too."""
        names = sorted({canonicalize_name(project) for project in projects})
        missing = [name for name in names if not self._knows(name)]
        self._run([(["index", "versions", name], f"{name}.json") for name in missing])

    def missing_files(self, filenames: Iterable[str]) -> None:
        """Exactly these wheels and sdists, with their pages."""
        missing = [
            name
            for name in sorted(set(filenames))
            if not ((self.files / name).exists() and self._knows(_project_of(name)))
        ]
        download = ["download", "--dest", str(self.files), "--no-deps", "--ignore-requires-python"]
        self._run([([*download, *self._only(name)], name) for name in missing], self.files)
        if lacking := [name for name in missing if not (self.files / name).exists()]:
            raise RecordError(f"pip took other files in place of {', '.join(lacking)}")

    def needs_of(self, wheel: str) -> list[str]:
        """The projects that a recorded wheel requires on this machine, without extras."""
        values = {"extra": "", "python_version": self.python, "python_full_version": self.python}
        metadata = message_from_bytes(_metadata_of(self.files / wheel))
        names = []
        for text in metadata.get_all("Requires-Dist", []):
            with contextlib.suppress(InvalidRequirement):
                need = Requirement(text)
                if not need.marker or need.marker.evaluate(values):
                    names.append(need.name)
        return names

    def publish(self) -> None:
        """Writes the metadata of new wheels, and in both forms each page that has changed."""
        wheels = [*self.files.glob("*.whl"), *self.discarded.glob("*.whl")]
        new = [wheel for wheel in wheels if not (self.files / f"{wheel.name}.metadata").exists()]
        for wheel in new:
            write_if_changed(self.files / f"{wheel.name}.metadata", _metadata_of(wheel))
        projects = {_project_of(wheel.name) for wheel in new}
        sources = {name: self.simple / name / "index.json" for name in projects}
        sources |= {canonicalize_name(path.stem): path for path in self.pages.glob("*.json")}
        for project, source in sources.items():
            if source.exists() and (text := source.read_bytes()):
                self._publish_page(project, json.loads(text))
            elif source.exists():
                write_if_changed(self.absent / project, b"")
        if pageless := sorted(name for name in projects if not (self.simple / name).exists()):
            raise RecordError(f"pip's index gave no JSON page (PEP 691) for {', '.join(pageless)}")

    def _publish_page(self, project: str, page: dict[str, Any]) -> None:
        for entry in page["files"]:
            self._point_at_mirror(entry)
        _write_page(self.simple / project / "index.json", json.dumps(page).encode())
        write_if_changed(self.simple / project / "index.html", _html(page).encode())

    def _knows(self, project: str) -> bool:
        places = (self.simple / project, self.absent / project, self.pages / f"{project}.json")
        return any(place.exists() for place in places)

    def _only(self, filename: str) -> list[str]:
        """Asks for one file. For a wheel, that tells pip of a machine that takes only its tags."""
        if not filename.endswith(".whl"):
            return ["--no-binary=:all:", "{}=={}".format(*parse_sdist_filename(filename))]
        name, version, _, tags = parse_wheel_filename(filename)
        options = {f"--platform={tag.platform}" for tag in tags}
        options |= {f"--abi={tag.abi}" for tag in tags}
        digits = max(tag.interpreter for tag in tags)[2:]
        python = self.python if digits == "3" else digits
        return [*sorted(options), f"--python-version={python}", f"{name}=={version}"]

    def _point_at_mirror(self, entry: dict[str, Any]) -> None:
        entry["url"] = f"../../files/{quote(entry['filename'])}"
        for key in ("core-metadata", "dist-info-metadata", "data-dist-info-metadata", "provenance"):
            entry.pop(key, None)
        metadata = self.files / f"{entry['filename']}.metadata"
        if metadata.exists():
            entry["core-metadata"] = {"sha256": hashlib.sha256(metadata.read_bytes()).hexdigest()}

    def _pip(self, *args: str | Path) -> None:
        self._run([(args, None)])

    def _run(self, runs: Sequence[Run], *downloads: Path) -> None:
        if not runs:
            return
        wrapper = Path(__file__).with_name("pip_keeping_pages.py")
        quiet = ["--quiet", "--disable-pip-version-check", "--no-cache-dir"]
        done = subprocess.run(
            [sys.executable, "-P", wrapper, self.pages, *downloads],
            input=json.dumps([([*quiet, *args], until) for args, until in runs], default=str),
            text=True,
            stdout=subprocess.DEVNULL,
            env={**os.environ, "TMPDIR": str(self.scratch)},
        )
        if done.returncode:
            raise RecordError("pip failed")


def _project_of(filename: str) -> str:
    parse = parse_wheel_filename if filename.endswith(".whl") else parse_sdist_filename
    return parse(filename)[0]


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
