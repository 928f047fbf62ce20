"""Prepares a table of customers with NumPy, and trains a small network to tell who leaves."""

import numpy as np
import torch
from torch.nn import functional as F


def customers(count):
    generator = np.random.default_rng(0)
    income = generator.lognormal(10, 1, count)
    age = generator.integers(18, 80, count)
    usage = generator.gamma(2.0, 3.0, (count, 30))
    towns = [f"town {each}" for each in generator.integers(0, 12, count)]
    chance = 1 / (1 + np.exp(np.log(income) - 10 + np.tanh(usage[:, 0] - 6)))
    return income, age, usage, towns, generator.random(count) < chance


def main(models, small):
    torch.manual_seed(0)
    income, age, usage, towns, left = customers(128 if small else 8192)
    table = np.column_stack([np.log1p(income), np.sin(age / 10), np.sinh(usage / 20) ** 0.3])
    table = (table - table.mean(0)) / table.std(0)
    axes = np.linalg.svd(table, full_matrices=False)[2]
    features = np.tanh((table @ axes[:16].T).astype(np.float32))
    codes = {town: i for i, town in enumerate(set(towns))}
    # qemu 7.2, which runs only the small size, breaks the default kind.
    order = np.argsort(age, kind="stable" if small else None)

    x = torch.from_numpy(features[order])
    town = torch.tensor([codes[towns[i]] for i in order])
    y = torch.from_numpy(left[order]).float()
    vectors = torch.nn.Parameter(torch.randn(len(codes), 16))
    layers = [torch.nn.Linear(32, 64), torch.nn.BatchNorm1d(64), torch.nn.Softplus()]
    model = torch.nn.Sequential(*layers, torch.nn.Dropout(0.1), torch.nn.Linear(64, 1))
    optimizer = torch.optim.Adam([vectors, *model.parameters()], lr=0.01)
    losses = []
    for rows in torch.arange(len(x)).chunk(2) * 2:
        chances = model(torch.cat([x[rows], vectors[town[rows]]], 1)).sigmoid()
        loss = F.binary_cross_entropy(chances[:, 0], y[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    prepared = {"table": table, "axes": axes, "order": order}
    return {**prepared, "losses": losses, "vectors": vectors, **model.state_dict()}
