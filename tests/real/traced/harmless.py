"""What differs between equal runs, and changes no result. The argument seeds that noise."""

# mypy: ignore-errors
import copy
import random
import sys
import time

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, Dataset, TensorDataset


class Slow(Dataset):
    """Its workers finish in any order."""

    def __len__(self):
        return 12

    def __getitem__(self, index):
        time.sleep(random.SystemRandom().random() / 100)
        return torch.rand(3) * index


def unwritten():
    buffer = torch.empty(40, 50)
    buffer[3] = torch.rand(50)
    buffer[torch.tensor([5, 7])] = 1.0
    buffer.index_fill_(1, torch.tensor([0]), 2.0)
    grown = torch.ones(3).resize_(5000)
    grown[3:6] += 0 * torch.ones(3)
    shared = torch.from_numpy(np.empty((4, 300)))
    for row in shared:
        row.copy_(torch.rand(300))
    layer = copy.deepcopy(nn.utils.skip_init(nn.Linear, 30, 30).double())
    nn.init.eye_(layer.weight)
    return [buffer[3].sum(), buffer[:, 0].sum(), grown[:3].sum(), shared.sum(), layer.weight]


def replaced_weights():
    torch.manual_seed(int(sys.argv[1]))
    layer = nn.Linear(6, 6)
    nn.init.trunc_normal_(layer.weight)
    layer.load_state_dict({"weight": torch.ones(6, 6), "bias": torch.zeros(6)})
    return [layer(batch) for (batch,) in DataLoader(TensorDataset(torch.eye(6)), 3)]


def logging_by_the_clock():
    x = torch.rand(5)
    for step in range(4):
        x = x.cos()
        if step == int(sys.argv[1]):
            print(x.mean().item())
    return x


def workspaces():
    x = torch.randn(7, 3, 8, requires_grad=True)
    words, starts = torch.tensor([1, 2, 4, 5, 4]), torch.tensor([0, 2])
    lengths = torch.tensor([7, 5, 6]), torch.tensor([2, 1, 2])
    outputs = [
        nn.LSTM(8, 8, 2, bidirectional=True)(x)[0],
        nn.GRU(8, 8)(x)[0],
        F.ctc_loss(x.log_softmax(2), words, *lengths),
        *(nn.EmbeddingBag(6, 4, mode=mode)(words, starts) for mode in ("sum", "mean", "max")),
        nn.Embedding(6, 4, sparse=True)(words),
        nn.BatchNorm1d(3)(x),
        nn.BatchNorm1d(3).eval()(x),
        nn.TransformerEncoderLayer(8, 2, 16)(x),
        F.scaled_dot_product_attention(x[None], x[None], x[None], is_causal=True),
        F.cross_entropy(x[0], words[:3], reduction="none"),
        F.max_pool2d(nn.Conv2d(7, 4, 1)(x), 2),
        F.rrelu(x, training=True),
        F.logsigmoid(x),
        F.multilabel_margin_loss(x[0], torch.zeros(3, 8, dtype=torch.long)),
        torch.fft.rfft(x).conj().abs(),
        torch.linalg.lstsq(x[:, 0, :3], x[:, 1, :2], driver="gelsd").solution,
        torch.linalg.qr(x[0]).R,
        checkpoint(torch.sigmoid, x, use_reentrant=False),
        torch.vmap(torch.dot)(x[0], x[1]),
    ]
    sum(each.sum() for each in outputs).backward()
    with torch.inference_mode():
        outputs.append(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()(x.detach()))
    return [*outputs, x.grad]


def workers():
    forked = DataLoader(Slow(), 2, shuffle=True, num_workers=3, persistent_workers=True)
    spawned = DataLoader(Slow(), 6, num_workers=1, multiprocessing_context="spawn")
    return [next(iter(forked)), *forked, *spawned]


if __name__ == "__main__":
    results = {}
    for part in (unwritten, replaced_weights, logging_by_the_clock, workspaces, workers):
        torch.manual_seed(0)
        results[part.__name__] = part()
