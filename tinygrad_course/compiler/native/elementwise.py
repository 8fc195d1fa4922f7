"""Each elementwise primitive, as instructions on vectors."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_course.autodiff.forward import NOISE_BITS, NOISE_ROUNDS
from tinygrad_course.compiler.native import elementary
from tinygrad_course.compiler.native.ir import BOOL, Value


def _is_nan(x: Value) -> Value:
    return x.differs(x)


def maximum(a: Value, b: Value) -> Value:
    return _is_nan(a).select(a, (a > b).select(a, b))  # as in NumPy, a NaN on either side wins


def minimum(a: Value, b: Value) -> Value:
    return _is_nan(a).select(a, (a < b).select(a, b))


def _chain(delta: Value, local: Value) -> Value:
    return delta.equals(0).select(0, delta * local)


def _abs(x: Value) -> Value:
    return x.intrinsic("fabs") if x.dtype.kind == "f" else (x < 0).select(-x, x)


def _sign(x: Value) -> Value:
    return (x > 0).select(1, (x < 0).select(-1, x))


def _power(a: Value, b: Value) -> Value:
    if a.dtype.kind == "f":
        return a.intrinsic("pow", b)

    def square_and_multiply(result: Value, base: Value, bits: Value) -> list[Value]:
        return [(bits & 1).cast(BOOL).select(result * base, result), base * base, bits >> 1]

    turns = 8 * a.dtype.itemsize - (a.dtype.kind == "i")
    return a.code.loop(0, turns, lambda _, *x: square_and_multiply(*x), [a.like(1), a, b])[0]


def _rounds_down(rest: Value, b: Value) -> Value:
    """Whether Python's division differs from the processor's, which rounds towards zero."""
    return rest.differs(0) & ((rest < 0) ^ (b < 0))


def _floor_divide(a: Value, b: Value) -> Value:
    if a.dtype.kind == "f":
        rest = a % b
        quotient = ((a - rest) / b - _rounds_down(rest, b).cast(a.dtype) + 0.5).intrinsic("floor")
        return b.equals(0).select(a / b, quotient)
    # The processor traps on a division by 0, and of the smallest integer by −1.
    flips = b.equals(-1) & (b < 0)
    safe = (b.equals(0) | flips).select(1, b)
    quotient = a // safe - _rounds_down(a % safe, safe).cast(a.dtype)
    return b.equals(0).select(0, flips.select(-a, quotient))


def _mod(a: Value, b: Value) -> Value:
    if a.dtype.kind != "f":
        return b.equals(0).select(0, a - _floor_divide(a, b) * b)
    rest = a % b
    return _rounds_down(rest, b).select(rest + b, rest)


def _noise(key: Value, position: Value) -> Value:
    def scramble(bits: Value) -> Value:
        for shift, factor in NOISE_ROUNDS:
            bits = (bits ^ (bits >> shift)) * factor
        return bits

    bits = scramble(scramble(key.cast(np.uint32)) + position.cast(np.uint32))
    return (bits >> (32 - NOISE_BITS)).cast(np.int32).cast(np.float32) * 2.0**-NOISE_BITS


ELEMENTWISE: dict[str, Callable[..., Value]] = {
    "add": lambda a, b: a | b if a.dtype == BOOL else a + b,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": _floor_divide,
    "mod": _mod,
    "power": _power,
    "chain": _chain,
    "negative": operator.neg,
    "identity": lambda x: x,
    "cast": lambda x: x,  # every result is cast to the op's dtype
    "exp": elementary.exp,
    "log": elementary.log,
    "log1p": elementary.log1p,
    "tanh": elementary.tanh,
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "sin": lambda x: x.intrinsic("sin"),
    "cos": lambda x: x.intrinsic("cos"),
    "floor": lambda x: x.intrinsic("floor"),
    "abs": _abs,
    "sign": _sign,
    "where": Value.select,
    "maximum": maximum,
    "minimum": minimum,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": Value.equals,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "invert": operator.invert,
    "noise": _noise,
    "wins": lambda x, largest: x.equals(largest) | _is_nan(x),  # a part of argmax
}
REDUCTIONS = {"sum": ELEMENTWISE["add"], "max": maximum, "min": minimum}


def neutral(reduction: str, dtype: np.dtype[Any]) -> float:
    """The value that changes nothing in a reduction."""
    if reduction == "sum" or dtype == BOOL:
        return reduction == "min"
    low, high = (
        (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return low if reduction == "max" else high
