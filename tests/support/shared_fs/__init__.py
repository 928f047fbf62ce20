"""A stand-in for a cluster's shared file system, which counts trips and can delay them.

    shared = SharedFileSystem(project.root.parent)        # skips the test where FUSE is unusable
    result, trips = shared.run(project, "run", "true")    # lockstep, on a fresh node
    result, trips = shared.run(project, "-c", "", program=project.prefix() / "bin/python")
    assert len(trips) <= 30, trips.profile()
    subprocess.run([*shared.command(log), "ls"]); Trips.read(log)     # any command

A command sees the folder's own files at their own paths, through a FUSE mount that nothing else
sees. Each command gets a fresh mount, whose client caches everything, and so does not notice what
is changed from outside meanwhile. Commands that run at once are nodes that share `flock`.

A trip is a lookup, open, listing, change or non-sequential read that reaches the server:

    lookup        of a name that the client has not met, present or absent
    open, list    of a file; of a folder
    read          one that begins neither at the start nor where that open file's last one ended
    write         an open file's first, and one that does not begin where its last one ended
    create, mkdir, symlink, link, rename, remove, chmod, chown, utimes, truncate, fsync

`readlink`, `flock`, `statfs`, `getattr` and a repeated lookup of a name that is present are no
trips, and are counted apart in `Trips.others`.
"""

import functools
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from tests.support.project import ROOT, Project, Result
from tests.support.shim import c_compiler


class Trip(NamedTuple):
    kind: str
    path: str  # relative to the shared folder


@dataclass
class Trips:
    """What one command asked of the server, in order."""

    made: list[Trip] = field(default_factory=list)
    bytes_by_path: Counter[str] = field(default_factory=Counter)
    others: Counter[str] = field(default_factory=Counter)
    cpu_seconds: float = 0  # of the command and the children that it waited for, not the server

    @classmethod
    def read(cls, log: Path) -> "Trips":
        trips = cls()
        for record in os.fsdecode(log.read_bytes()).split("\0")[:-1]:
            kind, number, path = record.split(" ", 2)
            if kind == "cpu":
                trips.cpu_seconds = int(number) / 1e6
            elif kind == "other":
                trips.others[path] += 1
            elif kind == "bytes":
                trips.bytes_by_path[path.removeprefix("./")] += int(number)
            else:
                trips.made.append(Trip(kind, path.removeprefix("./")))
        return trips

    def __len__(self) -> int:
        return len(self.made)

    @property
    def bytes_read(self) -> int:
        return sum(self.bytes_by_path.values())

    def by_kind(self) -> Counter[str]:
        return Counter(trip.kind for trip in self.made)

    def by_path(self, *kinds: str, depth: int | None = None) -> Counter[str]:
        """Of these kinds, or of all. With a depth, by the folders that many levels down."""
        paths = (trip.path for trip in self.made if not kinds or trip.kind in kinds)
        return Counter("/".join(path.split("/")[:depth]) for path in paths)

    def profile(self, depth: int | None = None, most: int = 40) -> str:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.by_kind().most_common())
        paths = self.by_path(depth=depth).most_common(most)
        others = ", ".join(f"{count:,} {kind}" for kind, count in self.others.most_common())
        heading = [f"{len(self):,} trips: {kinds}", f"other requests: {others or 'none'}"]
        return "\n".join([*heading, *(f"{count:8,} {path}" for path, count in paths)])


@functools.cache
def _server() -> Path:
    """Compiled once for each version of its source, into the build folder."""
    source = Path(__file__).with_name("main.cpp")
    text = b"".join(file.read_bytes() for file in sorted(source.parent.glob("*.?pp")))
    folder = Path(os.environ.get("LOCKSTEP_BUILD_DIR") or ROOT / "build")
    program = folder / f"shared-fs-{hashlib.sha256(text).hexdigest()[:12]}"
    if not program.exists():
        folder.mkdir(parents=True, exist_ok=True)
        draft = program.with_suffix(f".{os.getpid()}")
        flags = ["-std=c++20", "-O1", "-pthread", "-lstdc++"]
        subprocess.run([c_compiler() or "cc", source, "-o", draft, *flags], check=True)
        draft.rename(program)
    return program


@functools.cache
def why_unusable() -> str | None:
    """Why this machine cannot run the stand-in, if it cannot."""
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        return "/dev/fuse cannot be opened"
    if c_compiler() is None:
        return "there is no compiler for its server"
    with tempfile.TemporaryDirectory() as folder:
        trial = [str(_server()), folder, os.devnull, "0", shutil.which("true") or "true"]
        done = subprocess.run(trial, capture_output=True, text=True)
    return done.stderr.strip() if done.returncode else None


class SharedFileSystem:
    def __init__(self, folder: Path, delay: float = 0) -> None:
        """`delay` is the seconds that each trip takes."""
        if reason := why_unusable():
            pytest.skip(f"no stand-in for a shared file system: {reason}")
        self.folder = folder.resolve()
        self.delay = delay

    def command(self, log: Path) -> list[str]:
        """The words to put before a command. `log` is whole once that has ended."""
        return [str(_server()), str(self.folder), str(log), str(round(self.delay * 1e6))]

    def run(
        self, project: Project, *args: str | Path, program: Path | None = None, **options: Any
    ) -> tuple[Result, Trips]:
        """As `project.run`, which takes the options; or another `program` in the same way."""
        __tracebackhide__ = True
        lockstep = project.program
        own = [] if options.pop("config", False) else ["--no-config"]
        with tempfile.NamedTemporaryFile(prefix="trips-") as log:
            server, *words = self.command(Path(log.name))
            project.program = Path(server)
            try:
                start = [program] if program else [lockstep, *own]
                result = project.run(*words, *start, *args, config=True, **options)
            finally:
                project.program = lockstep
            return result, Trips.read(Path(log.name))
