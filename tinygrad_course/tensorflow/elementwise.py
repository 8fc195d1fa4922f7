"""Functions of each entry on its own. They are used as `tf.math.exp`, and most also as `tf.exp`."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Protocol

from tinygrad_course import autodiff as ad
from tinygrad_course.autodiff import Tensor, TensorLike
from tinygrad_course.keras import activations, entrywise
from tinygrad_course.tensorflow.tensors import F, Name, convert_to_tensor, named, same_as, together

INF = float("inf")


class Unary(Protocol):
    def __call__(self, x: TensorLike, name: Name = None) -> Tensor: ...


class Binary(Protocol):
    def __call__(self, x: TensorLike, y: TensorLike, name: Name = None) -> Tensor: ...


def _spelt(function: F, spelling: str, doc: str) -> F:
    function.__name__ = function.__qualname__ = spelling  # pickle finds a function by its name
    function.__doc__ = f"{doc}, entry by entry."
    return function


def _unary(spelling: str, doc: str, function: Callable[[Tensor], Tensor]) -> Unary:
    def apply(x: TensorLike, name: Name = None) -> Tensor:
        return named(function(convert_to_tensor(x)), name)

    if hasattr(entrywise, spelling) or spelling in activations.BY_NAME:
        same_as(function)(apply)
    return _spelt(apply, spelling, doc)


def _binary(spelling: str, doc: str, function: Callable[[Tensor, Tensor], Tensor]) -> Binary:
    def apply(x: TensorLike, y: TensorLike, name: Name = None) -> Tensor:
        return named(function(*together(x, y)), name)

    return _spelt(apply, spelling, doc)


abs = _unary("abs", "|x|", ad.abs)
ceil = _unary("ceil", "x rounded up", entrywise.ceil)
cos = _unary("cos", "The cosine", ad.cos)
exp = _unary("exp", "e to the power x", ad.exp)
floor = _unary("floor", "x rounded down", ad.floor)
is_finite = _unary("is_finite", "Whether x is neither NaN nor infinite", lambda x: ad.abs(x) < INF)
is_inf = _unary("is_inf", "Whether x is infinite", lambda x: ad.abs(x) == INF)
is_nan = _unary("is_nan", "Whether x is NaN", lambda x: x != x)
log = _unary("log", "The natural logarithm", ad.log)
log1p = _unary("log1p", "log(1 + x)", ad.log1p)
log_sigmoid = _unary("log_sigmoid", "log(sigmoid(x))", entrywise.log_sigmoid)
logical_not = _unary("logical_not", "not x", operator.invert)
negative = _unary("negative", "-x", entrywise.negative)
reciprocal = _unary("reciprocal", "1 / x", entrywise.reciprocal)
round = _unary("round", "The nearest whole number, halves going to the even one", entrywise.round)
rsqrt = _unary("rsqrt", "1 / sqrt(x)", entrywise.rsqrt)
sigmoid = _unary("sigmoid", "1 / (1 + exp(-x))", ad.sigmoid)
sign = _unary("sign", "-1, 0 or 1", ad.sign)
sin = _unary("sin", "The sine", ad.sin)
softplus = _unary("softplus", "log(1 + exp(x))", ad.softplus)
sqrt = _unary("sqrt", "The square root", ad.sqrt)
square = _unary("square", "x * x", ad.square)
tanh = _unary("tanh", "The hyperbolic tangent", ad.tanh)

add = _binary("add", "x + y", operator.add)
divide = truediv = _binary("divide", "x / y", operator.truediv)
divide_no_nan = _binary(
    "divide_no_nan",
    "x / y, or 0 where y is 0",
    lambda x, y: ad.where(y == 0, 0, x / ad.where(y == 0, 1, y)),
)
equal = _binary("equal", "x == y", operator.eq)
floordiv = _binary("floordiv", "x // y", operator.floordiv)
floormod = mod = _binary("floormod", "x % y", operator.mod)
greater = _binary("greater", "x > y", operator.gt)
greater_equal = _binary("greater_equal", "x >= y", operator.ge)
less = _binary("less", "x < y", operator.lt)
less_equal = _binary("less_equal", "x <= y", operator.le)
logical_and = _binary("logical_and", "x and y", operator.and_)
logical_or = _binary("logical_or", "x or y", operator.or_)
maximum = _binary("maximum", "The larger of x and y", ad.maximum)
minimum = _binary("minimum", "The smaller of x and y", ad.minimum)
multiply = _binary("multiply", "x * y", operator.mul)
not_equal = _binary("not_equal", "x != y", operator.ne)
pow = _binary("pow", "x ** y", operator.pow)
squared_difference = _binary("squared_difference", "(x - y) ** 2", lambda x, y: ad.square(x - y))
subtract = _binary("subtract", "x - y", operator.sub)


def add_n(inputs: Sequence[TensorLike], name: Name = None) -> Tensor:
    """The sum of a list of tensors, such as `model.losses`."""
    if not len(inputs):
        raise ValueError("tf.add_n needs at least one tensor. Python's sum() takes an empty list.")
    return named(functools.reduce(operator.add, together(*inputs)), name)


def clip_by_value(
    t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, name: Name = None
) -> Tensor:
    """Limit the entries to an interval."""
    return named(ad.clip(*together(convert_to_tensor(t), clip_value_min, clip_value_max)), name)
