"""Differences that the arguments plant: `all`, or the names of some.

A comment marks the line that the trace must name: with the operator, `same` or `other` for its
inputs, and `backward` for that pass. The parts share nothing, and `signbit` starts each.
"""

# mypy: ignore-errors
import contextlib
import sys

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset, IterableDataset, get_worker_info

TINY = 1e-39  # below float32's normal numbers


@contextlib.contextmanager
def flushing(planted):
    """Makes kernels compute other bits from the same inputs."""
    torch.set_flush_denormal(planted)
    yield
    torch.set_flush_denormal(False)


def seed(planted):
    torch.manual_seed(int(planted))
    return torch.randn(8, 8).tanh()  # aten.randn same


def dropout(planted):
    x = torch.rand(64)
    torch.manual_seed(int(planted))
    return F.dropout(x, 0.5).sum()  # aten.bernoulli_ same


def shuffle(planted):
    order = torch.Generator().manual_seed(int(planted))
    return torch.rand(50)[torch.randperm(50, generator=order)]  # aten.randperm same


def threads(planted):
    x = torch.rand(1_000_003, dtype=torch.float64) - 0.5
    torch.set_num_threads(3 if planted else 1)
    total = x.sum()  # aten.sum same
    torch.set_num_threads(1)
    return total * 2


def convolution_kernel(planted):
    layer, x = nn.Conv2d(16, 16, 3), torch.rand(4, 16, 20, 20)
    torch.backends.mkldnn.enabled = not planted
    y = layer(x)  # aten.convolution same
    torch.backends.mkldnn.enabled = True
    return y.relu()


def in_place(planted):
    x = torch.full((8,), TINY)
    with flushing(planted):
        x.mul_(3)  # aten.mul_ same
    return x.double()


def through_a_view(planted):
    x = torch.full((300, 300), TINY)
    with flushing(planted):
        x.t()[5:9, ::7].div_(0.5)  # aten.div_ same
    return x.double().sum()


def out_argument(planted):
    x, y = torch.full((8,), TINY), torch.empty(8)
    with flushing(planted):
        torch.add(x, x, out=y)  # aten.add same
    return y.double()


def one_bit_of_a_million(planted):
    x = torch.ones(1000, 1000)
    x[617, 331] = 1e-45
    with flushing(planted):
        y = x * 1.5  # aten.mul same
    return y.double().min()


def late_step(planted):
    x = torch.rand(16)
    for step in range(300):
        x = x.sin()
        x = x + (0.25 if planted and step == 287 else 0.5)  # aten.add other
    return x


def from_numpy(planted):
    data = np.linspace(0, 1, 100)
    data[40] += 1e-15 * planted
    x = torch.from_numpy(data)  # aten.lift_fresh other
    return x.exp()


def numpy_writes_later(planted):
    x = torch.rand(200, 200)
    x.sum()
    x.numpy()[3, 3] += 1e-3 * planted
    return x.cos()  # aten.cos other


def two_changes_that_cancel_in_a_sum(planted):
    words = torch.arange(100_000)
    words.numpy()[[5, 77_777]] += np.array([1, -1]) * planted
    return words.clone()  # aten.clone other


def extra_operator(planted):
    x = torch.rand(9)
    if planted:
        x = x.half().float()  # aten._to_copy other
    return x.sqrt()


def another_operator(planted):
    x = torch.rand(9) + 1
    y = x.rsqrt() if planted else x.sqrt()  # aten.rsqrt same
    return y * 2


def learning_rate(planted):
    model = nn.Linear(4, 4)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1 + 0.01 * planted, foreach=True)
    model(torch.rand(2, 4)).sum().backward()
    optimizer.step()  # aten._foreach_add_ other
    return model


class Net(nn.Module):
    def __init__(self, slope):
        super().__init__()
        self.linear = nn.Linear(8, 8)
        self.slope = slope

    def forward(self, x):
        return F.leaky_relu(self.linear(x), self.slope)  # aten.leaky_relu other


def inside_a_module(planted):
    return Net(0.1 + 0.1 * planted)(torch.randn(4, 8)).sum()


def backward_kernel(planted):
    x = torch.rand(8, requires_grad=True)
    y = x.tanh()  # aten.tanh_backward same backward
    z = y.clone()
    gradient = torch.full((8,), TINY)
    with flushing(planted):
        z.backward(gradient)
    return x.grad.double()


def gradient_hook(planted):
    x = torch.rand(8, requires_grad=True)
    y = x.exp()
    y.register_hook(lambda grad: grad.clamp(max=1 - 0.5 * planted))  # aten.clamp other backward
    y.sum().backward()
    return x.grad


class Samples(Dataset):
    def __init__(self, odd_one):
        self.odd_one = odd_one

    def __len__(self):
        return 24

    def __getitem__(self, index):
        x = torch.rand(5)
        return x.pow(1.5 if index == self.odd_one else 2.5)  # aten.pow other


def in_a_worker(planted):
    loader = DataLoader(Samples(17 if planted else -1), 4, shuffle=True, num_workers=2)
    return torch.stack([batch.sum() for batch in loader])


class Stream(IterableDataset):
    def __init__(self, planted):
        self.planted = planted

    def __iter__(self):
        for step in range(5):
            x = torch.full((3,), TINY)
            with flushing(self.planted and step == 3 and get_worker_info().id == 1):
                yield_this = x / 0.25  # aten.div same
            yield yield_this.double()


def in_a_streaming_worker(planted):
    return torch.cat(list(DataLoader(Stream(planted), 2, num_workers=2)))


def collated_from_python(planted):
    rows = [1.0, 2.0, 3.0 + planted, 4.0]
    batches = list(DataLoader(rows, 2, num_workers=1))  # aten.lift_fresh other
    return torch.cat(batches)


PARTS = [
    *(seed, dropout, shuffle, threads, convolution_kernel, in_place, through_a_view, out_argument),
    *(one_bit_of_a_million, late_step, from_numpy, numpy_writes_later),
    *(two_changes_that_cancel_in_a_sum, extra_operator, another_operator, learning_rate),
    *(inside_a_module, backward_kernel, gradient_hook, in_a_worker, in_a_streaming_worker),
    collated_from_python,
]

if __name__ == "__main__":
    results = {}
    for part in PARTS:
        torch.manual_seed(0)
        torch.ones(1).signbit()
        results[part.__name__] = part(part.__name__ in sys.argv or "all" in sys.argv)
