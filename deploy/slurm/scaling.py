"""Trains one model on 1 to N nodes, and writes the times to $LOCKSTEP_RESULTS/scaling.json.

Usage, as one task on each node: scaling.py cpu|cuda STEPS NODE_COUNT...

Every count does the same work: each step's batch is divided among the nodes, and the gradients are
summed. Computing is timed apart from exchanging, because the exchange makes all wait for the
slowest and so hides which one that is.
"""

from __future__ import annotations

import datetime
import hashlib
import json
import os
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


def main() -> None:
    device, steps = torch.device(sys.argv[1]), int(sys.argv[2])
    backend = "nccl" if device.type == "cuda" else "gloo"
    if not dist.is_available():
        sys.exit("this build of torch has no torch.distributed")
    # Nodes that sit a count out wait in gloo, which unlike NCCL leaves their GPUs idle.
    dist.init_process_group("gloo", timeout=datetime.timedelta(minutes=10))
    runs = []
    for count in map(int, sys.argv[3:]):
        group = dist.new_group(list(range(count)), backend=backend)
        own = train(device, group, count, steps) if dist.get_rank() < count else None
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
