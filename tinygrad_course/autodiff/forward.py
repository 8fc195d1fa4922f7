"""The forward computations that take more than one call of NumPy."""

from __future__ import annotations

import math
from typing import Any

import numpy as np


def _has_nan(x: Any) -> bool:
    # One pass with no temporary array: a sum of squares is NaN only if one of its terms is.
    return math.isnan((flat := x.ravel("K")).dot(flat) if type(x) is np.ndarray else x)


def chain(delta: Any, local: Any) -> Any:
    """delta × local derivative, but a zero delta gives zero even against NaN or infinity."""
    product = delta * local
    return np.where(delta == 0, 0, product) if _has_nan(product) else product


def matmul(a: Any, b: Any) -> Any:
    return a.dot(b) if a.ndim == 2 == b.ndim else a @ b  # the same, but `dot` is quicker to start


def chain_matmul(a: Any, b: Any) -> Any:
    """a @ b, where zero times NaN or infinity is zero."""
    product = matmul(a, b)
    if not _has_nan(product):
        return product
    a_finite, b_finite = np.isfinite(a), np.isfinite(b)
    spoilt = (1.0 * ~a_finite) @ (b != 0) + (a != 0) @ (1.0 * ~b_finite)
    return np.where(spoilt, product, np.where(a_finite, a, 0) @ np.where(b_finite, b, 0))


# The next six also run on Tensors, which is how the compiler takes them apart.


def mean(x: Any, count: int, axis: tuple[int, ...], keepdims: Any) -> Any:
    return np.add.reduce(x, axis, keepdims=keepdims) / count


def sigmoid(z: Any) -> Any:
    return 1.0 / (1.0 + np.exp(0.0 - z))


def softplus(z: Any) -> Any:
    # log(1 + exp(z)), arranged so that exp never overflows.
    return np.maximum(z, 0.0) + np.log1p(np.exp(0.0 - abs(z)))


def _shifted_exp(z: Any, axis: tuple[int, ...]) -> tuple[Any, Any, Any]:
    # Taking off the largest z keeps exp at or below 1. It is kept finite, as ∞ − ∞ is NaN.
    limit = float(np.finfo(z.dtype).max)
    shift = np.minimum(np.maximum(np.maximum.reduce(z, axis, keepdims=True), -limit), limit)
    powers = np.exp(z - shift)
    return shift, powers, np.add.reduce(powers, axis, keepdims=True)


def softmax(z: Any, axis: tuple[int, ...]) -> Any:
    _, powers, total = _shifted_exp(z, axis)
    return powers / total


def log_softmax(z: Any, axis: tuple[int, ...]) -> Any:
    z = z - np.maximum.reduce(z, axis, keepdims=True)  # or a large z would swallow the log
    return z - np.log(np.add.reduce(np.exp(z), axis, keepdims=True))


def logsumexp(z: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
    shift, _, total = _shifted_exp(z, axis)
    result = np.log(total) + shift
    return result if keepdims else result.squeeze(axis)


def broadcast(x: Any, shape: tuple[int, ...]) -> Any:
    result = np.empty(shape, x.dtype)
    result[...] = x
    return result


def unslice(part: Any, key: tuple[slice, ...], shape: tuple[int, ...]) -> Any:
    whole = np.zeros(shape, part.dtype)
    whole[key] = part
    return whole


def scatter(rows: Any, *indices: Any, shape: tuple[int, ...]) -> Any:
    whole = np.zeros(shape, rows.dtype)
    np.add.at(whole, indices, rows)  # unlike +=, this counts a repeated index each time
    return whole


# An integer hash: each round folds the high bits down, then multiplies to spread them up again.
NOISE_ROUNDS = ((16, 0x9E3779B1), (15, 0x85EBCA77), (13, 0xC2B2AE3D))
NOISE_BITS = 24  # as many as a float32 holds exactly


def noise(key: Any, position: Any) -> Any:
    """A number in [0, 1) that looks random, but depends only on two integers."""

    def scramble(bits: Any) -> Any:
        for shift, factor in NOISE_ROUNDS:
            bits = (bits ^ (bits >> shift)) * np.uint32(factor)
        return bits

    bits = scramble(scramble(key.astype(np.uint32)) + position.astype(np.uint32))
    return (bits >> (32 - NOISE_BITS)).astype(np.float32) * 2.0**-NOISE_BITS
