"""Calls operators of torch, NumPy and `math`. A result's name is the operator's, then a variant."""

import cmath
import functools
import math
import random

import numpy as np
import torch
from torch.nn import functional as F

UNARY = """acos asin atan asinh atanh cos cosh sin sinh tan tanh exp exp2 expm1 log log2 log10 log1p
    sqrt rsqrt reciprocal sigmoid logit erf erfc erfinv lgamma digamma i0 sinc frac round"""
SPECIAL = "erfcx ndtr ndtri log_ndtr entr i0e i1 i1e bessel_j0 bessel_y0 airy_ai"
ACTIVATIONS = """gelu silu mish elu selu celu softplus softsign logsigmoid hardswish hardsigmoid
    tanhshrink glu normalize"""
BINARY = """pow atan2 hypot fmod remainder div logaddexp logaddexp2 xlogy igamma igammac
    floor_divide dist"""
REDUCTIONS = """sum mean var std prod logsumexp cumsum cumprod logcumsumexp softmax log_softmax
    nansum argsort"""
LOSSES = """mse_loss l1_loss smooth_l1_loss huber_loss binary_cross_entropy cross_entropy
    binary_cross_entropy_with_logits poisson_nll_loss soft_margin_loss cosine_similarity"""
LINEAR_ALGEBRA = """inv pinv det slogdet cholesky qr svd svdvals eigh eigvalsh eig lu_factor
    matrix_exp matrix_norm vector_norm cond"""
TRANSFORMS = "fft ifft rfft irfft fft2 rfft2"
DRAWS = "uniform_ normal_ exponential_ log_normal_ cauchy_"
NUMPY = """exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin arccos arctan
    arcsinh cbrt sqrt sum mean std cumsum"""
MATH = "exp expm1 log log2 log1p sin cos tan sinh cosh tanh asin atan erf erfc gamma lgamma cbrt"


def is_unemulated(x):
    """qemu runs only the small size. Release 7.2 breaks each gather whose index is in `ymm4`."""
    return len(x) > 64


def with_gradients(function, *inputs):
    inputs = [each.detach().requires_grad_() for each in inputs]
    output = function(*inputs)
    return [output, *torch.autograd.grad(output, inputs, torch.rand_like(output))]


def elementwise(x, y):
    # Elements with gaps between them take the scalar path, which calls the C library.
    gaps = x[:4, ::2]
    for module, names in ((torch, UNARY), (torch.special, SPECIAL)):
        for name in names.split():
            yield name, [getattr(module, name)(each) for each in (x, gaps)]
    for name in ACTIVATIONS.split():
        yield name, [with_gradients(getattr(F, name), each * 8 - 4) for each in (x, gaps)]
    for name in BINARY.split():
        yield name, [getattr(torch, name)(*pair) for pair in ((x, y), (gaps, y[:4, ::2]))]
    for name in REDUCTIONS.split():
        yield name, [getattr(torch, name)(x, axis) for axis in (0, 1)]
    for name in LOSSES.split():
        yield name, with_gradients(lambda a, name=name: getattr(F, name)(a, y), x)
    for name in ("exp", "log", "sqrt", "sin", "tanh", "abs", "angle"):
        yield f"{name} complex", getattr(torch, name)(torch.complex(x[:8], y[:8]))


def matrices(x, y):
    square = x.T @ x + torch.eye(x.size(1))
    yield "mm", x.T @ y
    yield "mv", x @ y[0]
    yield "dot", x.flatten() @ y.flatten()
    yield "bmm", x.view(4, -1, x.size(1)).mT @ y.view(4, -1, x.size(1))
    yield "cdist", torch.cdist(x[:32], y[:32])
    yield "solve", torch.linalg.solve(square, y[0])
    yield "lstsq", torch.linalg.lstsq(x, y[:, :2]).solution
    for name in LINEAR_ALGEBRA.split():
        yield name, getattr(torch.linalg, name)(square / len(x) * 4)
    for name in TRANSFORMS.split():
        yield name, getattr(torch.fft, name)(x[:, 1:])
    yield "stft", torch.stft(x.flatten(), 64, window=torch.hann_window(64), return_complex=True)


