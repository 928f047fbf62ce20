"""Trains one model on 1 to N nodes, and writes the times to $LOCKSTEP_RESULTS/scaling.json.

Usage, as one task on each node: scaling.py cpu|cuda STEPS NODE_COUNT...

Every count does the same work: each step's batch is divided among the nodes, and the gradients are
summed. Computing is timed apart from exchanging, because the exchange makes all wait for the
slowest and so hides which one that is. Then all-reduce is timed alone, and its transport is named.
"""

from __future__ import annotations

import contextlib
import datetime
import fcntl
import hashlib
import json
import os
import re
import socket
import statistics
import struct
import sys
import time
from typing import Any

import torch
import torch.distributed as dist

WIDTH = 512
CLASSES = 16
# Both are divisible by each count up to 8.
BATCH = {"cpu": 1680, "cuda": 64 * 1680}
WARM_UP = 2
# Enough for the network's bandwidth to decide the time.
ALL_REDUCE_BYTES = {"cpu": 16 << 20, "cuda": 256 << 20}
SIOCGIFADDR = 0x8915


def now(device: Any) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def problem(device: Any, rank: int, count: int) -> tuple[Any, Any, Any]:
    """The same model on every node, and this node's share of one batch."""
    torch.manual_seed(0)
    layers = [torch.nn.Linear(WIDTH, WIDTH), torch.nn.GELU(), torch.nn.Linear(WIDTH, WIDTH)]
    model = torch.nn.Sequential(*layers, torch.nn.GELU(), torch.nn.Linear(WIDTH, CLASSES))
    inputs = torch.rand(BATCH[device.type], WIDTH)[rank::count] * 2 - 1
    return model.to(device), inputs.to(device), inputs[:, :CLASSES].argmax(1).to(device)


def train(device: Any, group: Any, count: int, steps: int) -> dict[str, Any]:
    model, inputs, labels = problem(device, dist.get_rank(), count)
    weights = list(model.parameters())
    for weight in weights:
        dist.broadcast(weight.data, 0, group=group)
    computing, whole = [], []
    for _ in range(WARM_UP + steps):
        start = now(device)
        loss = torch.nn.functional.cross_entropy(model(inputs), labels, reduction="sum")
        loss = loss / BATCH[device.type]
        gradients = torch.autograd.grad(loss, weights)
        computing.append(now(device) - start)
        summed = torch.cat([part.detach().reshape(-1) for part in (*gradients, loss)])
        dist.all_reduce(summed, group=group)
        for weight, part in zip(weights, summed[:-1].split([each.numel() for each in weights])):  # noqa: B905
            weight.data.sub_(0.5 * part.view_as(weight))
        whole.append(now(device) - start)
    values = torch.cat([weight.data.reshape(-1) for weight in weights]).tolist()
    return {
        "node": os.environ["SLURMD_NODENAME"],
        "step_seconds": statistics.median(whole[WARM_UP:]),
        "compute_seconds": statistics.median(computing[WARM_UP:]),
        "loss": summed[-1].item(),
        "weights": hashlib.sha256(struct.pack(f"<{len(values)}f", *values)).hexdigest(),
    }


def time_all_reduce(device: Any, group: Any, steps: int) -> dict[str, float]:
    def median(elements: int) -> float:
        values = torch.zeros(elements, device=device)
        times = []
        for _ in range(WARM_UP + steps):
            start = now(device)
            dist.all_reduce(values, group=group)
            times.append(now(device) - start)
        return statistics.median(times[WARM_UP:])

    size = ALL_REDUCE_BYTES[device.type]
    return {"latency_seconds": median(1), "seconds": median(size // 4), "bytes": size}


def connections() -> set[tuple[str, int, int]]:
    """The local address and the two ports of each TCP connection of this process."""
    found = set()
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/self/fd/{name}").startswith("socket:"):
                with socket.socket(fileno=os.dup(int(name))) as each:
                    if each.family in (socket.AF_INET, socket.AF_INET6):
                        found.add((*each.getsockname()[:2], each.getpeername()[1]))
    return found


def interface_of(address: str) -> str:
    """Its name, or the address itself where that is no interface's first of IPv4."""
    with socket.socket() as any_socket:
        for _, name in socket.if_nameindex():
            with contextlib.suppress(OSError):
                reply = fcntl.ioctl(any_socket, SIOCGIFADDR, struct.pack("40s", name.encode()))
                if socket.inet_ntoa(reply[20:24]) == address:
                    return name
    return address


def gloo_transport(opened: set[tuple[str, int, int]]) -> str:
    """gloo tells nothing, so the connections that its group has opened do."""
    names = sorted({interface_of(address) for address, _, _ in opened})
    return f"TCP over {', '.join(names)}" if names else os.environ.get("GLOO_DEVICE_TRANSPORT", "")


def nccl_transport(log: str) -> str:
    """Such as `IB with GPUDirect RDMA`, `Socket` or the name of a plug-in."""
    networks = sorted(set(re.findall(r"NCCL INFO Using network (.*\S)", log)))
    is_direct = networks and re.search(r"via NET/.*/GDRDMA", log)
    return ", ".join(networks) + (" with GPUDirect RDMA" if is_direct else "")


def nccl_log() -> str:
    with contextlib.suppress(OSError), open(os.environ["NCCL_DEBUG_FILE"], "rb") as file:
        return file.read().decode(errors="replace")
    return ""


def run_count(device: Any, backend: str, count: int, steps: int) -> dict[str, Any] | None:
    """This node's figures, unless it sits this count out."""
    before = connections()
    group = dist.new_group(list(range(count)), backend=backend)
    if dist.get_rank() >= count:
        return None
    own = train(device, group, count, steps)
    if count > 1:
        own["all_reduce"] = time_all_reduce(device, group, steps)
        own["transport"] = (
            nccl_transport(nccl_log())
            if backend == "nccl"
            else gloo_transport(connections() - before)
        )
    return own


def main() -> None:
    device, steps = torch.device(sys.argv[1]), int(sys.argv[2])
    backend = "nccl" if device.type == "cuda" else "gloo"
    if not dist.is_available():
        sys.exit("this build of torch has no torch.distributed")
    # NCCL names its network only in its log, which comes back with the results.
    log = os.path.join(os.environ["LOCKSTEP_RESULTS"], "nccl.log")
    os.environ.update(NCCL_DEBUG="INFO", NCCL_DEBUG_SUBSYS="INIT,ENV,NET", NCCL_DEBUG_FILE=log)
    # Nodes that sit a count out wait in gloo, which unlike NCCL leaves their GPUs idle.
    dist.init_process_group("gloo", timeout=datetime.timedelta(minutes=10))
    runs = []
    for count in map(int, sys.argv[3:]):
        own = run_count(device, backend, count, steps)
        gathered = [None] * dist.get_world_size()
        dist.all_gather_object(gathered, own)
        runs.append(gathered[:count])
    if dist.get_rank() == 0:
        report = {"format": "lockstep-scaling", "version": 1, "backend": backend, "steps": steps}
        with open(os.path.join(os.environ["LOCKSTEP_RESULTS"], "scaling.json"), "w") as file:
            json.dump({**report, "batch": BATCH[device.type], "runs": runs}, file, indent=2)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
