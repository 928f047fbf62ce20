"""What starting and installing ask of a shared file system, and the goal of each row.

Each tool's cache and project lie on the stand-in of tests/support/shared_fs, which is mounted
afresh for each command, as on a node that has seen none of them.
"""

import itertools
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.peers import CONDA_SET, MODEL_SET, PYTHON, BenchError
from bench.peers.measure import Command
from bench.peers.rows import CONDA_SPECS, compare, scene
from bench.peers.tools import Lockstep, Micromamba, Pixi, Setting, Tool, Uv
from tests.support.shared_fs import SharedFileSystem, Trips, why_unusable

TRIP_DELAY = 0.0005
RANKS = 8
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
START_RANKS = f"""for rank in $(seq 0 {RANKS - 1}); do "$@" & all="$all $!"; done
    for job in $all; do wait "$job" || exit; done"""

_job_numbers = itertools.count(1)


@dataclass
class Visit:
    """One tool's part in a row. `prepare` sets the scene before each run, and does not count."""

    name: str
    home: Path
    command: Command
    prepare: Callable[[], None] = lambda: None
    delay: float = 0
    is_job: bool = False
    runs: list[Trips] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def measure(self) -> None:
        self.prepare()
        os.sync()
        job = {"SLURM_JOB_ID": str(next(_job_numbers))} if self.is_job else {}
        command = replace(self.command, variables=self.command.variables | job)
        log = self.home.with_name("trips.log")
        started = time.perf_counter()
        command.run(*SharedFileSystem(self.home, self.delay).command(log))
        self.seconds.append(time.perf_counter() - started)
        self.runs.append(Trips.read(log))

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


@dataclass
class Goal:
    """`is_met` gets the row's first visit, which is lockstep's, and its second."""

    words: str
    is_met: Callable[[Visit, Visit], bool]


def most_trips(most: int) -> Goal:
    return Goal(f"{most} trips", lambda ours, _: ours.trips <= most)


PEERS_TRIPS = Goal("pixi's trips", lambda ours, peer: ours.trips <= peer.trips)
START_GOALS = [
    PEERS_TRIPS,
    Goal("pixi's CPU time", lambda ours, peer: ours.cpu <= peer.cpu),
    Goal("no bytecode written", lambda ours, _: not ours.bytecode_written),
]
JOB_GOALS = [
    most_trips(150),
    Goal("0.6 of pixi's time", lambda ours, peer: ours.elapsed <= 0.6 * peer.elapsed),
]
RANK_GOAL = Goal("1.5 of one rank's bytes", lambda ours, one: ours.megabytes <= 1.5 * one.megabytes)


@dataclass
class ClusterRow:
    work: str
    visits: list[Visit]
    goals: Sequence[Goal]
    check: Callable[[], str]
    rounds: int = 3

    def measure(self, rounds: int) -> None:
        for turn in range(rounds):
            for visit in self.visits if turn % 2 else reversed(self.visits):
                visit.measure()

    def misses(self) -> list[Goal]:
        return [goal for goal in self.goals if not goal.is_met(*self.visits[:2])]


class User:
    """A tool's project. Nothing is locked or installed until a row that is measured needs it."""

    def __init__(self, tool: Tool, lock: Callable[[], object], install: str) -> None:
        self.tool = tool
        local_home = str(tool.setting.work / "homes" / tool.name)
        tool.variables |= {name: local_home for name in tool.variables if name.endswith("HOME")}
        self.install = tool.command(install)
        self.python = tool.project / tool.environment / "bin/python"
        self._lock: Callable[[], object] | None = lock
        self._started: set[str] = set()
        (tool.project / "step.py").write_text(STEP)
        (tool.project / "model_step.py").write_text(MODEL_STEP)

    def visit(self, command: Command, prepare: Callable[[], None], note: str = "") -> Visit:
        return Visit(self.tool.name + note, self.tool.home, command, prepare)

    def start(self, script: str, by_path: bool = False) -> Command:
        if by_path:
            return Command([self.python, script], self.tool.project, self.tool.variables)
        return self.tool.command("run", "python", script)

    def on_the_cluster(self, command: Command) -> None:
        """A tool may install or start otherwise where it sees a shared file system."""
        command.run(*SharedFileSystem(self.tool.home).command(Path(os.devnull)))

    def empty(self) -> None:
        if self._lock:
            self._lock()
        self._lock = None
        self._started.clear()
        self.tool.uninstall()

    def ready(self) -> None:
        if not self.python.exists():
            self.empty()
            self.on_the_cluster(self.install)

    def idle(self) -> Visit:
        def prepare() -> None:
            self.ready()
            # Every mount has this machine's name, but a fresh node has not marked its use yet.
            for mark in self.tool.project.glob(".lockstep/.*.lockstep/uses/*+*"):
                mark.unlink()

        return self.visit(self.tool.command("run", "true"), prepare)

    def first(self, script: str, by_path: bool) -> Visit:
        return self.visit(self.start(script, by_path), scene(self.empty, self.ready), ", first")

    def later(self, script: str, by_path: bool = False) -> Visit:
        def prepare() -> None:
            self.ready()
            if script not in self._started:
                self.on_the_cluster(self.start(script))
                self._started.add(script)

        return self.visit(self.start(script, by_path), prepare, ", later")


