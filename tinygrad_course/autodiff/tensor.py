"""Tensor, a value that remembers how it was computed, and Variable, one that can be replaced."""

from __future__ import annotations

import itertools
import sys
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np

import tinygrad_course.autodiff as ad
from tinygrad_course.autodiff.array_dot import note_request
from tinygrad_course.autodiff.mode import Scope, mode
from tinygrad_course.autodiff.operators import Deferred, Operators

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import ArrayLike, DTypeLike

    from tinygrad_course.autodiff.primitive import Primitive

TensorLike: TypeAlias = "Operators | ArrayLike"
Axis: TypeAlias = "int | tuple[int, ...] | list[int] | None"

# Every node is younger than its inputs, so sorting by birth is a topological sort.
births = itertools.count()
_NO_PARAMS: dict[str, Any] = {}


class Tensor(Operators):
    """An array of numbers, and a node of the graph that backpropagation walks.

    >>> w = Tensor(3.0, requires_grad=True, name="w")
    >>> J = (2 + 3 * w) ** 2
    >>> J.backward()
    >>> w.grad
    Tensor(66.)
    """

    __slots__ = (
        "__weakref__",
        "_grad",
        "_logits",
        "_origin",
        "_value",
        "birth",
        "inputs",
        "name",
        "op",
        "params",
        "requires_grad",
        "scope",
        "values",
    )

    _value: Any  # an array or NumPy scalar that nobody writes to
    _grad: Any
    _logits: tuple[str, Tensor, Any] | None  # on a sigmoid or a softmax: see `logits_of`
    _origin: tuple[Any, ...]  # on some constants: their op, inputs, values and params
    op: Primitive | None  # what made it; None for a leaf
    inputs: tuple[Any, ...]  # the Tensors and Python numbers that `op` was given
    values: Sequence[Any]  # what they held then: a Variable may have moved on since
    params: dict[str, Any]  # the settings of `op`, such as an axis
    scope: Scope | None
    birth: int
    requires_grad: bool
    name: str | None

    def __init__(
        self,
        data: TensorLike,
        requires_grad: bool = False,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        # A copy, so that the caller's later changes cannot reach the graph.
        array = np.array(data, dtype=dtype)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"A Tensor holds real numbers, but was given {data!r:.80}.")
        if requires_grad and array.dtype.kind != "f":
            if dtype is not None:
                raise TypeError(
                    f"A Tensor of {array.dtype} cannot require a gradient: only floats have a "
                    "slope.\nLeave out the dtype, or write dtype=float."
                )
            array = array.astype(np.float64)
        self._value = array if array.ndim else array[()]
        self.op, self.inputs, self.values, self.params = None, (), [], _NO_PARAMS
        self.requires_grad, self._grad, self._logits = requires_grad, None, None
        self.name, self.scope, self.birth = name, mode.scope, next(births)

    @property
    def shape(self) -> tuple[int, ...]:
        shape: tuple[int, ...] = self._value.shape
        return shape

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self._value.dtype
        return dtype

    @property
    def grad(self) -> Tensor | None:
        """The derivative of the last result that `backward` was called on, by this Tensor."""
        return (
            self._grad if self._grad is None or isinstance(self._grad, Tensor) else wrap(self._grad)
        )

    @grad.setter
    def grad(self, value: TensorLike | None) -> None:
        self._grad = None if value is None else as_tensor(value)

    def backward(self, seed: TensorLike | None = None) -> None:
        """Set `.grad` of every Tensor that this one was computed from, replacing any old one.

        `seed` is the delta to start from. It is needed only if this is not a single number.
        """
        ad.backpropagation.backward(self, seed)

    def __matmul__(self, other: TensorLike) -> Tensor:
        if isinstance(other, Tensor) and self._value.ndim > 1 and other._value.ndim > 1:
            return ad.primitives.matmul(self, other)  # the usual case, kept quick
        return super().__matmul__(other)

    def named(self, name: str) -> Tensor:
        """This Tensor, given a name for pictures and messages: `z = (w * x + b).named("z")`."""
        self.name = name
        return self

    def detach(self) -> Tensor:
        """The same value, with no history."""
        return ad.stop_gradient(self)

    # Everything below leaves the graph, and so goes through `_read`.

    def _read(self) -> Any:
        if mode.tracer is not None:
            mode.tracer.read(self)
        return self._value

    def _escape(self) -> None:
        """Note a way out of the graph that may be taken unawares, as by `math.exp(tensor)`."""
        if mode.escaped is not None and self.requires_grad:
            mode.escaped.add(self)

    def numpy(self) -> Any:
        """A copy of the value: an array, or a NumPy scalar if there are no axes."""
        return np.array(self._read())[()] if not self.shape else np.array(self._read())

    def item(self) -> Any:
        """The one number in this Tensor, as a Python number."""
        if self._value.size != 1:
            raise ValueError(f"Expected one number, but this Tensor has shape {self.shape}.")
        return self._read().item()

    def tolist(self) -> Any:
        return self._read().tolist()

    def round(self, decimals: int = 0) -> Any:
        return self._read().round(decimals)

    def any(self, *args: Any, **kwargs: Any) -> Any:
        return self._read().any(*args, **kwargs)

    def all(self, *args: Any, **kwargs: Any) -> Any:
        return self._read().all(*args, **kwargs)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Any:
        self._escape()
        if self.requires_grad and mode.recording:
            note_request(self, sys._getframe(1), dtype is not None, next(births))
        return np.array(self._read(), dtype=dtype)

    def __bool__(self) -> bool:
        return bool(self._read())

    def __float__(self) -> float:
        self._escape()
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        if self.dtype.kind not in "iu" or self.shape:
            raise TypeError(f"An index must be one integer, but this is {self!r:.80}.")
        return int(self)

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self._read())

    def __repr__(self) -> str:
        start = f"{type(self).__name__}("
        parts = [np.array2string(np.asarray(self._read()), separator=", ", prefix=start)]
        if self.dtype not in (np.float64, np.int64, np.bool_):
            parts.append(f"dtype={self.dtype}")
        if self.name is not None:
            parts.append(f"name={self.name!r}")
        return f"{start}{', '.join(parts)})"

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise TypeError(
            "A Tensor cannot be changed in place, because its graph needs the old value.\n"
            "Make a new one with tg.where(mask, new, old), or edit the copy that .numpy() gives."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles and copies hold the value, not the graph."""
        return type(self), (self._read(), self.requires_grad, self.name)


class Variable(Tensor):
    """A leaf whose value can be replaced: a weight, or an optimizer's state.

    >>> w = Variable(3.0)
    >>> J = w * w
    >>> _ = w.assign(10.0)
    >>> J.backward()  # the graph keeps the value that it saw
    >>> w.grad
    Tensor(6.)
    """

    __slots__ = ("__dict__",)

    def __init__(
        self,
        initial_value: TensorLike,
        trainable: bool = True,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        is_counter = dtype is not None and np.dtype(dtype).kind != "f"  # integers have no slope
        super().__init__(initial_value, trainable and not is_counter, name, dtype)
        self.scope = None  # it outlives the call that made it

    @property
    def trainable(self) -> bool:
        return self.requires_grad

    @trainable.setter
    def trainable(self, value: bool) -> None:
        self.requires_grad = value

    def assign(self, value: TensorLike) -> Variable:
        """Hold `value` from now on, in the same shape and dtype."""
        new = as_tensor(value, self.dtype)
        if new.shape != self.shape:
            raise ValueError(
                f"Cannot assign a value of shape {new.shape} to "
                f"{self.name or 'a Variable'}, which has shape {self.shape}."
            )
        if mode.tracer is not None:
            mode.tracer.assigned(self, new)
        self._value = new._value
        return self

    def assign_add(self, delta: TensorLike) -> Variable:
        return self.assign(self + delta)

    def assign_sub(self, delta: TensorLike) -> Variable:
        return self.assign(self - delta)

    def _refuse_in_place(self, other: TensorLike) -> NoReturn:
        raise TypeError(
            "`w -= step` would leave the Variable unchanged and point `w` at a plain Tensor.\n"
            "Write w.assign_sub(step), w.assign_add(step) or w.assign(new_value)."
        )

    __iadd__ = __isub__ = __imul__ = __itruediv__ = _refuse_in_place

    def __reduce__(self) -> tuple[Any, ...]:
        return *super().__reduce__(), vars(self)


def wrap(
    value: Any,
    op: Primitive | None = None,
    inputs: tuple[Any, ...] = (),
    values: Sequence[Any] = (),
    params: dict[str, Any] = _NO_PARAMS,
) -> Tensor:
    """A node round an array that nobody else will write to. Unlike `Tensor`, it makes no copy."""
    tensor = object.__new__(Tensor)
    tensor._value, tensor.birth = value, next(births)
    tensor.op, tensor.inputs = op, inputs
    tensor.values, tensor.params = values, params
    tensor.requires_grad = op is not None
    tensor.scope = None if op is None else mode.scope
    tensor._grad = tensor._logits = tensor.name = None
    return tensor


def as_tensor(data: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """`data` as a Tensor, keeping its place in the graph if it has one."""
    if isinstance(data, Tensor) and (dtype is None or data._value.dtype == dtype):
        return data
    tensor: Any = data
    if not isinstance(data, (Tensor, Deferred)):
        if not holds_tensors(data):
            return Tensor(data, dtype=dtype)
        tensor = ad.stack(tensor)
    result: Tensor = tensor if dtype is None or tensor.dtype == dtype else ad.cast(tensor, dtype)
    return result


def holds_tensors(data: object) -> bool:
    """Whether `data` is a list, perhaps of lists, with a tensor in it."""
    return isinstance(data, (list, tuple)) and any(
        isinstance(item, Operators) or holds_tensors(item) for item in data
    )


def as_floats(data: TensorLike) -> Tensor:
    """`data` as a floating-point Tensor: float64, unless it is floating-point already."""
    if isinstance(data, Tensor) and data._value.dtype.kind == "f":
        return data
    tensor = as_tensor(data)
    return tensor if tensor.dtype.kind == "f" else ad.cast(tensor, np.float64)
