"""Times the workloads, or the user's script, on one number of threads.

driver.py sends this text to a new `python -`, followed by a call of `main`. It needs torch 2.0 and
Python 3.8. torch is imported late, so that a script has the memory to itself.
"""

# ruff: noqa: E402
from __future__ import annotations

import sys

# `python -` searches the current folder first, where a `random.py` or a `torch/` may lie.
sys.path[:] = [folder for folder in sys.path if folder]

import contextlib
import ctypes
import json
import math
import os
import signal
import statistics
import subprocess
import time
from typing import Any, Callable

# As /proc/stat names them. Under OMP_PROC_BIND, loading torch narrows the mask.
OWN_CPUS = {f"cpu{number}" for number in os.sched_getaffinity(0)}

# Runs a script as `python SCRIPT` does, then prints on how many threads its torch was left.
SCRIPT_START = """
import atexit, os, runpy, sys
def tell(out=os.dup(1), pid=os.getpid()):
    if os.getpid() == pid and hasattr(sys.modules.get("torch"), "get_num_threads"):
        os.write(out, b"\\n@threads %d\\n" % sys.modules["torch"].get_num_threads())
atexit.register(tell)
del sys.argv[0]
if sys.path[0] == "":
    sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__")
"""


class Failure(Exception):
    """Holds the reply's member `failure`."""


def end_with_parent() -> None:
    pr_set_pdeathsig = 1
    ctypes.CDLL(None).prctl(pr_set_pdeathsig, int(signal.SIGKILL))


def refuse_emulator() -> None:
    """An emulator tells its guest that it is Python, but other processes see what it is."""
    with contextlib.suppress(OSError):
        own, parent = (os.readlink(f"/proc/{each}/exe") for each in ("self", parent_in_proc()))
        if os.path.basename(parent) != os.path.basename(own):
            raise Failure({"emulator": os.path.basename(parent)})


def parent_in_proc() -> str:
    """In a container, /proc may number processes otherwise than `os.getppid` does."""
    with open("/proc/self/stat", errors="replace") as file:
        return file.read().rpartition(")")[2].split()[1]


def machine_seconds() -> float:
    """What all programs, and a virtual machine's host, have taken of this process's CPUs."""
    ticks = 0
    with contextlib.suppress(OSError), open("/proc/stat") as file:
        for name, *fields in map(str.split, file):
            if name in OWN_CPUS:
                ticks += sum(map(int, fields[:3] + fields[5:8]))
    return ticks / os.sysconf("SC_CLK_TCK")


def timed(call: Callable[[], object], runs: int, least: float, most: float) -> dict[str, Any]:
    """Calls `runs` times and for `least` seconds, but starts no call after `most` seconds."""
    machine, own, start = machine_seconds(), sum(os.times()[:4]), time.perf_counter()
    times: list[float] = []
    spent = 0.0
    while not times or (spent < most and (len(times) < runs or spent < least)):
        before = time.perf_counter()
        call()
        times.append(time.perf_counter() - before)
        spent = time.perf_counter() - start
    own = sum(os.times()[:4]) - own
    others = machine_seconds() - machine - own
    return {
        "seconds": statistics.median(times),
        "fastest": min(times),
        "slowest": max(times),
        "runs": len(times),
        "busy_cpus": round(own / spent, 2),
        # The kernel counts in hundredths of a second, which says nothing of a shorter run.
        "other_cpus": round(max(others, 0) / spent, 2) if spent > 0.2 else 0,
    }


class Product:
    """A call multiplies two matrices."""

    def __init__(self, torch: Any, device: str, dtype: Any) -> None:
        size = 4096
        self.torch = torch
        self.left, self.right, self.out = torch.randn(3, size, size, device=device, dtype=dtype)
        self.operations = 2.0 * size**3
        self.bytes = 3.0 * size**2 * self.out.element_size()

    def __call__(self) -> None:
        self.torch.mm(self.left, self.right, out=self.out)


class Training:
    """A call is a step of plain SGD. Weights are made as the first pass asks for them."""

    shape: tuple[int, ...]

    def __init__(self, torch: Any, device: str, dtype: Any) -> None:
        self.torch, self.functional = torch, torch.nn.functional
        self.device, self.dtype = device, dtype
        self.batch = torch.randn(self.shape, device=device)
        self.weights: list[Any] = []
        self.used = 0
        self.operations = self.bytes = 0.0

    def features(self, x: Any) -> Any:
        raise NotImplementedError

    def weight(self, *shape: int, fill: float | None = None) -> Any:
        if self.used == len(self.weights):
            values = self.torch.randn(shape, device=self.device) / math.sqrt(math.prod(shape[1:]))
            self.weights.append((values if fill is None else values.fill_(fill)).requires_grad_())
        self.used += 1
        return self.weights[self.used - 1]

    def scale_and_shift(self, width: int) -> tuple[Any, Any]:
        return self.weight(width, fill=1), self.weight(width, fill=0)

    def counted(self, x: Any, y: Any, terms: int) -> Any:
        """`y` is made of sums of `terms` products. Each gradient costs as much again."""
        self.operations += 2 * y.numel() * terms * (3 if x.requires_grad else 2)
        return y

    def linear(self, x: Any, width: int) -> Any:
        y = self.functional.linear(x, self.weight(width, x.shape[-1]))
        return self.counted(x, y, x.shape[-1])

    def keep(self, tensor: Any) -> Any:
        """What the backward pass needs is written and read once, and so is its gradient."""
        self.bytes += 4 * tensor.numel() * tensor.element_size()
        return tensor

    def loss(self) -> Any:
        self.used = 0
        self.operations = 0
        with self.torch.autocast(self.device, self.dtype, self.dtype != self.torch.float32):
            scores = self.linear(self.features(self.batch), 1000).flatten(0, -2)
        return -scores.float().log_softmax(1).diagonal().mean()

    def __call__(self) -> None:
        torch = self.torch
        if self.weights:
            loss = self.loss()
        else:
            with torch.autograd.graph.saved_tensors_hooks(self.keep, lambda tensor: tensor):
                loss = self.loss()
        gradients = torch.autograd.grad(loss, self.weights)
        with torch.no_grad():
            torch._foreach_add_(self.weights, gradients, alpha=-1e-4)


