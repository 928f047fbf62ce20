"""Applies the manifest's `[variables]` and the pins of strict numerics."""

import os

from . import stop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NUMERICAL_LIBRARIES = (b"/libopenblas", b"/libscipy_openblas", b"/libmkl", b"/libtorch", b"omp.so")


def apply(folder: str, settings: "dict[str, Any]") -> "list[str]":
    """Gives the names that have changed."""
    environ = os.environ
    before = dict(environ)
    # An activated shell has them already, and its user may have overridden one since.
    if "variables" in settings and environ.get("LOCKSTEP_VARIABLES") != settings["stamp"]:
        for name, parts in settings["variables"]:
            environ[name] = _evaluate(name, parts, folder)
        environ["LOCKSTEP_VARIABLES"] = settings["stamp"]
    pins = settings.get("pins", {})
    late = [name for name, value in pins.items() if before.get(name) != value]
    for name, value in pins.items():
        if value is None:
            environ.pop(name, None)
        else:
            environ[name] = value
    if pins:
        _check_pins(late, settings["cpu_signs"])
    return [name for name, value in environ.items() if before.get(name) != value]


def _evaluate(variable: str, parts: "list[Any]", folder: str) -> str:
    """As `evaluate` in lockfiles/spec/variable_template.cpp."""
    text = ""
    for name, before, after, fallback, otherwise in parts:
        value = folder if name == "PREFIX" else os.environ.get(name)
        if value:
            text += before + value + after
        elif fallback is not None:
            text += fallback
        elif otherwise:
            text += _evaluate(variable, otherwise, folder)
        elif value is None:
            stop(
                f"the variable `{name}` is not set",
                f"`{variable}` in lockstep's `[variables]` is made from it",
                f"set it with `export {name}=...`, or give it a default in the manifest, "
                f"as in `${{{name}:-default}}`",
            )
    return text


def _check_pins(late: "list[str]", cpu_signs: "list[str]") -> None:
    summary = 'lockstep cannot keep `numerics = "strict"` in this program'
    try:
        with open("/proc/cpuinfo", "rb", 0) as file:
            cpu = file.read(4096).decode("latin-1")
        with open("/proc/self/maps", "rb") as file:
            maps = file.read() if late else b""
    except OSError:
        return
    if cpu_signs and not any(sign in cpu for sign in cpu_signs):
        stop(
            summary,
            f"this machine's CPU is too old: it lacks {cpu_signs[0].upper()}",
            'use a newer node, or set `numerics = "native"` for this target',
        )
    if any(library in maps for library in _NUMERICAL_LIBRARIES):
        stop(
            summary,
            "a numerical library was loaded before its settings could be made",
            "start the program with `lockstep run`",
        )
