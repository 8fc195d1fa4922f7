"""TensorFlow's spellings of this library's tensors, operations and Keras.

>>> import tinygrad_course.tensorflow as tf
>>> w = tf.Variable(3.0)
>>> with tf.GradientTape() as tape:
...     J = tf.square(w)
>>> tape.gradient(J, w)
Tensor(6., dtype=float32)
"""

from typing import TYPE_CHECKING

import numpy as np

from tinygrad_course import keras
from tinygrad_course.autodiff import GradientTape, Tensor
from tinygrad_course.keras import initializers, losses, metrics, optimizers
from tinygrad_course.keras.layers import TensorShape
from tinygrad_course.keras.unsupported import refusing_other_names
from tinygrad_course.tensorflow import autograph, config, linalg, math, nn, random
from tinygrad_course.tensorflow.arrays import (
    argsort,
    boolean_mask,
    broadcast_to,
    concat,
    expand_dims,
    gather,
    gather_nd,
    one_hot,
    rank,
    reshape,
    shape,
    size,
    sort,
    split,
    squeeze,
    stack,
    tile,
    transpose,
    unstack,
    where,
)
from tinygrad_course.tensorflow.elementwise import (
    abs,
    add,
    add_n,
    clip_by_value,
    cos,
    divide,
    equal,
    exp,
    floor,
    greater,
    greater_equal,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    maximum,
    minimum,
    multiply,
    negative,
    not_equal,
    pow,
    round,
    sigmoid,
    sign,
    sin,
    sqrt,
    square,
    subtract,
    tanh,
    truediv,
)
from tinygrad_course.tensorflow.importing import as_tensorflow
from tinygrad_course.tensorflow.linalg import (
    clip_by_global_norm,
    clip_by_norm,
    matmul,
    norm,
    tensordot,
)
from tinygrad_course.tensorflow.reductions import (
    argmax,
    argmin,
    reduce_all,
    reduce_any,
    reduce_logsumexp,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
)
from tinygrad_course.tensorflow.running import executing_eagerly, function, get_logger, print
from tinygrad_course.tensorflow.tensors import (
    Variable,
    cast,
    constant,
    convert_to_tensor,
    eye,
    fill,
    identity,
    is_tensor,
    linspace,
    ones,
    ones_like,
    range,
    stop_gradient,
    zeros,
    zeros_like,
)

# The release whose spellings the course uses, marked so that nobody takes this for the real one.
__version__ = "2.15.0+tinygrad.course"

float32, float64 = np.dtype("float32"), np.dtype("float64")
int32, int64, uint8 = np.dtype("int32"), np.dtype("int64"), np.dtype("uint8")
bool = np.dtype("bool")
double = float64
newaxis = None

constant_initializer = initializers.Constant
ones_initializer, zeros_initializer = initializers.Ones, initializers.Zeros
random_normal_initializer = initializers.RandomNormal
random_uniform_initializer = initializers.RandomUniform

__all__ = [
    "GradientTape",
    "Tensor",
    "TensorShape",
    "Variable",
    "abs",
    "add",
    "add_n",
    "argmax",
    "argmin",
    "argsort",
    "as_tensorflow",
    "autograph",
    "bool",
    "boolean_mask",
    "broadcast_to",
    "cast",
    "clip_by_global_norm",
    "clip_by_norm",
    "clip_by_value",
    "concat",
    "config",
    "constant",
    "constant_initializer",
    "convert_to_tensor",
    "cos",
    "divide",
    "double",
    "equal",
    "executing_eagerly",
    "exp",
    "expand_dims",
    "eye",
    "fill",
    "float32",
    "float64",
    "floor",
    "function",
    "gather",
    "gather_nd",
    "get_logger",
    "greater",
    "greater_equal",
    "identity",
    "initializers",
    "int32",
    "int64",
    "is_tensor",
    "keras",
    "less",
    "less_equal",
    "linalg",
    "linspace",
    "logical_and",
    "logical_not",
    "logical_or",
    "losses",
    "math",
    "matmul",
    "maximum",
    "metrics",
    "minimum",
    "multiply",
    "negative",
    "newaxis",
    "nn",
    "norm",
    "not_equal",
    "one_hot",
    "ones",
    "ones_initializer",
    "ones_like",
    "optimizers",
    "pow",
    "print",
    "random",
    "random_normal_initializer",
    "random_uniform_initializer",
    "range",
    "rank",
    "reduce_all",
    "reduce_any",
    "reduce_logsumexp",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "reshape",
    "round",
    "shape",
    "sigmoid",
    "sign",
    "sin",
    "size",
    "sort",
    "split",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "stop_gradient",
    "subtract",
    "tanh",
    "tensordot",
    "tile",
    "transpose",
    "truediv",
    "uint8",
    "unstack",
    "where",
    "zeros",
    "zeros_initializer",
    "zeros_like",
]

if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
