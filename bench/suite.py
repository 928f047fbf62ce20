# The benchmark's workloads, which suite.cpp lists. The Python runner executes this file and the
# LibTorch runner compiles it, so it keeps to the TorchScript subset: top-level functions, no
# globals, and only those members of `torch` and `F` that are ATen operators.
#
# A workload has three functions:
#   inputs()          float64 or integer tensors on the CPU, the same bits on every machine
#   compute(x)        the output, from the inputs on the device in the workload's type
#   expect(x, lossy)  the float64 reference and each element's tolerance, from the same inputs on
#                     the CPU; `lossy` is how much TF32 may cut from an operand, or 0
from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F


def integers(shape: list[int], seed: int) -> Tensor:
    """Scattered over [0, 2^31 - 1). No product overflows 64 bits."""
    count = 1
    for size in shape:
        count *= size
    prime = 2147483647
    mixed = (torch.arange(count) * 1103515245 + seed * 12345701) % prime
    mixed = (mixed * mixed + 7) % prime
    return ((mixed * mixed + seed) % prime).reshape(shape)


def noise(shape: list[int], seed: int, scale: float) -> Tensor:
    """Even over (-scale, scale). The factor is no power of two, so that it fills every bit."""
    return (integers(shape, seed) - 1073741823).double() * (scale / 1073741827.0)


def whole(shape: list[int], seed: int, limit: int) -> Tensor:
    return (integers(shape, seed) % (2 * limit + 1) - limit).double()


def roundings(count: int) -> float:
    """The relative error of `count` float32 roundings: all in one direction, or, where that is
    less, eight standard deviations of a random walk."""
    return float(min(float(count), 8.0 * float(count) ** 0.5) / 16777216.0)


def exactly(reference: Tensor) -> list[Tensor]:
    return [reference.double(), torch.zeros_like(reference).double()]


def within_four_ulp(reference: Tensor) -> list[Tensor]:
    return [reference, reference.abs() * roundings(8)]


# Whole numbers below 2^24, on which float32 makes no error in any order. The references use
# integer arithmetic, which shares no kernel with the workloads.


def whole_pair() -> list[Tensor]:
    return [whole([128, 128], 1, 100), whole([128, 128], 2, 100)]


def arithmetic(x: list[Tensor]) -> Tensor:
    return x[0] * x[1] + x[0].abs() * 3 - torch.maximum(x[0], x[1]) + 20000


def arithmetic_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    return exactly(arithmetic([x[0].long(), x[1].long()]))


def totals(x: list[Tensor]) -> Tensor:
    return torch.cat([x[0].sum(0), x[0].sum(1), x[1].abs().sum().reshape([1])])


def totals_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    return exactly(totals([x[0].long(), x[1].long()]))


def product(x: list[Tensor]) -> Tensor:
    return torch.mm(x[0], x[1])


def whole_product_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    return exactly(product([x[0].long(), x[1].long()]))


# The CPU's generator, which initialises models and shuffles data for every device. The references
# are worked out from a Mersenne Twister of the suite's own.


def twister(seed: int, count: int) -> list[int]:
    state = [seed]
    for i in range(1, 624):
        state.append((1812433253 * (state[i - 1] ^ (state[i - 1] >> 30)) + i) & 4294967295)
    for i in range(count):
        joined = (state[i] & 2147483648) | (state[i + 1] & 2147483647)
        state.append(state[i + 397] ^ (joined >> 1) ^ ((joined & 1) * 2567483615))
    for i in range(624, 624 + count):
        word = state[i] ^ (state[i] >> 11)
        word = word ^ ((word << 7) & 2636928640)
        word = word ^ ((word << 15) & 4022730752)
        state[i] = word ^ (word >> 18)
    return state[624:]


def template() -> list[Tensor]:
    return [torch.zeros([4096]).double()]


def uniform(x: list[Tensor]) -> Tensor:
    torch.manual_seed(2026)
    return torch.rand_like(x[0])


def uniform_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    words = torch.tensor(twister(2026, x[0].numel()))
    return exactly((words % 16777216).double() / 16777216.0)


def normal(x: list[Tensor]) -> Tensor:
    torch.manual_seed(2026)
    return torch.randn_like(x[0])


