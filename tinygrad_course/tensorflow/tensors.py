"""Making tensors, with TensorFlow's default dtypes: float32 and int32 for Python's numbers."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tinygrad_course import autodiff as ad
from tinygrad_course.autodiff import Deferred, Tensor, TensorLike, deferrable
from tinygrad_course.autodiff.tensor import holds_tensors
from tinygrad_course.keras import activations

F = TypeVar("F", bound=Callable[..., Any])
Name = str | None
Sizes = int | Sequence[Any] | Tensor | NDArray[Any]


def same_as(original: Callable[..., Any]) -> Callable[[F], F]:
    """Mark a function as another spelling, so that a layer given it uses and saves the original."""

    def mark(function: F) -> F:
        vars(function)["same_as"] = activations.get(original)
        return function

    return mark


def named(result: Tensor, name: Name) -> Tensor:
    """Give the result of an operation the name that pictures will show."""
    return result.named(name) if name and isinstance(result, Tensor) and not result.name else result


def integers(sizes: Any) -> tuple[int, ...]:
    """A shape or a list of axes, given as a number, a sequence or a Tensor."""
    several = isinstance(sizes, Sequence) or np.ndim(sizes)
    return tuple(map(operator.index, sizes if several else [sizes]))


def is_tensor(x: object) -> bool:
    """Whether `x` is a Tensor, a Variable or a symbolic tensor."""
    return isinstance(x, (Tensor, Deferred))


def _is_python(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return all(map(_is_python, value))
    return not hasattr(value, "shape")


def convert_to_tensor(
    value: Any,
    dtype: DTypeLike | None = None,
    dtype_hint: DTypeLike | None = None,
    name: Name = None,
) -> Tensor:
    """`value` as a Tensor. Arrays and Tensors keep their dtype unless one is given.

    >>> convert_to_tensor([1.0, 2.0])
    Tensor([1., 2.], dtype=float32)
    """
    tensor = ad.stack(together(*value)) if holds_tensors(value) else ad.as_tensor(value)
    if dtype is None and not is_tensor(value):
        dtype = _default_dtype(value, tensor, dtype_hint)
    if dtype is not None:
        if tensor.dtype.kind == "f" and np.dtype(dtype).kind != "f" and np.any(tensor % 1 != 0):
            raise TypeError(
                f"Fractions cannot be converted to {np.dtype(dtype)}.\n"
                "To drop them on purpose, use tf.cast."
            )
        tensor = ad.cast(tensor, dtype)
    return named(tensor, name)


def _default_dtype(value: Any, tensor: Tensor, hint: DTypeLike | None) -> DTypeLike | None:
    if hint is not None and np.dtype(hint).kind == "f":
        return hint
    if not _is_python(value):
        return None
    if tensor.dtype.kind == "i":
        return (hint or np.int32) if np.abs(np.asarray(value)).max(initial=0) < 2**31 else None
    return np.float32 if tensor.dtype.kind == "f" else None


def together(*values: Any) -> list[Tensor]:
    """The operands of one operation: numbers and arrays take the dtype of the tensor among them."""
    typed = [v for v in values if is_tensor(v)] or [v for v in values if hasattr(v, "dtype")]
    hint = typed[0].dtype if typed else None
    return [convert_to_tensor(value, dtype_hint=hint) for value in values]


class Variable(ad.Variable):
    """A tensor that `assign` can change, and that a tape watches if it holds floats.

    >>> Variable(3.0)
    Variable(3., dtype=float32)
    """

    def __init__(
        self,
        initial_value: Any,
        trainable: bool | None = None,
        name: Name = None,
        dtype: DTypeLike | None = None,
        *,
        shape: Sizes | None = None,
    ) -> None:
        value = initial_value() if callable(initial_value) else initial_value
        tensor = convert_to_tensor(value, dtype)
        if shape is not None and integers(shape) != tensor.shape:
            raise ValueError(f"The initial value has shape {tensor.shape}, not {shape}.")
        super().__init__(tensor, trainable in (None, True) and tensor.dtype.kind == "f", name)

    def read_value(self) -> Tensor:
        """What the Variable holds now. A later `assign` leaves the result as it is."""
        return +self

    value = read_value


def constant(
    value: Any, dtype: DTypeLike | None = None, shape: Sizes | None = None, name: Name = None
) -> Tensor:
    """A Tensor of `value`. With `shape`, one number fills it and more are arranged in it."""
    tensor = ad.stop_gradient(convert_to_tensor(value, dtype))
    if shape is not None:
        sizes = integers(shape)
        tensor = fill(sizes, tensor.reshape(())) if tensor.size == 1 else tensor.reshape(sizes)
    return named(tensor, name)


def cast(x: TensorLike, dtype: DTypeLike, name: Name = None) -> Tensor:
    """The same values in another dtype. Fractions are dropped on the way to integers."""
    return named(ad.cast(x, dtype), name)


@same_as(activations.linear)
def identity(input: TensorLike, name: Name = None) -> Tensor:
    """A new Tensor of the same value."""
    return named(+convert_to_tensor(input), name)


def stop_gradient(input: TensorLike, name: Name = None) -> Tensor:
    """The same value, treated as a constant."""
    return named(ad.stop_gradient(convert_to_tensor(input)), name)


def fill(dims: Sizes, value: TensorLike, name: Name = None) -> Tensor:
    """A Tensor of shape `dims` with `value` everywhere."""
    return named(ad.broadcast_to(convert_to_tensor(value), integers(dims)), name)


def zeros(shape: Sizes, dtype: DTypeLike = np.float32, name: Name = None) -> Tensor:
    """A Tensor of zeros."""
    return fill(shape, np.zeros((), dtype), name)


def ones(shape: Sizes, dtype: DTypeLike = np.float32, name: Name = None) -> Tensor:
    """A Tensor of ones."""
    return fill(shape, np.ones((), dtype), name)


@deferrable
def zeros_like(input: TensorLike, dtype: DTypeLike | None = None, name: Name = None) -> Tensor:
    """Zeros in the shape of `input`."""
    like = convert_to_tensor(input)
    return zeros(like.shape, like.dtype if dtype is None else dtype, name)


@deferrable
def ones_like(input: TensorLike, dtype: DTypeLike | None = None, name: Name = None) -> Tensor:
    """Ones in the shape of `input`."""
    like = convert_to_tensor(input)
    return ones(like.shape, like.dtype if dtype is None else dtype, name)


def eye(
    num_rows: int,
    num_columns: int | None = None,
    batch_shape: Sizes | None = None,
    dtype: DTypeLike = np.float32,
    name: Name = None,
) -> Tensor:
    """The identity matrix, or a stack of them."""
    matrix = np.eye(num_rows, num_columns, dtype=dtype)
    stack = () if batch_shape is None else integers(batch_shape)
    return named(ad.broadcast_to(matrix, stack + matrix.shape), name)


def range(
    start: TensorLike,
    limit: TensorLike | None = None,
    delta: TensorLike = 1,
    dtype: DTypeLike | None = None,
    name: Name = None,
) -> Tensor:
    """The numbers from `start` up to, but without, `limit`; or from 0 up to a single argument.

    >>> range(3)
    Tensor([0, 1, 2], dtype=int32)
    """
    ends = (0, start, delta) if limit is None else (start, limit, delta)
    if dtype is None:
        dtypes = [convert_to_tensor(end).dtype for end in ends]
        dtype = max(dtypes, key=lambda each: (each.kind == "f", each.itemsize))
    return Tensor(np.arange(*[np.asarray(end).item() for end in ends]), name=name, dtype=dtype)


def linspace(start: TensorLike, stop: TensorLike, num: int, name: Name = None) -> Tensor:
    """`num` evenly spaced numbers, both ends included."""
    first, last = (ad.as_floats(end) for end in together(start, stop))
    share = np.linspace(0, 1, num, dtype=first.dtype).reshape(-1, *[1] * max(first.ndim, last.ndim))
    return named(first * (1 - share) + last * share, name)
