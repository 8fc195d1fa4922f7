"""`tf.random`. A seed makes a run repeatable, though not with TensorFlow's own numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from tinygrad_course import autodiff as ad
from tinygrad_course.autodiff import Tensor, TensorLike
from tinygrad_course.keras.initializers import standard_truncated_normal
from tinygrad_course.keras.unsupported import refusing_other_names
from tinygrad_course.tensorflow.tensors import Name, Sizes, convert_to_tensor, integers, named

__all__ = ["normal", "set_seed", "shuffle", "truncated_normal", "uniform"]

# An operation's own seed starts a sequence, which later calls with that seed go on with.
_sequences: dict[int, np.random.Generator] = {}


def _generator(seed: int | None) -> np.random.Generator:
    if seed is None:
        return ad.generator()
    return _sequences.setdefault(seed, np.random.default_rng(seed))


def set_seed(seed: int | None) -> None:
    """Make the weights, shuffles, dropout and random tensors that follow the same on every run."""
    ad.set_seed(seed)
    _sequences.clear()


def _scaled(draws: TensorLike, offset: TensorLike, scale: TensorLike, dtype: DTypeLike) -> Tensor:
    if np.dtype(dtype).kind != "f":
        raise TypeError(f"These random numbers are floats; dtype={dtype} is not supported.")
    return ad.cast(offset, dtype) + ad.cast(scale, dtype) * ad.cast(draws, dtype)


def normal(
    shape: Sizes,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = np.float32,
    seed: int | None = None,
    name: Name = None,
) -> Tensor:
    """Numbers from a normal distribution."""
    draws = _generator(seed).standard_normal(integers(shape))
    return named(_scaled(draws, mean, stddev, dtype), name)


def truncated_normal(
    shape: Sizes,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = np.float32,
    seed: int | None = None,
    name: Name = None,
) -> Tensor:
    """Normal numbers, with those beyond two standard deviations drawn again."""
    draws = standard_truncated_normal(_generator(seed), integers(shape))
    return named(_scaled(draws, mean, stddev, dtype), name)


def uniform(
    shape: Sizes,
    minval: TensorLike = 0,
    maxval: TensorLike | None = None,
    dtype: DTypeLike = np.float32,
    seed: int | None = None,
    name: Name = None,
) -> Tensor:
    """Numbers spread evenly from `minval` up to, but without, `maxval`, which for floats is 1."""
    rng, sizes = _generator(seed), integers(shape)
    if np.dtype(dtype).kind == "f":
        width = ad.cast(1 if maxval is None else maxval, dtype) - minval
        # Drawn in float32, since a float64 just below 1 would round up to it.
        draws = rng.random(sizes, np.float64 if np.dtype(dtype) == np.float64 else np.float32)
        return named(_scaled(draws, minval, width, dtype), name)
    if maxval is None:
        raise ValueError("Random integers need a maxval.")
    return Tensor(
        rng.integers(np.asarray(minval), np.asarray(maxval), sizes), name=name, dtype=dtype
    )


def shuffle(value: TensorLike, seed: int | None = None, name: Name = None) -> Tensor:
    """The rows in a random order."""
    x = convert_to_tensor(value)
    return named(x[_generator(seed).permutation(len(x))], name)


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
