"""Random numbers: one generator for weights and seeds, and noise that can be compiled."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from tinygrad_course.autodiff import primitives
from tinygrad_course.autodiff.mode import mode
from tinygrad_course.autodiff.tensor import Tensor, wrap

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_generator: np.random.Generator | None = None  # made on first use: np.random is slow to import


def generator() -> np.random.Generator:
    """The source of initial weights, and of the seeds of shuffles and dropout."""
    global _generator
    if _generator is None:
        _generator = np.random.default_rng()
    return mode.generator or _generator


def set_seed(seed: int | None) -> None:
    """Make everything random that follows the same on every run.

    >>> set_seed(1); first = generator().random()
    >>> set_seed(1); generator().random() == first
    True
    """
    global _generator
    if mode.generator is None:
        _generator = np.random.default_rng(seed)
    else:
        mode.generator = np.random.default_rng(seed)


@contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """Give this thread random numbers of its own for a block, leaving everyone else's alone."""
    before, mode.generator = mode.generator, np.random.default_rng(seed)
    try:
        yield
    finally:
        mode.generator = before


def noise(key: Tensor, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Tensor:
    """Numbers spread evenly over [0, 1), decided by the integer `key` alone.

    A compiled step cannot call a generator. It can keep a key in a Variable, and count it up.
    """
    positions = wrap(np.arange(math.prod(shape), dtype=np.int32).reshape(shape))
    return primitives.noise(key, positions).astype(dtype)
