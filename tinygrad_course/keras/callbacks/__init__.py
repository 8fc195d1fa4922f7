"""Callbacks: code that `fit` runs at the start and end of training, of an epoch or of a batch."""

from typing import TYPE_CHECKING

from tinygrad_course.keras.callbacks.base import (
    Callback,
    History,
    LambdaCallback,
    LearningRateScheduler,
)
from tinygrad_course.keras.callbacks.monitors import (
    EarlyStopping,
    ModelCheckpoint,
    ReduceLROnPlateau,
)
from tinygrad_course.keras.unsupported import refusing_other_names

__all__ = [
    "Callback",
    "EarlyStopping",
    "History",
    "LambdaCallback",
    "LearningRateScheduler",
    "ModelCheckpoint",
    "ReduceLROnPlateau",
]


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
