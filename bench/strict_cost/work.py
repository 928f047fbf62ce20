"""Does the work that each line of its input names, and answers with the seconds that it took."""

import json
import sys
import time
from collections.abc import Callable

import torch
from torch.nn import functional


def transformer_step() -> Callable[[], object]:
    layer = torch.nn.TransformerEncoderLayer(512, 8, 2048, activation="gelu", batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 2)
    optimizer = torch.optim.AdamW(model.parameters())
    tokens = torch.randn(4, 128, 512)

    def step() -> None:
        optimizer.zero_grad()
        model(tokens).square().mean().backward()
        optimizer.step()

    return step


def works() -> dict[str, Callable[[], object]]:
    square = torch.randn(1536, 1536)
    images, filters = torch.randn(16, 64, 56, 56), torch.randn(128, 64, 3, 3)
    # torch calls the libm where it has no vector kernel, as for values that lie apart.
    units = torch.rand(1_000_000) * 0.98 + 0.01
    doubles, apart = units.double(), (torch.rand(2_000_000) + 0.1)[::2]
    waves = torch.complex(units, units.flip(0))
    return {
        "transformer": transformer_step(),
        "matmul": lambda: square @ square,
        "convolution": lambda: functional.conv2d(images, filters, padding=1),
        "softplus": lambda: functional.softplus(apart),
        "binary_cross_entropy": lambda: functional.binary_cross_entropy(units, units),
        "sinh": lambda: torch.sinh(apart),
        "randn64": lambda: doubles.clone()[::2].normal_(),
        "exponential": lambda: doubles.clone().exponential_(),
        "digamma": lambda: torch.digamma(doubles),
        "i0": lambda: torch.special.i0(doubles),
        "log_ndtr": lambda: torch.special.log_ndtr(doubles),
        "strided_pow": lambda: torch.pow(apart, apart),
        "strided_atan2": lambda: torch.atan2(apart, units),
        "complex_exp": lambda: torch.exp(waves),
        "polar": lambda: torch.polar(units, units),
    }


def main() -> None:
    torch.manual_seed(0)
    known = works()
    for line in sys.stdin:
        cpu, wall = time.process_time(), time.perf_counter()
        known[line.strip()]()
        taken = {"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall}
        print(json.dumps(taken), flush=True)


if __name__ == "__main__":
    main()
