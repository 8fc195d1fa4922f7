"""Functions of each entry on its own, and the activations."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_course.autodiff import primitives
from tinygrad_course.autodiff.mode import scope
from tinygrad_course.autodiff.operators import deferrable
from tinygrad_course.autodiff.primitive import NUMBERS
from tinygrad_course.autodiff.reductions import axes_of
from tinygrad_course.autodiff.tensor import Axis, Tensor, TensorLike, as_floats, as_tensor

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def exp(x: TensorLike) -> Tensor:
    """e to the power x."""
    return primitives.exp(as_floats(x))


def log(x: TensorLike) -> Tensor:
    """The natural logarithm."""
    return primitives.log(as_floats(x))


def log1p(x: TensorLike) -> Tensor:
    """log(1 + x), accurate for tiny x too."""
    return primitives.log1p(as_floats(x))


def sqrt(x: TensorLike) -> Tensor:
    """The square root."""
    return primitives.sqrt(as_floats(x))


def square(x: TensorLike) -> Tensor:
    """x times x."""
    return primitives.square(as_tensor(x))


def sin(x: TensorLike) -> Tensor:
    """The sine of an angle in radians."""
    return primitives.sin(as_floats(x))


def cos(x: TensorLike) -> Tensor:
    """The cosine of an angle in radians."""
    return primitives.cos(as_floats(x))


def abs(x: TensorLike) -> Tensor:
    """The absolute value. Its slope at 0 is taken as 0."""
    return primitives.absolute(as_tensor(x))


def sign(x: TensorLike) -> Tensor:
    """−1, 0 or 1."""
    return primitives.sign(as_tensor(x))


def floor(x: TensorLike) -> Tensor:
    """The largest whole number that is not above x."""
    return primitives.floor(as_floats(x))


def _pair(a: Any, b: Any) -> tuple[Any, Any]:
    """Two operands, of which at least one is a Tensor. A Python number beside it stays one."""
    if type(b) in NUMBERS:
        return as_tensor(a), b
    return a if type(a) in NUMBERS else as_tensor(a), as_tensor(b)


def power(x1: TensorLike, x2: TensorLike) -> Tensor:
    """x1 to the power x2."""
    return primitives.power(*_pair(x1, x2))


def maximum(x1: TensorLike, x2: TensorLike) -> Tensor:
    """The larger of each pair. Where they tie, each gets half of the delta."""
    return primitives.maximum(*_pair(x1, x2))


def minimum(x1: TensorLike, x2: TensorLike) -> Tensor:
    """The smaller of each pair. Where they tie, each gets half of the delta."""
    return primitives.minimum(*_pair(x1, x2))


def where(condition: TensorLike, x: TensorLike, y: TensorLike) -> Tensor:
    """x where the condition holds, else y. No delta, and so no NaN, comes from the other branch.

    >>> x = Tensor(1.0, requires_grad=True)
    >>> where(x >= 0, x, sqrt(-x)).backward()
    >>> x.grad
    Tensor(1.)
    """
    return primitives.where(as_tensor(condition, np.bool_), x, y)


@deferrable
def clip(a: TensorLike, a_min: TensorLike | None = None, a_max: TensorLike | None = None) -> Tensor:
    """Limit values to an interval. The delta passes inside it, ends included."""
    clipped = as_tensor(a)
    with scope("clip"):
        if a_min is not None:
            clipped = where(clipped < a_min, a_min, clipped)
        if a_max is not None:
            clipped = where(clipped > a_max, a_max, clipped)
    return clipped


def cast(x: TensorLike, dtype: DTypeLike) -> Tensor:
    """The same values in another dtype. Deltas flow only through floating-point ones."""
    x, dtype = as_tensor(x), np.dtype(dtype)
    if x.dtype == dtype:
        return x
    return primitives.cast(x if dtype.kind == "f" else stop_gradient(x), dtype=dtype)


def stop_gradient(x: TensorLike) -> Tensor:
    """The same value, treated as a constant."""
    return primitives.stop_gradient(as_tensor(x))


def tanh(x: TensorLike) -> Tensor:
    """The hyperbolic tangent."""
    return primitives.tanh(as_floats(x))


def relu(x: TensorLike) -> Tensor:
    """max(x, 0). Its slope at 0 is taken as 0."""
    return primitives.relu(as_tensor(x))


def softplus(x: TensorLike) -> Tensor:
    """log(1 + exp(x)), with no overflow."""
    return primitives.softplus(as_floats(x))


@deferrable
def sigmoid(x: TensorLike) -> Tensor:
    """1 / (1 + exp(−x)).

    >>> sigmoid([-1000.0, 0.0, 1000.0])
    Tensor([0. , 0.5, 1. ])
    """
    z = as_floats(x)
    a = primitives.sigmoid(z)
    a._logits = "sigmoid", z, z._value
    return a


@deferrable
def softmax(x: TensorLike, axis: Axis = -1) -> Tensor:
    """exp(x), scaled to add up to 1 along an axis."""
    z = as_floats(x)
    axes = axes_of(z, axis)
    a = primitives.softmax(z, axis=axes)
    if axes == (z.ndim - 1,):
        a._logits = "softmax", z, z._value
    return a


@deferrable
def log_softmax(x: TensorLike, axis: Axis = -1) -> Tensor:
    """log(softmax(x)), accurate even where the softmax rounds to 0."""
    z = as_floats(x)
    return primitives.log_softmax(z, axis=axes_of(z, axis))


def logits_of(a: Tensor) -> tuple[str, Tensor] | None:
    """("sigmoid", z) or ("softmax", z) if `a` came straight out of one, even under `no_grad`.

    A cross-entropy computed from z stays accurate where `a` has rounded to 0 or 1.
    """
    if not isinstance(a, Tensor) or a._logits is None:
        return None
    activation, z, value = a._logits
    return (activation, z) if z._value is value else None  # a Variable may have moved on
