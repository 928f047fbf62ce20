"""Trains a small network to tell horizontal stripes from vertical ones in noisy images."""

import sys

import einops
import torch
import torchinfo
import torchmetrics


def stripes(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    labels = torch.randint(2, (count,))
    horizontal = einops.repeat(torch.arange(8) % 2, "row -> row column", column=8).float()
    images = torch.stack([horizontal, horizontal.T])[labels] + torch.randn(count, 8, 8)
    return einops.rearrange(images, "image row column -> image (row column)"), labels


torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 16), torch.nn.ReLU(), torch.nn.Linear(16, 2))
print(f"torch {torch.__version__} on Python {sys.version.split()[0]}")
print(f"training {torchinfo.summary(model, verbose=0).total_params} parameters")

optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(1, 101):
    images, labels = stripes(64)
    loss = torch.nn.functional.cross_entropy(model(images), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 25 == 0:
        print(f"step {step:3}: loss {loss.item():.4f}")

images, labels = stripes(1000)
accuracy = torchmetrics.functional.accuracy(model(images).argmax(1), labels, task="binary")
print(f"accuracy on 1000 new images: {accuracy.item():.1%}")
