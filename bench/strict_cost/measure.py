"""Times strict numerics against native, one thread against two, and the two math libraries.

Usage: measure.py LOCKSTEP FOLDER BUILD...

The sides of a comparison stay loaded and take turns, so that other load on the machine slows both.
Each figure is the median of the turns' ratios.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

BUILDS = {
    "new": 'pypi = ["torch==2.10.0", "numpy"]',
    "mkl": 'conda = ["pytorch=2.10.0=cpu_mkl*"]',
    "wheel": 'pypi = ["torch==2.10.0", "numpy"]\ntorch-backend = "pypi"',
}
MODELS = ("transformer", "matmul", "convolution")
LIBM_OPERATORS = (
    *("softplus", "binary_cross_entropy", "sinh", "randn64", "exponential", "digamma", "i0"),
    *("log_ndtr", "strided_pow", "strided_atan2", "complex_exp", "polar"),
)
TURNS = 9

Worker = subprocess.Popen[str]


class Build:
    """A strict project with the targets `one` and `two`, named for their threads."""

    def __init__(self, lockstep: str, folder: Path, name: str) -> None:
        self._root = folder / name
        self._root.mkdir(parents=True, exist_ok=True)
        targets = "".join(
            f'[targets.{target}]\nplatform = "linux-64"\nthreads = {threads}\n'
            for target, threads in (("one", 1), ("two", 2))
        )
        manifest = f'python = "3.12"\nnumerics = "strict"\n{BUILDS[name]}\n{targets}'
        (self._root / "lockstep.toml").write_text(manifest)

        def call(*words: str) -> str:
            variables = {"LOCKSTEP_CACHE_DIR": str(folder / "cache"), **os.environ}
            command = [lockstep, "--no-config", "--quiet", *words]
            return subprocess.check_output(command, cwd=self._root, env=variables, text=True)

        call("lock", "--upgrade")
        call("sync", "--target", "two")
        shell = json.loads(call("shell-hook", "--target", "one", "--json"))["variables"]
        self.pins = {name: value for name, value in shell.items() if value is not None}
        packages = json.loads(call("list", "--target", "one", "--json"))
        self.torch = next(each["file"] for each in packages if each["project"] == "torch")

    @contextlib.contextmanager
    def worker(self, target: str, native: dict[str, str] | None = None) -> Iterator[Worker]:
        """With `native`, the start-up hook does nothing, and those variables are set instead."""
        folder = (self._root / ".lockstep" / target).resolve()
        variables = {"PATH": os.environ["PATH"]}
        if native is not None:
            variables |= native
            variables |= {"LOCKSTEP_ENVIRONMENT": str(folder), "LOCKSTEP_NUMERICS": "native"}
        command = [folder / "bin/python", Path(__file__).with_name("work.py")]
        with subprocess.Popen(
            command, env=variables, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as process:
            yield process


def seconds(worker: Worker, work: str, clock: str) -> float:
    assert worker.stdin and worker.stdout
    print(work, file=worker.stdin, flush=True)
    return float(json.loads(worker.stdout.readline())[clock])


def ratio(above: Worker, below: Worker, work: str, clock: str) -> float:
    turns = [seconds(above, work, clock) / seconds(below, work, clock) for _ in range(TURNS + 1)]
    return statistics.median(turns[1:])


def measure(build: Build) -> None:
    def show(title: str, above: Worker, below: Worker, works: tuple[str, ...], clock: str) -> None:
        figures = (f"{work} {ratio(above, below, work, clock):.2f}" for work in works)
        print(f"  {title}: {', '.join(figures)}", flush=True)

    with build.worker("one") as strict:
        with build.worker("one", {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}) as native:
            show("CPU time, strict / native", strict, native, MODELS, "cpu")
        with build.worker("two") as two:
            show("speed, two threads / one", strict, two, MODELS, "wall")
        with build.worker("one", build.pins) as hosts:
            show("CPU time, locked libm / host's", strict, hosts, LIBM_OPERATORS, "cpu")


def main() -> None:
    lockstep, folder, *names = sys.argv[1:]
    if unknown := set(names) - BUILDS.keys():
        sys.exit(f"unknown build `{min(unknown)}`; choose from {', '.join(BUILDS)}")
    for name in names:
        build = Build(os.path.abspath(lockstep), Path(folder).absolute(), name)
        print(f"{name}: {build.torch}", flush=True)
        measure(build)


if __name__ == "__main__":
    main()
