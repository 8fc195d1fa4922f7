"""How much each example counts: `sample_weight` and `class_weight`, as one number per row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_course.autodiff import Tensor
from tinygrad_course.keras.checks.arrays import read_array
from tinygrad_course.keras.losses import labels
from tinygrad_course.keras.settings import number


def classes_of(targets: NDArray[Any]) -> NDArray[Any] | None:
    """Each example's class number, or None if the targets are not classes."""
    if targets.size == len(targets):
        return targets.reshape(-1) if labels.are_whole(targets) else None
    if targets.ndim == 2 and labels.are_distributions(targets):
        return np.asarray(targets.argmax(axis=1))
    return None


def read_weights(
    sample_weight: Any, class_weight: Any, targets: NDArray[Any], output: Tensor
) -> NDArray[Any] | None:
    """The weight of each example, or None if they all count alike. Given both, they multiply."""
    weights = None if sample_weight is None else _sample_weights(sample_weight, targets)
    if class_weight is not None:
        by_class = _class_weights(class_weight, targets, output)
        weights = by_class if weights is None else weights * by_class
    if weights is not None and not weights.any():
        raise no_weight_error("Every example")
    return weights


def no_weight_error(examples: str) -> ValueError:
    """The error for weights that are all zero."""
    return ValueError(
        f"{examples} has a weight of 0, so the loss is always 0.\n"
        "Give the examples that count a sample_weight or class_weight above 0."
    )


def _sample_weights(sample_weight: Any, targets: NDArray[Any]) -> NDArray[Any]:
    rows = len(targets)
    if isinstance(sample_weight, Mapping):
        raise TypeError(
            "sample_weight is a dict, but it must have one number for each example.\n"
            "To weigh classes, pass it as class_weight."
        )
    weights = read_array(sample_weight, "sample_weight", targets.dtype)
    if weights.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but it needs one number for each of the "
            f"{rows} examples.\nTo weigh classes, use class_weight={{0: 1.0, 1: 5.0}}."
        )
    weights = weights.reshape(rows)
    if weights.min() < 0:
        raise ValueError(
            f"sample_weight is {weights.min():g} at row {weights.argmin()}. A negative weight "
            "rewards the model for being wrong, without limit.\nUse weights of 0 or more."
        )
    return weights


def _class_weights(class_weight: Any, targets: NDArray[Any], output: Tensor) -> NDArray[Any]:
    if not isinstance(class_weight, Mapping):
        raise TypeError(
            f"class_weight is {class_weight!r:.60}, but it must be a dict from class to weight.\n"
            "Write it as {0: 1.0, 1: 5.0}, or make one from a list: dict(enumerate(weights))."
        )
    classes = classes_of(targets)
    if classes is None:
        raise ValueError(
            f"class_weight needs one class for each example, but y holds {labels.found(targets)} "
            f"in shape {targets.shape}.\nTo weigh such examples, use sample_weight."
        )
    weights = np.ones(len(targets), targets.dtype)
    count = max(2, output.shape[-1] if output.ndim > 1 else 1)
    for key, weight in class_weight.items():
        members = False if isinstance(key, str) else classes == key
        if key not in range(count) and not np.any(members):
            raise ValueError(
                f"class_weight has the key {key!r}, but the classes in y are "
                f"{labels.found(classes)}.\nUse those numbers as its keys."
            )
        weights[members] = number(f"The class_weight of {key}", weight)
    return weights
