"""Neural networks as the course teaches them, with the backpropagation in plain sight.

>>> import tinygrad_course as tg
>>> w = tg.Tensor(3.0, requires_grad=True, name="w")
>>> J = (2 + 3 * w) ** 2
>>> J.backward()
>>> w.grad
Tensor(66.)
"""

import importlib
from typing import TYPE_CHECKING

from tinygrad_course.autodiff import (
    GradientTape,
    Tensor,
    Variable,
    abs,
    argmax,
    broadcast_to,
    cast,
    clip,
    concatenate,
    cos,
    dot,
    exp,
    expand_dims,
    floor,
    grad,
    gradcheck,
    log,
    log1p,
    log_softmax,
    logsumexp,
    matmul,
    max,
    maximum,
    mean,
    min,
    minimum,
    no_grad,
    power,
    prod,
    relu,
    reshape,
    set_seed,
    sigmoid,
    sign,
    sin,
    softmax,
    softplus,
    sqrt,
    square,
    squeeze,
    stack,
    std,
    stop_gradient,
    sum,
    swapaxes,
    tanh,
    transpose,
    value_and_grad,
    var,
    where,
)

# Editors and type checkers see these as plain imports. At run time each waits for its first use.
if TYPE_CHECKING:
    from tinygrad_course import course, datasets, keras
    from tinygrad_course.course import check_backprop, explain
    from tinygrad_course.keras import Input, Sequential
    from tinygrad_course.keras.layers import Dense
    from tinygrad_course.tensorflow import as_tensorflow
    from tinygrad_course.visualize import draw, plots
else:
    _MODULES = {
        "course": "course",
        "datasets": "datasets",
        "keras": "keras",
        "plots": "visualize.plots",
    }
    _HOMES = {
        "Dense": "keras.layers",
        "Input": "keras",
        "Sequential": "keras",
        "as_tensorflow": "tensorflow",
        "check_backprop": "course",
        "draw": "visualize",
        "explain": "course",
    }

    def __getattr__(name):
        if name in _MODULES:
            value = importlib.import_module(f"{__name__}.{_MODULES[name]}")
        elif name in _HOMES:
            value = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        else:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value
        return value

    def __dir__():
        return __all__


__all__ = [
    "Dense",
    "GradientTape",
    "Input",
    "Sequential",
    "Tensor",
    "Variable",
    "abs",
    "argmax",
    "as_tensorflow",
    "broadcast_to",
    "cast",
    "check_backprop",
    "clip",
    "concatenate",
    "cos",
    "course",
    "datasets",
    "dot",
    "draw",
    "exp",
    "expand_dims",
    "explain",
    "floor",
    "grad",
    "gradcheck",
    "keras",
    "log",
    "log1p",
    "log_softmax",
    "logsumexp",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "no_grad",
    "plots",
    "power",
    "prod",
    "relu",
    "reshape",
    "set_seed",
    "sigmoid",
    "sign",
    "sin",
    "softmax",
    "softplus",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "std",
    "stop_gradient",
    "sum",
    "swapaxes",
    "tanh",
    "transpose",
    "value_and_grad",
    "var",
    "where",
]
