"""Usage: fingerprints.py MODELS SIZES PROGRAM...

Runs the programs in one process, at the sizes `small` or `small,full`. Prints a hash of each
result, and what the process saw of its machine, as JSON.
"""

import ctypes
import hashlib
import importlib
import json
import os
import runpy
import sys
from pathlib import Path

import numpy as np
import torch


def bytes_of(value):
    if isinstance(value, torch.Tensor):
        return (
            value.detach().resolve_conj().contiguous().flatten().view(torch.uint8).numpy().tobytes()
        )
    if isinstance(value, list | tuple) and not np.isscalar(value[0]):
        return b"".join(map(bytes_of, value))
    return np.asarray(value).tobytes()


def hash_of(value):
    return hashlib.sha256(bytes_of(value)).hexdigest()[:16]


def host_libm_results():
    """A handle finds the host's own functions, even behind a preloaded libm."""
    library = ctypes.CDLL("libm.so.6")
    results = []
    for name in ("exp", "exp10", "log", "sin", "sinh"):
        function = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)((name, library))
        results += [function(i / 1000) for i in range(1, 5000)]
    return results


def machine():
    runner = runpy.run_path(Path(__file__).parents[3] / "bench/runner/runner.py")
    maps = Path("/proc/self/maps").read_text()
    return {
        "process": os.getpid(),
        "libraries": [name for name in ("libmkl", "libopenblas", "libcudart") if name in maps],
        "cpu": runner["cpu_brand"](),
        "glibc": os.confstr("CS_GNU_LIBC_VERSION"),
        "host_libm": hash_of(host_libm_results()),
        "cores": len(os.sched_getaffinity(0)),
        "threads": torch.get_num_threads(),
    }


def main():
    models, sizes, *programs = sys.argv[1:]
    results = {}
    for program in programs:
        for size in sizes.split(","):
            found = importlib.import_module(program).main(Path(models), size == "small")
            results[f"{program} {size}"] = {name: hash_of(value) for name, value in found.items()}
    json.dump({"machine": machine(), "results": results}, sys.stdout)


main()
