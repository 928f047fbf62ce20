"""Fine-tunes the first stages of a pretrained ResNet-50 to tell the direction of stripes."""

import math

import torch
import transformers
from torch.nn import functional as F


def stripes(count, size):
    labels = torch.randint(4, (count,))
    angles = (labels * math.pi / 4)[:, None, None, None]
    places = torch.linspace(0, 20, 48)
    images = torch.sin(places * angles.cos() + places[:, None] * angles.sin())
    images = images + 0.3 * torch.randn(count, 3, 48, 48)
    return F.interpolate(images, size, mode="bilinear", antialias=True), labels


def main(models, small):
    torch.manual_seed(0)
    widths = [256, 512] if small else [256, 512, 1024]
    body, loading = transformers.ResNetModel.from_pretrained(
        models / "microsoft/resnet-50",
        depths=[1] * len(widths),
        hidden_sizes=widths,
        out_features=None,
        out_indices=None,
        output_loading_info=True,
    )
    assert not loading["missing_keys"]
    body.train()
    head = torch.nn.Sequential(
        torch.nn.Flatten(), torch.nn.Dropout(), torch.nn.Linear(widths[-1], 4)
    )
    weights = [*body.parameters(), *head.parameters()]
    optimizer = torch.optim.SGD(weights, lr=0.01, momentum=0.9, weight_decay=1e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 7)
    losses = []
    for _ in range(2):
        images, labels = stripes(2, 24) if small else stripes(8, 64)
        loss = F.cross_entropy(head(body(images).pooler_output), labels, label_smoothing=0.1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
    with torch.inference_mode():
        scores = head.eval()(body.eval()(images).pooler_output).softmax(1)
    return {"losses": losses, "scores": scores, **body.state_dict(), **head.state_dict()}
