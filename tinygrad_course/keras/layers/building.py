"""The rules round a layer's `build`: it runs once, and its weights must belong to a model."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from tinygrad_course.autodiff.mode import mode
from tinygrad_course.keras.layers.inference import each_shape
from tinygrad_course.keras.layers.symbolic import TensorShape

if TYPE_CHECKING:
    from tinygrad_course.keras.layers.layer import Layer

# The `training` flag of the call in progress, which the layers inside it inherit.
OUTSIDE_ANY_CALL: Any = object()
training_flag: ContextVar[bool | None] = ContextVar("training", default=OUTSIDE_ANY_CALL)


def inside_a_call() -> bool:
    """Whether some layer is being called."""
    return training_flag.get() is not OUTSIDE_ANY_CALL


def only_once(build: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
    """Wrap a `build` method so that it marks the layer as built, and never replaces weights."""

    @functools.wraps(build)
    def build_once(self: Layer, input_shape: Any) -> None:
        if type(self).build is not build_once:  # reached through super().build
            return build(self, input_shape)
        shape = each_shape(TensorShape, input_shape)
        if self.built:
            return self.check_input(shape)
        earlier = self._added_weights
        try:
            build(self, shape)
            self.built = True
            self.check_input(shape)
            if not inside_a_call() and not all(s.built for s in self.sublayers()):
                self.compute_output_shape(shape)  # only running `call` can build these
            if self._first_weights is not None:
                self.set_weights(self._first_weights)
                self._first_weights = None
        except BaseException:
            self.built, self._added_weights = False, earlier
            raise
        self.build_shape = each_shape(_any_batch, shape)
        if not self.trainable:
            self.trainable = False  # reaches the sublayers made since the constructor

    return build_once


def _any_batch(shape: TensorShape) -> TensorShape:
    return TensorShape((None, *shape[1:])) if len(shape) > 1 else shape


def check_is_kept(layer: Layer) -> None:
    """Refuse a layer with weights that a `call` makes and then throws away."""
    callers, scope = [], mode.scope
    while scope is not None:
        callers += [scope.owner] if scope.label == "layer" else []
        scope = scope.parent
    if (
        callers
        and layer.trainable_weights
        and not any(layer in each.sublayers() for each in callers)
    ):
        raise ValueError(
            f"{callers[0]} makes a new {type(layer).__name__} layer each time it is called, so "
            "those weights would start afresh at every step and never learn.\n"
            "Make the layer once, in __init__ (self.dense = Dense(...)) or in the model's list."
        )
