"""Layers that change the shape of each example."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tinygrad_course.autodiff import Tensor, reshape
from tinygrad_course.keras.layers.layer import Layer


class Flatten(Layer):
    """Unroll each example, such as an image, into one row.

    >>> Flatten()([[[1.0, 2.0], [3.0, 4.0]]]).shape
    (1, 4)
    """

    _takes_one_input = True

    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if data_format not in (None, "channels_last"):
            raise ValueError(f"Flatten does not support data_format={data_format!r}.")

    def call(self, inputs: Tensor) -> Tensor:
        return reshape(inputs, (inputs.shape[0], math.prod(inputs.shape[1:])))


class Reshape(Layer):
    """Give each example the shape `target_shape`, in which one size may be -1."""

    _takes_one_input = True

    def __init__(self, target_shape: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.target_shape = tuple(int(size) for size in target_shape)

    def check_input(self, shape: Any) -> None:
        if None in shape[1:]:
            return
        have, want = math.prod(shape[1:]), math.prod(self.target_shape)
        if have != want and not (want < 0 and have % want == 0):
            raise ValueError(
                f"{self} cannot arrange the {have} numbers of each example as {self.target_shape}; "
                f"its input has shape {shape}.\nLeave the number of examples out of target_shape."
            )

    def call(self, inputs: Tensor) -> Tensor:
        return reshape(inputs, (inputs.shape[0], *self.target_shape))

    def get_config(self) -> dict[str, Any]:
        return self._config_with("target_shape")
