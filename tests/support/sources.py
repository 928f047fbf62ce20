"""A wheel index and a conda channel on a `Server`. Switches may change between runs.

    index = Index(server, "accel", format="html", hashes=False, missing=403)
    index.add(wheel("flame", "2.0"), yanked="broken", uploaded="2025-06-01T00:00:00Z")
    channel = Channel(server, "lab", zstd=False).add(conda("codec", "2"))

An index serves /NAME/simple/PROJECT/, /NAME/files/FILE[.metadata] and, at /NAME/files/, a
find-links page. A channel serves /NAME/SUBDIR/repodata.json[.zst] and /NAME/SUBDIR/FILE.
`write(folder)` lays either out on disk, for a mirror that is a folder.
"""

import hashlib
import json
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import zstandard

from scripts.mirror.shards import sharded_files
from tests.support.conda_packages import CondaPackage
from tests.support.server import Reply, Request, Server
from tests.support.wheels import Distribution, normalize

JSON_PAGE = "application/vnd.pypi.simple.v1+json"


@dataclass
class Listing:
    """How an index lists one file. None leaves a switch to the index."""

    file: Distribution
    yanked: bool | str = False
    uploaded: str | None = "2024-01-01T00:00:00.000000Z"
    hash: bool | str | None = None  # a string is advertised in place of the true SHA-256
    metadata: bool | None = None
    url: str | None = None


@dataclass(eq=False)
class Index:
    server: Server
    name: str = "pypi"
    format: str = "both"  # "json" (PEP 691), "html" (PEP 503), or "both" by Accept
    hashes: bool = True
    metadata: bool = True  # PEP 658
    sizes: bool = True  # PEP 700, in JSON only
    dates: bool = True  # the same
    ranges: bool = True
    missing: int = 404  # the status for a project or file that is not there

    def __post_init__(self) -> None:
        self.listings: dict[str, Listing] = {}  # by file name, in page order
        self.url = f"{self.server.url}/{self.name}/simple"
        self.links_url = f"{self.server.url}/{self.name}/files/"
        self.server.mount(f"/{self.name}/", self._answer)

    def add(self, *files: Distribution, **listing: Any) -> Self:
        """Adds or replaces files. Keywords are those of `Listing`."""
        self.listings |= {file.filename: Listing(file, **listing) for file in files}
        return self

    def remove(self, file: Distribution) -> None:
        del self.listings[file.filename]

    def file_url(self, file: Distribution) -> str:
        return self.links_url + quote(file.filename)

    def write(self, folder: Path) -> Path:
        """Returns the folder that stands for `url`."""
        for listing in self.listings.values():
            path = listing.file.write(folder / "files")
            if metadata := self._metadata(listing):
                path.with_name(f"{path.name}.metadata").write_bytes(metadata)
            project = normalize(listing.file.name)
            (folder / "simple" / project).mkdir(parents=True, exist_ok=True)
            (folder / "simple" / project / "index.html").write_bytes(self._html(self._of(project)))
        return folder / "simple"

    def _of(self, project: str) -> list[Listing]:
        return [one for one in self.listings.values() if normalize(one.file.name) == project]

    def _answer(self, request: Request) -> Reply:
        area, _, rest = request.path.removeprefix(f"/{self.name}/").partition("/")
        if area == "simple" and (listings := self._of(rest.rstrip("/"))):
            if not rest.endswith("/"):
                return Reply(status=301, headers={"Location": f"{request.path}/"})
            accepted = JSON_PAGE in request.headers.get("accept", "")
            if self.format == "json" or (self.format == "both" and accepted):
                return Reply(self._json(listings), headers={"Content-Type": JSON_PAGE})
            return Reply(self._html(listings), headers={"Content-Type": "text/html"})
        if area == "files" and not rest:
            page = self._html(list(self.listings.values()), base="")
            return Reply(page, headers={"Content-Type": "text/html"})
        if area == "files" and (listing := self.listings.get(rest.removesuffix(".metadata"))):
            body = self._metadata(listing) if rest.endswith(".metadata") else listing.file.data
            if body is not None:
                binary = {"Content-Type": "application/octet-stream"}
                return Reply(body, headers=binary, ranges=self.ranges)
        return Reply(status=self.missing)

    def _metadata(self, listing: Listing) -> bytes | None:
        offered = self.metadata if listing.metadata is None else listing.metadata
        return listing.file.metadata if offered else None

    def _entry(self, listing: Listing, base: str = "../../files/") -> dict[str, Any]:
        file, metadata = listing.file, self._metadata(listing)
        digest = self.hashes if listing.hash is None else listing.hash
        entry = {
            "filename": file.filename,
            "url": listing.url or base + quote(file.filename),
            "hashes": {"sha256": file.sha256 if digest is True else digest} if digest else {},
            "requires-python": file.requires_python,
            "yanked": listing.yanked,
            "core-metadata": bool(metadata)
            and {"sha256": hashlib.sha256(metadata or b"").hexdigest()},
            "size": len(file.data) if self.sizes else None,
            "upload-time": listing.uploaded if self.dates else None,
        }
        return {key: value for key, value in entry.items() if value is not None}

    def _json(self, listings: list[Listing]) -> bytes:
        page = {
            "meta": {"api-version": "1.1" if self.sizes else "1.0"},
            "name": normalize(listings[0].file.name),
            "versions": sorted({listing.file.version for listing in listings}),
            "files": [self._entry(listing) for listing in listings],
        }
        return json.dumps(page).encode()

    def _html(self, listings: list[Listing], base: str = "../../files/") -> bytes:
        links = "".join(_anchor(self._entry(listing, base)) for listing in listings)
        return f"<!DOCTYPE html>\n<html><body>\n{links}</body></html>\n".encode()


