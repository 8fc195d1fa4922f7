"""Automatic differentiation in reverse mode.

To learn backpropagation from it, read `tensor`, `primitive`, `primitives` and `backpropagation`, in
that order. The other files are conveniences built on those four.
"""

from tinygrad_course.autodiff import backpropagation, indexing, numpy_functions, primitives
from tinygrad_course.autodiff.backpropagation import gradients, history
from tinygrad_course.autodiff.checking import GradientCheck, gradcheck
from tinygrad_course.autodiff.functions import (
    abs,
    cast,
    clip,
    cos,
    exp,
    floor,
    log,
    log1p,
    log_softmax,
    logits_of,
    maximum,
    minimum,
    power,
    relu,
    sigmoid,
    sign,
    sin,
    softmax,
    softplus,
    sqrt,
    square,
    stop_gradient,
    tanh,
    where,
)
from tinygrad_course.autodiff.mode import Scope, is_tracing, no_grad, recording, scope
from tinygrad_course.autodiff.operators import Deferred, deferrable
from tinygrad_course.autodiff.primitive import PRIMITIVES, Primitive
from tinygrad_course.autodiff.randomness import generator, noise, seeded, set_seed
from tinygrad_course.autodiff.reductions import (
    argmax,
    logsumexp,
    max,
    mean,
    min,
    prod,
    std,
    sum,
    var,
)
from tinygrad_course.autodiff.shapes import (
    broadcast_to,
    concatenate,
    dot,
    expand_dims,
    matmul,
    reshape,
    squeeze,
    stack,
    swapaxes,
    transpose,
)
from tinygrad_course.autodiff.tape import GradientTape
from tinygrad_course.autodiff.tensor import Axis, Tensor, TensorLike, Variable, as_floats, as_tensor
from tinygrad_course.autodiff.transforms import grad, value_and_grad
from tinygrad_course.autodiff.twins import add_twins

add_twins(vars(primitives))

__all__ = [
    "PRIMITIVES",
    "Axis",
    "Deferred",
    "GradientCheck",
    "GradientTape",
    "Primitive",
    "Scope",
    "Tensor",
    "TensorLike",
    "Variable",
    "abs",
    "argmax",
    "as_floats",
    "as_tensor",
    "backpropagation",
    "broadcast_to",
    "cast",
    "clip",
    "concatenate",
    "cos",
    "deferrable",
    "dot",
    "exp",
    "expand_dims",
    "floor",
    "generator",
    "grad",
    "gradcheck",
    "gradients",
    "history",
    "indexing",
    "is_tracing",
    "log",
    "log1p",
    "log_softmax",
    "logits_of",
    "logsumexp",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "no_grad",
    "noise",
    "numpy_functions",
    "power",
    "primitives",
    "prod",
    "recording",
    "relu",
    "reshape",
    "scope",
    "seeded",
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
