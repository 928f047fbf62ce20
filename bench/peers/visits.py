"""Runs a tool's command as a fresh node would, and keeps what it asked of the shared file system.

Each tool's cache and project lie on the stand-in of tests/support/shared_fs, which is mounted
afresh for each command. Each command also gets an empty TMPDIR on the local disk.
"""

import itertools
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.peers.measure import Command
from bench.peers.rows import scene
from bench.peers.tools import Tool
from tests.support.shared_fs import SharedFileSystem, Trips

TRIP_DELAY = 0.0005
STEP = """
import torch
from torch import nn
model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(144, 2))
optimizer = torch.optim.AdamW(model.parameters())
nn.functional.cross_entropy(model(torch.randn(2, 1, 8, 8)), torch.tensor([0, 1])).backward()
optimizer.step()
"""
MODEL_STEP = """
import torch
from transformers import AutoModelForCausalLM, GPT2Config
config = GPT2Config(vocab_size=64, n_positions=16, n_embd=16, n_layer=1, n_head=2)
model = AutoModelForCausalLM.from_config(config)
optimizer = torch.optim.AdamW(model.parameters())
tokens = torch.randint(64, (2, 8))
model(tokens, labels=tokens).loss.backward()
optimizer.step()
"""
SCRIPTS = {"step.py": STEP, "model_step.py": MODEL_STEP}

_job_numbers = itertools.count(1)


def paths_in(folder: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        yield from (os.path.join(parent, name) for name in (*folders, *files))


@dataclass
class Visit:
    """One tool's part in a row. `prepare` sets the scene before each run, and does not count."""

    name: str
    tool: Tool
    command: Command
    prepare: Callable[[], None] = lambda: None
    is_job: bool = False
    filled: Sequence[Path] = ()  # the folders whose inodes are counted afterwards
    runs: list[Trips] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    inodes: int = 0

    def measure(self) -> None:
        self.prepare()
        setting = self.tool.setting
        node, log = setting.work / "node", setting.work / "trips.log"
        node.mkdir()
        own = {"TMPDIR": str(node)}
        if self.is_job:
            own["SLURM_JOB_ID"] = str(next(_job_numbers))
        command = replace(self.command, variables=self.command.variables | own)
        shared = SharedFileSystem(self.tool.home, TRIP_DELAY if self.is_job else 0).command(log)
        os.sync()
        started = time.perf_counter()
        try:
            command.run(*shared)
            self.seconds.append(time.perf_counter() - started)
        finally:
            setting.remove(node)
        self.runs.append(Trips.read(log))
        self.inodes = len({os.lstat(path).st_ino for top in self.filled for path in paths_in(top)})

    def median(self, figure: Callable[[Trips], float]) -> float:
        return statistics.median(map(figure, self.runs))

    @property
    def trips(self) -> float:
        return self.median(len)

    @property
    def cpu(self) -> float:
        return self.median(lambda run: run.cpu_seconds)

    @property
    def megabytes(self) -> float:
        return self.median(lambda run: run.bytes_read / 1e6)

    @property
    def elapsed(self) -> float:
        return statistics.median(self.seconds)

    @property
    def bytecode_written(self) -> int:
        made = (trip for run in self.runs for trip in run.made)
        return sum(trip.kind == "create" and ".pyc" in trip.path for trip in made)


class User:
    """A tool's project. It is installed once, when the first row that is measured needs it."""

    def __init__(self, tool: Tool, install: str, lock: Callable[[], object] | None = None) -> None:
        self.tool = tool
        local_home = str(tool.setting.work / "homes" / tool.name)
        tool.variables |= {name: local_home for name in tool.variables if name.endswith("HOME")}
        self.python = tool.project / tool.environment / "bin/python"
        self._install = tool.command(install)
        self._lock: Callable[[], object] | None = lock or tool.command("lock").run
        self._installed: set[str] = set()  # the project's paths before any start
        self._started: set[str] = set()
        for name, text in SCRIPTS.items():
            (tool.project / name).write_text(text)

    def lock(self) -> None:
        if self._lock:
            self._lock()
        self._lock = None

    def ready(self) -> None:
        if not self.python.exists():
            self.lock()
            self._on_the_cluster(self._install)
        self._installed = self._installed or set(paths_in(self.tool.project))

    def cold(self) -> Visit:
        """The other visits use what this installs, so it goes first."""
        tool = self.tool
        filled = [tool.cache, tool.project / Path(tool.environment).parts[0]]
        prepare = scene(self.lock, tool.uninstall, tool.forget)
        return Visit(tool.name, tool, self._install, prepare, filled=filled)

    def idle(self) -> Visit:
        def prepare() -> None:
            self.ready()
            # Every mount has this machine's name, but a fresh node has not marked its use yet.
            for mark in self.tool.project.glob(".lockstep/.*.lockstep/uses/*+*"):
                mark.unlink()

        return Visit(self.tool.name, self.tool, self.tool.command("run", "true"), prepare)

    def start(
        self, script: str, after: str | None, by_path: bool = False, is_job: bool = False
    ) -> Visit:
        """`after` is the script that has been started before. With None, nothing has."""

        def prepare() -> None:
            self.ready()
            if after != script and self._started - {after}:
                self._forget_starts()
            if after and after not in self._started:
                self._on_the_cluster(self.tool.command("run", "python", after))
            self._started |= {script, after or script}

        command = self.tool.command("run", "python", script)
        if by_path:
            command = replace(command, words=[self.python, script])
        return Visit(self.tool.name, self.tool, command, prepare, is_job)

    def later(self, script: str, by_path: bool = False, is_job: bool = False) -> Visit:
        return self.start(script, script, by_path, is_job)

    def _forget_starts(self) -> None:
        """Deletes all that starts have added to the project, which is quicker than installing."""
        for path in sorted(set(paths_in(self.tool.project)) - self._installed, reverse=True):
            (os.rmdir if os.path.isdir(path) and not os.path.islink(path) else os.unlink)(path)
        self._started.clear()

    def _on_the_cluster(self, command: Command) -> None:
        """A tool may install or start otherwise where it sees a shared file system."""
        Visit(self.tool.name, self.tool, command).measure()