def normal_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    """Box and Muller's transform on blocks of 16. Rounding an angle of up to 2 pi costs most."""
    blocks = uniform_expected(x, lossy)[0].reshape([-1, 2, 8])
    radius = (torch.log(1.0 - blocks[:, 0]) * -2.0).sqrt()
    angle = blocks[:, 1] * 6.283185307179586
    reference = torch.cat([radius * angle.cos(), radius * angle.sin()], 1)
    return [reference.flatten(), torch.cat([radius, radius], 1).flatten() * roundings(32)]


def permutation(x: list[Tensor]) -> Tensor:
    torch.manual_seed(2026)
    return torch.randperm(x[0].numel()).long().float()


def permutation_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    count = x[0].numel()
    words = twister(2026, count)
    order = list(range(count))
    for i in range(count - 1):
        other = i + words[i] % (count - i)
        moved = order[other]
        order[other] = order[i]
        order[i] = moved
    return exactly(torch.tensor(order))


# Elementwise functions and reductions. There are enough elements for torch to use its threads.


def signed() -> list[Tensor]:
    return [noise([64, 1024], 3, 6.0)]


def positive() -> list[Tensor]:
    return [noise([64, 1024], 4, 50.0) + 50.5]


def exp(x: list[Tensor]) -> Tensor:
    return x[0].exp()


def exp_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    return within_four_ulp(exp(x))


def log(x: list[Tensor]) -> Tensor:
    return x[0].log()


def log_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    return within_four_ulp(log(x))


def sqrt(x: list[Tensor]) -> Tensor:
    return x[0].sqrt()


def sqrt_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    return within_four_ulp(sqrt(x))


def tanh(x: list[Tensor]) -> Tensor:
    return x[0].tanh()


def tanh_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    return within_four_ulp(tanh(x))


def gelu(x: list[Tensor]) -> Tensor:
    return F.gelu(x[0])


def gelu_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    """1 + erf cancels for negative x, so the error follows the input and not the output."""
    return [gelu(x), x[0].abs() * roundings(16)]


def sums(x: list[Tensor]) -> Tensor:
    return torch.cat([x[0].sum().reshape([1]), x[0].sum(1), x[0].sum(0)])


def sums_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    size = x[0].abs()
    whole_sum = size.sum().reshape([1]) * roundings(size.numel())
    rows = size.sum(1) * roundings(size.size(1))
    return [sums(x), torch.cat([whole_sum, rows, size.sum(0) * roundings(size.size(0))])]


def variance(x: list[Tensor]) -> Tensor:
    return x[0].var([1])


def variance_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    return [variance(x), (x[0] * x[0]).mean([1]) * (2.0 * roundings(x[0].size(1)))]


def softmax(x: list[Tensor]) -> Tensor:
    return torch.softmax(x[0], 1)


def softmax_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    """The sum, and 32 roundings for two exponentials of differences below 12."""
    reference = softmax(x)
    return [reference, reference * (roundings(x[0].size(1)) + roundings(32))]


# Products. Each element is a dot product, whose error is relative to the sum of its terms' sizes.


def square_pair() -> list[Tensor]:
    return [noise([384, 384], 5, 1.0), noise([384, 384], 6, 1.0)]


def long_pair() -> list[Tensor]:
    return [noise([48, 4096], 7, 1.0), noise([4096, 48], 8, 1.0)]


def small_pair() -> list[Tensor]:
    return [noise([128, 256], 9, 1.0), noise([256, 128], 10, 1.0)]


def term_sizes(x: list[Tensor]) -> Tensor:
    """At least |a| @ |b|, by the Cauchy-Schwarz inequality."""
    return torch.outer((x[0] * x[0]).sum(1).sqrt(), (x[1] * x[1]).sum(0).sqrt())


def product_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    return [product(x), term_sizes(x) * (roundings(x[0].size(1)) + 2.0 * lossy)]


def double_product_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    """The operands' first 20 bits multiply without error, which leaves little to round."""
    a = (x[0] * 1048576.0).round() / 1048576.0
    b = (x[1] * 1048576.0).round() / 1048576.0
    reference = torch.mm(a, b) + (torch.mm(a, x[1] - b) + torch.mm(x[0] - a, x[1]))
    return [reference, term_sizes(x) * (roundings(x[0].size(1) + 2) / 536870912.0)]


def linear(x: list[Tensor]) -> Tensor:
    return F.linear(x[0], x[1].t().contiguous())


def bfloat_product_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    """A float32 sum that is rounded once to eight bits."""
    expected = product_expected(x, 0.0)
    return [expected[0], expected[1] + (expected[0].abs() + expected[1]) / 256.0]


