"""Functions that rearrange entries, and matrix products of any number of axes."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tinygrad_course.autodiff import primitives
from tinygrad_course.autodiff.mode import scope
from tinygrad_course.autodiff.operators import deferrable
from tinygrad_course.autodiff.primitive import NUMBERS
from tinygrad_course.autodiff.reductions import axes_of
from tinygrad_course.autodiff.tensor import Axis, Tensor, TensorLike, as_tensor

GROUP = 64


def _as_shape(shape: Any) -> tuple[int, ...]:
    sizes = shape if isinstance(shape, (tuple, list)) or np.ndim(shape) else (shape,)
    return tuple(map(operator.index, sizes))


@deferrable
def reshape(a: TensorLike, shape: int | Sequence[int], order: str = "C") -> Tensor:
    """The same entries in a new shape, read row by row ("C") or column by column ("F").

    >>> reshape([1, 2, 3, 4], (2, -1), order="F")
    Tensor([[1, 3],
            [2, 4]])
    """
    a, sizes = as_tensor(a), _as_shape(shape)
    if order == "C":
        return primitives.reshape(a, shape=sizes)
    if order != "F":
        raise ValueError(f"order must be 'C' (by rows) or 'F' (by columns), not {order!r}.")
    with scope("reshape"):
        return a.T.reshape(sizes[::-1]).T


@deferrable
def transpose(a: TensorLike, axes: Sequence[int] | None = None) -> Tensor:
    """The axes in a new order: reversed, unless one is given."""
    a = as_tensor(a)
    order = range(a.ndim)[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim)
    return primitives.transpose(a, axes=tuple(order))


@deferrable
def swapaxes(a: TensorLike, axis1: int, axis2: int) -> Tensor:
    """Exchange two axes."""
    a = as_tensor(a)
    i, j = normalize_axis_index(axis1, a.ndim), normalize_axis_index(axis2, a.ndim)
    order = list(range(a.ndim))
    order[i], order[j] = j, i
    return primitives.transpose(a, axes=tuple(order))


@deferrable
def expand_dims(a: TensorLike, axis: int | Sequence[int]) -> Tensor:
    """Insert axes of size 1."""
    a = as_tensor(a)
    shape = list(a.shape)
    for i in sorted(normalize_axis_tuple(axis, a.ndim + np.size(axis))):
        shape.insert(i, 1)
    return reshape(a, shape)


@deferrable
def squeeze(a: TensorLike, axis: Axis = None) -> Tensor:
    """Remove axes of size 1: the given ones, or all."""
    a = as_tensor(a)
    axes = [i for i in axes_of(a, axis) if axis is not None or a.shape[i] == 1]
    if any(a.shape[i] != 1 for i in axes):
        raise ValueError(
            f"squeeze cannot remove axis {axis} of shape {a.shape}: its size is not 1."
        )
    return reshape(a, [size for i, size in enumerate(a.shape) if i not in axes])


@deferrable
def broadcast_to(array: TensorLike, shape: int | Sequence[int]) -> Tensor:
    """Repeat entries to fill a larger shape."""
    array, sizes = as_tensor(array), _as_shape(shape)
    if np.broadcast_shapes(array.shape, sizes) != sizes:
        raise ValueError(f"broadcast_to cannot stretch shape {array.shape} to {sizes}.")
    return primitives.broadcast(array, shape=sizes)


@deferrable
def concatenate(arrays: Iterable[TensorLike], axis: int | None = 0) -> Tensor:
    """Join tensors along an axis that they have. With axis=None, unroll them first."""
    parts = [as_tensor(part) for part in arrays]
    if not parts:
        raise ValueError("concatenate needs at least one tensor.")
    if axis is None:
        parts, axis = [part.flatten() for part in parts], 0
    axis = normalize_axis_index(axis, parts[0].ndim)
    # Each part's rule is handed all the parts, which takes n² steps. So join many in groups.
    while len(parts) > GROUP:
        groups = (parts[start : start + GROUP] for start in range(0, len(parts), GROUP))
        parts = [primitives.concatenate(*group, axis=axis) for group in groups]
    return primitives.concatenate(*parts, axis=axis)


@deferrable
def stack(arrays: Iterable[TensorLike], axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    given: list[Any] = list(arrays)
    parts = [as_tensor(part) for part in given]
    if len(shapes := {part.shape for part in parts}) != 1:
        raise ValueError(
            f"stack needs tensors of one shape, but was given shapes {sorted(shapes)}."
        )
    with scope("stack"):
        if any(type(item) in NUMBERS for item in given):  # they must not widen the dtype
            pairs = zip(given, parts, strict=True)
            dtype = np.result_type(*[x if type(x) in NUMBERS else part.dtype for x, part in pairs])
            parts = [part.astype(dtype) for part in parts]
        return concatenate([expand_dims(part, axis) for part in parts], axis)


@deferrable
def matmul(x1: TensorLike, x2: TensorLike) -> Tensor:
    """The matrix product, `x1 @ x2`. A vector is a row on the left, a column on the right."""
    a, b = as_tensor(x1), as_tensor(x2)
    if len(a.shape) > 1 and len(b.shape) > 1:
        return primitives.matmul(a, b)
    if not a.shape or not b.shape or a.shape[-1] != b.shape[-2:][0]:
        raise ValueError(
            f"matmul cannot be applied to {a.name or 'a tensor'} of shape {a.shape} and "
            f"{b.name or 'a tensor'} of shape {b.shape}.\nThe left needs as many columns as the "
            "right has rows. Swap them, or transpose one with .T; to scale by a number, write *."
        )
    shape = a.shape[:-1] + b.shape[:-2] + b.shape[1:][-1:]
    with scope("matmul"):
        left = a.reshape(1, a.size) if a.ndim == 1 else a
        right = b.reshape(b.size, 1) if b.ndim == 1 else b
        return primitives.matmul(left, right).reshape(shape)


@deferrable
def dot(a: TensorLike, b: TensorLike) -> Tensor:
    """NumPy's `dot`: a sum over the last axis of `a` and the rows of `b`."""
    left, right = as_tensor(a), as_tensor(b)
    if not left.shape:
        return right * a
    if not right.shape:
        return left * b
    if right.ndim <= 2:
        return matmul(left, right)
    *stacks, rows, columns = right.shape
    with scope("dot"):
        rows_first = transpose(right, [-2, *range(len(stacks)), -1])
        product = matmul(left, rows_first.reshape(rows, math.prod(stacks) * columns))
        return product.reshape(*left.shape[:-1], *stacks, columns)
