"""Layers that join several tensors into one. Each is called on a list.

>>> import numpy as np
>>> Add()([np.ones((1, 2)), np.ones((1, 2))]).numpy()
array([[2., 2.]], dtype=float32)
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, ClassVar

from tinygrad_course import autodiff as ad
from tinygrad_course.autodiff import Tensor
from tinygrad_course.keras.layers.arguments import fits, read_axes
from tinygrad_course.keras.layers.layer import Layer
from tinygrad_course.keras.layers.normalization import unit_length


class _Merge(Layer):
    _cast_kinds = "biuf"
    _takes_two: ClassVar[bool] = False

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if args or not isinstance(inputs, (list, tuple)):
            raise TypeError(
                f"{self} takes its inputs in one list: {type(self).__name__}(...)([a, b])"
            )
        return super().__call__(inputs, **kwargs)

    def check_input(self, shape: Any) -> None:
        if not isinstance(shape, list) or (self._takes_two and len(shape) != 2):
            count = "two" if self._takes_two else "several"
            raise ValueError(f"{self} takes a list of {count} tensors, but got the shape {shape}.")
        self._check_shapes(shape)

    def _check_shapes(self, shapes: list[Any]) -> None:
        same_rank = len({len(shape) for shape in shapes}) == 1
        if not same_rank or any(
            len(set(sizes) - {1, None}) > 1 for sizes in zip(*shapes, strict=True)
        ):
            raise ValueError(
                f"{self} works element by element, but its inputs have the shapes {shapes}.\n"
                "Give them the same shape, or put them side by side with Concatenate()."
            )


class Add(_Merge):
    """The sum of the inputs, as in a skip connection."""

    def call(self, inputs: list[Tensor]) -> Any:
        return functools.reduce(operator.add, inputs)


class Subtract(_Merge):
    """The first input minus the second."""

    _takes_two = True

    def call(self, inputs: list[Tensor]) -> Tensor:
        return inputs[0] - inputs[1]


class Multiply(_Merge):
    """The product of the inputs, element by element."""

    def call(self, inputs: list[Tensor]) -> Any:
        return functools.reduce(operator.mul, inputs)


class Average(_Merge):
    """The mean of the inputs, element by element."""

    def call(self, inputs: list[Tensor]) -> Any:
        return functools.reduce(operator.add, inputs) / len(inputs)


class Maximum(_Merge):
    """The largest of the inputs, element by element."""

    def call(self, inputs: list[Tensor]) -> Any:
        return functools.reduce(ad.maximum, inputs)


class Minimum(_Merge):
    """The smallest of the inputs, element by element."""

    def call(self, inputs: list[Tensor]) -> Any:
        return functools.reduce(ad.minimum, inputs)


class Concatenate(_Merge):
    """The inputs side by side, along `axis`."""

    def __init__(self, axis: int = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if isinstance(axis, (list, tuple)):
            raise TypeError("Make the layer first, then call it: Concatenate()([a, b])")
        self.axis = axis

    def _check_shapes(self, shapes: list[Any]) -> None:
        (axis,) = read_axes(self, self.axis, shapes[0])
        others = [(*shape[:axis], None, *shape[axis + 1 :]) for shape in shapes]
        if not all(fits(others[0], other) for other in others):
            raise ValueError(
                f"{self} needs inputs that differ only along axis {self.axis}, "
                f"but they have the shapes {shapes}."
            )

    def call(self, inputs: list[Tensor]) -> Tensor:
        return ad.concatenate(inputs, axis=self.axis)

    def get_config(self) -> dict[str, Any]:
        return self._config_with("axis")


class Dot(_Merge):
    """The dot product of two inputs, example by example, along `axes` (one, or one for each).

    With `normalize=True` it is the cosine of the angle between them.

    >>> import numpy as np
    >>> Dot(axes=1)([np.array([[1, 2]]), np.array([[3, 4]])]).numpy()
    array([[11.]], dtype=float32)
    """

    _takes_two = True

    def __init__(self, axes: int | Sequence[int], normalize: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axes, self.normalize = axes, normalize

    def _axes(self, shapes: Sequence[Any]) -> list[int]:
        pair = self.axes if isinstance(self.axes, Sequence) else [self.axes] * 2
        return [read_axes(self, axis, shape)[0] for axis, shape in zip(pair, shapes, strict=True)]

    def _check_shapes(self, shapes: list[Any]) -> None:
        (a, b), (i, j) = shapes, self._axes(shapes)
        if 0 in (i, j):
            raise ValueError(f"{self} cannot sum over axis 0, the examples. Use Dot(axes=1).")
        if not fits((a[0], a[i]), (b[0], b[j])):
            raise ValueError(
                f"{self} needs pairs of vectors of one length, but got the shapes {a} and {b}.\n"
                "End both towers with the same number of units, and give both the same rows."
            )

    def call(self, inputs: list[Tensor]) -> Tensor:
        (a, b), (i, j) = inputs, self._axes([x.shape for x in inputs])
        if self.normalize:
            a, b = unit_length(a, i), unit_length(b, j)
        if a.ndim == b.ndim == 2:
            return ad.sum(a * b, axis=1, keepdims=True)
        (a, rows), (b, columns) = _as_matrices(a, i), _as_matrices(b, j)
        return ad.reshape(a @ ad.swapaxes(b, 1, 2), (a.shape[0], *rows, *columns))

    def get_config(self) -> dict[str, Any]:
        return self._config_with("axes", "normalize")


def _as_matrices(x: Tensor, axis: int) -> tuple[Tensor, list[int]]:
    """Each example as a matrix whose rows run along `axis`, and the sizes that the rows merge."""
    others = [each for each in range(1, x.ndim) if each != axis]
    sizes = [x.shape[each] for each in others]
    moved = ad.transpose(x, (0, *others, axis))
    return ad.reshape(moved, (x.shape[0], math.prod(sizes), x.shape[axis])), sizes


def add(inputs: Sequence[Any], **kwargs: Any) -> Any:
    """Short for `Add()(inputs)`."""
    return Add(**kwargs)(inputs)


def subtract(inputs: Sequence[Any], **kwargs: Any) -> Any:
    """Short for `Subtract()(inputs)`."""
    return Subtract(**kwargs)(inputs)


def multiply(inputs: Sequence[Any], **kwargs: Any) -> Any:
    """Short for `Multiply()(inputs)`."""
    return Multiply(**kwargs)(inputs)


def average(inputs: Sequence[Any], **kwargs: Any) -> Any:
    """Short for `Average()(inputs)`."""
    return Average(**kwargs)(inputs)


def maximum(inputs: Sequence[Any], **kwargs: Any) -> Any:
    """Short for `Maximum()(inputs)`."""
    return Maximum(**kwargs)(inputs)


def minimum(inputs: Sequence[Any], **kwargs: Any) -> Any:
    """Short for `Minimum()(inputs)`."""
    return Minimum(**kwargs)(inputs)


def concatenate(inputs: Sequence[Any], axis: int = -1, **kwargs: Any) -> Any:
    """Short for `Concatenate(axis)(inputs)`."""
    return Concatenate(axis, **kwargs)(inputs)


def dot(inputs: Sequence[Any], axes: int | Sequence[int] = -1, **kwargs: Any) -> Any:
    """Short for `Dot(axes)(inputs)`."""
    return Dot(axes, **kwargs)(inputs)
