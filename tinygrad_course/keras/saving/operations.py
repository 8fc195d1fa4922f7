"""Functions applied to symbolic tensors, as the operations that Keras's files have for them."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tinygrad_course import autodiff as ad
from tinygrad_course.autodiff import Primitive, indexing, primitives
from tinygrad_course.keras import activations, backend
from tinygrad_course.keras.layers.normalization import unit_length
from tinygrad_course.keras.saving.limits import FileError


class Known(NamedTuple):
    """One of Keras's operations, and our function that does the same."""

    module: str
    name: str
    function: Callable[..., Any]
    operands: int  # the leading arguments, which Keras passes in the call
    settings: Mapping[str, str]  # the rest, which it keeps in the config: its name, then ours


def _less(a: Any, b: Any) -> Any:
    return primitives.greater(b, a)


def _less_equal(a: Any, b: Any) -> Any:
    return primitives.greater_equal(b, a)


def _not_equal(a: Any, b: Any) -> Any:
    return ~primitives.equal(a, b)


def _rows(module: str, operands: int, *settings: str, **functions: Any) -> list[Known]:
    names = {each.split("=")[0]: each.split("=")[-1] for each in settings}
    return [
        Known(f"keras.src.{module}", name, function, operands, names)
        for name, function in functions.items()
    ]


p = primitives
# Where a name is listed twice, loading takes the first.
# fmt: off
_TABLE = [
    *_rows("ops.numpy", 2, Add=p.add, Subtract=p.subtract, Multiply=p.multiply, Power=p.power),
    *_rows("ops.numpy", 2, TrueDivide=p.divide, Divide=p.divide, FloorDivide=p.floor_divide),
    *_rows("ops.numpy", 2, Maximum=p.maximum, Minimum=p.minimum, Matmul=ad.matmul, Dot=ad.dot),
    *_rows("ops.numpy", 2, Mod=p.mod),
    *_rows("ops.numpy", 2, Greater=p.greater, GreaterEqual=p.greater_equal, Equal=p.equal),
    *_rows("ops.numpy", 2, Less=_less, LessEqual=_less_equal, NotEqual=_not_equal),
    *_rows("ops.numpy", 2, LogicalAnd=p.bitwise_and, LogicalOr=p.bitwise_or),
    *_rows("ops.numpy", 2, GetItem=indexing.index),
    *_rows("ops.numpy", 3, Where=p.where),
    *_rows("ops.numpy", 1, Negative=p.negative, Absolute=p.absolute, Abs=p.absolute, Sign=p.sign),
    *_rows("ops.numpy", 1, Exp=p.exp, Log=p.log, Log1p=p.log1p, Sqrt=p.sqrt, Square=p.square),
    *_rows("ops.numpy", 1, Sin=p.sin, Cos=p.cos, Tanh=p.tanh, Floor=p.floor),
    *_rows("ops.numpy", 1, Copy=p.identity, LogicalNot=p.invert),
    *_rows("ops.numpy", 1, Exp=activations.exponential, Tanh=activations.tanh),
    *_rows("ops.numpy", 1, Copy=activations.linear),
    *_rows("ops.numpy", 1, "axis", "keepdims", Sum=ad.sum, Mean=ad.mean, Prod=ad.prod),
    *_rows("ops.numpy", 1, "axis", "keepdims", Max=ad.max, Min=ad.min, Argmax=ad.argmax),
    *_rows("ops.numpy", 1, "axis", "keepdims", Var=ad.var, Std=ad.std),
    *_rows("ops.numpy", 1, "axis", Concatenate=ad.concatenate, Stack=ad.stack),
    *_rows("ops.numpy", 1, "axis", ExpandDims=ad.expand_dims, Squeeze=ad.squeeze),
    *_rows("ops.numpy", 1, "newshape=shape", Reshape=ad.reshape),
    *_rows("ops.numpy", 1, "axes", Transpose=ad.transpose),
    *_rows("ops.numpy", 1, "axis1", "axis2", Swapaxes=ad.swapaxes),
    *_rows("ops.numpy", 1, "x_min=a_min", "x_max=a_max", Clip=ad.clip),
    *_rows("ops.math", 1, "axis", "keepdims", Logsumexp=ad.logsumexp),
    *_rows("ops.core", 1, "dtype", Cast=p.cast),
    *_rows("ops.core", 1, StopGradient=p.stop_gradient),
    *_rows("ops.nn", 1, Relu=p.relu, Sigmoid=ad.sigmoid, Softplus=p.softplus),
    *_rows("ops.nn", 1, Sigmoid=activations.sigmoid, Softplus=activations.softplus),
    *_rows("ops.nn", 1, Softsign=activations.softsign, Selu=activations.selu),
    *_rows("ops.nn", 1, Silu=activations.silu),
    *_rows("ops.nn", 1, "alpha", Elu=activations.elu),
    *_rows("ops.nn", 1, "negative_slope", LeakyRelu=activations.leaky_relu),
    *_rows("ops.nn", 1, "axis", Softmax=ad.softmax, LogSoftmax=ad.log_softmax),
    *_rows("ops.nn", 1, "axis", Softmax=activations.softmax, LogSoftmax=activations.log_softmax),
    *_rows("ops.nn", 1, "axis", "epsilon", Normalize=unit_length),
    *_rows("activations.activations", 1, "negative_slope", "max_value", "threshold",
           ReLU=activations.relu),
]
# fmt: on
BY_NAME = {row.name: row for row in reversed(_TABLE)}
_BY_FUNCTION = {row.function: row for row in reversed(_TABLE)}


