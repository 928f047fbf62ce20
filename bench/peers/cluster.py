"""What starting and installing ask of a shared file system, and the goal of each row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench.peers import CONDA_SET, MODEL_SET, PYTHON, BenchError
from bench.peers.measure import Command
from bench.peers.rows import CONDA_SPECS, compare
from bench.peers.tools import Lockstep, Micromamba, Pixi, Setting, Uv
from bench.peers.visits import STEP, User, Visit
from tests.support.shared_fs import why_unusable

RANKS = 8
START_RANKS = f"""for rank in $(seq 0 {RANKS - 1}); do "$@" & all="$all $!"; done
    for job in $all; do wait "$job" || exit; done"""
# What one node does for a submitted job: the steps of its script, without the last line's `main`.
SUBMITTED = """source <(sed '$d' lockstep-jobs/2/main/job.sh); SLURMD_NODENAME=node
    mkdir -p "$work/node" && cp "$held" "$work/pack" && step_install && step_command &&
    discard "$work"
"""


@dataclass
class Goal:
    """`is_met` gets the row's first visit, which is lockstep's, and its second."""

    words: str
    is_met: Callable[[Visit, Visit], bool]


def most_trips(most: int) -> Goal:
    return Goal(f"{most:,} trips", lambda ours, _: ours.trips <= most)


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
SINGLE_FILE_GOALS = [most_trips(1000), Goal("100 inodes", lambda ours, _: ours.inodes <= 100)]
SUBMIT_GOAL = Goal("0.6 of its CPU time", lambda ours, previous: ours.cpu <= 0.6 * previous.cpu)


@dataclass
class ClusterRow:
    work: str
    visits: list[Visit]
    goals: Sequence[Goal]
    rounds: int
    check: Callable[[], str] = lambda: ""

    def measure(self, rounds: int) -> None:
        """A visit that an earlier row has measured keeps its runs."""
        for turn in range(rounds):
            for visit in self.visits if turn % 2 else reversed(self.visits):
                if len(visit.runs) <= turn:
                    visit.measure()

    def misses(self) -> list[Goal]:
        pair = self.visits[:2]
        return [goal for goal in self.goals if not goal.is_met(pair[0], pair[-1])]


def packed(source: User) -> Visit:
    """conda-pack's archive of an environment, which each job unpacks on its node."""
    tool = source.tool
    archive = tool.home / "env.tar.gz"

    def prepare() -> None:
        if not archive.exists():
            source.later("step.py").prepare()
            words = ["--quiet", "--n-threads=-1", f"--prefix={source.python.parents[1]}"]
            program = tool.setting.tools / "conda-pack"
            Command([program, *words, f"--output={archive}"], tool.home, tool.variables).run()

    script = 'cd "$TMPDIR" && tar -xzf "$1" && . bin/activate && conda-unpack && python -c "$2"'
    command = Command(["bash", "-c", script, "bash", archive, STEP], tool.home, tool.variables)
    return Visit("conda-pack", tool, command, prepare, is_job=True)


def submitted(name: str, user: User) -> Visit:
    """A node's work for the second `submit` of one lock. `sbatch` only gives a job's number."""
    tool = user.tool

    def prepare() -> None:
        user.lock()
        sbatch = tool.home / "bin/sbatch"
        sbatch.parent.mkdir(exist_ok=True)
        sbatch.write_text("#!/bin/sh\necho 1\n")
        sbatch.chmod(0o755)
        submit = tool.command("submit", "--no-wait", "python", "step.py")
        path = {"PATH": f"{sbatch.parent}:{tool.variables['PATH']}"}
        while not (tool.project / "lockstep-jobs/2").exists():
            replace(submit, variables=tool.variables | path).run()

    command = Command(["bash", "-c", SUBMITTED], tool.project, tool.variables)
    return Visit(name, tool, command, prepare, is_job=True)


def uv_with_own_python(setting: Setting) -> User:
    """Its interpreter lies on the shared file system too, as the others' does."""
    uv = Uv(setting)
    uv.variables["UV_PYTHON"] = str(uv.home / "python/bin/python")

    def lock() -> None:
        Micromamba(setting).create(f"python={PYTHON}", prefix=uv.home / "python").run()
        uv.make_project(MODEL_SET)

    return User(uv, "sync", lock)


