"""Settings shared by every layer: the default float type, and the numbering of names."""

from __future__ import annotations

import re
import threading
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tinygrad_course.autodiff import (
    Tensor,
    Variable,
    abs,
    clip,
    exp,
    log,
    maximum,
    mean,
    minimum,
    sqrt,
    square,
    sum,
)
from tinygrad_course.keras.settings import snake_case
from tinygrad_course.keras.unsupported import refusing_other_names

# Losses written for Keras 2 reach the arithmetic through this module, as K.mean(K.square(...)).
__all__ = [
    "abs",
    "clear_session",
    "clip",
    "epsilon",
    "exp",
    "floatx",
    "get_value",
    "log",
    "maximum",
    "mean",
    "minimum",
    "set_floatx",
    "set_value",
    "sqrt",
    "square",
    "sum",
]

_floatx = "float32"
_next_number: dict[str, int] = {}
_naming_lock = threading.Lock()


def floatx() -> str:
    """The float type that new layers compute in.

    >>> floatx()
    'float32'
    """
    return _floatx


def set_floatx(value: DTypeLike) -> None:
    """Make layers created from now on compute in `"float32"` or `"float64"`."""
    global _floatx
    _floatx = float_name(value)


def epsilon() -> float:
    """The small number that keeps divisions away from zero."""
    return 1e-7


def get_value(x: Tensor) -> Any:
    """`x.numpy()`, as Keras 2 spelt it."""
    return x.numpy()


def set_value(x: Variable, value: ArrayLike) -> None:
    """`x.assign(value)`, as Keras 2 spelt it."""
    x.assign(value)


def clear_session() -> None:
    """Name the next layers from `dense`, `dense_1`, ... again. Existing models keep working."""
    _next_number.clear()


def float_name(dtype: DTypeLike) -> str:
    """The name of a float type that layers can compute in, or an error."""
    for name in ("float32", "float64"):
        if np.dtype(name) == dtype:
            return name
    raise ValueError(f'Layers compute in "float32" or "float64"; {dtype!r} is not supported.')


def choose_name(class_name: str, given: str | None) -> str:
    """The `given` name, or else the next of `dense`, `dense_1`, ... for a class `Dense`."""
    stem = snake_case(class_name)
    with _naming_lock:
        number = _next_number.get(stem, 0)
        name = given or (f"{stem}_{number}" if number else stem)
        # A loaded model brings names such as dense_7, which new layers must not repeat.
        if taken := re.fullmatch(rf"{re.escape(stem)}(?:_(\d{{1,9}}))?", name):
            _next_number[stem] = max(number, int(taken[1] or 0) + 1)
    return name


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
