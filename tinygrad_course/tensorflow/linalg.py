"""`tf.linalg`: matrix products and lengths."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tinygrad_course import autodiff as ad
from tinygrad_course.autodiff import Deferred, Tensor, TensorLike, deferrable
from tinygrad_course.keras.layers.normalization import UnitNormalization, unit_length
from tinygrad_course.keras.unsupported import refusing_other_names
from tinygrad_course.tensorflow.reductions import axes
from tinygrad_course.tensorflow.tensors import (
    Name,
    Sizes,
    convert_to_tensor,
    eye,
    integers,
    named,
    together,
)

__all__ = [
    "eye",
    "global_norm",
    "l2_normalize",
    "matmul",
    "matrix_transpose",
    "matvec",
    "norm",
    "tensordot",
]


def matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    *,
    name: Name = None,
) -> Tensor:
    """The matrix product. The adjoint of a real matrix is its transpose.

    >>> matmul([[1, 2]], [[3, 4]], transpose_b=True)
    Tensor([[11]], dtype=int32)
    """
    left, right = together(a, b)
    left = left.mT if transpose_a or adjoint_a else left
    right = right.mT if transpose_b or adjoint_b else right
    return named(left @ right, name)


def matvec(a: TensorLike, b: TensorLike, transpose_a: bool = False, *, name: Name = None) -> Tensor:
    """A matrix times a vector, or stacks of both."""
    matrix, vector = together(a, b)
    return named(matmul(matrix, vector[..., None], transpose_a)[..., 0], name)


def matrix_transpose(a: TensorLike, name: Name = None) -> Tensor:
    """Exchange the last two axes."""
    return named(convert_to_tensor(a).mT, name)


@deferrable
def tensordot(
    a: TensorLike, b: TensorLike, axes: int | Sequence[Sizes], name: Name = None
) -> Tensor:
    """Sum products over the last `axes` axes of `a` and the first of `b`, or over two lists."""
    left, right = together(a, b)
    pair = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    (left, rows, summed), (right, columns, other) = map(_as_matrix, (left, right), pair)
    if summed != other:
        raise ValueError(
            f"tensordot cannot pair axes of sizes {summed} with axes of sizes {other}."
        )
    return named((left @ right.T).reshape(rows + columns), name)


def _as_matrix(x: Tensor, summed: Sizes) -> tuple[Tensor, list[int], list[int]]:
    """`x` with the summed axes merged into its columns; and the sizes in its rows and columns."""
    last = [range(x.ndim)[axis] for axis in integers(summed)]
    first = [axis for axis in range(x.ndim) if axis not in last]
    rows, columns = ([x.shape[axis] for axis in group] for group in (first, last))
    return x.transpose(first + last).reshape(math.prod(rows), math.prod(columns)), rows, columns


def l2_normalize(
    x: TensorLike, axis: Sizes | None = None, epsilon: float = 1e-12, name: Name = None
) -> Tensor:
    """`x` scaled to length 1 along `axis`."""
    if isinstance(x, Deferred) and isinstance(axis, int) and epsilon == 1e-12:
        # As a layer, it can be saved in a file that Keras reads.
        return ad.as_tensor(UnitNormalization(axis, name=name, dtype=x.dtype)(x))
    return named(unit_length(convert_to_tensor(x), axes(axis), epsilon), name)


def norm(
    tensor: TensorLike,
    ord: str | float = "euclidean",
    axis: Sizes | None = None,
    keepdims: bool | None = None,
    name: Name = None,
) -> Tensor:
    """The length of vectors along `axis`, or of all the entries taken as one vector."""
    x, along, keep = convert_to_tensor(tensor), axes(axis), bool(keepdims)
    of_matrices = along is not None and len(along) > 1
    if ord in ("euclidean", "fro") or (ord == 2 and not of_matrices):
        return named(ad.sqrt(ad.sum(ad.square(x), along, keepdims=keep)), name)
    if isinstance(ord, str) or ord <= 0 or of_matrices:
        raise ValueError(f"tf.norm does not support ord={ord!r} with axis={axis}.")
    if ord == math.inf:
        return named(ad.max(ad.abs(x), along, keepdims=keep), name)
    return named(ad.sum(ad.abs(x) ** ord, along, keepdims=keep) ** (1 / ord), name)


def global_norm(t_list: Sequence[TensorLike | None], name: Name = None) -> Tensor:
    """The length of all the tensors, unrolled into one vector."""
    return norm(ad.concatenate(together(*[t for t in t_list if t is not None]), None), name=name)


def clip_by_norm(
    t: TensorLike, clip_norm: float, axes: Sizes | None = None, name: Name = None
) -> Tensor:
    """`t`, scaled down if need be to a length of at most `clip_norm`."""
    x = convert_to_tensor(t)
    return named(x * _shrinkage(norm(x, axis=axes, keepdims=True), clip_norm), name)


def clip_by_global_norm(
    t_list: Sequence[TensorLike | None], clip_norm: float, *, name: Name = None
) -> tuple[list[Tensor | None], Tensor]:
    """The tensors, scaled down together to a global norm of at most `clip_norm`; and their norm."""
    length = global_norm(t_list, name)
    factor = _shrinkage(length, clip_norm)
    return [None if t is None else convert_to_tensor(t) * factor for t in t_list], length


def _shrinkage(length: Tensor, limit: float) -> Tensor:
    length, most = together(length, limit)
    return most / ad.maximum(length, most)


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
