"""Functions of each entry that are not activations, but that a saved model may name.

Keras has each of them in `keras.ops`, and `tf.math` spells them too.
"""

from __future__ import annotations

from tinygrad_course.autodiff import (
    Tensor,
    abs,
    cos,
    exp,
    floor,
    log,
    log1p,
    sign,
    sin,
    softplus,
    sqrt,
    square,
    where,
)

__all__ = [
    "abs",
    "ceil",
    "cos",
    "exp",
    "floor",
    "log",
    "log1p",
    "log_sigmoid",
    "negative",
    "reciprocal",
    "round",
    "rsqrt",
    "sign",
    "sin",
    "sqrt",
    "square",
]


def ceil(x: Tensor) -> Tensor:
    """x rounded up."""
    return -floor(-x)


def log_sigmoid(x: Tensor) -> Tensor:
    """log(sigmoid(x)), without its round-off."""
    return -softplus(-x)


def negative(x: Tensor) -> Tensor:
    """-x."""
    return -x


def reciprocal(x: Tensor) -> Tensor:
    """1 / x."""
    return 1 / x


def round(x: Tensor) -> Tensor:
    """The nearest whole number, halves going to the even one."""
    if x.dtype.kind != "f":
        return x
    below = floor(x)
    goes_up = (x - below > 0.5) | ((x - below == 0.5) & (below % 2 == 1))
    return where(goes_up, below + 1, below)


def rsqrt(x: Tensor) -> Tensor:
    """1 / sqrt(x)."""
    return 1 / sqrt(x)