def to_keras(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> tuple[Known, list[Any], dict[str, Any]] | None:
    """Keras's operation for a call, with its operands and its config; None if it has none."""
    row = _BY_FUNCTION.get(function)
    if row is None:
        return None
    if isinstance(function, Primitive):
        operands, settings = list(args), dict(kwargs)
    else:
        signature = inspect.signature(function)
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        operands = list(bound.arguments.values())[: row.operands]
        settings = dict(list(bound.arguments.items())[row.operands :])
        for name, value in settings.items():
            if name not in row.settings.values() and value != signature.parameters[name].default:
                raise FileError(f"Keras's files have no place for {name}={value!r} in {row.name}.")
    config = {theirs: settings[ours] for theirs, ours in row.settings.items()}
    if row.name == "Normalize":  # Keras's epsilon bounds the length, and ours its square
        config["epsilon"] = math.sqrt(config["epsilon"])
    if row.name == "GetItem":  # a list in a file is the parts of the key, and not one array
        parts = operands[1] if isinstance(operands[1], tuple) else (operands[1],)
        operands[1] = [np.array(part) if isinstance(part, list) else part for part in parts]
    return row, operands, config


def from_keras(
    name: str, operands: list[Any], config: Mapping[str, Any]
) -> tuple[Callable[..., Any], list[Any], dict[str, Any]]:
    """Our function for one of Keras's operations, with its positional and keyword arguments."""
    if name not in BY_NAME:
        raise FileError(f"It uses Keras's operation {name}, which is not supported.")
    row, config = BY_NAME[name], dict(config)
    if name == "Normalize":
        config["epsilon"] = (config.get("epsilon") or backend.epsilon()) ** 2
        if config.get("order") == 2:
            del config["order"]
    if name == "GetItem" and isinstance(operands[1], list):
        operands = [operands[0], tuple(operands[1])]
    for key, value in config.items():
        if key not in (*row.settings, "name", "dtype") and value is not None:
            raise FileError(f"It uses {name} with {key}={value!r}, which is not supported.")
    if len(operands) != row.operands:
        raise FileError(f"It gives {name} {len(operands)} arguments, and not {row.operands}.")
    settings = {ours: config[theirs] for theirs, ours in row.settings.items() if theirs in config}
    if name == "Cast":
        settings["dtype"] = number_type(settings["dtype"])
    return row.function, operands, settings


def number_type(name: str) -> np.dtype[Any]:
    """The dtype of that name. Others than numbers could take any memory for one entry."""
    dtype = np.dtype(name)
    if dtype.kind not in "biuf":
        raise FileError(f"It uses the dtype {name!r}, which is not supported.")
    return dtype
