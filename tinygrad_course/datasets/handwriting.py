"""The course's handwritten digits, computed from MNIST (LeCun, Cortes and Burges)."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

MNIST_FILE = os.path.join(os.path.dirname(__file__), "mnist_5000.npz")
MNIST_SIDE, SIDE = 28, 20
CHUNK = 100  # images shrunk at once: few enough to stay in the processor's cache


def digits(dtype: DTypeLike = np.float32) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The course's 5,000 handwritten digits: X of shape (5000, 400) and labels y from 0 to 9.

    A row of X is a 20×20 image, unrolled column by column, so `X[i].reshape(20, 20).T` shows it
    upright. The paper is 0 and the ink about 1. X is float32, as layers are, unless `dtype` asks
    for float64. The rows are sorted by digit, 500 of each: shuffle them before you split them.

    The images are from MNIST, by Yann LeCun, Corinna Cortes and Christopher Burges.

    >>> X, y = digits()
    >>> X.shape, X.dtype, y[::500]
    ((5000, 400), dtype('float32'), array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9]))
    """
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {np.dtype(dtype)}.")
    with np.load(MNIST_FILE) as file:
        images, labels = file["images"], file["labels"]

    shrink = _shrinking_matrix(MNIST_SIDE, SIDE).astype(dtype)
    X = np.empty((len(images), SIDE, SIDE), dtype)
    for start in range(0, len(images), CHUNK):
        chunk = slice(start, start + CHUNK)
        narrow = images[chunk].astype(dtype) @ (shrink / 255)
        np.matmul(narrow.mT, shrink, out=X[chunk])
    return X.reshape(len(X), -1), labels.astype(np.int64)


def _shrinking_matrix(old: int, new: int) -> NDArray[np.float64]:
    """M such that `row @ M` is a row of `old` pixels shrunk to `new`, by bicubic interpolation."""
    step = old / new
    centres = (np.arange(new) + 0.5) * step - 0.5
    sources = np.arange(-old, 2 * old)  # well past both edges
    # Keys's cubic with a = −0.5, stretched by the step so that thin strokes blur, not vanish.
    d = np.abs(sources[:, None] - centres) / step
    near = 1.5 * d**3 - 2.5 * d**2 + 1
    far = -0.5 * d**3 + 2.5 * d**2 - 4 * d + 2
    weights = np.select([d <= 1, d <= 2], [near, far])

    matrix = np.zeros((old, new))
    # Outside the image, the pixel at its edge repeats.
    np.add.at(matrix, sources.clip(0, old - 1), weights / weights.sum(axis=0))
    return matrix
