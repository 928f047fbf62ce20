# The benchmark's workloads that need Python and no torch, which suite.cpp lists. The Python runner
# executes this file, alone or after suite.py. Only the `numpy` workloads may import NumPy.
#
# A workload has three functions:
#   inputs(dtype)  the same bits on every machine
#   compute(x)     the output: an `array`, or a NumPy array of one dimension
#   expect(x)      two lists: the reference, and each element's tolerance
# Annotations are not evaluated, since the runner compiles this text with its own `__future__`.

import math
from array import array
from typing import Any


def scattered(count: int, seed: int) -> list[float]:
    """Even over (0, 1)."""
    values = []
    for _ in range(count):
        seed = (seed * 6364136223846793005 + 1442695040888963407) % 2**64
        values.append(((seed >> 12) + 0.5) / 2**52)
    return values


def rounding_of(dtype: object) -> float:
    return 2.0**-24 if str(dtype) == "float32" else 2.0**-53


# The C library, as Python's `math` calls it. The reference is in decimal arithmetic.


def math_inputs(dtype: str) -> list[float]:
    return [0.125 + 4 * each for each in scattered(1024, 1)]


def math_functions(x: list[float]) -> Any:
    functions = (math.exp, math.expm1, math.sinh, math.cosh, math.tanh, math.log, math.log10)
    return array("d", [function(each) for each in x for function in functions])


def math_functions_expected(x: list[float]) -> tuple[list[float], list[float]]:
    from decimal import Decimal

    reference: list[float] = []
    ten = Decimal(10).ln()
    for each in map(Decimal, x):
        power, logarithm = each.exp(), each.ln()
        sinh, cosh = (power - 1 / power) / 2, (power + 1 / power) / 2
        exact = (power, power - 1, sinh, cosh, sinh / cosh, logarithm, logarithm / ten)
        reference += map(float, exact)
    return reference, [8 * rounding_of("float64") * abs(each) for each in reference]


# The order of a set of strings, which Python draws anew for each process unless it is pinned.


def word_groups(dtype: str) -> list[dict[str, float]]:
    return [
        {f"word {group} {i}": value for i, value in enumerate(scattered(64, group))}
        for group in range(64)
    ]


def set_sums(x: list[dict[str, float]]) -> Any:
    totals = array("d", [0.0] * len(x))
    for i, group in enumerate(x):
        for word in set(group):
            totals[i] += group[word]
    return totals


def set_sums_expected(x: list[dict[str, float]]) -> tuple[list[float], list[float]]:
    reference = [math.fsum(group.values()) for group in x]
    return reference, [64 * rounding_of("float64") * each for each in reference]


# NumPy, which chooses its instructions by the CPU, and whose wheels bring a BLAS of their own.


def numpy_inputs(dtype: str) -> Any:
    import numpy

    return numpy.array([0.125 + 4 * each for each in scattered(4096, 2)], dtype)


def numpy_functions(x: Any) -> Any:
    import numpy

    functions = (numpy.exp, numpy.log, numpy.sin, numpy.tanh, numpy.arctan)
    return numpy.concatenate([*(function(x) for function in functions), x**x])


def numpy_functions_expected(x: Any) -> tuple[list[float], list[float]]:
    """Four ULP for NumPy, and as many for the reference."""
    functions = (math.exp, math.log, math.sin, math.tanh, math.atan)
    reference = [function(each) for function in functions for each in x.tolist()]
    reference += [each**each for each in x.tolist()]
    return reference, [16 * rounding_of(x.dtype) * abs(each) for each in reference]


def numpy_order(x: Any) -> Any:
    """Sorts keys of which half are zeros of either sign, whose order shows in the last bits.
    `argsort` chooses its kernels alike, but qemu 7.2 emulates their gathers wrongly."""
    import numpy

    keys = numpy.sort(numpy.trunc(x - 2.0))
    return keys + numpy.copysign(2.0**-50, keys) + 4.0


def numpy_order_expected(x: Any) -> tuple[list[float], list[float]]:
    return sorted(math.trunc(each - 2.0) + 4.0 for each in x.tolist()), [2.0**-48] * len(x)


def numpy_product(x: Any) -> Any:
    rows = x.reshape(16, -1)
    return (rows @ rows[::-1].T.copy()).ravel()


def numpy_product_expected(x: Any) -> tuple[list[float], list[float]]:
    """Every term is positive, so the reference is also the sum of their sizes."""
    rows = x.reshape(16, -1).tolist()
    reference = [math.fsum(a * b for a, b in zip(u, v)) for u in rows for v in rows[::-1]]
    return reference, [8 * len(rows[0]) ** 0.5 * rounding_of(x.dtype) * each for each in reference]
