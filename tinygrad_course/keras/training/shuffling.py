"""A new order of the rows for each epoch.

NumPy's shuffle takes as long as training a small network on the same rows. So many rows are
shuffled only once, into a ring, and each epoch walks round that ring from a random start, in
strides of a random length. If the stride shares no factor with the count, it meets each row once.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

MANY_ROWS = 10_000  # with fewer, there are too few different strides
STRETCH = 4096  # strides that are taken in one call of NumPy


def permutation(generator: np.random.Generator, count: int) -> NDArray[np.integer[Any]]:
    """The numbers below `count` in random order.

    >>> sorted(permutation(np.random.default_rng(), 12_345)) == list(range(12_345))
    True
    """
    if count < MANY_ROWS:
        return generator.permutation(count)
    start, stride = int(generator.integers(count)), 0
    while math.gcd(stride, count) != 1:
        stride = int(generator.integers(count))
    ring, distances = _ring(count), np.arange(STRETCH) * stride % count
    order = np.empty(count, ring.dtype)
    for done in range(0, count, STRETCH):
        part = order[done : done + STRETCH]
        ring.take(distances[: len(part)] + (start + done * stride) % count, out=part, mode="wrap")
    return order


@functools.lru_cache(maxsize=1)
def _ring(count: int) -> NDArray[np.integer[Any]]:
    """The seed is fixed, so that a run which is saved and resumed finds the same ring."""
    rows = np.arange(count, dtype=np.min_scalar_type(count))
    np.random.default_rng(count).shuffle(rows)
    return rows
