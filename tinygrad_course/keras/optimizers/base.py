"""What every optimizer does around its update rule: state, clipping, weight decay, counting."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from tinygrad_course import autodiff as ops
from tinygrad_course.autodiff import Tensor, TensorLike, Variable, as_tensor
from tinygrad_course.keras.component import Component
from tinygrad_course.keras.optimizers import replay
from tinygrad_course.keras.optimizers.schedules import LearningRateSchedule
from tinygrad_course.keras.settings import number, reject_others

T = TypeVar("T", bound="Optimizer")


def check_learning_rate(value: Any) -> float:
    """The learning rate as a float, if it leads downhill."""
    rate = number("The learning rate", value, low=-math.inf)
    if rate < 0:
        raise ValueError(
            f"The learning rate is {rate:g}. The update already subtracts the gradient, so a "
            f"negative rate climbs the loss.\nUse learning_rate={-rate:g}."
        )
    return rate


class Optimizer(Component):
    """The base of all optimizers. A subclass writes `update_step`, and names its state in `slots`.

    Args:
        learning_rate: A number, or a schedule from `optimizers.schedules`. `lr` is its old name.
        weight_decay: Before each update, shrink every weight by `weight_decay * learning_rate`.
        clipvalue: Limit each entry of each gradient to this size.
        clipnorm: Limit the length of each gradient.
        global_clipnorm: Limit the length of all the gradients, taken as one vector.
    """

    def __new__(cls: type[T], *args: Any, **kwargs: Any) -> T:
        # Only here can a learning_rate that was given be told from a subclass's default.
        if "lr" in kwargs:
            given = inspect.signature(cls.__init__).bind_partial(None, *args, **kwargs).arguments
            if "learning_rate" in given:
                raise TypeError(
                    f"{cls.__name__} was given learning_rate={given['learning_rate']} and "
                    f"lr={kwargs['lr']}, which are two names for one setting.\nRemove lr."
                )
        return super().__new__(cls)

    def __init__(
        self,
        learning_rate: float | LearningRateSchedule = 0.001,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        name: str | None = None,
        lr: float | LearningRateSchedule | None = None,
        **kwargs: Any,
    ) -> None:
        reject_others(
            self,
            kwargs,
            use_ema=False,
            ema_momentum=0.99,
            ema_overwrite_frequency=None,
            loss_scale_factor=None,
            gradient_accumulation_steps=None,
            decay=0,
        )
        if [clipnorm, clipvalue, global_clipnorm].count(None) < 2:
            raise ValueError("Give only one of clipnorm, clipvalue and global_clipnorm.")
        self.name = name or type(self).__name__.lower()
        self.weight_decay = _optional("weight_decay", weight_decay)
        self.clipnorm = _optional("clipnorm", clipnorm)
        self.clipvalue = _optional("clipvalue", clipvalue)
        self.global_clipnorm = _optional("global_clipnorm", global_clipnorm)
        self.iterations = Variable(0, trainable=False, name="iteration", dtype=np.int64)
        self.schedule: LearningRateSchedule | None = None
        self._rate = Variable(0.0, trainable=False, name="learning_rate", dtype=np.float64)
        self.learning_rate = learning_rate if lr is None else lr
        self.state: dict[Variable, dict[str, Variable]] = {}  # for each weight, its slots by name

    @property
    def learning_rate(self) -> Tensor:
        """The rate of the next update. Set it to a number, or to a schedule."""
        if self.schedule is None:
            return self._rate
        return ops.cast(self.schedule(self.iterations), np.float64)

    @learning_rate.setter
    def learning_rate(self, value: Any) -> None:
        if isinstance(value, LearningRateSchedule):
            self.schedule = value
        elif self.schedule is None:
            self._rate.assign(check_learning_rate(value))
        else:
            raise TypeError(
                "This optimizer's learning rate follows a schedule, so it cannot be set.\n"
                "Make the optimizer with a number, such as Adam(0.001), to change the rate by hand."
            )

    lr = learning_rate

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("learning_rate", "lr"):
            # The compiled step reads the rate from its Variable: it need not be traced again.
            object.__setattr__(self, name, value)
        else:
            super().__setattr__(name, value)

    def slots(self) -> list[tuple[str, ...]]:
        """The names of the arrays kept for each weight, grouped as Keras's files group them."""
        return []

    def build(self, variables: Iterable[Variable]) -> None:
        """Make the state that these variables still lack."""
        for variable in variables:
            if not isinstance(variable, Variable):
                raise TypeError(
                    f"An optimizer changes Variables, but was given a {type(variable).__name__}.\n"
                    "Make each weight with Variable(...), and put the gradient first in each "
                    "pair: apply_gradients(zip(gradients, variables))."
                )
            slots = self.state.get(variable, {})
            missing = [name for group in self.slots() for name in group if name not in slots]
            if missing or variable not in self.state:
                zeros = np.zeros(variable.shape, variable.dtype)
                fresh = {name: Variable(zeros, trainable=False, name=name) for name in missing}
                self.state = {**self.state, variable: {**slots, **fresh}}

    @property
    def built(self) -> bool:
        """Whether the optimizer has met its variables."""
        return bool(self.state)

    @property
    def variables(self) -> list[Variable]:
        """All that changes as the optimizer runs, in Keras's order."""
        scalars = [self.iterations] if self.schedule else [self.iterations, self._rate]
        return scalars + [
            slots[name]
            for group in self.slots()
            for slots in self.state.values()
            for name in group
            if name in slots
        ]

    def step_size(self, learning_rate: Tensor) -> Tensor:
        """The factor that all of this step's updates share."""
        return learning_rate

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        """Change one variable. `learning_rate` is the result of `step_size`."""
        raise NotImplementedError(f"{type(self).__name__} needs an update_step method.")

    def apply_gradients(self, grads_and_vars: Iterable[tuple[TensorLike | None, Variable]]) -> None:
        """Take one step, given pairs of a gradient and its variable."""
        replay.update(self, list(grads_and_vars), self._update)

    def _update(self, pairs: replay.Pairs) -> None:
        variables = [variable for _, variable in pairs]
        self._check_familiar(variables)
        self.build(variables)
        with ops.no_grad():
            gradients = _usable_gradients(pairs)
            rate = self.learning_rate
            size = self.step_size(rate)
            dtypes = dict.fromkeys(variable.dtype for variable in gradients)
            sizes = {dtype: ops.cast(size, dtype) for dtype in dtypes}
            if self.weight_decay:
                shrink = {dtype: ops.cast(rate * self.weight_decay, dtype) for dtype in dtypes}
                for variable in gradients:
                    variable.assign_sub(variable * shrink[variable.dtype])
            clipped = self._clip(list(gradients.values()))
            for variable, gradient in zip(gradients, clipped, strict=True):
                self.update_step(gradient, variable, sizes[variable.dtype])
            self.iterations.assign_add(1)

    def apply(
        self,
        grads: Iterable[TensorLike | None],
        trainable_variables: Iterable[Variable] | None = None,
    ) -> None:
        """`apply_gradients`, for two lists. The variables default to those it was built for."""
        variables = self.state if trainable_variables is None else trainable_variables
        self.apply_gradients(zip(grads, variables, strict=True))

    def _check_familiar(self, variables: list[Variable]) -> None:
        strangers = [isinstance(each, Variable) and each not in self.state for each in variables]
        if self.state and strangers and all(strangers):
            raise ValueError(
                "This optimizer has already been used on other variables, and its step count "
                "and averages belong to them.\n"
                f"Make a new one for these: optimizer = {type(self).__name__}(...). To share "
                "one on purpose, first call optimizer.build(all_the_variables)."
            )

    def _clip(self, gradients: list[Tensor]) -> list[Tensor]:
        if self.clipvalue:
            return [ops.clip(each, -self.clipvalue, self.clipvalue) for each in gradients]
        if self.clipnorm:
            return [_shorten([each], self.clipnorm)[0] for each in gradients]
        if self.global_clipnorm:
            return _shorten(gradients, self.global_clipnorm)
        return gradients

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "learning_rate": self.schedule or float(self._rate),
            "weight_decay": self.weight_decay,
            "clipnorm": self.clipnorm,
            "global_clipnorm": self.global_clipnorm,
            "clipvalue": self.clipvalue,
        }


