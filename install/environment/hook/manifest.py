"""Applies the manifest's `[variables]`."""

import os

from . import stop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def apply(folder: str, settings: "dict[str, Any]") -> "list[str]":
    """Gives the names that have changed."""
    environ = os.environ
    before = dict(environ)
    # An activated shell has them already, and its user may have overridden one since.
    if environ.get("LOCKSTEP_VARIABLES") != settings["stamp"]:
        for name, parts in settings["variables"]:
            environ[name] = _evaluate(name, parts, folder)
        environ["LOCKSTEP_VARIABLES"] = settings["stamp"]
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
