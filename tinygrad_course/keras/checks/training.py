"""Whether a model can learn as it stands, and the likely reasons when it has blown up."""

from __future__ import annotations

from typing import Any

import numpy as np

from tinygrad_course.keras.checks.arrays import first_non_finite
from tinygrad_course.keras.checks.examples import Examples
from tinygrad_course.keras.component import warn
from tinygrad_course.keras.layers import BatchNormalization, Dense, Dropout, Normalization
from tinygrad_course.keras.losses.cross_entropy import Crossentropy
from tinygrad_course.keras.optimizers.base import check_learning_rate


def check_ready_to_train(model: Any) -> None:
    """Refuse a compiled model that cannot learn, and warn of one that will learn badly."""
    if not model.trainable_variables:
        raise ValueError(
            "The model has no trainable weights, so fit would change nothing.\n"
            "Add a Dense layer, or set layer.trainable = True on a frozen one."
        )
    _check_optimizer(model)
    _check_last_layer(model)
    dense = [layer for layer in model.sublayers() if isinstance(layer, Dense) and layer.built]
    if same := [layer.name for layer in dense[:-1] if _units_are_alike(layer)]:
        warn(
            f"All the units of the hidden layer {same[0]!r} have the same weights. Units that "
            "start alike compute the same thing, and by symmetry can get the same updates and "
            "stay alike.\nBreak the symmetry with random weights: leave kernel_initializer out."
        )


def _check_optimizer(model: Any) -> None:
    optimizer = model.optimizer
    check_learning_rate(optimizer.learning_rate)
    if not set(model.weights).issuperset(optimizer.state):
        raise ValueError(
            "This optimizer has already trained another model, and its step count and averages "
            "belong to that model's weights.\nGive each model a new one: "
            f"model.compile(optimizer={type(optimizer).__name__}(...), ...)"
        )


def _check_last_layer(model: Any) -> None:
    # The gate sees the model as it predicts, when these layers may leave probabilities as they are.
    last = model.graph and model.graph.outputs[0].call.layer
    loss = model.loss_function
    wants_probabilities = isinstance(loss, Crossentropy) and not loss.from_logits
    if wants_probabilities and isinstance(last, (Dropout, BatchNormalization)):
        raise ValueError(
            f"The model ends with the {type(last).__name__} layer {last.name!r}, so in training "
            "its outputs are not probabilities.\nMove it before the last Dense layer."
        )


def _units_are_alike(layer: Dense) -> bool:
    if not layer.trainable or layer.units < 2:
        return False
    # One row settles it for nearly every layer, without a copy of the whole matrix.
    if np.ptp(layer.kernel._value[0]):
        return False
    return not any(np.ptp(weight.numpy(), axis=-1).any() for weight in layer.weights)


def divergence_error(model: Any, epoch: int, examples: Examples) -> FloatingPointError:
    """The error for a loss that stopped being finite in `epoch`, which counts from 0."""
    start = f"The loss stopped being finite in epoch {epoch + 1}."
    for weight in model.weights:
        if first_non_finite(np.asarray(weight)) is not None:
            return FloatingPointError(
                f"{start} The weight {weight.name!r} held NaN or infinity from the start.\n"
                "Look at what was given to set_weights, or make the model again."
            )
    rate = float(model.optimizer.learning_rate)
    causes = [f"The learning rate, {rate:g}, may be too high. Try {rate / 10:g}."]
    largest = max(_size(each) for each in examples.inputs)
    if largest > 20 and not any(isinstance(layer, Normalization) for layer in model.sublayers()):
        causes.insert(
            0, f"X is not scaled: it reaches {largest:g}. Start with a Normalization layer."
        )
    if _size(examples.targets) > 1000:
        causes.append(
            f"y is large: it reaches {_size(examples.targets):g}. Divide it by its spread."
        )
    parts = [model.loss_function, *model.sublayers()]
    parts += [vars(part).get(name) for part in parts for name in ("fn", "activation", "function")]
    if not all(part is None or _is_ours(part) for part in parts):
        causes.insert(0, "Your own loss or layer may divide by 0, or take a log or root of x <= 0.")
    return FloatingPointError(
        f"{start} The model keeps its last finite weights. Likely causes:\n- " + "\n- ".join(causes)
    )


def _size(array: Any) -> float:
    return max(float(array.max()), -float(array.min()))


def _is_ours(part: Any) -> bool:
    return str(getattr(part, "__module__", "")).startswith("tinygrad_course.")
