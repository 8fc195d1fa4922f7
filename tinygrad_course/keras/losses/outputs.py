"""What kind of number a model gives, read from the last operation that made it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_course.autodiff import Tensor, logits_of, no_grad
from tinygrad_course.keras.component import warn
from tinygrad_course.keras.losses.base import Loss

_RANGES = {
    "sigmoid": (0.0, 1.0),
    "softmax": (0.0, 1.0),
    "tanh": (-1.0, 1.0),
    "relu": (0.0, math.inf),
    "softplus": (0.0, math.inf),
}
_OTHER_ACTIVATIONS = ("leaky_relu", "elu", "selu", "silu", "softsign", "log_softmax", "exponential")


def activation_of(output: Tensor) -> str | None:
    """The activation that gave `output`: "linear" for a bare Dense layer, None if unknown."""
    while output.op and output.op.name in ("reshape", "cast"):
        output = output.inputs[0]
    if handed_over := logits_of(output):
        return handed_over[0]
    if output.op is None:
        return None
    if output.op.name in _RANGES:
        return str(output.op.name)
    if _owner(output, "affine"):
        return "linear"
    function = getattr(_owner(output, "activation"), "activation", None)
    name = getattr(function, "__name__", None)
    return name if name in _OTHER_ACTIVATIONS else None


def _owner(output: Tensor, label: str) -> Any:
    """The layer that made `output` inside a scope with this label, if any did."""
    scope = output.scope
    while scope and scope.label != label:
        scope = scope.parent
    return scope and scope.owner


def source_of(output: Tensor) -> str:
    """Words for the layer that gave `output`, to start a sentence with."""
    layer = _owner(output, "layer")
    return f"The output layer {layer.name!r}" if layer else "The output"


def check_probabilities(output: Tensor, loss: str, wanted: str) -> None:
    """Refuse an output that is not made of probabilities."""
    activation = activation_of(output)
    if activation in ("sigmoid", "softmax"):
        return
    if activation:
        problem = f"has {'an' if activation[0] == 'e' else 'a'} {activation} activation"
    else:
        values = np.asarray(output)
        if not ((values < -1e-4) | (values > 1 + 1e-4)).any():
            return
        problem = f"holds values from {np.nanmin(values):.3g} to {np.nanmax(values):.3g}"
    linear = "" if activation in (None, "linear") else " and a linear output"
    raise ValueError(
        f"{source_of(output)} {problem}, but the loss expects probabilities, from 0 to 1.\n"
        "It would clip the rest, and learn nothing from them.\n"
        f'Use {loss}(from_logits=True){linear}, or end with activation="{wanted}".'
    )


def doubt_about(output: Tensor, from_logits: bool, wanted: str) -> str | None:
    """A warning about an output that a cross-entropy can train on, though not as it was meant."""
    activation = activation_of(output)
    if from_logits and activation in ("sigmoid", "softmax"):
        if not logits_of(output):  # reshaped since
            raise ValueError(
                f"The output has been through a {activation}, but from_logits=True would apply "
                "another.\nRemove from_logits=True."
            )
        return (
            f"{source_of(output)} has a {activation} activation, but from_logits=True says that "
            f"it has none. Training uses the logits from before the {activation}.\n"
            'Remove from_logits=True, or use activation="linear".'
        )
    if from_logits and activation in _RANGES:
        return (
            f"{source_of(output)} has a {activation} activation, but logits must be free to take "
            'any value, high or low.\nWith from_logits=True, end with activation="linear".'
        )
    if activation == "sigmoid" and wanted == "softmax" and logits_of(output):
        return (
            f"{source_of(output)} has a sigmoid activation, but categorical cross-entropy trains "
            "a softmax of its logits, so predict will not give the classes' probabilities.\n"
            'Use activation="softmax".'
        )
    return None


def check_last_activation(output: Tensor) -> None:
    """Refuse an ending that makes no sense, whatever the loss."""
    activation = activation_of(output)
    if activation == "softmax" and output.shape[-1:] == (1,):
        raise ValueError(
            f"{source_of(output)} takes a softmax over 1 unit, which is always 1.\n"
            'For two classes, use Dense(1, activation="sigmoid").'
        )
    if activation == "softmax" and 0 in output.params.get("axis", ()):
        raise ValueError(
            f"{source_of(output)} takes a softmax over axis 0, which mixes the examples of a "
            "batch.\nTake it over the classes: axis=-1."
        )
    handed_over = logits_of(output)
    if handed_over and (earlier := logits_of(handed_over[1])):
        raise ValueError(
            f"{source_of(output)} applies a {activation} to the result of a {earlier[0]}, so it "
            "can never be confident of an answer.\nRemove the first of the two activations."
        )


def check_one_answer_per_softmax(targets: NDArray[Any], output: Tensor) -> None:
    """Refuse rows with several right answers for an output that adds up to 1."""
    if activation_of(output) == "softmax" and (targets.sum(axis=-1) > 1.5).any():
        raise ValueError(
            f"{source_of(output)} is a softmax, which adds up to 1, but some rows of y hold "
            'several ones.\nUse activation="sigmoid", which answers each class by itself.'
        )


def check_reachable(targets: NDArray[Any], output: Tensor) -> None:
    """Warn if many targets lie well outside what the last activation can give."""
    activation = activation_of(output)
    if activation not in _RANGES:
        return
    low, high = _RANGES[activation]
    outside = np.count_nonzero(targets < low - 0.2) + np.count_nonzero(targets > high + 0.2)
    if outside > 0.1 * targets.size:
        warn(
            f"{source_of(output)} has a {activation} activation, which gives {low:g} to {high:g}, "
            f"but y runs from {targets.min():g} to {targets.max():g}.\n"
            'The model can never reach those targets. End with activation="linear".'
        )


def gives_logits(output: Tensor, loss: Loss) -> bool:
    """Whether `loss` trains `output` as logits, where 0 is the even chance, and not 0.5."""
    if activation_of(output) in ("sigmoid", "softmax"):
        return False
    if hasattr(loss, "from_logits"):
        return bool(loss.from_logits)
    # Ask the loss itself. For the label 0, only a logit is better at -2 than it is at 0.
    zeros = np.zeros(output.shape, output.dtype)
    try:
        with no_grad(), np.errstate(all="ignore"):
            return bool(loss(zeros, zeros - 2).sum() < loss(zeros, zeros).sum())
    except ValueError:  # it refuses anything but probabilities
        return False
