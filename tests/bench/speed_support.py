"""Made-up machines, whose times reach the real program through stand_in.py."""

import json
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tests.bench.support import HERE, HOSTILE, Bench
from tests.support import Result

# The seconds on one thread, the operations and the bytes.
WORK = {
    "matmul": (2.0, 137e9, 0.2e9),
    "cnn": (3.2, 170e9, 2.3e9),
    "transformer": (2.4, 188e9, 1.4e9),
}


def point(workload: str, threads: int, speedup: float, **more: Any) -> dict[str, Any]:
    seconds, operations, size = WORK.get(workload, (10.0, None, None))
    times = dict.fromkeys(("seconds", "fastest", "slowest"), seconds / speedup)
    return {
        **{"workload": workload, "threads": threads, "runs": 5, **times},
        **{"busy_cpus": threads, "other_cpus": 0, "operations": operations, "bytes": size},
        **({"precision": "float32"} if workload in WORK else {}),
        **more,
    }


def machine(
    points: list[dict[str, Any]], bandwidth: Callable[[int], float] = float, **cpus: Any
) -> dict[str, Any]:
    """What driver.py would reply. `bandwidth` is in tens of GB/s."""
    counts = sorted({each["threads"] for each in points})
    plain = dict.fromkeys(("total", "allowed", "usable", "cores"), counts[-1])
    return {
        "cpus": {**plain, "instructions": "AVX2", **cpus},
        "speed": points,
        "memory": [{"threads": n, "bytes_per_second": 1e10 * bandwidth(n)} for n in counts],
    }


def node(cores: int, cpus: int, pace: float = 1, **more: Any) -> dict[str, Any]:
    """One whose memory serves eight threads, with a little of each workload on one thread."""
    counts = sorted({2**power for power in range(cpus.bit_length())} | {cpus})
    points = [
        point(name, n, pace / (serial + (1 - serial) / min(n, cores)))
        for name, serial in (("matmul", 0.001), ("cnn", 0.03), ("transformer", 0.012))
        for n in counts
    ]
    return machine(points, lambda n: 1.2 * min(n, 8 + n / 32), cores=cores, **more)


def gpu() -> dict[str, Any]:
    gains = {"float32": 1, "tf32": 4, "bfloat16": 8, "float16": 7.5}
    points = [point(w, 1, 150 * gain, precision=p) for w in WORK for p, gain in gains.items()]
    return {**machine(points), "memory": []}


def launcher(measured: dict[str, Any], **facts: str) -> str:
    how = json.dumps({"facts": {"speed": json.dumps(measured), **facts}})
    return shlex.join([sys.executable, "-S", str(HERE / "stand_in.py"), how])


def time_on(
    bench: Bench, name: str, measured: dict[str, Any], *args: str, expect: int = 0, **facts: str
) -> Result:
    """Writes NAME.json."""
    options = ["--launcher", launcher(measured, **{"host": name, **facts}), "--out", f"{name}.json"]
    return bench.project.run("bench", "speed", *options, *args, expect=expect)


def hostile_speed_page(bench: Bench) -> Path:
    """Two nodes, a laptop and a GPU, named by markup or at great length."""
    time_on(bench, "0", node(64, 128), "--label", HOSTILE[0], cpu=HOSTILE[1])
    time_on(bench, "1", node(48, 96, 1.6), "--label", HOSTILE[1])
    time_on(bench, "2", node(4, 8), "--label", "x" * 150)
    time_on(bench, "3", gpu(), "--label", HOSTILE[2], "--device", "cuda", accelerator=HOSTILE[0])
    bench.compare("0 1 2 3", "--html", "page.html")
    return bench.project.root / "page.html"
