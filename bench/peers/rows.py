"""The work on which the tools are compared, and the goal of each row."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.peers import (
    BACKTRACKING_SET,
    CONDA_SET,
    CUDA_SET,
    GROUP_SETS,
    PYTHON,
    SCIENCE_SET,
    WHEEL_SET,
    BenchError,
)
from bench.peers.measure import Command, Entry
from bench.peers.tools import (
    Lockstep,
    Micromamba,
    Packages,
    Pixi,
    Setting,
    Tool,
    Uv,
    lockstep_for_wheels,
)
from tests.support.repositories import write_files

QUICK, SLOW, SLOWEST = 15, 5, 3  # rounds
BUILD_SYSTEM = {"build-system": {"requires": ["hatchling"], "build-backend": "hatchling.build"}}
CONDA_SPECS = [f"python={PYTHON}", CONDA_SET]


@dataclass
class Row:
    """The first entry is lockstep's, and the goal is its time over the second's."""

    work: str
    entries: list[Entry]
    goal: float
    rounds: int
    check: Callable[[], str]  # says what work the tools did, once they have done it
    most_megabytes: int | None = None


def compare(ours: Packages, theirs: dict[str, Packages], strict: bool) -> str:
    """Sound solvers may choose other builds, so a lock's differences are told and not refused."""
    notes = [f"{len(ours)} packages"]
    for tool, packages in theirs.items():
        if not ours or (strict and packages != ours) or len(ours ^ packages) > len(ours) / 2:
            raise BenchError(f"{tool} did other work: {' '.join(sorted(ours ^ packages))}")
        if packages != ours:
            notes.append(f"{tool} {len(packages)}, of which {len(packages - ours)} differ")
    return "; ".join(notes)


def same_installs(ours: Tool, *peers: Tool) -> Callable[[], str]:
    return lambda: compare(ours.installed(), {p.name: p.installed() for p in peers}, strict=True)


def scene(*steps: Callable[[], None]) -> Callable[[], None]:
    def prepare() -> None:
        for step in steps:
            step()

    return prepare


def starting(tool: Tool, command: Command, undo: Callable[[], None], cold: bool) -> Entry:
    """A warm entry fills its cache by one run that does not count."""
    warmed: list[str] = []

    def warm() -> None:
        if not warmed:
            undo()
            warmed.append(command.run())

    return Entry(tool.name, command, scene(tool.forget if cold else warm, undo))


def conda_lock(setting: Setting, work: str, cold: bool, goal: float) -> Row:
    ours, pixi, mamba = (
        Lockstep(setting, conda=[CONDA_SET]),
        Pixi(setting, CONDA_SPECS),
        Micromamba(setting),
    )
    solve = mamba.create("--dry-run", "--json", *CONDA_SPECS)

    def check() -> str:
        solved = {record["fn"] for record in json.loads(solve.run())["actions"]["LINK"]}
        return compare(ours.locked(), {"pixi": pixi.locked(), "micromamba": solved}, strict=False)

    entries = [starting(tool, tool.command("lock"), tool.unlock, cold) for tool in (ours, pixi)]
    return Row(work, [*entries, starting(mamba, solve, mamba.unlock, cold)], goal, SLOW, check)


def wheel_lock(
    setting: Setting, work: str, requests: Sequence[str], cold: bool, goal: float
) -> Row:
    ours, uv = lockstep_for_wheels(setting, requests), Uv(setting)
    commands = {ours: ours.command("lock"), uv: uv.compile(requests)}
    entries = [starting(tool, command, tool.unlock, cold) for tool, command in commands.items()]
    rounds = SLOW if cold else QUICK
    return Row(
        work, entries, goal, rounds, lambda: compare(ours.locked(), {"uv": uv.locked()}, False)
    )


def idle_rows(name: str, ours: Tool, peer: Tool, sync: str) -> Iterator[Row]:
    for work, own, other in (
        ("`sync` with nothing to do", ["sync"], [sync]),
        ("`run true`", ["run", "true"], ["run", "true"]),
    ):
        entries = [
            starting(tool, tool.command(*words), scene(), cold=False)
            for tool, words in ((ours, own), (peer, other))
        ]
        yield Row(f"{work}, {name}", entries, 0.5, QUICK, same_installs(ours, peer))
    yield python_start(name, ours, peer)


def python_start(name: str, ours: Tool, peer: Tool) -> Row:
    """By the prefix's path, as an editor starts it, which gives the start-up hook most to do."""
    entries = []
    for tool in (ours, peer):
        python = tool.project / tool.environment / "bin/python"
        entries.append(Entry(tool.name, Command([python, "-c", ""], tool.project, tool.variables)))
    return Row(f"Start Python, {name}", entries, 1.3, 4 * QUICK, same_installs(ours, peer))


def conda_installs(setting: Setting) -> Iterator[Row]:
    ours, mamba = Lockstep(setting, conda=[CONDA_SET]), Micromamba(setting)
    ours.command("lock").run()
    pixi = Pixi(setting, CONDA_SPECS)
    pixi.command("lock").run()
    explicit = ["export", "--format", "conda-explicit", "--mirror-addresses"]
    (mamba.project / mamba.lock_file).write_text(ours.command(*explicit).run())
    commands = {
        ours: ours.command("sync"),
        pixi: pixi.command("install"),
        mamba: mamba.create("--no-pyc", "--file", mamba.lock_file),
    }
    for cache in ("cold", "warm"):
        entries = [starting(t, run, t.uninstall, cache == "cold") for t, run in commands.items()]
        check = same_installs(ours, pixi, mamba)
        yield Row(f"Install the conda torch set, {cache}", entries, 0.6, SLOW, check)
    yield from idle_rows("conda set", ours, pixi, "install")