def _anchor(entry: dict[str, Any]) -> str:
    fragment = "".join(f"#{kind}={digest}" for kind, digest in entry["hashes"].items())
    attributes = {"href": entry["url"] + fragment}
    if "requires-python" in entry:
        attributes["data-requires-python"] = entry["requires-python"]
    if entry["core-metadata"]:
        attributes["data-core-metadata"] = f"sha256={entry['core-metadata']['sha256']}"
    if entry["yanked"]:
        attributes["data-yanked"] = "" if entry["yanked"] is True else entry["yanked"]
    text = " ".join(f'{name}="{escape(value)}"' for name, value in attributes.items())
    return f"<a {text}>{escape(entry['filename'])}</a><br>\n"


@dataclass(eq=False)
class Channel:
    server: Server
    name: str = "conda-forge"
    plain: bool = True  # serve repodata.json
    zstd: bool = True  # serve repodata.json.zst
    shards: bool = False  # serve sharded repodata (CEP 16)
    subdirs: list[str] | None = None  # those that exist; by default every one, if only empty

    def __post_init__(self) -> None:
        self.packages: dict[tuple[str, str], CondaPackage] = {}  # by subdir and file name
        self.url = f"{self.server.url}/{self.name}"
        self.server.mount(f"/{self.name}/", self._answer)

    def add(self, *packages: CondaPackage) -> Self:
        self.packages |= {(package.subdir, package.filename): package for package in packages}
        return self

    def remove(self, package: CondaPackage) -> None:
        del self.packages[package.subdir, package.filename]

    def clear(self) -> Self:
        self.packages.clear()
        return self

    def repodata(self, subdir: str) -> bytes:
        sections: dict[str, dict[str, Any]] = {"packages": {}, "packages.conda": {}}
        for (place, filename), package in self.packages.items():
            if place == subdir and package.needs_v3:
                ending = "conda" if filename.endswith(".conda") else "tar.bz2"
                newer = sections.setdefault("v3", {}).setdefault(ending, {})
                newer[filename.removesuffix(f".{ending}")] = package.record
            elif place == subdir:
                section = "packages.conda" if filename.endswith(".conda") else "packages"
                sections[section][filename] = package.record
        return json.dumps({"info": {"subdir": subdir}, **sections, "repodata_version": 1}).encode()

    def write(self, folder: Path) -> Path:
        for subdir in {"noarch", *(place for place, _ in self.packages)}:
            (folder / subdir).mkdir(parents=True, exist_ok=True)
            names = [filename for place, filename in self.packages if place == subdir]
            for name in ["repodata.json", "repodata.json.zst", *names]:
                if (body := self._file(subdir, name)) is not None:
                    (folder / subdir / name).write_bytes(body)
        return folder

    def _file(self, subdir: str, name: str) -> bytes | None:
        if self.subdirs is not None and subdir not in self.subdirs:
            return None
        if name == "repodata.json" and self.plain:
            return self.repodata(subdir)
        if name == "repodata.json.zst" and self.zstd:
            return zstandard.compress(self.repodata(subdir))
        if name.endswith(".msgpack.zst") and self.shards:
            return sharded_files(json.loads(self.repodata(subdir))).get(name)
        package = self.packages.get((subdir, name))
        return package.data if package else None

    def _answer(self, request: Request) -> Reply:
        subdir, _, name = request.path.removeprefix(f"/{self.name}/").partition("/")
        body = self._file(subdir, name)
        return Reply(status=404) if body is None else Reply(body)
