"""Optimizers: rules that turn gradients into changes of the weights."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tinygrad_course.keras.component import lookup
from tinygrad_course.keras.optimizers import legacy, schedules
from tinygrad_course.keras.optimizers.base import Optimizer
from tinygrad_course.keras.optimizers.rules import SGD, Adam, AdamW, RMSprop
from tinygrad_course.keras.settings import refuse_class
from tinygrad_course.keras.unsupported import refusing_other_names

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "RMSprop", "get", "legacy", "schedules"]

_BY_NAME: dict[str, type[Optimizer]] = {
    "sgd": SGD,
    "rmsprop": RMSprop,
    "adam": Adam,
    "adamw": AdamW,
}


def get(identifier: Any) -> Optimizer:
    """The Optimizer for a name in any case, or the Optimizer itself.

    >>> get("Adam").learning_rate.item()
    0.001
    """
    refuse_class("optimizer", identifier)
    if isinstance(identifier, str):
        return lookup("optimizer", identifier.lower(), _BY_NAME)()
    if not isinstance(identifier, Optimizer):
        raise TypeError(
            f"The optimizer is {identifier!r}, but it must be a name or an Optimizer.\n"
            'For example: model.compile(optimizer=Adam(0.001), loss="mse").'
        )
    return identifier


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
