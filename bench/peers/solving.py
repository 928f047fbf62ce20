"""Work that is hard for a solver: conflicts, large sets, long backtracking and many targets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from bench.peers import PYTHON, BenchError
from bench.peers.growth import fresh_sources, publish, with_wheels
from bench.peers.measure import Entry
from bench.peers.rows import SLOW, SLOWEST, Row, compare, starting
from bench.peers.tools import Lockstep, Pixi, Setting, Tool
from tests.support import wheel

OLD_TENSORFLOW = [f"python={PYTHON}", "pytorch==2.10.0", "tensorflow<2.10", "pandas"]
THREE_FRAMEWORKS = ["pytorch>=2.8", "tensorflow<2.16", "jax", "pyarrow", "ray-default"]
OLD_ARROW = ["pytorch==2.10.0", "arrow-cpp<8", "pyarrow", "gdal", "opencv"]
TANGLED_SET = ["arrow-cpp", "pyarrow", "awscli", "aws-sdk-cpp", "adios2", "aesara"]

MEDIUM_SET = "jupyterlab pandas scipy scikit-learn matplotlib seaborn xarray netcdf4 numba"
FURTHER_SET = (
    "gdal opencv vtk rdkit pyarrow dask geopandas rasterio pytorch torchvision transformers "
    "datasets ray-default spyder bokeh panel holoviews plotly statsmodels scikit-image sympy "
    "astropy biopython pymc mlflow fastapi django flask sphinx pytest black mypy awscli r-base "
    "r-tidyverse"
)

TRAINING_PYTHON = "3.13"  # The recording has CUDA builds of torch for no other.
TRAINING_SET = ["pytorch", "numpy", "scipy", "pandas", "scikit-learn", "matplotlib-base"]
SIX_TARGETS: dict[str, dict[str, object]] = {
    "cpu": {"platform": "linux-64", "glibc": "2.34"},
    "old": {"platform": "linux-64", "glibc": "2.17"},
    "l40": {"platform": "linux-64", "glibc": "2.28", "cuda": "12.6", "gpu": ["8.9"]},
    "a100": {"platform": "linux-64", "glibc": "2.28", "cuda": "12.9", "gpu": ["8.0"]},
    "h100": {"platform": "linux-64", "glibc": "2.34", "cuda": "13.0", "gpu": ["9.0"]},
    # A recording may hold only a part of the channel, without torch for this platform.
    "arm": {"platform": "linux-aarch64", "glibc": "2.28", "without": ["pytorch"]},
}


def aside(setting: Setting) -> Setting:
    """For a second lockstep in one row."""
    return replace(setting, work=setting.work / "second")


def for_conda(setting: Setting, specs: Sequence[str]) -> Lockstep:
    """Python is only what the specs make it, as for pixi."""
    return Lockstep(setting, python="", conda=specs)


def locking(tool: Tool, label: str = "", status: int = 0) -> Entry:
    command = replace(tool.command("lock"), status=status)
    return replace(starting(tool, command, tool.unlock, cold=False), tool=label or tool.name)


def lines_of(*refusals: Entry) -> Callable[[], str]:
    def check() -> str:
        messages = [entry.command.run() for entry in refusals]
        for message in messages:
            if "no set of packages fits" not in message and "Cannot solve" not in message:
                raise BenchError(f"the failure is no conflict:\n{message[-3000:]}")
        return " and ".join(str(len(message.splitlines())) for message in messages) + " lines"

    return check


def explaining(setting: Setting, specs: Sequence[str], other: Entry, goal: float) -> Row:
    entries = [locking(for_conda(setting, specs), status=1), other]
    return Row(f"Explain `{' '.join(specs)}`", entries, goal, SLOWEST, lines_of(*entries))


def tangled(setting: Setting) -> Row:
    ours, pixi = for_conda(setting, TANGLED_SET), Pixi(setting, TANGLED_SET)

    def check() -> str:
        return compare(ours.locked(), {"pixi": pixi.locked()}, strict=False)

    work = f"Lock `{' '.join(TANGLED_SET)}`"
    return Row(work, [locking(ours), locking(pixi)], 0.3, SLOWEST, check)


def large_set(setting: Setting) -> Row:
    large = Lockstep(setting, conda=f"{MEDIUM_SET} {FURTHER_SET}".split())
    medium = Lockstep(aside(setting), conda=MEDIUM_SET.split())
    return Row(
        "Lock about 900 conda packages",
        [locking(large), locking(medium, "about 300:")],
        6,
        SLOW,
        lambda: f"{len(large.locked())} and {len(medium.locked())} packages",
    )


def moving_together(setting: Setting, count: int) -> Lockstep:
    """Each release needs the next package's of its number. Only the oldest go with `web<2`."""
    index = fresh_sources(setting)
    numbers = range(1, count + 1)
    projects: dict[str, dict[int, list[str]]] = {
        "p0": {n: [f"p1=={n}"] for n in numbers},
        "p1": {n: [f"p2=={n}"] for n in numbers},
        "p2": {n: ["web>=2" if n > 1 else "web"] for n in numbers},
        "web": {1: [], 2: []},
    }
    for name, releases in projects.items():
        wheels = (wheel(name, str(number), requires=needs) for number, needs in releases.items())
        publish(index, name, *(each.write(index / name).name for each in wheels))
    return with_wheels(setting, index, "web<2")


def backtracking(setting: Setting) -> Row:
    long, short = moving_together(setting, 1500), moving_together(aside(setting), 150)
    return Row(
        "Backtrack through 1,500 releases of three packages",
        [locking(long), locking(short, "150 releases:")],
        12,
        SLOW,
        lambda: compare(long.locked(), {"the shorter run": short.locked()}, strict=True),
    )


def count_differences(tool: Lockstep) -> int:
    """How many of the requests have more than one version among the targets."""
    versions: dict[str, set[str]] = {name: set() for name in ["python", *TRAINING_SET]}
    for target in SIX_TARGETS:
        for package in tool.listed("--target", target):
            versions.get(package["name"], set()).add(package["version"])
    return sum(len(found) > 1 for found in versions.values())


def aligning(setting: Setting) -> Row:
    apart = {name: {**facts, "align": False} for name, facts in SIX_TARGETS.items()}
    aligned = Lockstep(setting, python=TRAINING_PYTHON, conda=TRAINING_SET, targets=SIX_TARGETS)
    unaligned = Lockstep(aside(setting), python=TRAINING_PYTHON, conda=TRAINING_SET, targets=apart)
    return Row(
        "Lock six aligned targets",
        [locking(aligned), locking(unaligned, "`align = false`:")],
        2,
        SLOW,
        lambda: f"{count_differences(aligned)} requests differ, of {count_differences(unaligned)}",
    )


def hard_solves(setting: Setting) -> Iterator[Row]:
    for specs, goal in ((OLD_TENSORFLOW, 0.8), (THREE_FRAMEWORKS, 0.25)):
        yield explaining(setting, specs, locking(Pixi(setting, specs), status=1), goal)
    above = locking(for_conda(aside(setting), THREE_FRAMEWORKS), "the row above:", status=1)
    yield explaining(setting, OLD_ARROW, above, 2)
    yield tangled(setting)
    yield large_set(setting)
    yield backtracking(setting)
    yield aligning(setting)
