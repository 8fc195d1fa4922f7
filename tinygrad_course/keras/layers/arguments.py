"""Reading the sizes, shapes and axes that layers are given."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

from tinygrad_course.keras.layers.symbolic import TensorShape

ShapeLike = int | Sequence[int | None]


def read_size(what: str, value: Any) -> int:
    """A positive whole number, as a Python int."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 1:
        raise ValueError(f"{what} must be a whole number, 1 or more, but it is {value!r}.")
    return int(value)


def read_shape(shape: Any) -> TensorShape:
    """A shape from a bare number or a sequence, in which None means any size.

    >>> read_shape(400), read_shape([None, 3])
    ((400,), (None, 3))
    """
    sizes = shape if isinstance(shape, Iterable) else [shape]
    what = f"Each size in the shape {shape!r}"
    return TensorShape(None if size is None else read_size(what, size) for size in sizes)


def read_axes(layer: object, axis: int | Sequence[int] | None, shape: Sequence[Any]) -> list[int]:
    """One axis, several or none, counted from 0 and sorted."""
    axes = [] if axis is None else list(axis) if isinstance(axis, Iterable) else [axis]
    if not all(-len(shape) <= each < len(shape) for each in axes):
        raise ValueError(f"{layer} works on axis {axis}, which an input of shape {shape} lacks.")
    return sorted({int(each) % len(shape) for each in axes})


def fits(shape: Sequence[int | None], other: Sequence[int | None]) -> bool:
    """Whether two shapes could be the same, with None standing for any size."""
    return len(shape) == len(other) and all(
        a == b or a is None or b is None for a, b in zip(shape, other, strict=True)
    )


def refuse_unsupported(layer: object, kwargs: dict[str, Any], *names: str) -> None:
    """Take Keras options that we lack out of `kwargs`; each may only be switched off."""
    for name in names:
        if kwargs.pop(name, None):
            raise TypeError(f"{type(layer).__name__} does not support the argument {name!r}.")