def images_and_filters() -> list[Tensor]:
    return [noise([4, 16, 28, 28], 11, 1.0), noise([32, 16, 3, 3], 12, 0.25)]


def convolution(x: list[Tensor]) -> Tensor:
    return torch.conv2d(x[0], x[1])


def convolution_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    sizes = convolution([x[0].abs(), x[1].abs()])
    return [convolution(x), sizes * (roundings(x[1][0].numel()) + 2.0 * lossy)]


# Layers


def standardised(values: Tensor, over: list[int]) -> list[Tensor]:
    """The mean's error moves every element, and the deviation's error scales it."""
    centred = values - values.mean(over, True)
    deviation = ((centred * centred).mean(over, True) + 1e-5).sqrt()
    reference = centred / deviation
    sizes = reference.abs() + values.abs().mean(over, True) / deviation
    return [reference, sizes * (roundings(values.numel() // deviation.numel()) + roundings(8))]


def layer_norm(x: list[Tensor]) -> Tensor:
    return torch.layer_norm(x[0], [x[0].size(1)])


def layer_norm_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    return standardised(x[0], [1])


def batch_norm(x: list[Tensor]) -> Tensor:
    return torch.batch_norm(x[0], None, None, None, None, True, 0.1, 1e-5, True)


def batch_norm_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    return standardised(x[0], [0, 2, 3])


def queries_keys_values() -> list[Tensor]:
    shape = [2, 4, 128, 32]
    return [noise(shape, 13, 2.0), noise(shape, 14, 2.0), noise(shape, 15, 1.0)]


def attention(x: list[Tensor]) -> Tensor:
    return F.scaled_dot_product_attention(x[0], x[1], x[2])


def attention_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    """An error in a score is a relative error in a weight, and another in the weights' sum."""
    width = x[0].size(3)
    keys = x[1].transpose(2, 3) / float(width) ** 0.5
    weights = torch.softmax(torch.matmul(x[0], keys), 3)
    scores = torch.matmul(x[0].abs(), keys.abs()).amax([3], True) * (roundings(width) + 2.0 * lossy)
    relative = scores * 2.0 + (2.0 * roundings(x[1].size(2)) + roundings(32) + 2.0 * lossy)
    return [torch.matmul(weights, x[2]), torch.matmul(weights, x[2].abs()) * relative]


# Training. The inputs are the batches, their labels, and then the first weights. The output has a
# row for each step: the loss, then every weight. Both models are smooth, because a ReLU or a
# maximum can turn one rounding into another gradient, which no error bound covers.


def cross_entropy(scores: Tensor, labels: Tensor) -> Tensor:
    return F.nll_loss(torch.log_softmax(scores, 1), labels)


def cnn_inputs() -> list[Tensor]:
    """Each of ten classes is a 28 by 28 pattern under noise."""
    labels = integers([6, 12], 16) % 10
    patterns = noise([10, 1, 28, 28], 17, 1.0).index_select(0, labels.flatten())
    images = patterns.reshape([6, 12, 1, 28, 28]) + noise([6, 12, 1, 28, 28], 18, 0.5)
    filters = [noise([6, 1, 5, 5], 19, 0.5), noise([16, 6, 5, 5], 20, 0.25)]
    return [images, labels] + filters + [noise([10, 256], 21, 0.1), noise([10], 22, 0.1)]


def cnn_loss(images: Tensor, labels: Tensor, weights: list[Tensor]) -> Tensor:
    hidden = F.avg_pool2d(F.gelu(torch.conv2d(images, weights[0])), [2, 2])
    hidden = F.avg_pool2d(F.gelu(torch.conv2d(hidden, weights[1])), [2, 2])
    return cross_entropy(F.linear(hidden.flatten(1), weights[2], weights[3]), labels)


def transformer_inputs() -> list[Tensor]:
    """Learns to map each of 32 tokens to the next in the alphabet."""
    tokens = integers([6, 8, 24], 23) % 32
    embeddings = [noise([32, 32], 24, 1.0), noise([24, 32], 25, 0.25)]
    mixing = [noise([96, 32], 26, 0.25), noise([32, 32], 27, 0.25)]
    layers = [noise([64, 32], 28, 0.25), noise([32, 64], 29, 0.2), noise([32, 32], 30, 0.25)]
    return [tokens, (tokens + 1) % 32] + embeddings + mixing + layers


def transformer_loss(tokens: Tensor, labels: Tensor, weights: list[Tensor]) -> Tensor:
    hidden = torch.embedding(weights[0], tokens) + weights[1]
    heads = F.linear(torch.layer_norm(hidden, [32]), weights[2])
    heads = heads.reshape([-1, 24, 3, 4, 8]).permute([2, 0, 3, 1, 4])
    mixed = F.scaled_dot_product_attention(heads[0], heads[1], heads[2])
    hidden = hidden + F.linear(mixed.transpose(1, 2).flatten(2), weights[3])
    inner = F.gelu(F.linear(torch.layer_norm(hidden, [32]), weights[4]))
    hidden = hidden + F.linear(inner, weights[5])
    scores = F.linear(torch.layer_norm(hidden, [32]), weights[6])
    return cross_entropy(scores.flatten(0, 1), labels.flatten())


def model_loss(batch: Tensor, labels: Tensor, weights: list[Tensor]) -> Tensor:
    if batch.is_floating_point():
        return cnn_loss(batch, labels, weights)
    return transformer_loss(batch, labels, weights)


def learning_rate() -> float:
    return 0.125


def step_row(loss: Tensor, weights: list[Tensor]) -> Tensor:
    return torch.cat([loss.detach().reshape([1])] + [each.detach().flatten() for each in weights])


def train(x: list[Tensor]) -> Tensor:
    weights = x[2:]
    rows: list[Tensor] = []
    for step in range(x[0].size(0)):
        weights = [each.detach().requires_grad_(True) for each in weights]
        loss = model_loss(x[0][step], x[1][step], weights)
        gradients = torch.autograd.grad([loss], weights)
        for i in range(len(weights)):
            gradient = gradients[i]
            assert gradient is not None
            weights[i] = weights[i].detach() - gradient * learning_rate()
        rows.append(step_row(loss, weights))
    return torch.stack(rows)


def train_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    """A gradient passes through at most 16 sums of some 256 terms, 6 of them convolutions or
    products that TF32 may cut. Its error is relative to the step that it causes, and the steps'
    errors add up."""
    reference = train(x)
    relative = 16.0 * roundings(256) + 6.0 * lossy
    losses = reference[:, :1]
    weights = reference[:, 1:]
    before = torch.cat([step_row(losses[0], x[2:])[1:].unsqueeze(0), weights[:-1]])
    per_step = (weights - before).abs().amax([1], True) * relative + weights.abs() * roundings(2)
    return [reference, torch.cat([losses * relative, per_step], 1).cumsum(0)]


# Second edition. Reports of the first are comparable only while the code above stays as it is.
#
# Functions that torch takes from the C library, whose last bits change between its releases. The
# gaps between the elements keep torch from using its own vectorised ones.


def libm_inputs() -> list[Tensor]:
    return [noise([8192, 2], 31, 6.0), noise([8192, 2], 32, 2.0) + 2.5]


def libm(x: list[Tensor]) -> Tensor:
    a = x[0][:, 0]
    b = x[1][:, 0]
    return torch.stack([a.sinh(), a.cosh(), F.softplus(a), b.pow(a), torch.atan2(a, b)])


def libm_reference(x: list[Tensor]) -> Tensor:
    """By other functions, on elements without gaps."""
    a = x[0][:, 0].contiguous()
    b = x[1][:, 0].contiguous()
    sinh = (a.expm1() - (-a).expm1()) / 2.0
    cosh = (a.exp() + (-a).exp()) / 2.0
    return torch.stack([sinh, cosh, a.exp().log1p(), b.pow(a), (a / b).atan()])


def libm_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    reference = libm_reference(x)
    return [reference, reference.abs() * roundings(16)]


def double_libm_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    """The reference errs as much as the output."""
    reference = libm_reference(x)
    return [reference, reference.abs() * (roundings(32) / 536870912.0)]


# The parts of training that the two models leave out.


def weights_and_gradients() -> list[Tensor]:
    return [noise([40000], 33, 0.01), noise([4, 40000], 34, 1.0)]


def adamw(x: list[Tensor]) -> Tensor:
    """The operators of torch.optim.AdamW, in its order and with its defaults."""
    weights = x[0]
    mean = torch.zeros_like(weights)
    square = torch.zeros_like(weights)
    mean_decay = 1.0
    square_decay = 1.0
    for gradient in x[1].unbind(0):
        mean_decay *= 0.9
        square_decay *= 0.999
        mean = torch.lerp(mean, gradient, 0.1)
        square = torch.addcmul(square * 0.999, gradient, gradient, value=0.001)
        spread = square.sqrt() / (1.0 - square_decay) ** 0.5 + 1e-8
        rate = 0.001 / (1.0 - mean_decay)
        weights = torch.addcdiv(weights * 0.99999, mean, spread, value=-rate)
    return weights


def adamw_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    """A step rounds the weight three times, and an update of about the learning rate 32 times."""
    steps = x[1].size(0)
    largest = x[0].abs() + 0.002 * steps
    return [adamw(x), (largest * roundings(3) + 0.002 * roundings(32)) * steps]


def dropout(x: list[Tensor]) -> Tensor:
    """The sums of the rows, then the factor by which the kept elements grew."""
    torch.manual_seed(2026)
    dropped = torch.dropout(x[0], 0.1, True)
    return torch.cat([dropped.sum(1), (dropped / x[0]).max().reshape([1])])


def dropout_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    """Older builds with MKL draw other masks from a seed than the rest, so a sum may lie eight
    standard deviations from its expectation."""
    factor = torch.ones([1]).double() / 0.9
    deviations = ((x[0] * x[0]).sum(1) / 9.0).sqrt()
    return [torch.cat([x[0].sum(1), factor]), torch.cat([deviations * 8.0, factor * roundings(8)])]


# Gradients of weights, which are sums over a batch that is large enough for threads to share. The
# inputs are the batch, the weights, and the gradient of the layer's output.


def gradient_of(output: Tensor, weights: Tensor, upstream: Tensor) -> Tensor:
    gradient = torch.autograd.grad([(output * upstream).sum()], [weights])[0]
    assert gradient is not None
    return gradient


def sizes_of(x: list[Tensor]) -> list[Tensor]:
    return [each.abs() for each in x]


def linear_batch() -> list[Tensor]:
    return [noise([4096, 48], 35, 1.0), noise([32, 48], 36, 1.0), noise([4096, 32], 37, 1.0) + 0.5]


def linear_gradient(x: list[Tensor]) -> Tensor:
    weights = x[1].detach().requires_grad_(True)
    return gradient_of(F.linear(x[0], weights), weights, x[2])


def linear_gradient_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    relative = roundings(x[0].size(0)) + 2.0 * lossy
    return [linear_gradient(x), linear_gradient(sizes_of(x)) * relative]


def image_batch() -> list[Tensor]:
    images = noise([32, 8, 16, 16], 38, 1.0)
    return [images, noise([16, 8, 3, 3], 39, 1.0), noise([32, 16, 14, 14], 40, 1.0)]


def convolution_gradient(x: list[Tensor]) -> Tensor:
    weights = x[1].detach().requires_grad_(True)
    return gradient_of(torch.conv2d(x[0], weights), weights, x[2])


def convolution_gradient_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    relative = roundings(x[2][:, 0].numel()) + 2.0 * lossy
    return [convolution_gradient(x), convolution_gradient(sizes_of(x)) * relative]


def row_batch() -> list[Tensor]:
    return [noise([512, 128], 41, 1.0), noise([128], 42, 1.0), noise([512, 128], 43, 1.0)]


def layer_norm_gradient(x: list[Tensor]) -> Tensor:
    weights = x[1].detach().requires_grad_(True)
    return gradient_of(torch.layer_norm(x[0], [x[0].size(1)], weights), weights, x[2])


def layer_norm_gradient_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    rows = standardised(x[0], [1])
    errors = rows[1] + rows[0].abs() * roundings(x[0].size(0))
    return [(rows[0] * x[2]).sum(0), (errors * x[2].abs()).sum(0)]


def index_batch() -> list[Tensor]:
    return [integers([2048], 44) % 16, noise([16, 64], 45, 1.0), noise([2048, 64], 46, 1.0)]


def index_gradient(x: list[Tensor]) -> Tensor:
    """Threads add to the same rows as they come, unless torch's algorithms are deterministic."""
    weights = x[1].detach().requires_grad_(True)
    return gradient_of(weights[x[0]], weights, x[2])


def index_gradient_expected(x: list[Tensor], lossy: float) -> list[Tensor]:
    return [index_gradient(x), index_gradient(sizes_of(x)) * roundings(x[0].size(0))]
