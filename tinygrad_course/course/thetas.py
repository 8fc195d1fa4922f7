"""The Octave course's way of holding a network: one matrix Θ per layer, unrolled into a vector.

Θ has a row for each unit. Its first column is the biases, and the rest is Keras's kernel,
transposed. Octave stores a matrix column by column, and unrolls it in that order.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tinygrad_course import autodiff as ops
from tinygrad_course import keras
from tinygrad_course.autodiff import Tensor
from tinygrad_course.keras.checks import read_array

if TYPE_CHECKING:
    from tinygrad_course.keras.models import Model, Sequential

Array = NDArray[Any]


def theta_of(kernel: Array, bias: Array | None) -> Array:
    """A kernel and a bias as one Θ. A layer with no bias gets a column of zeros."""
    biases = np.zeros(kernel.shape[1], kernel.dtype) if bias is None else bias
    return np.column_stack([biases, kernel.T])


def from_thetas(thetas: Iterable[ArrayLike], activation: Any = "sigmoid") -> Sequential:
    """The float64 model that has these matrices as its weights.

    >>> AND = from_thetas([[[-30, 20, 20]]])
    >>> AND.predict([[0, 1], [1, 1]]).round()
    array([[0.],
           [1.]])
    """
    matrices = _read_thetas(thetas)
    for number, (before, theta) in enumerate(pairwise(matrices), start=2):
        if theta.shape[1] != len(before) + 1:
            raise ValueError(
                f"Theta{number} has shape {theta.shape}, but Theta{number - 1} has {len(before)} "
                f"rows.\nIt needs {len(before) + 1} columns: the biases, then one for each of "
                "those units. List the matrices from the input to the output."
            )
    layers = [
        keras.layers.Dense(
            len(theta), activation=activation, kernel_initializer="zeros", dtype="float64"
        )
        for theta in matrices
    ]
    inputs = keras.Input((matrices[0].shape[1] - 1,), dtype="float64")
    model = keras.Sequential([inputs, *layers])
    model.set_weights([part for theta in matrices for part in (theta[:, 1:].T, theta[:, 0])])
    return model


def to_thetas(model: Model) -> list[Array]:
    """The Θ of each Dense layer of a model, from the input to the output.

    >>> to_thetas(from_thetas([[[-30, 20, 20]]]))
    [array([[-30.,  20.,  20.]])]
    """
    layers = [layer for layer in model.sublayers() if isinstance(layer, keras.layers.Dense)]
    if not layers or not all(layer.built for layer in layers):
        raise ValueError(
            "The model has no Dense weights yet.\n"
            "Start it with tg.Input((number_of_features,)), or call it on some data first."
        )
    held = {weight for layer in layers for weight in layer.weights}
    for layer in reversed(list(model.sublayers())):
        if not held.issuperset(layer.weights):
            raise ValueError(
                f"The layer {layer.name!r} has weights that no Θ holds, so the matrices would "
                "describe another network.\nUse a model whose only weights are in Dense layers, "
                "or read them all with model.get_weights()."
            )
    return [
        theta_of(layer.kernel.numpy(), None if layer.bias is None else layer.bias.numpy())
        for layer in layers
    ]


def unroll(thetas: Iterable[ArrayLike]) -> Array:
    """All the matrices as one vector: Octave's `[Theta1(:); Theta2(:)]`.

    >>> unroll([[[1, 2], [3, 4]], [[5, 6, 7]]])
    array([1., 3., 2., 4., 5., 6., 7.])
    """
    return np.concatenate([theta.ravel(order="F") for theta in _read_thetas(thetas)])


def reroll(vector: ArrayLike, sizes: Sequence[int]) -> list[Array]:
    """Undo `unroll`. `sizes` counts the units of each layer, input first, without bias units.

    >>> reroll([1, 3, 2, 4, 5, 6, 7], sizes=[1, 2, 1])
    [array([[1., 2.],
           [3., 4.]]), array([[5., 6., 7.]])]
    """
    sizes = _read_sizes(sizes)
    return [block.T.copy() for block in _blocks(_read_vector(vector, sizes), sizes)]


def one_vs_all_loss(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """The Octave course's loss, for `compile`: the logistic loss summed over the outputs.

    Keras's binary cross-entropy takes their mean, which divides every delta by their number.
    """
    return keras.losses.binary_crossentropy(y_true, y_pred) * y_pred.shape[-1]


def cost_function(
    sizes: Sequence[int], X: ArrayLike, Y: ArrayLike, lam: float = 0.0
) -> Callable[[ArrayLike], tuple[float, Array]]:
    """The cost of a sigmoid network as `f(vector) -> (J, gradient)`, for scipy.optimize.minimize.

    J is the logistic loss, summed over the outputs and averaged over the m examples, plus λ/(2m)
    times the sum of the squared weights, biases left out. `Y` has a column for each output.

    >>> f = cost_function([1, 1], X=[[2.0]], Y=[[1]])
    >>> J, gradient = f([0.0, 0.0])
    >>> round(J, 4), gradient
    (0.6931, array([-0.5, -1. ]))
    """
    sizes = _read_sizes(sizes)
    inputs, targets = _read_data(X, Y, sizes)
    if not 0 <= lam < math.inf:
        raise ValueError(f"lam is {lam}, but λ must be 0 or more.")
    m = len(inputs)

    def cost(vector: Tensor) -> Tensor:
        blocks = _blocks(vector, sizes)
        z = inputs @ blocks[0][1:] + blocks[0][0]
        for block in blocks[1:]:
            z = ops.sigmoid(z) @ block[1:] + block[0]
        # This is −y log(a) − (1 − y) log(1 − a), in a form that survives a rounding to 0 or 1.
        loss = ops.sum(ops.softplus(z) - targets * z) / m
        return loss + lam / (2 * m) * sum(ops.square(block[1:]).sum() for block in blocks)

    def cost_and_gradient(vector: ArrayLike) -> tuple[float, Array]:
        J, gradient = ops.value_and_grad(cost)(_read_vector(vector, sizes))
        return float(J), gradient.numpy()

    return cost_and_gradient


def _blocks(vector: Any, sizes: Sequence[int]) -> list[Any]:
    """Each Θ in an unrolled array or Tensor, transposed: its first row is the biases."""
    blocks, start = [], 0
    for inputs, units in pairwise(sizes):
        end = start + (inputs + 1) * units
        blocks.append(vector[start:end].reshape(inputs + 1, units))
        start = end
    return blocks


def _read_thetas(thetas: Iterable[ArrayLike]) -> list[Array]:
    if isinstance(thetas, dict):
        raise TypeError('Pass the matrices as a list: [data["Theta1"], data["Theta2"]].')
    matrices = [read_array(theta, f"Theta{i}") for i, theta in enumerate(thetas, start=1)]
    if not matrices or any(theta.ndim != 2 or theta.shape[1] < 2 for theta in matrices):
        raise ValueError(
            f"Expected a list of Θ matrices, but found shapes {[t.shape for t in matrices][:4]}.\n"
            "Each has a row per unit, with the bias first. Put a single one in a list: [Theta]."
        )
    return [theta.astype(np.float64) for theta in matrices]


def _read_sizes(sizes: Sequence[int]) -> list[int]:
    if np.ndim(sizes) != 1 or len(sizes) < 2 or min(sizes) < 1:
        raise ValueError(
            f"sizes is {sizes!r}, but it must count the units of each layer, input first: "
            "[400, 25, 10]."
        )
    return [operator.index(size) for size in sizes]


def _read_vector(vector: ArrayLike, sizes: Sequence[int]) -> Array:
    needed = sum((inputs + 1) * units for inputs, units in pairwise(sizes))
    numbers = np.asarray(vector, dtype=np.float64)
    if numbers.shape not in ((needed,), (needed, 1), (1, needed)):
        raise ValueError(
            f"The vector has shape {numbers.shape}, but layers of sizes {list(sizes)} have "
            f"{needed} weights, biases included.\nMake it with unroll(thetas), and leave the bias "
            "units out of sizes."
        )
    return numbers.ravel()


def _read_data(X: ArrayLike, Y: ArrayLike, sizes: Sequence[int]) -> tuple[Tensor, Tensor]:
    inputs, targets = read_array(X, "X"), read_array(Y, "Y")
    if inputs.ndim == 1 and sizes[0] == 1:
        inputs = inputs[:, None]
    if targets.ndim == 1:
        targets = targets[:, None]
    if inputs.shape[1:] != (sizes[0],) or not len(inputs):
        raise ValueError(
            f"X has shape {inputs.shape}, but sizes starts with {sizes[0]} inputs.\n"
            "X needs one example in each row, and no column of ones: the bias is added for you."
        )
    if len(targets) != len(inputs):
        raise ValueError(f"X has {len(inputs)} rows but Y has {len(targets)}. Give Y one for each.")
    if targets.shape[1:] != (sizes[-1],) or targets.min() < 0 or targets.max() > 1:
        raise ValueError(
            f"Y has shape {targets.shape} and values from {targets.min():g} to {targets.max():g}, "
            f"but it needs a column of 0s and 1s for each of the {sizes[-1]} outputs.\n"
            f"For labels y from 1 to {sizes[-1]}, write Y = np.eye({sizes[-1]})[y.ravel() - 1]."
        )
    return Tensor(inputs, dtype=np.float64), Tensor(targets, dtype=np.float64)
