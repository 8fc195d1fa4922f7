"""Shapes, joining, splitting, picking and sorting."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tinygrad_course import autodiff as ad
from tinygrad_course.autodiff import Deferred, Tensor, TensorLike, deferrable
from tinygrad_course.keras.component import lookup
from tinygrad_course.tensorflow.tensors import (
    Name,
    Sizes,
    convert_to_tensor,
    integers,
    named,
    together,
)


def shape(input: TensorLike, out_type: DTypeLike | None = None, name: Name = None) -> Tensor:
    """The shape, as a Tensor."""
    if isinstance(input, Deferred):
        raise TypeError(
            "tf.shape is not supported on a symbolic tensor, whose number of rows is unknown.\n"
            "Read x.shape, or move the step into a Lambda layer."
        )
    dtype = np.int32 if out_type is None else out_type
    return Tensor(ad.as_tensor(input).shape, name=name, dtype=dtype)


def size(input: TensorLike, out_type: DTypeLike | None = None, name: Name = None) -> Tensor:
    """The number of entries."""
    sizes = shape(input, out_type)
    return named(ad.cast(ad.prod(sizes), sizes.dtype), name)


def rank(input: TensorLike, name: Name = None) -> Tensor:
    """The number of axes."""
    return convert_to_tensor(ad.as_tensor(input).ndim, name=name)


def reshape(tensor: TensorLike, shape: Sizes, name: Name = None) -> Tensor:
    """The same entries in a new shape, in which one size may be -1."""
    return named(ad.reshape(convert_to_tensor(tensor), integers(shape)), name)


def transpose(
    a: TensorLike, perm: Sizes | None = None, conjugate: bool = False, name: Name = None
) -> Tensor:
    """The axes reversed, or in the order `perm`. Real numbers are their own conjugates."""
    return named(ad.transpose(convert_to_tensor(a), None if perm is None else integers(perm)), name)


def expand_dims(input: TensorLike, axis: int, name: Name = None) -> Tensor:
    """Insert an axis of size 1."""
    return named(ad.expand_dims(convert_to_tensor(input), integers(axis)), name)


def squeeze(input: TensorLike, axis: Sizes | None = None, name: Name = None) -> Tensor:
    """Remove axes of size 1."""
    axes = None if axis is None else integers(axis) or None
    return named(ad.squeeze(convert_to_tensor(input), axes), name)


def broadcast_to(input: TensorLike, shape: Sizes, name: Name = None) -> Tensor:
    """Repeat entries to fill a larger shape."""
    return named(ad.broadcast_to(convert_to_tensor(input), integers(shape)), name)


@deferrable
def tile(input: TensorLike, multiples: Sizes, name: Name = None) -> Tensor:
    """Repeat the whole tensor along each axis."""
    return convert_to_tensor(np.tile(convert_to_tensor(input), integers(multiples)), name=name)


def concat(values: Sequence[TensorLike], axis: int, name: Name = None) -> Tensor:
    """Join tensors along an axis that they have."""
    return named(ad.concatenate(together(*values), int(axis)), name)


def stack(values: Sequence[TensorLike], axis: int = 0, name: Name = None) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return named(ad.stack(together(*values), int(axis)), name)


def _along(axis: int, x: Tensor, key: Any) -> Tensor:
    return x[(*[slice(None)] * range(x.ndim)[axis], key)]


def unstack(
    value: TensorLike, num: int | None = None, axis: int = 0, name: Name = None
) -> list[Tensor]:
    """The slices along an axis, each without that axis."""
    x = convert_to_tensor(value)
    if num not in (None, x.shape[axis]):
        raise ValueError(f"Axis {axis} of shape {x.shape} does not have num={num} slices.")
    return [named(_along(axis, x, i), name) for i in range(x.shape[axis])]


def split(
    value: TensorLike, num_or_size_splits: Sizes, axis: int = 0, *, name: Name = None
) -> list[Tensor]:
    """Cut along an axis into equal parts, or into parts of given sizes, of which one may be -1."""
    x, sizes = convert_to_tensor(value), list(integers(num_or_size_splits))
    length = x.shape[axis]
    if np.ndim(num_or_size_splits) == 0:
        sizes = [length // sizes[0]] * sizes[0]
    elif -1 in sizes:
        sizes[sizes.index(-1)] = length - sum(sizes) - 1
    if sum(sizes) != length or min(sizes) < 0:
        raise ValueError(f"Axis {axis} of shape {x.shape} cannot be split by {num_or_size_splits}.")
    ends = itertools.pairwise([0, *itertools.accumulate(sizes)])
    return [named(_along(axis, x, slice(start, stop)), name) for start, stop in ends]


def _indices(indices: TensorLike) -> Tensor:
    result = convert_to_tensor(indices)
    if not ad.is_tracing() and (result < 0).any():
        raise IndexError(f"The indices must be 0 or more, but one is {result.min()}.")
    return result


def _counting(shape: Sequence[int], axes: int) -> list[Any]:
    """For each of the first `axes` axes, its positions, shaped to broadcast against `shape`."""
    return list(np.indices(shape, sparse=True)[:axes])


@deferrable
def gather(
    params: TensorLike,
    indices: TensorLike,
    *,
    axis: int | None = None,
    batch_dims: int = 0,
    name: Name = None,
) -> Tensor:
    """The slices at `indices` along an axis. With `batch_dims=1`, each row has its own indices.

    >>> gather([[1, 2], [3, 4]], [1, 0], batch_dims=1)
    Tensor([2, 3], dtype=int32)
    """
    x, picks = convert_to_tensor(params), _indices(indices)
    axis = range(x.ndim)[batch_dims if axis is None else axis]
    if batch_dims == 0:
        return named(_along(axis, x, picks), name)
    if axis != batch_dims:
        raise ValueError("tf.gather supports batch_dims only if it is 0 or equal to axis.")
    return gather_nd(x, picks[..., None], batch_dims, name)


@deferrable
def gather_nd(
    params: TensorLike, indices: TensorLike, batch_dims: int = 0, name: Name = None
) -> Tensor:
    """The entries whose positions are the rows of `indices`.

    >>> gather_nd([[1, 2], [3, 4]], [[0, 1], [1, 0]])
    Tensor([2, 3], dtype=int32)
    """
    x, picks = convert_to_tensor(params), _indices(indices)
    if x.shape[:batch_dims] != picks.shape[:batch_dims] or batch_dims < 0:
        raise ValueError(
            f"The shapes {x.shape} and {picks.shape} lack {batch_dims} equal first axes."
        )
    return named(x[(*_counting(picks.shape[:-1], batch_dims), *unstack(picks, axis=-1))], name)


@deferrable
def boolean_mask(
    tensor: TensorLike, mask: TensorLike, axis: int | None = None, name: Name = None
) -> Tensor:
    """The slices where `mask` is true."""
    return named(_along(axis or 0, convert_to_tensor(tensor), ad.cast(mask, bool)), name)


def where(
    condition: TensorLike,
    x: TensorLike | None = None,
    y: TensorLike | None = None,
    name: Name = None,
) -> Tensor:
    """`x` where the condition holds and `y` elsewhere; with neither, where it holds."""
    if x is None and y is None:
        return Tensor(np.argwhere(np.asarray(condition)), name=name)
    if x is None or y is None:
        raise ValueError("Give tf.where both x and y, or neither.")
    return named(ad.where(condition, *together(x, y)), name)


@deferrable
def one_hot(
    indices: TensorLike,
    depth: int,
    on_value: TensorLike | None = None,
    off_value: TensorLike | None = None,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    name: Name = None,
) -> Tensor:
    """A new axis that is 1 at each index and 0 elsewhere. An index outside it gives all zeros.

    >>> one_hot([1], 3)
    Tensor([[0., 1., 0.]], dtype=float32)
    """
    if dtype is None:
        given = [value for value in (on_value, off_value, 1.0) if value is not None]
        dtype = convert_to_tensor(given[0]).dtype
    on = convert_to_tensor(1 if on_value is None else on_value, dtype)
    off = convert_to_tensor(0 if off_value is None else off_value, dtype)
    labels = ad.expand_dims(indices, -1 if axis is None else axis)
    if labels.dtype.kind == "f":
        raise TypeError("tf.one_hot needs integers. Convert them first: tf.cast(y, tf.int32)")
    sizes = [1] * labels.ndim
    sizes[-1 if axis is None else axis] = int(depth)
    return where(labels == np.arange(int(depth)).reshape(sizes), on, off, name)


@deferrable
def argsort(
    values: TensorLike,
    axis: int = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: Name = None,
) -> Tensor:
    """The positions that would sort the values. Equal values always keep their order.

    >>> argsort([1.0, 3.0, 2.0], direction="DESCENDING")
    Tensor([1, 2, 0], dtype=int32)
    """
    keys = np.asarray(values)
    if lookup("direction", direction, {"ASCENDING": False, "DESCENDING": True}):
        keys = -keys if keys.dtype.kind == "f" else ~keys
    return Tensor(np.argsort(keys, axis, kind="stable"), name=name, dtype=np.int32)


@deferrable
def sort(
    values: TensorLike, axis: int = -1, direction: str = "ASCENDING", name: Name = None
) -> Tensor:
    """The values in order along an axis."""
    x = convert_to_tensor(values)
    key = _counting(x.shape, x.ndim)
    key[axis] = argsort(x, axis, direction)
    return named(x[tuple(key)], name)
