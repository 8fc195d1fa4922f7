"""A table of learned vectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tinygrad_course.autodiff import Tensor, Variable, cast, is_tracing
from tinygrad_course.keras import initializers, regularizers
from tinygrad_course.keras.initializers import InitializerFunction
from tinygrad_course.keras.layers.arguments import read_size, refuse_unsupported
from tinygrad_course.keras.layers.layer import Layer
from tinygrad_course.keras.regularizers import RegularizerFunction


class Embedding(Layer):
    """Look up a vector of length `output_dim` for each id from 0 to `input_dim` - 1.

    >>> Embedding(10, 4)([[3], [7]]).shape
    (2, 1, 4)
    """

    _cast_kinds = ""
    _takes_one_input = True

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        embeddings_initializer: str | InitializerFunction = "uniform",
        embeddings_regularizer: str | RegularizerFunction | None = None,
        *,
        input_length: int | None = None,
        **kwargs: Any,
    ) -> None:
        refuse_unsupported(
            self, kwargs, "embeddings_constraint", "mask_zero", "lora_rank", "quantization_config"
        )
        super().__init__(input_dim=input_length, **kwargs)
        self.input_dim = read_size("Embedding's input_dim", input_dim)
        self.output_dim = read_size("Embedding's output_dim", output_dim)
        self.embeddings_initializer = initializers.get(embeddings_initializer)
        self.embeddings_regularizer = regularizers.get(embeddings_regularizer)

    def build(self, input_shape: Any) -> None:
        shape = (self.input_dim, self.output_dim)
        self.embeddings = self.add_weight(shape, self.embeddings_initializer, name="embeddings")

    def check_ids(self, ids: Any) -> None:
        """Refuse an array that holds anything but the ids in the table."""
        wrong = ids[(ids < 0) | (ids >= self.input_dim) | (ids % 1 != 0)]
        if wrong.size:
            raise ValueError(
                f"{self} has vectors for the ids 0 to {self.input_dim - 1}, not {wrong[0]:g}.\n"
                "Number the ids from 0, and make input_dim the largest id plus 1."
            )

    def call(self, inputs: Tensor) -> Tensor:
        if not is_tracing():
            self.check_ids(inputs.numpy())
        return self.embeddings[cast(inputs, "int64")]

    def _regularized(self) -> Sequence[tuple[Variable, RegularizerFunction | None]]:
        table = [(self.embeddings, self.embeddings_regularizer)] if self.built else []
        return [*super()._regularized(), *table]

    def get_config(self) -> dict[str, Any]:
        return self._config_with(
            "input_dim", "output_dim", "embeddings_initializer", "embeddings_regularizer"
        )
