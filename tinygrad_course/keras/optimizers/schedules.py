"""Learning rates that fall as training goes on.

A schedule is a function of the number of updates so far, written in Tensor operations so that it
runs inside the compiled step. For a rate that changes once an epoch, see `LearningRateScheduler`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_course import autodiff as ops
from tinygrad_course.autodiff import Tensor, TensorLike
from tinygrad_course.keras.component import Component
from tinygrad_course.keras.settings import number
from tinygrad_course.keras.unsupported import refusing_other_names

__all__ = ["ExponentialDecay", "InverseTimeDecay", "LearningRateSchedule", "PiecewiseConstantDecay"]


class LearningRateSchedule(Component):
    """The base of all schedules. A subclass writes `__call__`."""

    def __call__(self, step: TensorLike) -> Tensor:
        """The learning rate after `step` updates."""
        raise NotImplementedError(f"{type(self).__name__} needs a __call__(self, step).")


class _Decay(LearningRateSchedule):
    """A rate that falls by `decay_rate` in each period of `decay_steps` updates."""

    def __init__(
        self,
        initial_learning_rate: float,
        decay_steps: float,
        decay_rate: float,
        staircase: bool = False,
        name: str | None = None,
    ) -> None:
        self.initial_learning_rate = number("The initial learning rate", initial_learning_rate)
        self.decay_steps = number("decay_steps", decay_steps, low=1)
        self.decay_rate = number("decay_rate", decay_rate)
        self.staircase = staircase
        self.name = name or type(self).__name__

    def periods(self, step: TensorLike) -> Tensor:
        periods = ops.cast(step, np.float64) / self.decay_steps
        return ops.floor(periods) if self.staircase else periods

    def get_config(self) -> dict[str, Any]:
        own = ("initial_learning_rate", "decay_steps", "decay_rate", "staircase", "name")
        return {name: getattr(self, name) for name in own}


class ExponentialDecay(_Decay):
    """initial_learning_rate * decay_rate ** (step / decay_steps).

    >>> ExponentialDecay(0.1, decay_steps=100, decay_rate=0.5)(200).item()
    0.025
    """

    def __call__(self, step: TensorLike) -> Tensor:
        return self.initial_learning_rate * self.decay_rate ** self.periods(step)


class InverseTimeDecay(_Decay):
    """initial_learning_rate / (1 + decay_rate * step / decay_steps), as in the lectures."""

    def __call__(self, step: TensorLike) -> Tensor:
        return self.initial_learning_rate / (1 + self.decay_rate * self.periods(step))


class PiecewiseConstantDecay(LearningRateSchedule):
    """`values[0]` up to and including step `boundaries[0]`, then `values[1]`, and so on.

    >>> schedule = PiecewiseConstantDecay([10], [0.1, 0.01])
    >>> schedule(10).item(), schedule(11).item()
    (0.1, 0.01)
    """

    def __init__(
        self, boundaries: Sequence[int], values: Sequence[float], name: str = "PiecewiseConstant"
    ) -> None:
        self.boundaries = [number("A boundary", each) for each in boundaries]
        self.values = [number("A learning rate", each) for each in values]
        self.name = name
        if len(values) != len(boundaries) + 1 or self.boundaries != sorted(self.boundaries):
            raise ValueError("Give the boundaries in rising order, and one value more than them.")

    def __call__(self, step: TensorLike) -> Tensor:
        steps = ops.cast(step, np.float64)
        rate = ops.as_tensor(self.values[0])
        for boundary, value in zip(self.boundaries, self.values[1:], strict=True):
            rate = ops.where(steps > boundary, value, rate)
        return rate

    def get_config(self) -> dict[str, Any]:
        return {"boundaries": self.boundaries, "values": self.values, "name": self.name}


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
