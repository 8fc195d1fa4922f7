"""Callbacks: code that `fit` runs at the start and end of training, of an epoch or of a batch."""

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

__all__ = [
    "Callback",
    "EarlyStopping",
    "History",
    "LambdaCallback",
    "LearningRateScheduler",
    "ModelCheckpoint",
    "ReduceLROnPlateau",
]
