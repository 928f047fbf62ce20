"""The benchmark's tables, in Markdown."""

import os
import re
import subprocess
from pathlib import Path

from bench.peers.cluster import ClusterRow
from bench.peers.growth import Growth
from bench.peers.measure import Entry
from bench.peers.rows import Row
from bench.peers.tools import Setting

GROWTH_GOAL = 12


def line(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def heading(*cells: str) -> str:
    return f"\n{line(*cells)}\n|{'---|' * len(cells)}"


ROWS = heading("Work", "lockstep", "Peer", "Ratio", "Goal", "Peak MB", "Requests", "Checked")
SIZES = heading("Work", "Input", "Seconds", "Growth", "Peak MB", "Growth", "Goal")
TRIPS = heading("Work", "Tool", "Trips", "MB read", "CPU s", "Seconds", "Inodes", "Goal", "Checked")


def figure(value: float) -> str:
    digits = 4 if value < 0.02 else 3 if value < 0.1 else 2 if value < 10 else 1
    return f"{value:.{digits}f}"


def timing(entry: Entry) -> str:
    """The median, and half of the range as a share of it."""
    spread = (max(entry.seconds) - min(entry.seconds)) / 2 / entry.median
    return f"{figure(entry.median)} s ±{spread:.0%}"


def memory_verdict(entry: Entry, most: int | None) -> str:
    if most is None:
        return ""
    return f"; {most} MB {'met' if entry.megabytes < most else '**missed**'}"


def row_line(row: Row, checked: str) -> str:
    ours, *peers = row.entries
    ratios = [ours.median / peer.median for peer in peers]
    return line(
        row.work,
        timing(ours),
        "<br>".join(f"{peer.tool} {timing(peer)}" for peer in peers),
        "<br>".join(f"{ratio:.2f}" for ratio in ratios),
        f"{row.goal} {'met' if ratios[0] <= row.goal else '**missed**'}"
        + memory_verdict(ours, row.most_megabytes),
        " / ".join(f"{entry.megabytes:.0f}" for entry in row.entries),
        " / ".join(str(len(entry.requests)) for entry in row.entries),
        checked,
    )


def growth_line(growth: Growth, small: Entry, large: Entry) -> str:
    factors = large.median / small.median, large.megabytes / small.megabytes
    return line(
        growth.work,
        f"{growth.size:,} to {10 * growth.size:,} {growth.unit}",
        f"{figure(small.median)} to {figure(large.median)}",
        f"{factors[0]:.1f}",
        f"{small.megabytes:.0f} to {large.megabytes:.0f}",
        f"{factors[1]:.1f}",
        f"{GROWTH_GOAL} {'met' if max(factors) <= GROWTH_GOAL else '**missed**'}"
        + memory_verdict(large, growth.most_megabytes),
    )


def cluster_line(row: ClusterRow) -> str:
    cells = [
        (v.name, f"{v.trips:,.0f}", f"{v.megabytes:.0f}", figure(v.cpu), figure(v.elapsed))
        for v in row.visits
    ]
    inodes = "<br>".join(f"{visit.inodes:,}" for visit in row.visits if visit.inodes)
    verdicts = [f"{g.words} {'**missed**' if g in row.misses() else 'met'}" for g in row.goals]
    columns = ("<br>".join(column) for column in zip(*cells, strict=True))
    return line(row.work, *columns, inodes, "<br>".join(verdicts), row.check())


def profile(row: ClusterRow) -> str:
    """Where lockstep's trips went, down to the folders in site-packages."""
    return f"\n{row.work}:\n\n```text\n{row.visits[0].runs[-1].profile(depth=7, most=12)}\n```"


def machine(setting: Setting) -> str:
    def output(*words: str | Path) -> str:
        return subprocess.run(words, capture_output=True, text=True, check=True).stdout

    programs = [setting.program, *(setting.tools / name for name in ("uv", "pixi", "micromamba"))]
    versions = [
        f"{program.name} {re.findall(r'[0-9][0-9.]+', output(program, '--version'))[0]}"
        for program in programs
    ]
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    system = output("df", "--output=fstype", setting.work).split()[-1]
    return (
        f"{', '.join(versions)}; {len(os.sched_getaffinity(0))} cores of "
        f"{models[0] if models else os.uname().machine}, {memory:.0f} GiB, {system}."
    )
