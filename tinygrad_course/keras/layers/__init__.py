"""The building blocks of a model."""

from typing import TYPE_CHECKING

from tinygrad_course.keras.layers.activation import Activation, LeakyReLU, ReLU, Softmax
from tinygrad_course.keras.layers.dense import Dense
from tinygrad_course.keras.layers.dropout import Dropout
from tinygrad_course.keras.layers.embedding import Embedding
from tinygrad_course.keras.layers.function import Lambda, Operation
from tinygrad_course.keras.layers.input_layer import Input, InputLayer
from tinygrad_course.keras.layers.layer import Layer
from tinygrad_course.keras.layers.merging import (
    Add,
    Average,
    Concatenate,
    Dot,
    Maximum,
    Minimum,
    Multiply,
    Subtract,
    add,
    average,
    concatenate,
    dot,
    maximum,
    minimum,
    multiply,
    subtract,
)
from tinygrad_course.keras.layers.normalization import (
    BatchNormalization,
    Normalization,
    UnitNormalization,
)
from tinygrad_course.keras.layers.reshaping import Flatten, Reshape
from tinygrad_course.keras.layers.symbolic import Call, Symbolic, TensorShape
from tinygrad_course.keras.unsupported import refusing_other_names

__all__ = [
    "Activation",
    "Add",
    "Average",
    "BatchNormalization",
    "Call",
    "Concatenate",
    "Dense",
    "Dot",
    "Dropout",
    "Embedding",
    "Flatten",
    "Input",
    "InputLayer",
    "Lambda",
    "Layer",
    "LeakyReLU",
    "Maximum",
    "Minimum",
    "Multiply",
    "Normalization",
    "Operation",
    "ReLU",
    "Reshape",
    "Softmax",
    "Subtract",
    "Symbolic",
    "TensorShape",
    "UnitNormalization",
    "add",
    "average",
    "concatenate",
    "dot",
    "maximum",
    "minimum",
    "multiply",
    "subtract",
]


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
