"""The table of primitives: each one's name, its value, and one derivative rule per input.

In a rule, `g` is the delta of the result, ∂J/∂out, and the rule gives the delta of its input.
Rules are written in the library's own operations, so they can be differentiated again, traced and
printed. Given bare arrays they run at NumPy's speed. They ignore broadcasting: the backward pass
undoes it.
"""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from tinygrad_course.autodiff import forward
from tinygrad_course.autodiff.primitive import Primitive, RulePerPosition, declare

elementwise = partial(declare, "elementwise")
reduction = partial(declare, "reduction")
product = partial(declare, "product")
movement = partial(declare, "movement")
composed = partial(declare, "composed")  # its forward is written in other primitives

# fmt: off

# --- Arithmetic. chain(g, local) is the chain rule: g × local, and zero wherever g is zero. ---

chain: Primitive = elementwise("chain", forward.chain,
    lambda g, out, a, b: chain(g, b),
    lambda g, out, a, b: _either_zero(g, a))
add = elementwise("add", operator.add,
    lambda g, out, a, b: g,
    lambda g, out, a, b: g)
subtract = elementwise("subtract", operator.sub,
    lambda g, out, a, b: g,
    lambda g, out, a, b: -g)
multiply = elementwise("multiply", operator.mul,
    lambda g, out, a, b: chain(g, b),
    lambda g, out, a, b: chain(g, a))
divide = elementwise("divide", operator.truediv,
    lambda g, out, a, b: chain(g, _reciprocal(b)),
    lambda g, out, a, b: chain(g, -out / b))
power = elementwise("power", operator.pow,
    lambda g, out, a, b: chain(g, chain(b, a ** (b - 1))),  # so x ** 0 has slope 0, even at 0
    lambda g, out, a, b: chain(g, chain(out, log(_as_wide_as(out, a)))))