def packed(setting: Setting, source: User) -> Visit:
    """conda-pack's archive of an environment, which each job unpacks on its node."""
    home, node = setting.work / "conda-pack", setting.work / "node"
    setting.remove(home)
    home.mkdir()
    variables = source.tool.variables

    def prepare() -> None:
        if not (home / "env.tar.gz").exists():
            source.later("step.py").prepare()
            prefix = source.python.parents[1]
            words = ["--quiet", "--n-threads=-1", f"--prefix={prefix}", "--output=env.tar.gz"]
            Command([setting.tools / "conda-pack", *words], home, variables).run()
            (home / "step.py").write_text(STEP)
        setting.remove(node)
        node.mkdir()

    script = 'tar -xzf env.tar.gz -C "$1" && . "$1/bin/activate" && conda-unpack && python step.py'
    command = Command(["bash", "-c", script, "bash", node], home, variables)
    return Visit("conda-pack", home, command, prepare)


def rows_of_set(
    name: str, users: Sequence[User], scripts: dict[str, str], packs: Sequence[Visit] = ()
) -> Iterator[ClusterRow]:
    """`users` begins with lockstep and pixi."""
    ours, *peers = users

    def row(work: str, visits: list[Visit], goals: Sequence[Goal], rounds: int = 3) -> ClusterRow:
        def check() -> str:
            theirs = {p.tool.name: p.tool.installed() for p in peers if p.python.exists()}
            return compare(ours.tool.installed(), theirs, strict=False)

        return ClusterRow(f"{work}, {name}", visits, goals, check, rounds)

    cold = [user.visit(user.install, scene(user.empty, user.tool.forget)) for user in users]
    yield row("A cold `sync`", cold, [PEERS_TRIPS], rounds=1)
    yield row("`run true`", [user.idle() for user in users], [most_trips(30)])
    for (script, work), by_path in itertools.product(scripts.items(), (False, True)):
        work = f"{work} {'by the path' if by_path else 'through `run`'}"
        first = [user.first(script, by_path) for user in users]
        first.insert(1, peers[0].later(script, by_path))
        yield row(f"{work}, first", first, START_GOALS)
        yield row(f"{work}, later", [user.later(script, by_path) for user in users], START_GOALS)
    jobs = [*(user.later("step.py") for user in users), *packs]
    jobs = [replace(visit, delay=TRIP_DELAY, is_job=True) for visit in jobs]
    yield row(f"One step in a job, {TRIP_DELAY * 1000} ms a trip", jobs, JOB_GOALS)
    one, ranks = (replace(ours.later("step.py"), is_job=True) for _ in range(2))
    ranks.command = replace(one.command, words=["sh", "-c", START_RANKS, "sh", *one.command.words])
    ranks.name, one.name = f"{RANKS} ranks", "one rank"
    yield row(f"One step in a job, {RANKS} ranks", [ranks, one], [RANK_GOAL], rounds=1)


def locking(tool: Tool, install: str) -> User:
    return User(tool, tool.command("lock").run, install)


def uv_with_own_python(setting: Setting) -> User:
    """Its interpreter lies on the shared file system too, as the others' does."""
    uv = Uv(setting)
    uv.variables["UV_PYTHON"] = str(uv.home / "python/bin/python")

    def lock() -> None:
        Micromamba(setting).create(f"python={PYTHON}", prefix=uv.home / "python").run()
        uv.make_project(MODEL_SET)

    return User(uv, lock, "sync")


def cluster_rows(setting: Setting) -> Iterator[ClusterRow]:
    if reason := why_unusable():
        raise BenchError(f"the part `cluster` needs FUSE: {reason}")
    pixi = locking(Pixi(setting, CONDA_SPECS), "install")
    users = [locking(Lockstep(setting, conda=[CONDA_SET]), "sync"), pixi]
    yield from rows_of_set("conda set", users, {"step.py": "One step"}, [packed(setting, pixi)])
    users = [
        locking(Lockstep(setting, pypi=MODEL_SET, **{"torch-backend": "pypi"}), "sync"),
        locking(Pixi(setting, [f"python={PYTHON}"], MODEL_SET), "install"),
        uv_with_own_python(setting),
    ]
    scripts = {"step.py": "One step", "model_step.py": "A step of transformers"}
    yield from rows_of_set("CUDA wheels", users, scripts)