def _optional(name: str, value: float | None) -> float | None:
    return None if value is None else number(name, value)


def _usable_gradients(pairs: replay.Pairs) -> dict[Variable, Tensor]:
    """Each variable's gradient, cut from the graph and in the variable's dtype."""
    gradients = {}
    for given, variable in pairs:
        if given is None:
            continue
        gradient = ops.stop_gradient(as_tensor(given))
        if gradient.shape != variable.shape:
            raise ValueError(
                f"A gradient of shape {gradient.shape} is paired with the variable "
                f"{variable.name or ''!r} of shape {variable.shape}.\n"
                "List the variables in the same order for tape.gradient and for apply_gradients."
            )
        if gradient.dtype != variable.dtype:
            gradient = ops.cast(gradient, variable.dtype)
        gradients[variable] = gradient
    if not gradients:
        raise ValueError(
            "No variable has a gradient: the loss does not depend on any of them.\n"
            "Compute the loss from the variables inside `with GradientTape()`, without .numpy(). "
            "Rounding, comparing and argmax have no gradient."
        )
    return gradients


def _shorten(gradients: list[Tensor], limit: float) -> list[Tensor]:
    """Scale the gradients down together, if as one vector they are longer than `limit`."""
    first, *others = (ops.sum(ops.square(each)) for each in gradients)
    scale = limit / ops.maximum(ops.sqrt(sum(others, first)), limit)
    return [each * ops.cast(scale, each.dtype) for each in gradients]
