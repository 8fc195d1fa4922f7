"""exp, log and tanh from additions and multiplications, so that they work on whole vectors.

Each splits off a power of two, which is only bits, and sums a short series for what is left. They
are right to a few units in the last place.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tinygrad_course.compiler.native.ir import Operand, Value

# ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
LN2_HIGH = 0.693359375
LN2_LOW = -2.1219444005469058e-4


def fma(a: Value, b: Operand, c: Operand) -> Value:
    """a·b + c, in one instruction where the processor has it."""
    return a.intrinsic("fmuladd", b, c)


def _series(x: Value, coefficients: Sequence[Operand]) -> Value:
    """c₀ + c₁x + c₂x² + ..., as a series in x² of pairs like c₀ + c₁x, which can run abreast."""
    if len(coefficients) == 1:
        return x.like(coefficients[0])
    pairs = [
        fma(x, high, low) for low, high in zip(coefficients[::2], coefficients[1::2], strict=False)
    ]
    return _series(x * x, [*pairs, *coefficients[2 * len(pairs) :]])


def _bits(x: Value) -> Value:
    return x.bits_as(f"i{x.dtype.itemsize}")


def _power_of_two(n: Value, like: Value) -> Value:
    info = np.finfo(like.dtype)
    return ((n + (info.maxexp - 1)) << info.nmant).bits_as(like.dtype)


def _rounder(x: Value) -> Value:
    """So large that a sum with it has no fraction, and holds the whole part in its last bits."""
    return x.like(1.5 * 2 ** np.finfo(x.dtype).nmant)


def _split_exp(x: Value) -> tuple[Value, Value]:
    """The integer n and the small p for which exp(x) = 2ⁿ(1 + p)."""
    rounded = fma(x, 1 / math.log(2), _rounder(x))
    n = rounded - _rounder(x)
    r = fma(n, -LN2_LOW, fma(n, -LN2_HIGH, x))
    terms = 7 if x.dtype.itemsize == 4 else 13
    p = fma(r * r, _series(r, [1 / math.factorial(k) for k in range(2, terms + 1)]), r)
    return _bits(rounded) - _bits(_rounder(x)), p


def exp(x: Value) -> Value:
    limit = 1.2 * math.log(np.finfo(x.dtype).max)  # beyond it the result is 0 or infinity anyway
    n, p = _split_exp(x.at_most(limit).at_least(-limit))
    # In two halves, so that the multiplications overflow and underflow just where they should.
    return (1 + p) * _power_of_two(n >> 1, x) * _power_of_two(n - (n >> 1), x)


def tanh(x: Value) -> Value:
    n, p = _split_exp(2 * x.intrinsic("fabs").at_most(20))
    scale = _power_of_two(n, x)
    less_one = fma(scale, p, scale - 1)  # exp(2|x|) − 1, with no cancellation near 0
    return (less_one / (less_one + 2)).intrinsic("copysign", x)


def log(x: Value) -> Value:
    info = np.finfo(x.dtype)
    # x = 2ⁿm, with m between √½ and √2. A subnormal x is scaled up first.
    tiny = x < float(info.tiny)
    bits = _bits(tiny.select(x * 2.0**64, x))
    n = (bits - _bits(x.like(math.sqrt(0.5)))) >> info.nmant
    m = (bits - (n << info.nmant)).bits_as(x.dtype)
    exponent = (n + _bits(_rounder(x))).bits_as(x.dtype) - _rounder(x) - tiny.select(x.like(64), 0)
    # log m = 2(s + s³/3 + s⁵/5 + ...)
    s = (m - 1) / (m + 1)
    terms = 5 if x.dtype.itemsize == 4 else 11
    log_m = s * _series(s * s, [2 / (2 * k + 1) for k in range(terms)])
    result = fma(exponent, LN2_HIGH, fma(exponent, LN2_LOW, log_m))
    special = (x > 0).select(x, x.equals(0).select(x.like(-math.inf), math.nan))
    return ((x > 0) & (x < math.inf)).select(result, special)


def log1p(x: Value) -> Value:
    rounded = 1 + x
    lost = (x - (rounded - 1)) / rounded  # what rounding 1 + x took from the logarithm
    return log(rounded) + lost.equals(lost).select(lost, 0)
