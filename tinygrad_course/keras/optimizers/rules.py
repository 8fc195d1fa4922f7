"""The update rules, with Keras's defaults and its placing of epsilon."""

from __future__ import annotations

from typing import Any

import numpy as np

from tinygrad_course import autodiff as ops
from tinygrad_course.autodiff import Tensor, Variable
from tinygrad_course.keras.optimizers.base import Optimizer
from tinygrad_course.keras.optimizers.schedules import LearningRateSchedule
from tinygrad_course.keras.settings import number


def _average_in(average: Variable, value: Tensor, memory: float) -> None:
    """An exponentially weighted average: memory * average + (1 - memory) * value."""
    average.assign_add((value - average) * (1 - memory))


def _memory(name: str, value: float) -> float:
    if value == 1:
        raise ValueError(f"{name} is 1, so its average would never move. Use less, such as 0.9.")
    return number(name, value, high=1)


class SGD(Optimizer):
    """Gradient descent: w -= learning_rate * gradient, with momentum if it is asked for.

    >>> w = Variable(1.0)
    >>> SGD(0.25).apply_gradients([(2.0, w)])
    >>> w.item()
    0.5
    """

    def __init__(
        self,
        learning_rate: float | LearningRateSchedule = 0.01,
        momentum: float = 0.0,
        nesterov: bool = False,
        name: str = "SGD",
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, name=name, **kwargs)
        self.momentum = number("momentum", momentum, high=1)
        self.nesterov = nesterov

    def slots(self) -> list[tuple[str, ...]]:
        return [("momentum",)] if self.momentum else []

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        step = gradient * learning_rate
        if not self.momentum:
            variable.assign_sub(step)
            return
        velocity = self.state[variable]["momentum"]
        velocity.assign(velocity * self.momentum - step)
        variable.assign_add(velocity * self.momentum - step if self.nesterov else velocity)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "momentum": self.momentum, "nesterov": self.nesterov}


class RMSprop(Optimizer):
    """Divide each gradient by its own recent size: w -= learning_rate * g / sqrt(v + epsilon)."""

    def __init__(
        self,
        learning_rate: float | LearningRateSchedule = 0.001,
        rho: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-7,
        centered: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.rho = _memory("rho", rho)
        self.momentum = number("momentum", momentum, high=1)
        self.epsilon = number("epsilon", epsilon)
        self.centered = centered

    def slots(self) -> list[tuple[str, ...]]:
        used = {"velocity": True, "momentum": self.momentum, "average_gradient": self.centered}
        return [(name,) for name in used if used[name]]

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        slots = self.state[variable]
        _average_in(slots["velocity"], ops.square(gradient), self.rho)
        spread: Tensor = slots["velocity"]
        if self.centered:
            _average_in(slots["average_gradient"], gradient, self.rho)
            spread = spread - ops.square(slots["average_gradient"])
        step = learning_rate * gradient / ops.sqrt(spread + self.epsilon)
        if self.momentum:
            step = self.momentum * slots["momentum"] + step
            slots["momentum"].assign(step)
        variable.assign_sub(step)

    def get_config(self) -> dict[str, Any]:
        own = ("rho", "momentum", "epsilon", "centered")
        return {**super().get_config(), **{name: getattr(self, name) for name in own}}


class Adam(Optimizer):
    """Momentum and RMSprop together: w -= step_size * m / (sqrt(v) + epsilon).

    m averages the gradient and v its square. The first step has the size of the learning rate,
    whatever the size of the gradient:

    >>> w = Variable(1.0)
    >>> Adam(0.1).apply_gradients([(500.0, w)])
    >>> round(w.item(), 6)
    0.9
    """

    def __init__(
        self,
        learning_rate: float | LearningRateSchedule = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        amsgrad: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.beta_1 = _memory("beta_1", beta_1)
        self.beta_2 = _memory("beta_2", beta_2)
        self.epsilon = number("epsilon", epsilon)
        self.amsgrad = amsgrad

    def slots(self) -> list[tuple[str, ...]]:
        averages = ("momentum", "velocity")
        return [averages, ("velocity_hat",)] if self.amsgrad else [averages]

    def step_size(self, learning_rate: Tensor) -> Tensor:
        # Both averages start at zero, so early on they are too small by a factor of 1 - beta^t.
        t = ops.cast(self.iterations, np.float64) + 1
        return learning_rate * ops.sqrt(1 - self.beta_2**t) / (1 - self.beta_1**t)

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        slots = self.state[variable]
        m, v = slots["momentum"], slots["velocity"]
        _average_in(m, gradient, self.beta_1)
        _average_in(v, ops.square(gradient), self.beta_2)
        if self.amsgrad:
            slots["velocity_hat"].assign(ops.maximum(slots["velocity_hat"], v))
            v = slots["velocity_hat"]
        variable.assign_sub(m * learning_rate / (ops.sqrt(v) + self.epsilon))

    def get_config(self) -> dict[str, Any]:
        own = ("beta_1", "beta_2", "epsilon", "amsgrad")
        return {**super().get_config(), **{name: getattr(self, name) for name in own}}


class AdamW(Adam):
    """Adam with weight decay, which shrinks the weights directly and not through the loss."""

    def __init__(
        self,
        learning_rate: float | LearningRateSchedule = 0.001,
        weight_decay: float = 0.004,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        amsgrad: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            learning_rate, beta_1, beta_2, epsilon, amsgrad, weight_decay=weight_decay, **kwargs
        )
