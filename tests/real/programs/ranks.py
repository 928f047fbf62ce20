"""One rank of a job that says where its Python and its children find torch. Alone, only its bits.

Usage: ranks.py [CHILD...]. Rank N also does the Nth of CHILDREN, if that is named.
"""

import hashlib
import json
import math
import os
import socket
import subprocess
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, Dataset


def place() -> dict[str, object]:
    """`made` tells one copy of a file from another at the same path."""
    mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    status = os.stat(torch.__file__)
    return {
        "host": socket.gethostname(),
        "files": [torch.__file__, *(path for path in mapped if path.endswith("libtorch_cpu.so"))],
        "made": f"{status.st_ino} {status.st_ctime_ns}",
    }


class Places(Dataset):
    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: int) -> str:
        return json.dumps(place())


def bits() -> str:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.GELU(), nn.Flatten(), nn.Linear(3600, 10))
    model(torch.randn(16, 1, 32, 32)).logsumexp(1).sum().backward()
    numbers = [value for weight in model.parameters() for value in weight.grad.flatten().tolist()]
    numbers += [math.sinh(number) for number in numbers]
    return hashlib.sha256(repr([numbers, list(set("abcdefgh"))]).encode()).hexdigest()


def allowed() -> dict[str, bool]:
    tries = {"fuse": ["sh", "-c", ": <>/dev/fuse"], "namespaces": ["unshare", "--user", "true"]}
    return {name: subprocess.run(words).returncode == 0 for name, words in tries.items()}


def worker(method: str) -> object:
    (text,) = DataLoader(Places(), batch_size=None, num_workers=1, multiprocessing_context=method)
    return json.loads(text)


def child(*launcher: str) -> object:
    code = "import json, ranks; print(json.dumps(ranks.place()))"
    return json.loads(subprocess.check_output([*launcher, sys.executable, "-B", "-c", code]))


def compiled() -> object:
    doubled = torch.compile(lambda x: 2 * x + 1, fullgraph=True)(torch.arange(3.0))
    built = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]).rglob("*.so")
    assert doubled.tolist() == [1, 3, 5] and any(built)
    return place()


CHILDREN = [
    {"fork": lambda: worker("fork"), "spawn": lambda: worker("spawn")},
    {"subprocess": child},
    {"srun": lambda: child("srun", "--overlap", "--nodes=1", "--ntasks=1", "--nodelist=node3")},
    {"compile": compiled},
]


def main() -> None:
    if "RANK" not in os.environ:
        print(bits())
        return
    dist.init_process_group("gloo")
    total = torch.tensor(dist.get_rank() + 1)
    dist.all_reduce(total)
    row = {"total": int(total), "bits": bits(), "allowed": allowed(), "place": place()}
    own = CHILDREN[dist.get_rank()]
    row["children"] = {name: start() for name, start in own.items() if name in sys.argv}
    rows = [None] * dist.get_world_size()
    dist.all_gather_object(rows, row)
    if dist.get_rank() == 0:
        print("RESULT", json.dumps(rows))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
