"""Gives a Python that `lockstep run` did not start the variables of its generation."""

import os
import sys

from . import is_generation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The loader, the C library and Python have read these by now.
_READ_AT_START = ("LD_", "MALLOC_", "GLIBC_", "LC_", "LANG=", "TZ=", "PYTHON")


def activate(link: str, folder: str, settings: "dict[str, Any]") -> bool:
    """Tells whether Python must start again for the variables to take effect."""
    environ = os.environ
    environ.pop("LOCKSTEP_NUMERICS", None)  # meant for the environment that was active
    changes = _rebased(link, folder)
    path = changes.get("PATH") or environ.get("PATH") or "/usr/bin:/bin"
    earlier, found, _ = f":{path}:".partition(f":{folder}/bin:")
    if not found or any(os.path.exists(f"{each}/python") for each in earlier.split(":") if each):
        changes["PATH"] = f"{folder}/bin:{folder}/{__package__}:{path}"
    changes["LOCKSTEP_ENVIRONMENT"] = changes[settings["folder_variable"]] = folder
    libraries = changes.get("LD_LIBRARY_PATH") or environ.get("LD_LIBRARY_PATH")
    # In an activated shell, the order that `[variables]` has made is meant.
    is_meant = environ.get("LOCKSTEP_VARIABLES", "") == settings.get("stamp") and any(
        name == "LD_LIBRARY_PATH" for name, _ in settings["variables"]
    )
    first = _unshadowed(folder, libraries) if libraries and not is_meant else []
    if first:
        changes["LD_LIBRARY_PATH"] = ":".join([*first, libraries or ""])
    environ.update(changes)
    changed = [*changes, *_hide_user_site()]
    if "variables" in settings:
        from . import manifest

        changed += manifest.apply(folder, settings)
    return any((name + "=").startswith(_READ_AT_START) for name in changed)


def _rebased(link: str, folder: str) -> "dict[str, str]":
    """An activated shell names the prefix, and a kernel's server an earlier generation."""
    active = os.environ.get("LOCKSTEP_ENVIRONMENT", "")
    if active != link and not is_generation(active, link):
        return {}
    return {
        name: ":".join(
            folder if part == active else part.replace(active + "/", folder + "/")
            for part in value.split(":")
        )
        for name, value in os.environ.items()
        if active + "/" in value or active in value.split(":")
    }


def _unshadowed(tree: str, inherited: str) -> "list[str]":
    """The folders that unshadowed_library_path, in install/tree/library_path.cpp, puts first."""
    try:
        libraries = _libraries_by_name(tree)
    except (OSError, IndexError):
        return []
    python_resists = _resists_library_path(f"{tree}/bin/python")
    first: list[str] = []
    for entry in inherited.split(":"):
        try:
            for name in sorted(libraries.keys() & os.listdir(entry or ".")):
                own = f"{tree}/{libraries.pop(name)}"
                is_condas = own == f"{tree}/lib" and python_resists
                if not (
                    own in first
                    or os.path.samefile(own, entry or ".")
                    or (is_condas and _resists_library_path(f"{own}/{name}"))
                ):
                    first.append(own)
        except OSError:
            continue
    return first


def _libraries_by_name(tree: str) -> "dict[str, str]":
    """Reads the directory index: a line, a count, then each folder's path and names."""
    with open(f"{tree}/.lockstep-outline", "rb") as file:
        data = file.read()
    place = data.find(b"\n") + 1

    def number() -> int:
        nonlocal place
        value = shift = 0
        while True:
            byte = data[place]
            place += 1
            value |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return value

    def text() -> bytes:
        nonlocal place
        size = number()
        place += size
        return data[place - size : place]

    libraries: dict[str, str] = {}
    for _ in range(number()):
        path, names = text(), text()
        if b".so" not in names or b"libcuda.so" in names or path.endswith(b"/stubs"):
            continue
        if path == b"lib" or b"/site-packages/" in path:
            for name in os.fsdecode(names).split("/"):
                stem, _, version = name.rpartition(".so")
                is_library = stem.startswith("lib") and not version.strip(".0123456789")
                if is_library and libraries.get(name, "lib") == "lib":
                    libraries[name] = os.fsdecode(path)
    return libraries


def _resists_library_path(path: str) -> bool:
    def field(data: bytes, start: int, size: int = 8) -> int:
        return int.from_bytes(data[start : start + size], "little")

    pt_dynamic, dt_rpath, dt_runpath = 2, 15, 29
    try:
        with open(path, "rb", 0) as file:
            head = file.read(256)
            if not head.startswith(b"\x7fELF"):
                signs = (b"GNU ld script", b"INPUT(", b"INPUT (", b"GROUP (")
                return any(sign in head for sign in signs)
            segments = os.pread(file.fileno(), 56 * field(head, 56, 2), field(head, 32))
            for start in range(0, len(segments), 56):
                if field(segments, start, 4) == pt_dynamic:
                    size = min(field(segments, start + 32), 8192)
                    entries = os.pread(file.fileno(), size, field(segments, start + 8))
                    tags = {field(entries, entry) for entry in range(0, len(entries), 16)}
                    return dt_rpath in tags and dt_runpath not in tags
    except (OSError, OverflowError):
        pass
    return False


def _hide_user_site() -> "list[str]":
    """Names the variable if that comes too late, since the user's .pth files have been read."""
    import site

    os.environ["PYTHONNOUSERSITE"] = "1"
    own = site.USER_SITE if site.ENABLE_USER_SITE else None
    site.ENABLE_USER_SITE = False
    if own is None or own not in sys.path:
        return []
    sys.path.remove(own)
    return ["PYTHONNOUSERSITE"] if any(name.endswith(".pth") for name in os.listdir(own)) else []
