"""A new order of the rows for each epoch. On a small network this costs as much as the training."""

from __future__ import annotations

import _thread
import copy
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

WORTH_SORTING = 500  # rows
WORTH_A_THREAD = 50_000


def permutation(generator: np.random.Generator, count: int) -> NDArray[np.int64]:
    """The numbers below `count` in random order.

    >>> sorted(permutation(np.random.default_rng(), 1000)) == list(range(1000))
    True
    """
    if count < WORTH_SORTING:
        return generator.permutation(count)
    # Put random bits above each row's number and sort, which NumPy does with vector instructions.
    bits = count.bit_length()
    keys: Any = generator.bit_generator.random_raw(count)
    keys <<= bits
    keys |= np.arange(count, dtype=np.min_scalar_type(count))
    keys.sort()
    keys &= (1 << bits) - 1
    order: NDArray[np.int64] = keys.view(np.int64)
    return order


class Orders:
    """Gives each epoch its permutation, drawing a long one while the epoch before it trains."""

    def __init__(self, generator: np.random.Generator, count: int) -> None:
        self.generator, self.count = generator, count
        self._is_free = threading.Lock()  # held while a thread draws
        self._drawn: list[tuple[Any, NDArray[np.int64], Any]] = []  # state, order, next state

    def next(self, is_last: bool) -> NDArray[np.int64]:
        if self.count < WORTH_A_THREAD:
            return permutation(self.generator, self.count)
        self._is_free.acquire()
        drawn, self._drawn = self._drawn, []
        # A callback may have moved the generator since, by a fit of its own.
        if drawn and drawn[0][0] == self.generator.bit_generator.state:
            _, order, self.generator.bit_generator.state = drawn[0]
        else:
            order = permutation(self.generator, self.count)
        if not is_last:
            # From a copy: if the fit stops or is saved first, the generator must not have moved.
            _thread.start_new_thread(self._draw, (copy.deepcopy(self.generator),))
        return order

    def _draw(self, generator: np.random.Generator) -> None:
        try:
            before = generator.bit_generator.state
            order = permutation(generator, self.count)
            self._drawn.append((before, order, generator.bit_generator.state))
        finally:
            self._is_free.release()
