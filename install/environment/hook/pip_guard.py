"""Keeps pip from changing the environment, and says what to run instead.

The command line is all that is looked at, so `import pip` tells the truth to tools that ask.
"""

import os
import sys

from . import stop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

# With one of these, pip leaves this environment alone.
_HARMLESS = {"-t", "--target", "--prefix", "--root", "--python", "--dry-run", "-h", "--help"}
_FILES = {"-r", "--requirement"}
_EDITABLE = {"-e", "--editable"}
_WITH_VALUE = (
    "-C -c -f -i --abi --cache-dir --cert --client-cert --config-settings --constraint "
    "--exists-action --extra-index-url --find-links --group --implementation --index-url --log "
    "--no-binary --only-binary --platform --progress-bar --proxy --python-version --report "
    "--retries --root-user-action --src --timeout --trusted-host --upgrade-strategy "
    "--use-deprecated --use-feature"
)


def check(argv: "list[str]") -> None:
    """`argv` is that of a module or of pip's script. Returns unless it would change packages."""
    program = _module(argv) if argv[0] == "-m" else "pip"
    if program not in ("pip", "ensurepip"):
        return
    options = {word.partition("=")[0] for word in argv[1:]}
    is_harmless = bool(options & _HARMLESS)
    if program == "ensurepip":
        if not is_harmless and "--version" not in options:
            _refuse(["lockstep add pip"])
        return
    names, files, folders = _operands(argv[1:])
    verb = {"install": "add", "uninstall": "remove"}.get(names[0] if names else "")
    if verb and not is_harmless:
        lines = [f"lockstep import {file}" for file in files if verb == "add"]
        lines += [f"lockstep add -e {folder}" for folder in folders]
        if names[1:] or not lines:
            lines.append(f"lockstep {verb} {' '.join(names[1:]) or 'NAME'}")
        elif not folders:
            lines.append("lockstep lock && lockstep sync")
        _refuse(lines)
    sys.meta_path.append(_MissingPip())


class _MissingPip:
    """The last finder, which is asked only for what no other has."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pip":
            stop(
                "this environment has no pip",
                "lockstep installs its packages",
                "use `lockstep add`, `lockstep remove` and `lockstep list`; "
                "if a tool needs pip itself, run `lockstep add pip`",
                status=1,
            )


def _module(argv: "list[str]") -> str:
    """The name after `-m`, which Python has left out of `argv`."""
    try:
        with open("/proc/self/cmdline", "rb") as file:
            words = os.fsdecode(file.read()).split("\0")[:-1]
    except OSError:
        return ""
    word = words[-len(argv)] if len(words) > len(argv) else ""
    return word.partition("m")[2] if word.startswith("-") else word


def _operands(arguments: "list[str]") -> "tuple[list[str], list[str], list[str]]":
    """The command with its packages, the requirements files and the editable folders."""
    names: list[str] = []
    files: list[str] = []
    folders: list[str] = []
    words = iter(arguments)
    for word in words:
        option, _, value = word.partition("=")
        if word[:1] == "-" and word[:2] != "--":
            # Short options may be joined to each other and to a value, as in `-qrneeds.txt`.
            letters = word[1:].lstrip("IUqvy")
            option, value = "-" + letters[:1], letters[1:]
        if not word.startswith("-"):
            names.append(_shown(word))
        elif option in _FILES | _EDITABLE:
            (files if option in _FILES else folders).append(_shown(value or next(words, "")))
        elif option in _WITH_VALUE.split() and not value:
            next(words, "")
    return names, files, folders


def _shown(word: str) -> str:
    """For a shell. A login or a query may be a secret, and a notebook saves what is printed."""
    import shlex

    _, is_address, rest = word.partition("://")
    if is_address and ("@" in rest.partition("/")[0] or "?" in rest):
        return "URL"
    return shlex.quote(word)


def _refuse(lines: "list[str]") -> "NoReturn":
    then = ", then restart the kernel" if "JPY_PARENT_PID" in os.environ else ""
    stop(
        "pip cannot change an environment that lockstep manages",
        "the lock would not know of the change, and a later sync would undo it",
        f"run `{' && '.join(lines)}` in the project's folder{then}",
        status=1,
    )
