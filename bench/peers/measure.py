"""Runs commands in turn, and keeps their times, peak memory and request counts."""

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.peers import BenchError


@dataclass
class Command:
    words: Sequence[str | Path]
    folder: Path
    variables: dict[str, str]
    status: int = 0  # the one that it is to end with

    def run(self, *before: str | Path) -> str:
        """What it prints: its errors, if it is meant to fail."""
        words = [str(word) for word in (*before, *self.words)]
        done = subprocess.run(
            words,
            cwd=self.folder,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode != self.status:
            ending = f"ended with status {done.returncode} in {self.folder}"
            raise BenchError(f"`{' '.join(words)}` {ending}:\n{done.stderr[-3000:]}")
        return done.stderr if self.status else done.stdout


@dataclass
class Entry:
    """One tool's part in a row. `prepare` sets the scene before each run, and is not timed."""

    tool: str
    command: Command
    prepare: Callable[[], None] = lambda: None
    seconds: list[float] = field(default_factory=list)
    megabytes: float = 0
    requests: list[str] = field(default_factory=list)  # their paths

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


@dataclass
class Meter:
    tools: Path
    request_log: Path
    mirror: Path
    scratch: Path

    def measure(self, entries: Sequence[Entry], rounds: int) -> None:
        """A first round counts memory and requests, since that would slow a timed one."""
        for entry in entries:
            self._count(entry)
        for turn in range(rounds):
            for entry in entries if turn % 2 else reversed(entries):
                self._settle(entry)
                started = time.perf_counter()
                entry.command.run()
                entry.seconds.append(time.perf_counter() - started)

    def _settle(self, entry: Entry) -> None:
        entry.prepare()
        # Otherwise one tool would pay for writing out what the other left in memory.
        os.sync()
        # A real server does not wait for the disk to which its client writes.
        for path in set(entry.requests):
            if (served := self.mirror / path.lstrip("/")).is_file():
                with served.open("rb") as file, open(os.devnull, "wb") as nowhere:
                    shutil.copyfileobj(file, nowhere, 1 << 20)

    def _count(self, entry: Entry) -> None:
        self._settle(entry)
        start = self.request_log.stat().st_size
        peak = self.scratch / "peak"
        entry.command.run(self.tools / "time", "--quiet", "--format=%M", f"--output={peak}")
        entry.megabytes = int(peak.read_text()) * 1024 / 1e6
        time.sleep(0.1)  # The server logs a request after it has answered.
        with self.request_log.open("rb") as log:
            log.seek(start)
            entry.requests = [line.split(" ", 3)[3] for line in log.read().decode().splitlines()]
