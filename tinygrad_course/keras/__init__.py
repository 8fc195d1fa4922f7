"""Keras's way of building and training networks, laid out as Keras is.

>>> from tinygrad_course import keras
>>> model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3, activation="relu")])
>>> model.count_params()
9
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from tinygrad_course.keras.unsupported import refusing_other_names

if TYPE_CHECKING:
    from tinygrad_course.keras import (
        activations,
        backend,
        callbacks,
        initializers,
        layers,
        losses,
        metrics,
        models,
        optimizers,
        regularizers,
        saving,
        utils,
        wrappers,
    )
    from tinygrad_course.keras.layers import Input, Layer
    from tinygrad_course.keras.models import Model, Sequential

# The release whose behaviour this follows, marked so that nobody takes this for the real one.
__version__ = "3.16.0+tinygrad.course"

__all__ = [
    "Input",
    "Layer",
    "Model",
    "Sequential",
    "activations",
    "backend",
    "callbacks",
    "initializers",
    "layers",
    "losses",
    "metrics",
    "models",
    "optimizers",
    "regularizers",
    "saving",
    "utils",
    "wrappers",
]

_HOME_OF_CLASS = {"Input": "layers", "Layer": "layers", "Model": "models", "Sequential": "models"}

if not TYPE_CHECKING:  # a type checker would take it as leave to read any name

    def __getattr__(name):
        """Import each part when it is first used."""
        if name in _HOME_OF_CLASS:
            return getattr(__getattr__(_HOME_OF_CLASS[name]), name)
        if name in __all__:
            return importlib.import_module(f"{__name__}.{name}")
        return refusing_other_names(__name__)(name)

    def __dir__():
        return __all__