def layers(x, y):
    width = x.size(1)
    images = x.view(4, 8, -1, width // 2)
    filters = y.flatten()[:576].view(8, 8, 3, 3)
    heads = x.view(1, 4, -1, width)
    rows = torch.randint(8, (len(x),))
    grid = y.view(4, -1, 8, 2) * 2 - 1
    yield "linear", with_gradients(F.linear, x, y[:32], y[:32, 0])
    yield "conv1d", with_gradients(F.conv1d, images.flatten(2), filters[..., 0])
    yield "conv2d", with_gradients(lambda a, b: F.conv2d(a, b, padding=1), images, filters)
    yield "conv_transpose2d", with_gradients(F.conv_transpose2d, images, filters)
    yield "layer_norm", with_gradients(lambda a, b: F.layer_norm(a, [width], b), x, y[0])
    yield "rms_norm", with_gradients(lambda a, b: F.rms_norm(a, [width], b), x, y[0])
    yield "group_norm", with_gradients(lambda a: F.group_norm(a, 2), images)
    yield "instance_norm", with_gradients(F.instance_norm, images)
    yield "batch_norm", with_gradients(lambda a: F.batch_norm(a, None, None, training=True), images)
    yield "avg_pool2d", with_gradients(lambda a: F.avg_pool2d(a, 2, 1), images)
    yield "max_pool2d", with_gradients(lambda a: F.max_pool2d(a, 2, 1), images)
    yield "adaptive_avg_pool2d", with_gradients(lambda a: F.adaptive_avg_pool2d(a, 3), images)
    yield "interpolate", with_gradients(lambda a: F.interpolate(a, 7, mode="bicubic"), images)
    if is_unemulated(x):
        sample = functools.partial(F.grid_sample, grid=grid, align_corners=True)
        yield "grid_sample", with_gradients(sample, images)
    yield "attention", with_gradients(F.scaled_dot_product_attention, heads, heads, heads)
    yield "embedding", with_gradients(lambda a: F.embedding(rows, a), y[:8])
    yield "index", with_gradients(lambda a: a[rows], y[:8])
    yield "index_add", y[:8].index_add(0, rows, x)
    yield "scatter_add", y[:8].scatter_add(0, rows[:, None].expand_as(x), x)
    for kind in (torch.nn.GRU, torch.nn.LSTM) if is_unemulated(x) else (torch.nn.GRU,):
        cell = kind(width, 16).to(x.dtype)
        yield kind.__name__, with_gradients(lambda a, cell=cell: cell(a)[0], x.view(4, -1, width))


def draws(x, y):
    for name in DRAWS.split():
        yield name, getattr(torch.empty_like(x), name)()
    yield "bernoulli", torch.bernoulli(x)
    yield "poisson", torch.poisson(x * 20)
    yield "multinomial", torch.multinomial(x, 4)
    yield "gamma draw", torch.distributions.Gamma(x * 3, y).sample()
    yield "dropout", F.dropout(x)
    yield "trunc_normal_", torch.nn.init.trunc_normal_(torch.empty_like(x))


def narrow(x, y):
    images = x.view(4, 8, -1, x.size(1) // 2)
    yield "linear", F.linear(x, y[:32])
    yield "conv2d", F.conv2d(images, y.flatten()[:576].view(8, 8, 3, 3), padding=1)
    yield "layer_norm", F.layer_norm(x, x.shape[1:])
    yield "softmax", x.softmax(1)
    yield "gelu", F.gelu(x)
    yield "sum", x.sum(0)


def in_numpy(x, y):
    x, y = x.numpy(), y.numpy()
    for name in NUMPY.split():
        yield f"numpy.{name}", getattr(np, name)(x)
    yield "numpy.power", x**y
    yield "numpy.arctan2", np.arctan2(x, y)
    yield "numpy.sort", np.sort(np.trunc(x.ravel() * 4 - 2))
    if is_unemulated(x):
        yield "numpy.argsort", np.argsort((x.ravel() * 8).round())
    yield "numpy.matmul", x.T @ y
    yield "numpy.dot", x.ravel() @ y.ravel()
    yield "numpy.einsum", np.einsum("ij,ij->j", x, y)
    yield "numpy.fft", np.fft.fft(x[:, 1:])
    for name in ("svd", "qr", "eigh", "inv"):
        yield f"numpy.{name}", getattr(np.linalg, name)(x.T @ x)
    yield "numpy.standard_gamma", np.random.default_rng(0).standard_gamma(x)


def in_python():
    random.seed(0)
    values = [random.random() for _ in range(4000)]
    for name in MATH.split():
        yield f"math.{name}", [getattr(math, name)(each) for each in values]
    yield "math.pow", [each**each for each in values]
    yield "cmath.exp", [cmath.exp(complex(each, each)) for each in values]
    yield "random.gauss", [random.gauss() for _ in values]
    yield "set", [int(word) for word in {str(i) for i in range(100)}]


def main(models, small):
    results = dict(in_python())
    shape = (64, 32) if small else (1024, 64)
    for dtype in (torch.float32, torch.float64, torch.bfloat16, torch.float16):
        wide = dtype.itemsize > 2
        for group in (elementwise, matrices, layers, draws, in_numpy) if wide else (narrow,):
            torch.manual_seed(0)
            x, y = (torch.rand(2, *shape, dtype=torch.float64) * 0.98 + 0.01).to(dtype)
            results |= {f"{name} {dtype}": value for name, value in group(x, y)}
    return results
