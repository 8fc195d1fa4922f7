"""Where a model starts."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tinygrad_course.keras.layers.arguments import ShapeLike, read_shape, refuse_unsupported
from tinygrad_course.keras.layers.layer import Layer
from tinygrad_course.keras.layers.symbolic import Call, Spec, Symbolic, first_call


class InputLayer(Layer):
    """The layer behind an `Input`. `shape` is that of one example."""

    def __init__(
        self,
        shape: ShapeLike | None = None,
        batch_size: int | None = None,
        dtype: DTypeLike | None = None,
        *,
        batch_shape: ShapeLike | None = None,
        input_shape: ShapeLike | None = None,
        batch_input_shape: ShapeLike | None = None,
        **kwargs: Any,
    ) -> None:
        refuse_unsupported(self, kwargs, "sparse", "ragged", "optional", "weights")
        super().__init__(**kwargs)
        shapes = [(batch_size, *read_shape(s)) for s in (shape, input_shape) if s is not None]
        shapes += [read_shape(s) for s in (batch_shape, batch_input_shape) if s is not None]
        if len(shapes) != 1:
            raise TypeError("An input needs one shape, that of an example: Input(shape=(400,))")
        self.batch_shape = self.build_shape = read_shape(shapes[0])
        if dtype is not None:
            self.dtype = np.dtype(dtype)
        if self.dtype.kind not in "biuf":
            raise TypeError(f"An input holds numbers; the dtype {dtype!r} is not supported.")
        self.built = True

    def call(self, inputs: Any) -> Any:
        return inputs

    def _first_call(self) -> Call:
        return first_call(self) or Call(self, (), {}, Spec(self.batch_shape, self.dtype))

    def get_config(self) -> dict[str, Any]:
        return {"batch_shape": tuple(self.batch_shape), "dtype": self.dtype.name, "name": self.name}


def Input(
    shape: ShapeLike | None = None,
    batch_size: int | None = None,
    dtype: DTypeLike | None = None,
    *,
    batch_shape: ShapeLike | None = None,
    name: str | None = None,
    **kwargs: Any,
) -> Symbolic:
    """A symbolic tensor that stands for the data. `shape` is that of one example.

    >>> Input(shape=(400,)).shape
    (None, 400)
    """
    layer = InputLayer(shape, batch_size, dtype, batch_shape=batch_shape, name=name, **kwargs)
    return layer._first_call().outputs[0]
