"""Functions that reduce many entries to one. They are used as `tf.math.argmax` or `tf.argmax`."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from tinygrad_course import autodiff as ad
from tinygrad_course.autodiff import Tensor, TensorLike
from tinygrad_course.keras.utils import to_categorical
from tinygrad_course.tensorflow.arrays import argsort, gather
from tinygrad_course.tensorflow.tensors import Name, Sizes, convert_to_tensor, integers, named


class Reduction(Protocol):
    def __call__(
        self,
        input_tensor: TensorLike,
        axis: Sizes | None = None,
        keepdims: bool = False,
        name: Name = None,
    ) -> Tensor: ...


def axes(axis: Sizes | None) -> tuple[int, ...] | None:
    """TensorFlow's ways to name axes, in NumPy's spelling."""
    return None if axis is None else integers(axis)


def _reduction(spelling: str, doc: str, function: Callable[..., Tensor]) -> Reduction:
    def apply(
        input_tensor: TensorLike,
        axis: Sizes | None = None,
        keepdims: bool = False,
        name: Name = None,
    ) -> Tensor:
        x = convert_to_tensor(input_tensor)
        result = function(x, axes(axis), keepdims=keepdims)
        # TensorFlow keeps an integer dtype, even for a mean.
        return named(ad.cast(result, x.dtype) if x.dtype.kind == "i" else result, name)

    apply.__name__ = apply.__qualname__ = spelling
    apply.__doc__ = f"{doc}, along some axes or over everything."
    return apply


def _any(x: Tensor, axis: ad.Axis, keepdims: bool) -> Tensor:
    return count_nonzero(x, axis, keepdims) > 0


def _all(x: Tensor, axis: ad.Axis, keepdims: bool) -> Tensor:
    return ~_any(x == 0, axis, keepdims)


reduce_all = _reduction("reduce_all", "Whether every entry is true", _all)
reduce_any = _reduction("reduce_any", "Whether some entry is true", _any)
reduce_logsumexp = _reduction("reduce_logsumexp", "log(sum(exp(x)))", ad.logsumexp)
reduce_max = _reduction("reduce_max", "The largest entry", ad.max)
reduce_mean = _reduction("reduce_mean", "The mean", ad.mean)
reduce_min = _reduction("reduce_min", "The smallest entry", ad.min)
reduce_prod = _reduction("reduce_prod", "The product", ad.prod)
reduce_std = _reduction("reduce_std", "The standard deviation", ad.std)
reduce_sum = _reduction("reduce_sum", "The sum", ad.sum)
reduce_variance = _reduction("reduce_variance", "The variance", ad.var)


def count_nonzero(
    input: TensorLike,
    axis: Sizes | None = None,
    keepdims: bool | None = None,
    dtype: DTypeLike = np.int64,
    name: Name = None,
) -> Tensor:
    """How many entries are not zero."""
    ones = ad.cast(ad.as_tensor(input) != 0, dtype)
    return named(ad.cast(ad.sum(ones, axes(axis), keepdims=bool(keepdims)), dtype), name)


def argmax(
    input: TensorLike, axis: int | None = None, output_type: DTypeLike = np.int64, name: Name = None
) -> Tensor:
    """The position of the largest entry along `axis`, which unlike NumPy's is 0 by default.

    >>> argmax([[1, 5], [3, 2]])
    Tensor([1, 0])
    """
    return named(ad.cast(ad.argmax(input, int(axis or 0)), output_type), name)


def argmin(
    input: TensorLike, axis: int | None = None, output_type: DTypeLike = np.int64, name: Name = None
) -> Tensor:
    """The position of the smallest entry along `axis`, which is 0 by default."""
    x = ad.as_tensor(input)
    return argmax(-x if x.dtype.kind == "f" else ~x, axis, output_type, name)


class TopK(NamedTuple):
    """The result of `top_k`."""

    values: Tensor
    indices: Tensor


def top_k(input: TensorLike, k: int = 1, sorted: bool = True, *, name: Name = None) -> TopK:
    """The `k` largest entries along the last axis, always in order, and their positions."""
    x = convert_to_tensor(input)
    if not 0 <= k <= x.shape[-1]:
        raise ValueError(f"The last axis of shape {x.shape} does not have k={k} entries.")
    indices = argsort(x, direction="DESCENDING")[..., :k]
    return TopK(gather(x, indices, batch_dims=x.ndim - 1, name=name), indices)


def confusion_matrix(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: int | None = None,
    weights: TensorLike | None = None,
    dtype: DTypeLike = np.int32,
    name: Name = None,
) -> Tensor:
    """Entry [i, j] counts the examples of class i that were predicted as class j."""
    rows, columns = (np.ravel(np.asarray(each)) for each in (labels, predictions))
    if len(rows) != len(columns):
        raise ValueError(
            f"There are {len(rows)} labels, but {len(columns)} predictions.\n"
            "Give one class for each example: tf.argmax(outputs, axis=1)"
        )
    count = num_classes or int(max(rows.max(), columns.max())) + 1
    counted = to_categorical(rows, count).T * (1 if weights is None else np.asarray(weights))
    return Tensor(counted @ to_categorical(columns, count), name=name, dtype=dtype)
