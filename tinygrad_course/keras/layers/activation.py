"""Activations as layers of their own."""

from __future__ import annotations

from typing import Any

from tinygrad_course.autodiff import Tensor
from tinygrad_course.keras import activations
from tinygrad_course.keras.activations import ActivationFunction
from tinygrad_course.keras.layers.arguments import read_axes
from tinygrad_course.keras.layers.layer import FloatLayer, Layer
from tinygrad_course.keras.settings import number


class Activation(FloatLayer):
    """Apply an activation, given by name or as a function.

    >>> Activation("relu")([[-1.0, 2.0]]).numpy()
    array([[0., 2.]], dtype=float32)
    """

    def __init__(self, activation: str | ActivationFunction | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.activation = activations.get(activation)

    def check_input(self, shape: Any) -> None:
        if self.activation is activations.softmax:
            check_softmax_width(self, shape[-1])

    def call(self, inputs: Tensor) -> Any:
        return self.activation(inputs)

    def get_config(self) -> dict[str, Any]:
        return self._config_with() | {"activation": activations.serialize(self.activation)}


class ReLU(FloatLayer):
    """max(x, 0), with the options of `activations.relu`."""

    def __init__(
        self,
        max_value: float | None = None,
        negative_slope: float = 0.0,
        threshold: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.max_value = None if max_value is None else number("max_value", max_value)
        self.negative_slope = number("negative_slope", negative_slope)
        self.threshold = number("threshold", threshold)

    def call(self, inputs: Tensor) -> Tensor:
        return activations.relu(inputs, self.negative_slope, self.max_value, self.threshold)

    def get_config(self) -> dict[str, Any]:
        return self._config_with("max_value", "negative_slope", "threshold")


class LeakyReLU(FloatLayer):
    """A ReLU with a slope below zero. `alpha` is Keras 2's name for `negative_slope`."""

    def __init__(
        self, negative_slope: float = 0.3, *, alpha: float | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        slope = negative_slope if alpha is None else alpha
        self.negative_slope = number("negative_slope", slope)

    def call(self, inputs: Tensor) -> Tensor:
        return activations.leaky_relu(inputs, self.negative_slope)

    def get_config(self) -> dict[str, Any]:
        return self._config_with("negative_slope")


class Softmax(FloatLayer):
    """Turn logits into probabilities along `axis`."""

    def __init__(self, axis: int = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axis = axis

    def check_input(self, shape: Any) -> None:
        check_softmax_width(self, shape[read_axes(self, self.axis, shape)[0]])

    def call(self, inputs: Tensor) -> Tensor:
        return activations.softmax(inputs, self.axis)

    def get_config(self) -> dict[str, Any]:
        return self._config_with("axis")


def check_softmax_width(layer: Layer, width: int | None) -> None:
    """Refuse a softmax over a single unit."""
    if width == 1:
        raise ValueError(
            f"{layer} takes the softmax of one unit, which is always 1, so it cannot learn.\n"
            'For two classes use Dense(1, activation="sigmoid"); for K classes, K units.'
        )
