"""Regularization by switching units off at random."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_course.autodiff import Tensor, Variable, generator, noise, where
from tinygrad_course.keras.layers.layer import FloatLayer


class Dropout(FloatLayer):
    """In training, zero a share `rate` of the inputs and scale the rest up to keep their mean.

    `noise_shape` lets an axis share one draw: `(None, 1)` keeps or drops whole rows.

    >>> Dropout(0.5)([[1.0, 2.0]]).numpy()  # not training
    array([[1., 2.]], dtype=float32)
    """

    def __init__(
        self,
        rate: float,
        noise_shape: Sequence[int | None] | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not 0 <= rate < 1:
            raise ValueError(
                f"Dropout's rate is the share of units to drop, from 0 to below 1, not {rate!r}.\n"
                "For 20%, write Dropout(0.2)."
            )
        self.rate, self.seed = float(rate), seed
        self.noise_shape = None if noise_shape is None else tuple(noise_shape)
        # Randomness is a Variable, so that a compiled step and a saved model carry it along.
        rng = generator() if seed is None else np.random.default_rng(seed)
        self.seed_state = Variable(rng.integers(2**62), trainable=False, name="seed_state")

    @property
    def own_weights(self) -> list[Variable]:
        return [weight for weight in super().own_weights if weight is not self.seed_state]

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training or self.rate == 0:
            return inputs
        shape = inputs.shape
        if self.noise_shape is not None:
            ours = self.noise_shape
            shape = tuple(n or shape[axis] for axis, n in enumerate(ours, start=-len(ours)))
        rate = float(self.rate)
        kept = noise(self.seed_state, shape, inputs.dtype) >= rate
        self.seed_state.assign_add(1)
        return where(kept, inputs * (1 / (1 - rate)), 0)

    def get_config(self) -> dict[str, Any]:
        return self._config_with("rate", "seed", "noise_shape")
