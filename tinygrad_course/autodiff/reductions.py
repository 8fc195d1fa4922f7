"""Functions that reduce many entries to one."""

from __future__ import annotations

import builtins
import math
from typing import TYPE_CHECKING

from numpy.exceptions import AxisError
from numpy.lib.array_utils import normalize_axis_tuple

from tinygrad_course.autodiff import primitives
from tinygrad_course.autodiff.mode import scope
from tinygrad_course.autodiff.operators import deferrable
from tinygrad_course.autodiff.tensor import Axis, Tensor, TensorLike, as_floats, as_tensor

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def axes_of(a: Tensor, axis: Axis) -> tuple[int, ...]:
    """Any of NumPy's ways to name axes, as a sorted tuple with no negative numbers."""
    ndim = len(a.shape)
    if axis is None:
        return tuple(range(ndim))
    if type(axis) is int and -ndim <= axis < ndim:
        return (axis % ndim,)
    try:
        return tuple(sorted(normalize_axis_tuple(axis, ndim)))
    except AxisError:
        raise AxisError(
            f"There is no axis {axis} to reduce in {a.name or 'a tensor'} of shape {a.shape}.\n"
            "Axes count from 0, and -1 is the last."
        ) from None


def _count(a: Tensor, axes: tuple[int, ...]) -> int:
    return math.prod(map(a.shape.__getitem__, axes))


@deferrable
def sum(
    a: TensorLike, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Tensor:
    """The sum along some axes, or of everything.

    >>> sum([[1, 2], [3, 4]], axis=0)
    Tensor([4, 6])
    """
    a = as_tensor(a, dtype)
    return primitives.sum(a, axis=axes_of(a, axis), keepdims=keepdims)


@deferrable
def mean(
    a: TensorLike, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Tensor:
    """The average along some axes, or of everything."""
    a = as_floats(a if dtype is None else as_tensor(a, dtype))
    if a.dtype.itemsize == 2:  # a sum in float16, or even the count, would overflow
        with scope("mean"):
            return mean(a, axis, "float32", keepdims=keepdims).astype(a.dtype)
    axes = axes_of(a, axis)
    return primitives.mean(a, _count(a, axes), axis=axes, keepdims=keepdims)


@deferrable
def var(
    a: TensorLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: int = 0,
    keepdims: bool = False,
) -> Tensor:
    """The variance: the squared distances from the mean, summed and divided by n − ddof."""
    a = as_tensor(a, dtype)
    with scope("var"):
        squares = primitives.square(a - mean(a, axis, keepdims=True))
        count = _count(a, axes_of(a, axis))
        return sum(squares, axis, keepdims=keepdims) / builtins.max(count - ddof, 0)


@deferrable
def std(
    a: TensorLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: int = 0,
    keepdims: bool = False,
) -> Tensor:
    """The standard deviation."""
    with scope("std"):
        return length(var(a, axis, dtype, ddof=ddof, keepdims=keepdims))


def length(squares: Tensor) -> Tensor:
    """The root of a sum of squares. At zero its slope is taken as 0, as for `abs`, not as NaN."""
    return primitives.where(squares == 0, 0, primitives.sqrt(squares))


@deferrable
def max(a: TensorLike, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The largest entry. Entries that tie share the delta."""
    a = as_tensor(a)
    return primitives.max(a, axis=axes_of(a, axis), keepdims=keepdims)


@deferrable
def min(a: TensorLike, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The smallest entry. Entries that tie share the delta."""
    a = as_tensor(a)
    return primitives.min(a, axis=axes_of(a, axis), keepdims=keepdims)


@deferrable
def argmax(a: TensorLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The position of the first largest entry."""
    a = as_tensor(a)
    if axis is None:
        position = argmax(a.flatten(), 0)
        return position.reshape((1,) * a.ndim) if keepdims else position
    return primitives.argmax(a, axis=axes_of(a, axis), keepdims=keepdims)


@deferrable
def logsumexp(a: TensorLike, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """log(sum(exp(a))), with no overflow."""
    a = as_floats(a)
    return primitives.logsumexp(a, axis=axes_of(a, axis), keepdims=keepdims)


@deferrable
def prod(a: TensorLike, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """The product. It multiplies halves together, so its gradient is right at zeros too."""
    a = as_tensor(a)
    axes = axes_of(a, axis)
    with scope("prod"):
        a = a if a.dtype.kind == "f" else a.astype("int64")  # small integers would overflow
        if not _count(a, axes):
            return sum(a, axis, keepdims=keepdims) + 1
        for i in axes:
            before = (slice(None),) * i
            while (size := a.shape[i]) > 1:
                half = size // 2
                pairs = a[(*before, slice(half))] * a[(*before, slice(half, 2 * half))]
                a = primitives.concatenate(pairs, a[(*before, slice(2 * half, size))], axis=i)
        return a if keepdims else a.squeeze(axes)
