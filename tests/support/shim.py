"""Faults in the file system, through a library that is preloaded into lockstep alone.

    project.run("sync", env=shim(fail={"flock": errno.ENOLCK, "link": errno.EPERM}))
    project.run("sync", env=shim(own_device=project.cache))    # EXDEV into and out of that folder
    project.run("sync", env=shim(log=log)); calls(log)         # [("mkdir", "/path"), ...]
    project.run("sync", env=shim(signal_at=40), expect=-9)     # just before the 40th such call
    project.run("sync", env=shim(full_at=40), expect=2)        # ENOSPC from the 40th on
    project.run("sync", env=shim(shared=True))                 # every path seems to lie on NFS

The calls are create, write, fsync, syncfs, mkdir, symlink, link, rename, remove, chmod and touch.
`flock` can fail too, but is not counted.
"""

import atexit
import functools
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import pytest

from tests.support.project import PROGRAM


def c_compiler() -> str | None:
    cache = Path(os.environ.get("LOCKSTEP_BUILD_DIR") or PROGRAM.parent) / "CMakeCache.txt"
    built_with = re.search(
        r"^CMAKE_CXX_COMPILER:\w+=(.+)$", cache.read_text() if cache.exists() else "", re.MULTILINE
    )
    return built_with[1] if built_with else shutil.which("cc")


def shared_library(path: Path, source: str, *flags: str) -> bytes:
    """Compiles C code to `path`, and gives the file's bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    command = [c_compiler() or "cc", "-x", "c", "-", "-shared", "-fPIC", "-o", str(path), *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return path.read_bytes()


@functools.cache
def _library() -> Path:
    compiler = c_compiler()
    if compiler is None:
        pytest.skip("no C compiler for the file system shim")
    folder = Path(tempfile.mkdtemp(prefix="lockstep-shim-"))
    atexit.register(shutil.rmtree, folder)
    source, library = Path(__file__).with_suffix(".c"), folder / "shim.so"
    flags = ["-shared", "-fPIC", "-Wl,--as-needed", "-ldl"]
    subprocess.run([compiler, "-x", "c", source, "-o", library, *flags], check=True)
    return library


def shim(
    *,
    fail: Mapping[str, int] | None = None,
    own_device: Path | None = None,
    log: Path | None = None,
    signal_at: int = 0,
    send: signal.Signals = signal.SIGKILL,
    full_at: int = 0,
    shared: bool = False,
) -> dict[str, str | Path | None]:
    """The variables to pass as `env`."""
    return {
        "LD_PRELOAD": _library(),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
        "SHIM_FAIL": "".join(f" {call}={error}" for call, error in (fail or {}).items()),
        "SHIM_OWN_DEVICE": own_device,
        "SHIM_LOG": log,
        "SHIM_SIGNAL_AT": str(signal_at),
        "SHIM_SIGNAL": str(int(send)),
        "SHIM_FULL_AT": str(full_at),
        "SHIM_SHARED": str(int(shared)),
    }


def calls(log: Path) -> list[tuple[str, str]]:
    """Each logged call with the path that it was about to change."""
    lines = log.read_text().splitlines()
    return [(call, path) for call, _, path in (line.partition(" ") for line in lines)]
