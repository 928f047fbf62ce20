"""Times lockstep beside uv, pixi and micromamba, and prints the speed page's tables."""

import argparse
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from bench.peers import BenchError, report
from bench.peers.cluster import cluster_rows
from bench.peers.growth import GROWTH
from bench.peers.measure import Meter
from bench.peers.rows import (
    Row,
    conda_installs,
    conda_locks,
    daily_runs,
    small_file_installs,
    wheel_installs,
    wheel_locks,
)
from bench.peers.solving import hard_solves
from bench.peers.tools import Setting

TIMED = [
    "conda-lock",
    "wheel-lock",
    "solving",
    "conda-install",
    "wheel-install",
    "small-files",
    "daily",
]
PARTS = [*TIMED, "growth", "cluster"]
REPLY_DELAY = 0.03


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/peers/run", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="run these parts")
    parser.add_argument("--match", default="", metavar="TEXT", help="run the rows that hold TEXT")
    parser.add_argument("--previous", type=Path, help="another lockstep to time in each row")
    parser.add_argument("--rounds", type=int, help="timed runs of each command (3 to 60)")
    parser.add_argument("--brief", action="store_true", help="in `cluster`, only the manual's rows")
    parser.add_argument("--work", type=Path, help="the folder that gets `runs` (build/peers)")
    parser.add_argument("--keep", action="store_true", help="keep the last row's projects")
    parser.add_argument("--tools", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def groups(near: Setting, far_url: str) -> dict[str, Callable[[], Iterator[Row]]]:
    """Rows share their tools' folders, so each must be measured before the next is made."""
    far = replace(near, url=far_url)
    return {
        "conda-lock": lambda: conda_locks(near, far),
        "wheel-lock": lambda: wheel_locks(near, far),
        "solving": lambda: hard_solves(near),
        "conda-install": lambda: conda_installs(near),
        "wheel-install": lambda: wheel_installs(near),
        "small-files": lambda: small_file_installs(near),
        "daily": lambda: daily_runs(near),
    }


def rows_of(part: str, setting: Setting, far_url: str, previous: Path | None) -> Iterator[Row]:
    """With a `previous` program, each row has it as its last peer."""
    rows = groups(setting, far_url)[part]()
    if previous is None:
        yield from rows
        return
    earlier = replace(setting, work=setting.work / "previous", program=previous.resolve())
    for row, same in zip(rows, groups(earlier, far_url)[part](), strict=True):
        row.entries.append(replace(same.entries[0], tool="previous"))
        yield row


def run_cluster(args: argparse.Namespace, setting: Setting) -> None:
    print(report.TRIPS, flush=True)
    profiles = []
    for row in cluster_rows(setting, args.previous, args.brief):
        if args.match in row.work:
            row.measure(args.rounds or row.rounds)
            print(report.cluster_line(row), flush=True)
            if row.misses():
                profiles.append(report.profile(row))
    print(*profiles, sep="\n", flush=True)


def run(args: argparse.Namespace, setting: Setting, far_url: str) -> None:
    log = Path(os.environ["RECORDED_MIRROR_LOG"])
    meter = Meter(args.tools, log, log.with_name("mirror"), setting.work)
    print(report.machine(setting), flush=True)
    timed = [part for part in TIMED if part in args.only]
    if timed:
        print(report.ROWS, flush=True)
    for part in timed:
        for row in rows_of(part, setting, far_url, args.previous):
            if args.match in row.work:
                meter.measure(row.entries, args.rounds or row.rounds)
                print(report.row_line(row, row.check()), flush=True)
    if "growth" in args.only:
        print(report.SIZES, flush=True)
        for growth in (g for g in GROWTH if args.match in f"{g.work} {g.unit}"):
            entries = []
            for size in (growth.size, 10 * growth.size):
                entries.append(growth.make(setting, size))
                meter.measure(entries[-1:], args.rounds or 3)
            print(report.growth_line(growth, *entries), flush=True)
    if "cluster" in args.only:
        run_cluster(args, setting)


def main() -> None:
    args = arguments()
    url = os.environ["RECORDED_MIRROR_URL"]
    work = args.work.resolve() / "runs"
    work.mkdir(parents=True, exist_ok=True)
    relay = [sys.executable, "-m", "bench.peers.delay", url.rpartition(":")[2], str(REPLY_DELAY)]
    pipes = subprocess.PIPE
    with socket.socket() as dead, subprocess.Popen(relay, stdin=pipes, stdout=pipes) as delay:
        # A port that never listens is the proxy for every host but loopback.
        dead.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{dead.getsockname()[1]}"
        setting = Setting(work, args.tools, Path(os.environ["LOCKSTEP_PROGRAM"]), url, proxy)
        assert delay.stdout
        run(args, setting, f"https://127.0.0.1:{int(delay.stdout.readline())}")
    if not args.keep:
        subprocess.run(["rm", "-rf", "--", work], check=True)


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"error: {error}")
