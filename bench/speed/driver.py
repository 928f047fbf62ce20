"""The source that `bench speed` gives the Python runner, with `drive = driver(PLAN)` at its end.

It runs behind the launcher, so it counts the CPUs of the machine that is measured. Libraries read
their number of threads as they load, so each number gets a process of its own, with worker.py.
"""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
from pathlib import PurePath
from typing import Any, Callable

THREAD_VARIABLES = ("OMP", "MKL", "OPENBLAS", "BLIS", "NUMEXPR", "NUMBA")
# By the flag in /proc/cpuinfo, the widest first.
INSTRUCTIONS = {"avx512f": "AVX-512", "avx2": "AVX2", "avx": "AVX", "sve": "SVE", "asimd": "NEON"}


def kernel_text(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""


def of_each_cpu(*files: str) -> set[tuple[str, ...]]:
    """The distinct contents of these files, among the CPUs that this process may run on."""
    return {
        tuple(kernel_text(f"/sys/devices/system/cpu/cpu{cpu}/{file}") for file in files)
        for cpu in os.sched_getaffinity(0)
    }


def quotas() -> list[int]:
    """The CPUs' worth of time that this process's control groups allow, as `cpu_quota` in base/."""
    found = []
    for line in kernel_text("/proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        for each in (PurePath(group), *PurePath(group).parents):
            files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
            texts = [kernel_text(f"/sys/fs/cgroup/{controllers}{each}/{file}") for file in files]
            words = " ".join(texts).split()
            if len(words) == 2 and words[0].isdigit():
                found.append(math.ceil(int(words[0]) / int(words[1])))
    return found


def describe_cpus() -> dict[str, Any]:
    allowed = len(os.sched_getaffinity(0))
    # Not every site confines a job to what it was given.
    given = [os.environ.get(name, "") for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")]
    limits = [allowed, *quotas(), *(int(count) for count in given if count.isdecimal())]
    usable = min(limit for limit in limits if limit > 0)
    cores = of_each_cpu("topology/thread_siblings_list") - {("",)}
    flags = kernel_text("/proc/cpuinfo").split("\n\n")[0].split()
    return {
        "total": max(os.cpu_count() or 0, allowed),
        "allowed": allowed,
        "usable": usable,
        "cores": min(len(cores) or usable, usable),
        "instructions": next((name for flag, name in INSTRUCTIONS.items() if flag in flags), ""),
    }


def array_bytes() -> int:
    """Two such arrays are four times the largest caches, within bounds that suit a small job."""
    caches = of_each_cpu("cache/index3/shared_cpu_list", "cache/index3/size")
    kibibytes = sum(int(size[:-1]) for _, size in caches if size.endswith("K"))
    return min(max(2048 * kibibytes, 2**27), 2**30)


def run_worker(plan: dict[str, Any], source: str) -> Any:
    variables = {**os.environ, "OMP_DYNAMIC": "FALSE", "MKL_DYNAMIC": "FALSE"}
    variables.update({f"{name}_NUM_THREADS": str(plan["threads"]) for name in THREAD_VARIABLES})
    for overriding in ("OMP_THREAD_LIMIT", "MKL_DOMAIN_NUM_THREADS"):
        variables.pop(overriding, None)
    done = subprocess.run(
        [sys.executable, "-"],
        input=f"{source}\nmain({json.dumps(plan)!r})\n".encode(),
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    printed, _, result = done.stdout.decode(errors="replace").partition("\n@result ")
    if not result:
        return {"failure": {"status": done.returncode, "printed": printed[-4000:]}}
    return json.loads(result.split("\n")[0])


def measure(plan: dict[str, Any]) -> dict[str, Any]:
    cpus = describe_cpus()
    source = plan.pop("worker")
    by_threads = plan["device"] == "cpu" or bool(plan["script"])
    doubling = {2**power for power in range(cpus["usable"].bit_length())} | {cpus["usable"]}
    plan["array_bytes"] = array_bytes() if by_threads else 0
    found: dict[str, Any] = {"cpus": cpus, "speed": [], "memory": []}
    for threads in plan["threads"] or (sorted(doubling) if by_threads else [1]):
        result = run_worker({**plan, "threads": threads}, source)
        if "failure" in result:
            printed = "\n".join(result["failure"].get("printed", "").strip().split("\n")[-12:])
            return {"failure": {**result["failure"], "threads": threads, "printed": printed}}
        found["speed"] += [{**row, "threads": threads} for row in result["rows"]]
        if by_threads:
            found["memory"].append({"threads": threads, "bytes_per_second": result["bandwidth"]})
    return found


def driver(plan: str) -> Callable[[Any, Any], None]:
    def drive(reply: Any, device: Any) -> None:
        reply.fact("speed", json.dumps(measure(json.loads(plan))))

    return drive
