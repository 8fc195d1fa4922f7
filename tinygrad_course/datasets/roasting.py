"""Made-up coffee roasts: a small problem that no straight line solves."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray


def coffee(m: int = 200, seed: int | None = 0) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """`m` roasts: X of shape (m, 2), with °C and minutes, and y, which is 1 for a good roast.

    Below 175 °C or 12 minutes the beans stay raw. They burn after 15 minutes at 175 °C, and a
    minute sooner for every 28 °C above that. The two columns differ greatly in size, so
    normalise them. One `seed` always gives the same roasts.

    >>> X, y = coffee()
    >>> X.shape, y.shape
    ((200, 2), (200,))
    """
    X = np.random.default_rng(seed).uniform([150, 11.5], [285, 15.5], (m, 2)).astype(np.float32)
    temperature, minutes = X.T
    raw = (temperature < 175) | (minutes < 12)
    burnt = minutes > 15 - (temperature - 175) / 28
    return X, (~raw & ~burnt).astype(np.int64)