def hashing(ours: Lockstep) -> Entry:
    """OpenSSL's program on each core, with equal shares of the environment's files."""
    lists = [ours.home / f"share-{core}" for core in os.sched_getaffinity(0)]

    def share_out() -> None:
        found = (ours.project / ours.environment).resolve().rglob("*")
        sizes = [(p.stat().st_size, p) for p in found if p.is_file() and not p.is_symlink()]
        shares: list[list[Path]] = [[] for _ in lists]
        loads = [0] * len(lists)
        for size, path in sorted(sizes, reverse=True):
            least = loads.index(min(loads))
            shares[least].append(path)
            loads[least] += size + 20_000  # Opening a file costs about as much as these bytes.
        for path, share in zip(lists, shares, strict=True):
            path.write_text("".join(f"{file}\0" for file in share))

    script = """for list; do xargs -0 openssl dgst -sha256 <"$list" >/dev/null & all="$all $!"; done
        for job in $all; do wait "$job" || exit; done"""
    command = Command(["sh", "-c", script, "sh", *lists], ours.project, ours.variables)
    return Entry("openssl", command, share_out)


def wheel_installs(setting: Setting) -> Iterator[Row]:
    ours, uv = lockstep_for_wheels(setting, CUDA_SET), Uv(setting)
    ours.command("lock").run()
    uv.make_project(CUDA_SET)
    work, same = "Install PyPI's torch 2.10.0 with CUDA", same_installs(ours, uv)
    for cache, goal, rounds in (("cold", 0.8, SLOWEST), ("warm", 1.0, QUICK)):
        entries = [starting(t, t.command("sync"), t.uninstall, cache == "cold") for t in (ours, uv)]
        yield Row(f"{work}, {cache}", entries, goal, rounds, same, most_megabytes=300)
    yield from idle_rows("wheels", ours, uv, "sync")

    ours.command("sync").run()
    verify = ours.command("verify", "--json")
    entries = [Entry(ours.name, verify), hashing(ours)]
    yield Row(
        "`verify`", entries, 1.5, SLOWEST, lambda: f"{json.loads(verify.run())['files']} files"
    )

    def compiled() -> str:
        if abs(ours.bytecode_files() - uv.bytecode_files()) > 5 or not ours.bytecode_files():
            raise BenchError("the tools compiled other files")
        return f"{same()}; {ours.bytecode_files()} files compiled"

    entries = [
        starting(tool, tool.command("sync", flag), tool.uninstall, cold=False)
        for tool, flag in ((ours, "--compile"), (uv, "--compile-bytecode"))
    ]
    yield Row(f"{work}, warm, with bytecode", entries, 0.1, SLOWEST, compiled)


def small_file_installs(setting: Setting) -> Iterator[Row]:
    ours, uv = lockstep_for_wheels(setting, SCIENCE_SET), Uv(setting)
    ours.command("lock").run()
    uv.make_project(SCIENCE_SET)
    for cache, goal, rounds in (("cold", 0.8, SLOW), ("warm", 0.9, QUICK)):
        entries = [starting(t, t.command("sync"), t.uninstall, cache == "cold") for t in (ours, uv)]
        work = f"Install scientific wheels, {cache}"
        yield Row(work, entries, goal, rounds, same_installs(ours, uv))


def daily_runs(setting: Setting) -> Iterator[Row]:
    """Both tools read one pyproject.toml, with a `dev` group and one that is not installed."""
    ours, uv = lockstep_for_wheels(setting, []), Uv(setting)
    manifest = ours.give_up_manifest()
    for work, options, tables in (
        ("with groups", [], {}),
        ("`--no-dev`", ["--no-dev"], {}),
        ("the project editable", [], BUILD_SYSTEM),
    ):
        uv.make_project(CUDA_SET, {"dependency-groups": GROUP_SETS, **tables})
        text = (uv.project / "pyproject.toml").read_text() + manifest
        for tool in (ours, uv):
            write_files(tool.project, {"pyproject.toml": text, "src/work/__init__.py": ""})
        ours.command("lock").run()
        entries = [
            starting(tool, tool.command("run", *options, "true"), scene(), cold=False)
            for tool in (ours, uv)
        ]
        title = f"`run true` from pyproject.toml, {work}"
        yield Row(title, entries, 0.6, 2 * QUICK, same_installs(ours, uv))


def conda_locks(near: Setting, far: Setting) -> Iterator[Row]:
    yield conda_lock(near, "Lock the conda torch set, warm", False, 0.2)
    yield conda_lock(near, "Lock the conda torch set, cold", True, 0.5)
    yield conda_lock(far, "Lock the conda torch set, cold, 30 ms replies", True, 0.5)


def wheel_locks(near: Setting, far: Setting) -> Iterator[Row]:
    for work, requests, goal in (
        ("Lock torch, transformers and jupyterlab", WHEEL_SET, 0.8),
        ("Backtrack through boto3's releases", BACKTRACKING_SET, 1.0),
    ):
        yield wheel_lock(near, f"{work}, warm", requests, False, goal)
        yield wheel_lock(far, f"{work}, cold, 30 ms replies", requests, True, goal)
