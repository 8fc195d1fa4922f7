"""Keras 2's other home for the same optimizers, which many students' notebooks name."""

from tinygrad_course.keras.optimizers.rules import SGD, Adam, RMSprop

__all__ = ["SGD", "Adam", "RMSprop"]
