"""Keras 2's other home for the same optimizers, which many students' notebooks name."""

from typing import TYPE_CHECKING

from tinygrad_course.keras.optimizers.rules import SGD, Adam, RMSprop
from tinygrad_course.keras.unsupported import refusing_other_names

__all__ = ["SGD", "Adam", "RMSprop"]


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
