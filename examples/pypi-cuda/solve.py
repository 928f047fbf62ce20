"""Solves a linear system with torch, on the GPU if there is one, and checks it with NumPy."""

import numpy
import torch

device = "cuda" if torch.cuda.is_available() else "cpu"
print(f"torch {torch.__version__}, built for CUDA {torch.version.cuda}, computing on {device}")

torch.manual_seed(0)
matrix = torch.randn(500, 500, dtype=torch.float64)
right_side = torch.randn(500, dtype=torch.float64)
solution = torch.linalg.solve(matrix.to(device), right_side.to(device)).cpu().numpy()

numpy.testing.assert_allclose(matrix.numpy() @ solution, right_side.numpy(), atol=1e-8)
print("solved 500 equations; NumPy confirms the solution")