mod = elementwise("mod", operator.mod,
    lambda g, out, a, b: g,
    lambda g, out, a, b: chain(g, -(a // b)))
negative = elementwise("negative", operator.neg, lambda g, out, x: -g)
identity = elementwise("identity", lambda x: x, lambda g, out, x: g)
cast = elementwise("cast", lambda x, dtype: x.astype(dtype), lambda g, out, x, dtype: g)

exp = elementwise("exp", np.exp, lambda g, out, x: chain(g, out))
log: Primitive = elementwise("log", np.log, lambda g, out, x: chain(g, 1 / x))
log1p = elementwise("log1p", np.log1p, lambda g, out, x: chain(g, 1 / (1 + x)))
sqrt = elementwise("sqrt", np.sqrt, lambda g, out, x: chain(g, 0.5 / out))
square = elementwise("square", np.square, lambda g, out, x: chain(g, 2 * x))
sin: Primitive = elementwise("sin", np.sin, lambda g, out, x: chain(g, cos(x)))
cos: Primitive = elementwise("cos", np.cos, lambda g, out, x: chain(g, -sin(x)))

# --- Activations. With a mask first, chain lets the delta through only where it is true. ---

tanh = elementwise("tanh", np.tanh, lambda g, out, z: chain(g, 1 - out * out))
sigmoid = composed("sigmoid", forward.sigmoid, lambda g, out, z: chain(g, out * (1 - out)))
softplus = composed("softplus", forward.softplus, lambda g, out, z: chain(g, sigmoid(z)))
relu = composed("relu", lambda z: np.maximum(z, 0), lambda g, out, z: chain(z > 0, g))
softmax = composed("softmax", forward.softmax,
    lambda g, out, z, axis: chain(g - sum(chain(g, out), axis=axis, keepdims=True), out))
log_softmax = composed("log_softmax", forward.log_softmax,
    lambda g, out, z, axis: g - chain(sum(g, axis=axis, keepdims=True), exp(out)))
logsumexp = composed("logsumexp", forward.logsumexp,
    lambda g, out, z, axis, keepdims: chain(_with_axes(g, z, axis), softmax(z, axis=axis)))

# --- Choices: the delta goes to the input that was chosen. Ties share it. ---

where: Primitive = elementwise("where", np.where,
    None,
    lambda g, out, condition, a, b: where(condition, g, 0),
    lambda g, out, condition, a, b: where(condition, 0, g))
maximum = elementwise("maximum", np.maximum,
    lambda g, out, a, b: where(a == b, g / 2, chain(a > b, g)),
    lambda g, out, a, b: where(a == b, g / 2, chain(b > a, g)))
minimum = elementwise("minimum", np.minimum,
    lambda g, out, a, b: where(a == b, g / 2, chain(a < b, g)),
    lambda g, out, a, b: where(a == b, g / 2, chain(b < a, g)))
absolute = elementwise("abs", np.abs, lambda g, out, x: chain(g, sign(x)))

# --- Staircases are flat between their steps. ---

sign: Primitive = elementwise("sign", np.sign, lambda g, out, x: chain(0, g))
floor = elementwise("floor", np.floor, lambda g, out, x: chain(0, g))
floor_divide = elementwise("floor_divide", operator.floordiv,
    lambda g, out, a, b: chain(0, g),
    lambda g, out, a, b: chain(0, g))

# --- No delta flows through these. ---

stop_gradient = elementwise("stop_gradient", lambda x: x)
greater = elementwise("greater", operator.gt)
greater_equal = elementwise("greater_equal", operator.ge)
equal = elementwise("equal", operator.eq)
bitwise_and = elementwise("bitwise_and", operator.and_)
bitwise_or = elementwise("bitwise_or", operator.or_)
invert = elementwise("invert", operator.invert)
noise = elementwise("noise", forward.noise)

# --- Reductions. `axis` is a sorted tuple. ---

sum: Primitive = reduction("sum", np.add.reduce,
    lambda g, out, x, axis, keepdims: broadcast(_with_axes(g, x, axis), shape=x.shape))
mean = composed("mean", forward.mean,
    lambda g, out, x, count, axis, keepdims:
        broadcast(chain(_with_axes(g, x, axis), _reciprocal(count)), shape=x.shape),
    None)
max = reduction("max", np.maximum.reduce, lambda *args, **params: _share(*args, **params))
min = reduction("min", np.minimum.reduce, lambda *args, **params: _share(*args, **params))
argmax = reduction("argmax", lambda x, axis, keepdims: x.argmax(axis[0], keepdims=keepdims))

# --- Matrix products, of inputs with two or more axes. ---

matmul = product("matmul", forward.matmul,
    lambda g, out, a, b: chain_matmul(g, b.mT),
    lambda g, out, a, b: chain_matmul(a.mT, g))
chain_matmul: Primitive = product("chain_matmul", forward.chain_matmul, *matmul.rules)  # type: ignore[misc]

# --- Movements: the rule moves each delta back to where its value came from. ---

reshape = movement("reshape", lambda x, shape: x.reshape(shape),
    lambda g, out, x, shape: g.reshape(x.shape))
transpose = movement("transpose", lambda x, axes: x.transpose(axes),
    lambda g, out, x, axes: g.transpose([axes.index(axis) for axis in range(len(axes))]))
broadcast: Primitive = movement("broadcast", forward.broadcast, lambda g, out, x, shape: g)
slice_: Primitive = movement("slice", lambda x, key: x[key],
    lambda g, out, x, key: unslice(g, key=key, shape=x.shape))
unslice: Primitive = movement("unslice", forward.unslice,
    lambda g, out, x, key, shape: slice_(g, key=key))
# take(x, i, j) is x[i, j]. Indices are integers, so only the first input is ever asked for a delta.
take: Primitive = movement("take", lambda x, *indices: x[indices],
    lambda g, out, x, *indices: scatter(g, *indices, shape=x.shape))
scatter: Primitive = movement("scatter", forward.scatter,
    lambda g, out, rows, *indices, shape: take(g, *indices))
concatenate = movement("concatenate", lambda *parts, axis: np.concatenate(parts, axis),
    RulePerPosition(lambda i, g, out, *parts, axis: slice_(g, key=place_of(i, parts, axis))))

# fmt: on


def _either_zero(a: Any, b: Any) -> Any:
    """a × b, and zero wherever either is: a branch that is not taken has no curvature either."""
    return chain(where((b == 0) & (a - a != 0), 0, a), b)  # a − a is NaN unless a is finite


def _reciprocal(x: Any) -> Any:
    return np.inf if isinstance(x, (int, float)) and x == 0 else 1 / x  # Python refuses 1 / 0


def _as_wide_as(out: Any, x: Any) -> Any:
    """`x` in the dtype of `out`. Left to itself, NumPy takes the log of a uint8 in float16."""
    return x if isinstance(x, (int, float)) or x.dtype == out.dtype else x.astype(out.dtype)


def _with_axes(reduced: Any, x: Any, axis: tuple[int, ...]) -> Any:
    """Give back, with size 1, the axes of `x` that a reduction removed."""
    if not reduced.shape:
        return reduced
    shape = list(x.shape)
    for i in axis:
        shape[i] = 1
    return reduced.reshape(shape)


def _share(g: Any, out: Any, x: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
    """Split the delta of a largest or smallest value between the entries that equal it."""
    winners = (x == _with_axes(out, x, axis)).astype(x.dtype)
    return chain(winners, _with_axes(g, x, axis) / sum(winners, axis=axis, keepdims=True))


def place_of(position: int, parts: Any, axis: int) -> tuple[slice, ...]:
    """Where one of the parts lies in their concatenation."""
    start = 0
    for part in parts[:position]:
        start += part.shape[axis]
    return (slice(None),) * axis + (slice(start, start + parts[position].shape[axis]),)
