"""Gives a Python that `lockstep run` did not start the variables of its generation."""

import os
import sys

from . import is_generation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The loader, the C library and Python have read these by now.
_READ_AT_START = ("LD_", "MALLOC_", "GLIBC_", "LC_", "LANG=", "TZ=", "PYTHON")


def activate(link: str, folder: str, settings: "dict[str, Any]") -> None:
    environ = os.environ
    changes = _rebased(link, folder)
    path = changes.get("PATH") or environ.get("PATH") or "/usr/bin:/bin"
    earlier, found, _ = f":{path}:".partition(f":{folder}/bin:")
    if not found or any(os.path.exists(f"{each}/python") for each in earlier.split(":") if each):
        changes["PATH"] = f"{folder}/bin:{path}"
    changes["LOCKSTEP_ENVIRONMENT"] = changes[settings["folder_variable"]] = folder
    environ.update(changes)
    changed = [*changes, *_hide_user_site()]
    if "variables" in settings or "pins" in settings:
        from . import manifest

        changed += manifest.apply(folder, settings)
    if any((name + "=").startswith(_READ_AT_START) for name in changed):
        from . import choice

        choice.restart(folder, link)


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
