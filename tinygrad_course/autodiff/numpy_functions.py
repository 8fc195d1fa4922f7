"""NumPy's own functions on Tensors: `np.exp(t)` and `np.dot(w, t)` are differentiated."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from tinygrad_course.autodiff import functions, reductions, shapes
from tinygrad_course.autodiff.mode import mode, scope
from tinygrad_course.autodiff.operators import find_deferred
from tinygrad_course.autodiff.primitive import NUMBERS, Primitive, RulePerPosition
from tinygrad_course.autodiff.tensor import Tensor, as_floats, as_tensor, holds_tensors


def _binary(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    # An array on the left would hand the operator back to NumPy, and so to us, for ever.
    return lambda a, b: operation(a if type(a) in NUMBERS else as_tensor(a), b)


def _with_axes(count: int, array: Any) -> Tensor:
    tensor = as_tensor(array)
    missing = count - tensor.ndim
    return tensor.reshape((1,) * missing + tensor.shape) if missing > 0 else tensor


def _hstack(tup: Any) -> Tensor:
    parts = [_with_axes(1, part) for part in tup]
    return shapes.concatenate(parts, axis=min(1, parts[0].ndim - 1))


def _column_stack(tup: Any) -> Tensor:
    columns = [part if part.ndim > 1 else part.reshape(-1, 1) for part in map(as_tensor, tup)]
    return shapes.concatenate(columns, axis=1)


def _tile(A: Any, reps: Any) -> Tensor:
    counts = np.atleast_1d(reps).tolist()
    A = _with_axes(len(counts), A)
    pairs = list(zip([1] * (A.ndim - len(counts)) + counts, A.shape, strict=True))
    with scope("tile"):
        spaced = A.reshape([n for _, size in pairs for n in (1, size)])
        repeated = shapes.broadcast_to(spaced, [n for pair in pairs for n in pair])
        return repeated.reshape([count * size for count, size in pairs])


def _append(arr: Any, values: Any, axis: int | None = None) -> Tensor:
    return shapes.concatenate([arr, values], axis)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    of_vectors = len(reductions.axes_of(x, axis)) == 1
    with scope("norm"):
        if of_vectors and ord == 1:
            return reductions.sum(functions.abs(x), axis, keepdims=keepdims)
        if ord not in (None, 2 if of_vectors else "fro"):
            return _without_rule("linalg.norm", np.linalg.norm, (x, ord, axis, keepdims), {})
        x = as_floats(x)
        return reductions.length(reductions.sum(functions.square(x), axis, keepdims=keepdims))


def _logaddexp(a: Any, b: Any) -> Tensor:
    with scope("logaddexp"):
        first = np.reshape([True, False], (2,) + (1,) * max(np.ndim(a), np.ndim(b)))
        return reductions.logsumexp(functions.where(first, a, b), axis=0)


_SAME_NAME = {
    functions: "exp log log1p sqrt square sin cos tanh abs sign floor power maximum minimum "
    "where clip",
    reductions: "sum mean var std max min prod",
    shapes: "reshape transpose swapaxes expand_dims squeeze broadcast_to concatenate stack "
    "matmul dot",
}
_OPERATORS = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.mod: operator.mod,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
}
OURS: dict[Any, Callable[..., Any]] = {
    **{
        getattr(np, name): getattr(module, name)
        for module, names in _SAME_NAME.items()
        for name in names.split()
    },
    **{ufunc: _binary(operation) for ufunc, operation in _OPERATORS.items()},
    np.negative: operator.neg,
    np.positive: operator.pos,
    np.invert: operator.invert,
    np.fabs: functions.abs,
    np.reciprocal: lambda x: 1 / x,
    np.exp2: lambda x: 2.0**x,
    np.log2: lambda x: functions.log(x) / float(np.log(2)),
    np.log10: lambda x: functions.log(x) / float(np.log(10)),
    np.tan: lambda x: functions.sin(x) / functions.cos(x),
    np.logaddexp: _logaddexp,
    np.amax: reductions.max,
    np.amin: reductions.min,
    np.copy: lambda a: +a,
    np.ravel: lambda a, order="C": a.ravel(order),
    np.outer: lambda a, b: shapes.reshape(a, (-1, 1)) * shapes.reshape(b, (1, -1)),
    np.append: _append,
    np.full_like: lambda a, fill_value: shapes.broadcast_to(
        as_tensor(fill_value, a.dtype), a.shape
    ),
    np.hstack: _hstack,
    np.vstack: lambda tup: shapes.concatenate([_with_axes(2, part) for part in tup]),
    np.column_stack: _column_stack,
    np.tile: _tile,
    np.linalg.norm: _norm,
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
    # These look at the shape and dtype alone, so they neither need a rule nor read a value.
    **{
        like: functools.partial(
            lambda like, a, *args, **kwargs: like(np.empty(a.shape, a.dtype), *args, **kwargs), like
        )
        for like in (np.zeros_like, np.ones_like, np.empty_like)
    },
}
_REDUCTIONS: dict[Any, Callable[..., Any]] = {
    np.add: reductions.sum,
    np.maximum: reductions.max,
    np.minimum: reductions.min,
}
_signature = functools.cache(inspect.signature)


def call_ufunc(ufunc: np.ufunc, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if method == "__call__" and ufunc in OURS and not kwargs:
        return OURS[ufunc](*args)
    if method == "__call__" and ufunc in OURS and set(kwargs) == {"out"}:
        # `array += tensor`. The array gets the value, and the name on the left gets the Tensor.
        result = OURS[ufunc](*args)
        kwargs["out"][0][...] = result.numpy().astype(kwargs["out"][0].dtype, casting="same_kind")
        return result if result.requires_grad else kwargs["out"][0]
    if method == "reduce" and ufunc in _REDUCTIONS and set(kwargs) <= {"axis", "keepdims"}:
        return _REDUCTIONS[ufunc](*args, **{"axis": 0, **kwargs})
    name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    return _without_rule(name, getattr(ufunc, method), args, kwargs)


def call_function(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if function in OURS:
        try:
            _signature(OURS[function]).bind(*args, **kwargs)
        except TypeError:
            pass  # a form that ours does not have, such as np.where with one argument
        else:
            return OURS[function](*args, **kwargs)
    name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
    return _without_rule(name, function, args, kwargs)


def _without_rule(name: str, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """NumPy's own result. If deltas could reach it, it is a Tensor that refuses to pass them on."""
    if (symbol := find_deferred(args)) is not None:
        return symbol.defer(function, args, kwargs)
    sources: list[Tensor] = []

    def unwrap(item: Any) -> Any:
        if type(item) in (list, tuple):
            return type(item)(map(unwrap, item))
        if isinstance(item, Tensor) and item.requires_grad:
            sources.append(item)
        return np.asarray(item.numpy()) if isinstance(item, Tensor) else item

    def refuse(*args: Any) -> NoReturn:
        raise TypeError(
            f"np.{name}, as called here, has no derivative rule, so no delta can flow through it.\n"
            "Write that step with tg's functions, or wrap it in tg.stop_gradient(...)."
        )

    def guard(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            items = [guard(item) for item in value]
            return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
        if not isinstance(value, (np.ndarray, np.floating)) or value.dtype.kind != "f":
            return value
        node = Tensor(value, requires_grad=True)
        node.op = Primitive(f"np.{name}", "opaque", function, RulePerPosition(refuse))
        node.inputs, node.values = tuple(sources), [source._value for source in sources]
        return node

    result = function(*unwrap(args), **{key: unwrap(value) for key, value in kwargs.items()})
    # NumPy wrote into a copy, as in np.copyto(tensor, ...), and the change would be lost.
    targets = (args[:1] if result is None else (), kwargs.get("out"))
    if holds_tensors(targets):
        raise TypeError(f"np.{name} cannot change a Tensor in place. Give it tensor.numpy().")
    return guard(result) if sources and mode.recording else result
