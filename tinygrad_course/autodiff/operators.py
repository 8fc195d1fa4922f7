"""Python's operators and NumPy's methods, each spelled as one of the library's functions."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

# Operators need the primitives, which need Tensor, which needs operators. Reaching them through
# the package, at the time of the call, unties that knot.
import tinygrad_course.autodiff as ad

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from tinygrad_course.autodiff.tensor import Axis, Tensor, TensorLike

F = TypeVar("F", bound=Callable[..., Any])


class Operators:
    """What can be written with a tensor, real or symbolic."""

    __slots__ = ()

    @property
    def shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    @property
    def dtype(self) -> np.dtype[Any]:
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A Tensor that holds a single number has no length.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: Any) -> Tensor:
        return ad.indexing.index(self, key)

    def __add__(self, other: TensorLike) -> Tensor:
        return ad.primitives.add(self, other)

    def __radd__(self, other: TensorLike) -> Tensor:
        return ad.primitives.add(other, self)

    def __sub__(self, other: TensorLike) -> Tensor:
        return ad.primitives.subtract(self, other)

    def __rsub__(self, other: TensorLike) -> Tensor:
        return ad.primitives.subtract(other, self)

    def __mul__(self, other: TensorLike) -> Tensor:
        return ad.primitives.multiply(self, other)

    def __rmul__(self, other: TensorLike) -> Tensor:
        return ad.primitives.multiply(other, self)

    def __truediv__(self, other: TensorLike) -> Tensor:
        return ad.primitives.divide(self, other)

    def __rtruediv__(self, other: TensorLike) -> Tensor:
        return ad.primitives.divide(other, self)

    def __floordiv__(self, other: TensorLike) -> Tensor:
        return ad.primitives.floor_divide(self, other)

    def __rfloordiv__(self, other: TensorLike) -> Tensor:
        return ad.primitives.floor_divide(other, self)

    def __mod__(self, other: TensorLike) -> Tensor:
        return ad.primitives.mod(self, other)

    def __rmod__(self, other: TensorLike) -> Tensor:
        return ad.primitives.mod(other, self)

    def __pow__(self, other: TensorLike) -> Tensor:
        return ad.primitives.power(self, other)

    def __rpow__(self, other: TensorLike) -> Tensor:
        return ad.primitives.power(other, self)

    def __matmul__(self, other: TensorLike) -> Tensor:
        return ad.matmul(self, other)

    def __rmatmul__(self, other: TensorLike) -> Tensor:
        return ad.matmul(other, self)

    def __neg__(self) -> Tensor:
        return ad.primitives.negative(self)

    def __pos__(self) -> Tensor:
        return ad.primitives.identity(self)

    def __abs__(self) -> Tensor:
        return ad.primitives.absolute(self)

    def __lt__(self, other: TensorLike) -> Tensor:
        return ad.primitives.greater(other, self)

    def __le__(self, other: TensorLike) -> Tensor:
        return ad.primitives.greater_equal(other, self)

    def __gt__(self, other: TensorLike) -> Tensor:
        return ad.primitives.greater(self, other)

    def __ge__(self, other: TensorLike) -> Tensor:
        return ad.primitives.greater_equal(self, other)

    def __eq__(self, other: Any) -> Any:
        return ad.primitives.equal(self, other) if _is_numeric(other) else NotImplemented

    def __ne__(self, other: Any) -> Any:
        return ~(self == other) if _is_numeric(other) else NotImplemented

    __hash__ = object.__hash__

    def __and__(self, other: TensorLike) -> Tensor:
        return ad.primitives.bitwise_and(self, other)

    def __or__(self, other: TensorLike) -> Tensor:
        return ad.primitives.bitwise_or(self, other)

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> Tensor:
        return ad.primitives.invert(self)

    @property
    def T(self) -> Tensor:
        return ad.transpose(self)

    @property
    def mT(self) -> Tensor:
        """Each matrix of a stack, transposed."""
        return ad.swapaxes(self, -1, -2)

    def transpose(self, *axes: Any) -> Tensor:
        return ad.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def reshape(self, *shape: Any, order: str = "C") -> Tensor:
        return ad.reshape(self, shape[0] if len(shape) == 1 else shape, order)

    def flatten(self, order: str = "C") -> Tensor:
        return ad.reshape(self, -1, order)

    ravel = flatten

    def squeeze(self, axis: Axis = None) -> Tensor:
        return ad.squeeze(self, axis)

    def astype(self, dtype: DTypeLike) -> Tensor:
        return ad.cast(self, dtype)

    def dot(self, other: TensorLike) -> Tensor:
        return ad.dot(self, other)

    def clip(self, min: TensorLike | None = None, max: TensorLike | None = None) -> Tensor:
        return ad.clip(self, min, max)

    def sum(self, axis: Axis = None, keepdims: bool = False) -> Tensor:
        return ad.sum(self, axis, keepdims=keepdims)

    def mean(self, axis: Axis = None, keepdims: bool = False) -> Tensor:
        return ad.mean(self, axis, keepdims=keepdims)

    def max(self, axis: Axis = None, keepdims: bool = False) -> Tensor:
        return ad.max(self, axis, keepdims=keepdims)

    def min(self, axis: Axis = None, keepdims: bool = False) -> Tensor:
        return ad.min(self, axis, keepdims=keepdims)

    def var(self, axis: Axis = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
        return ad.var(self, axis, ddof=ddof, keepdims=keepdims)

    def std(self, axis: Axis = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
        return ad.std(self, axis, ddof=ddof, keepdims=keepdims)

    def argmax(self, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return ad.argmax(self, axis, keepdims=keepdims)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return ad.numpy_functions.call_ufunc(ufunc, method, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return ad.numpy_functions.call_function(function, args, kwargs)

    __pandas_priority__ = 5000  # `series * tensor` is ours to compute, or the graph would be cut


def _is_numeric(value: object) -> bool:
    return isinstance(value, int | float | list | tuple) or hasattr(value, "shape")


class Deferred(Operators):
    """A symbolic tensor: it has a shape and no value, and notes down what is done with it."""

    __slots__ = ()

    def defer(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Stand in for `function(*args, **kwargs)`, of which this is an argument."""
        raise NotImplementedError


def find_deferred(arguments: Any) -> Deferred | None:
    """The first symbolic tensor among the arguments, or in a list that is one of them."""
    for argument in arguments:
        if isinstance(argument, Deferred):
            return argument
        if type(argument) in (list, tuple):
            for item in argument:
                if isinstance(item, Deferred):
                    return item
    return None


def deferrable(function: F) -> F:
    """Let a function of Tensors be applied to symbolic tensors too."""

    @functools.wraps(function)
    def apply(*args: Any, **kwargs: Any) -> Any:
        symbol = find_deferred((*args, *kwargs.values()) if kwargs else args)
        return function(*args, **kwargs) if symbol is None else symbol.defer(apply, args, kwargs)

    return cast(F, apply)