class ResNet(Training):
    shape = (16, 3, 224, 224)

    def layer(self, x: Any, width: int, size: int, stride: int = 1) -> Any:
        weight = self.weight(width, x.shape[1], size, size)
        y = self.functional.conv2d(x, weight, None, stride, size // 2)
        self.counted(x, y, x.shape[1] * size * size)
        return self.functional.batch_norm(y, None, None, *self.scale_and_shift(width), True)

    def features(self, x: Any) -> Any:
        x = self.functional.max_pool2d(self.layer(x, 64, 7, 2).relu(), 3, 2, 1)
        for width in (64, 64, 128, 128, 256, 256, 512, 512):
            stride = width // x.shape[1]
            y = self.layer(self.layer(x, width, 3, stride).relu(), width, 3)
            x = (y + (x if stride == 1 else self.layer(x, width, 1, stride))).relu()
        return x.mean((2, 3))


class Transformer(Training):
    shape = (4, 256, 768)

    def normed(self, x: Any) -> Any:
        return self.functional.layer_norm(x, x.shape[-1:], *self.scale_and_shift(x.shape[-1]))

    def features(self, x: Any) -> Any:
        texts, tokens, width = self.shape
        for _ in range(4):
            heads = self.linear(self.normed(x), 3 * width).view(texts, tokens, 3, 12, -1)
            query, key, value = heads.permute(2, 0, 3, 1, 4)
            y = self.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
            self.counted(query, y, 2 * tokens)
            x = x + self.linear(y.transpose(1, 2).flatten(2), width)
            x = x + self.linear(self.functional.gelu(self.linear(self.normed(x), 4 * width)), width)
        return self.normed(x)


WORKLOADS: dict[str, Any] = {"matmul": Product, "cnn": ResNet, "transformer": Transformer}


def precisions(torch: Any, device: str) -> list[str]:
    """Those for which the device has hardware."""
    if device == "cpu":
        return ["float32"]
    if not torch.version.cuda:
        return ["float32", "bfloat16", "float16"]
    if torch.cuda.get_device_capability()[0] < 8:
        return ["float32", "float16"]
    tf32 = [] if os.environ.get("NVIDIA_TF32_OVERRIDE") == "0" else ["tf32"]
    return ["float32", *tf32, "bfloat16", "float16"]


def time_workload(torch: Any, name: str, precision: str, plan: dict[str, Any]) -> dict[str, Any]:
    device = plan["device"]
    if device == "cuda":
        tf32 = precision == "tf32"
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = tf32
    torch.manual_seed(0)
    work = WORKLOADS[name](torch, device, getattr(torch, precision.replace("tf32", "float32")))

    def call() -> None:
        work()
        if device == "cuda":
            torch.cuda.synchronize()

    call()
    row = timed(call, 5, 1, 0 if plan["quick"] else 3)
    row.update(workload=name, precision=precision, operations=work.operations, bytes=work.bytes)
    return row


def time_script(plan: dict[str, Any]) -> tuple[dict[str, Any], bool]:
    """Also gives whether the script loaded torch."""
    command: list[str | bytes] = [sys.executable, "-c", SCRIPT_START]
    command += map(bytes.fromhex, plan["script"])
    loaded_torch = False

    def call() -> None:
        nonlocal loaded_torch
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            preexec_fn=end_with_parent,
        )
        printed, _, rest = done.stdout.decode(errors="replace").partition("\n@threads ")
        if done.returncode != 0:
            raise Failure({"status": done.returncode, "printed": printed[-4000:]})
        loaded_torch = bool(rest)
        if rest and int(rest.split()[0]) != plan["threads"]:
            raise Failure({"own_threads": int(rest.split()[0])})

    row = timed(call, 3, 0, 0 if plan["quick"] else 10)
    return {**row, "workload": plan["workloads"][0]}, loaded_torch


def memory_bandwidth(torch: Any, plan: dict[str, Any]) -> float:
    """Bytes a second, of adding one array to another: two reads and a write."""
    size = plan["array_bytes"]
    total, term = torch.ones(size // 4), torch.ones(size // 4)
    fastest: float = timed(lambda: total.add_(term), 5, 0.3, 0.1 if plan["quick"] else 1)["fastest"]
    return float(3 * size / fastest)


def measure(plan: dict[str, Any]) -> dict[str, Any]:
    script, loaded_torch = time_script(plan) if plan["script"] else ({}, False)
    start = time.perf_counter()
    import torch

    if loaded_torch:
        script["startup_seconds"] = time.perf_counter() - start
    torch.set_num_threads(plan["threads"])
    rows = [script]
    if not script:
        rows = [
            time_workload(torch, name, precision, plan)
            for name in plan["workloads"]
            for precision in precisions(torch, plan["device"])
        ]
    return {"rows": rows, "bandwidth": plan["array_bytes"] and memory_bandwidth(torch, plan)}


def main(plan: str) -> None:
    end_with_parent()
    try:
        refuse_emulator()
        result = measure(json.loads(plan))
    except Failure as failure:
        result = {"failure": failure.args[0]}
    print("\n@result", json.dumps(result), flush=True)
