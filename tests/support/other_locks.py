"""Writes other tools' locks for generated packages, and reads real ones without lockstep."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pytest
import yaml
from packaging import tags
from packaging.markers import Marker
from packaging.utils import parse_wheel_filename

from tests.support.conda_packages import CondaPackage
from tests.support.project import PROGRAM
from tests.support.wheels import Distribution, normalize


def _built_in(variable: str, example: str) -> str:
    """The host of an address that the build was given, or `example` if it has none."""
    cache = Path(os.environ.get("LOCKSTEP_BUILD_DIR") or PROGRAM.parent) / "CMakeCache.txt"
    text = cache.read_text() if cache.exists() else ""
    found = re.search(rf"^{variable}:\w+=https://([^/\s]+)", text, re.MULTILINE)
    return found[1] if found else example


# The shared data has these names in place of the public registries. No test connects to either.
_HOSTS = {
    example: _built_in(variable, example)
    for variable, example in [
        ("LOCKSTEP_DEFAULT_PYPI", "pypi.example"),
        ("LOCKSTEP_DEFAULT_PYPI_FILES", "files.pypi.example"),
        ("LOCKSTEP_DEFAULT_CONDA", "conda.example"),
    ]
}
needs_built_in_addresses = pytest.mark.skipif(
    any(example == host for example, host in _HOSTS.items()),
    reason="this build lacks the address of a public registry",
)


def with_built_in_hosts(text: str) -> str:
    for example, host in _HOSTS.items():
        text = text.replace(f"//{example}", f"//{host}")
    return text


PYPI = with_built_in_hosts("https://pypi.example/simple")
FILES = with_built_in_hosts("https://files.pypi.example/packages")
CHANNELS = with_built_in_hosts("https://conda.example")


def inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {inline(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(inline(item) for item in value) + "]"
    return json.dumps(value)


def _lock_text(top: Mapping[str, Any], header: str, packages: Iterable[Mapping[str, Any]]) -> str:
    def lines(table: Mapping[str, Any]) -> str:
        return "".join(f"{key.replace('_', '-')} = {inline(item)}\n" for key, item in table.items())

    return lines(top) + "".join(f"\n[[{header}]]\n{lines(package)}" for package in packages)


def uv_lock(*packages: Mapping[str, Any], **top: Any) -> str:
    return _lock_text({"version": 1, "requires_python": ">=3.10", **top}, "package", packages)


def uv_package(*files: Distribution, index: str = PYPI, **more: Any) -> dict[str, Any]:
    wheels = [{"url": f"{FILES}/{one.filename}", "hash": f"sha256:{one.sha256}"} for one in files]
    name, version = files[0].filename.split("-")[:2]
    source = {"registry": index}
    return {"name": name, "version": version, "source": source, "wheels": wheels, **more}


def uv_project(*requests: str, **more: Any) -> dict[str, Any]:
    """Each request is a name with an optional range."""
    pairs = [(re.split("[<>=]", one)[0], re.sub(r"^[\w-]+", "", one)) for one in requests]
    return {
        "name": "mine",
        "version": "0.1",
        "source": {"virtual": "."},
        "dependencies": [{"name": name} for name, _ in pairs],
        "metadata": {"requires-dist": [{"name": name, "specifier": spec} for name, spec in pairs]},
        **more,
    }


def pylock(*packages: Mapping[str, Any], **top: Any) -> str:
    return _lock_text({"lock_version": "1.0", "created_by": "hand", **top}, "packages", packages)


def pylock_package(*files: Distribution, **more: Any) -> dict[str, Any]:
    wheels = [{"url": f"{FILES}/{one.filename}", "hashes": {"sha256": one.sha256}} for one in files]
    name, version = files[0].filename.split("-")[:2]
    return {"name": name, "version": version, "wheels": wheels, **more}


def url_of(package: CondaPackage, channel: str = "conda-forge") -> str:
    return f"{CHANNELS}/{channel}/{package.subdir}/{package.filename}"


def explicit(*packages: CondaPackage) -> str:
    return "@EXPLICIT\n" + "".join(f"{url_of(one)}#{one.record['md5']}\n" for one in packages)


def pixi_lock(platform: str, *packages: CondaPackage | Distribution, version: int = 6) -> str:
    entries: list[dict[str, Any]] = [
        {"conda": url_of(one), "sha256": one.sha256, "depends": one.record["depends"]}
        if isinstance(one, CondaPackage)
        else {
            "pypi": f"{FILES}/{one.filename}",
            "name": one.name,
            "version": one.filename.split("-")[1],
            "sha256": one.sha256,
        }
        for one in packages
    ]
    default = {
        "channels": [{"url": f"{CHANNELS}/conda-forge/"}],
        "indexes": [PYPI],
        "packages": {platform: [dict([next(iter(one.items()))]) for one in entries]},
    }
    platforms = {"platforms": [{"name": platform}]} if version == 7 else {}
    lock = {"version": version, **platforms, "environments": {"default": default}}
    return yaml.safe_dump({**lock, "packages": entries}, sort_keys=False)


def conda_lock(platform: str, *packages: CondaPackage | Distribution) -> str:
    entries = [
        {
            "name": one.record["name"],
            "version": one.record["version"],
            "manager": "conda",
            "url": url_of(one),
            "dependencies": dict(need.partition(" ")[::2] for need in one.record["depends"]),
        }
        if isinstance(one, CondaPackage)
        else {
            "name": one.name,
            "version": one.filename.split("-")[1],
            "manager": "pip",
            "url": f"{FILES}/{one.filename}",
        }
        for one in packages
    ]
    for entry, one in zip(entries, packages, strict=True):
        entry |= {"platform": platform, "hash": {"sha256": one.sha256}, "category": "main"}
    metadata = {"channels": [{"url": "conda-forge"}], "platforms": [platform]}
    return yaml.safe_dump({"version": 1, "metadata": metadata, "package": entries}, sort_keys=False)


@dataclass(frozen=True)
class Locked:
    """A package as a lock gives it. Without a file it is a folder or a recipe."""

    is_conda: bool
    name: str
    version: str
    file: str = ""
    hashes: tuple[str, ...] = ()  # of that file
    other_hashes: tuple[str, ...] = ()


def read_lock(path: Path) -> dict[str, list[Locked]]:
    """By platform, the default environment. A uv.lock is read for linux-64 and Python 3.12."""
    text = path.read_text()
    if path.name == "uv.lock":
        return {"linux-64": list(_read_uv(tomllib.loads(text)))}
    if "@EXPLICIT" in text:
        lines = [line.partition("#") for line in text.splitlines() if line.startswith("http")]
        platform = re.findall(r"# platform: (\S+)", text)[0]
        return {platform: [_conda(url, {"md5": md5}) for url, _, md5 in lines]}
    lock = yaml.load(text, yaml.CBaseLoader)
    if "environments" in lock:
        return _read_pixi(lock)
    found: dict[str, list[Locked]] = {}
    for one in lock["package"]:
        read = _conda(one["url"], one["hash"]) if one["manager"] == "conda" else None
        found.setdefault(one["platform"], []).append(read or _pypi(one["url"], one | one["hash"]))
    return found


def _file_name(url: str) -> str:
    return unquote(url.rsplit("/")[-1])


def _hashes(fields: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(f"{kind}:{fields[kind]}" for kind in ("md5", "sha256") if fields.get(kind))


def _conda(url: str, fields: Mapping[str, Any]) -> Locked:
    name, version, _ = _file_name(url).rsplit("-", 2)
    return Locked(True, name, version, _file_name(url), _hashes(fields))


def _pypi(url: str, fields: Mapping[str, Any]) -> Locked:
    file = _file_name(url) if url.startswith("http") else ""
    version = fields.get("version", "")
    return Locked(False, normalize(fields["name"]), version, file, _hashes(fields))


def _read_pixi(lock: dict[str, Any]) -> dict[str, list[Locked]]:
    subdirs = {one["name"]: one.get("subdir", one["name"]) for one in lock.get("platforms", [])}
    defined: dict[str, list[dict[str, Any]]] = {}
    for one in lock["packages"]:
        defined.setdefault(next(iter(one.values())), []).append(one)
    found: dict[str, list[Locked]] = {}
    for name, items in lock["environments"].get("default", {}).get("packages", {}).items():
        packages = []
        for item in items:
            kind, place = next(iter(item.items()))
            one = next(one for one in defined[place] if all(one[key] == item[key] for key in item))
            if kind == "pypi":
                packages.append(_pypi(place, one))
            elif place.endswith((".conda", ".tar.bz2")):
                packages.append(_conda(place, one))
            else:
                packages.append(
                    Locked(True, one.get("name", place.split("[")[0]), one.get("version", ""))
                )
        found.setdefault(subdirs.get(name, name), packages)
    return found


def _read_uv(lock: dict[str, Any]) -> Iterator[Locked]:
    environment = {
        **{"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"},
        **{"platform_machine": "x86_64", "python_version": "3.12", "python_full_version": "3.12.9"},
    }
    packages = lock["package"]
    root = next(one for one in packages if "." in one["source"].values())
    pending = [{"name": root["name"]}, *root.get("dev-dependencies", {}).get("dev", [])]
    reached: dict[str, dict[str, Any]] = {}
    followed = set()
    while pending:
        edge = pending.pop()
        if "marker" in edge and not Marker(edge["marker"]).evaluate({**environment, "extra": ""}):
            continue
        keys = edge.keys() & {"name", "version", "source"}
        (package,) = (one for one in packages if all(one.get(key) == edge[key] for key in keys))
        reached[package["name"]] = package
        parts = {"": package.get("dependencies", []), **package.get("optional-dependencies", {})}
        for extra in ["", *edge.get("extra", [])]:
            if (package["name"], extra) not in followed:
                followed.add((package["name"], extra))
                pending += parts.get(extra, [])
    yield from (_best_file(one) for one in reached.values() if "virtual" not in one["source"])


def _best_file(package: dict[str, Any]) -> Locked:
    legacy = {17: ["manylinux2014"], 12: ["manylinux2010"], 5: ["manylinux1"]}
    systems = [one for n in range(28, 4, -1) for one in [f"manylinux_2_{n}", *legacy.get(n, [])]]
    platforms = [f"{system}_x86_64" for system in [*systems, "linux"]]
    accepted = [
        *tags.cpython_tags((3, 12), ["cp312"], platforms),
        *tags.compatible_tags((3, 12), "cp312", platforms),
    ]
    ranks = {tag: rank for rank, tag in enumerate(accepted)}
    wheels, sdists = package.get("wheels", []), [package["sdist"]] if "sdist" in package else []
    fitting = [
        (ranks[tag], -(build[0] if build else -1), place)
        for place, wheel in enumerate(wheels)
        for _, _, build, own in [parse_wheel_filename(_file_name(wheel["url"]))]
        for tag in own & ranks.keys()
    ]
    best = [wheels[min(fitting)[2]]] if fitting else sdists
    return Locked(
        False,
        package["name"],
        package["version"],
        _file_name(best[0]["url"]) if best else "",
        tuple(one["hash"] for one in best),
        tuple(one["hash"] for one in wheels + sdists),
    )