def single_file_rows(ours: User) -> Iterator[ClusterRow]:
    yield ClusterRow("Single file: a cold `sync`", [ours.cold()], SINGLE_FILE_GOALS, 1)
    first = ours.start("step.py", None, is_job=True)
    yield ClusterRow("Single file: a job's step", [first], [], 1)
    ours.tool.setting.remove(ours.tool.home)


def tree_rows(
    ours: User, peers: Sequence[User], packs: Sequence[Visit], has_model: bool, rounds: int
) -> Iterator[ClusterRow]:
    """`peers` begins with pixi. Every start of a peer is a later one, which is its best."""

    def check() -> str:
        theirs = {peer.tool.name: peer.tool.installed() for peer in peers}
        return compare(ours.tool.installed(), theirs, strict=False)

    def theirs(script: str, by_path: bool = False, is_job: bool = False) -> list[Visit]:
        return [peer.later(script, by_path, is_job) for peer in peers]

    users = [ours, *peers]
    yield ClusterRow("A cold `sync`", [user.cold() for user in users], [PEERS_TRIPS], 1, check)
    yield ClusterRow("`run true`", [user.idle() for user in users], [most_trips(30)], rounds)
    for way, by_path in (("through `run`", False), ("by the path", True)):
        visits = [ours.start("step.py", None, by_path), *theirs("step.py", by_path)]
        yield ClusterRow(f"The very first step, {way}", visits, START_GOALS, rounds)

    job, jobs = ours.later("step.py", is_job=True), theirs("step.py", is_job=True)
    yield ClusterRow("A job's step", [job, *jobs, *packs], JOB_GOALS, rounds)
    ranks = ours.later("step.py", is_job=True)
    ranks.command = replace(job.command, words=["sh", "-c", START_RANKS, "sh", *job.command.words])
    visits = [replace(ranks, name=f"{RANKS} ranks"), replace(job, name="one rank")]
    yield ClusterRow(f"A job's step in {RANKS} ranks", visits, [RANK_GOAL], 1)
    if has_model:
        for work, is_job, goals in (("A job's", True, JOB_GOALS), ("A", False, START_GOALS)):
            new = ours.start("model_step.py", "step.py", is_job=is_job)
            visits = [new, *theirs("model_step.py", is_job=is_job)]
            yield ClusterRow(f"{work} first step of transformers", visits, goals, rounds)
    first = ours.start("step.py", None, is_job=True)
    yield ClusterRow("A job's step as the very first", [first, *jobs], [PEERS_TRIPS], rounds)


def cluster_rows(setting: Setting, previous: Path | None, brief: bool) -> Iterator[ClusterRow]:
    """`brief` takes one round, and leaves out uv, conda-pack and a `submit` of the wheels."""
    if reason := why_unusable():
        raise BenchError(f"the part `cluster` needs FUSE: {reason}")
    rounds = 1 if brief else 3

    def rows_of_set(has_wheels: bool) -> Iterator[ClusterRow]:
        def lockstep(place: Setting = setting, **more: str) -> User:
            wheels = {"pypi": MODEL_SET, "torch-backend": "pypi"}
            manifest = wheels if has_wheels else {"conda": [CONDA_SET]}
            return User(Lockstep(place, **manifest, **more), "sync")

        specs = ([f"python={PYTHON}"], MODEL_SET) if has_wheels else (CONDA_SPECS, [])
        peers = [User(Pixi(setting, *specs), "install")]
        if has_wheels and not brief:
            peers.append(uv_with_own_python(setting))
        yield from single_file_rows(lockstep(layout="single-file"))
        ours = lockstep()
        packs = [] if has_wheels or brief else [packed(peers[0])]
        yield from tree_rows(ours, peers, packs, has_wheels, rounds)
        if previous and not (has_wheels and brief):
            for peer in peers:
                setting.remove(peer.tool.home)
            earlier = replace(setting, work=setting.work / "previous", program=previous.resolve())
            visits = [submitted("lockstep", ours), submitted("previous", lockstep(earlier))]
            yield ClusterRow("`submit`: a node's work for a step", visits, [SUBMIT_GOAL], rounds)

    for name, has_wheels in (("conda set", False), ("CUDA wheels", True)):
        for row in rows_of_set(has_wheels):
            yield replace(row, work=f"{row.work}, {name}")
