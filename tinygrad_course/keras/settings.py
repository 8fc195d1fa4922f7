"""The settings of losses, metrics, optimizers and callbacks, and the checks on them."""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Mapping
from typing import Any

from tinygrad_course.keras.component import Component, reject_unknown


class Disposable(Component):
    """A Component that is often made in passing, as a loss is inside a user's loss function.

    No compiled step can have read a setting that did not exist, so making one is not an edit.
    """

    def __setattr__(self, name: str, value: Any) -> None:
        if hasattr(self, name):
            super().__setattr__(name, value)
        else:
            object.__setattr__(self, name, value)


def number(name: str, value: Any, low: float = 0.0, high: float = math.inf) -> float:
    """`value` as a Python float, which never widens a dtype, if it lies from `low` to `high`.

    >>> number("momentum", 9, high=1)
    Traceback (most recent call last):
    ValueError: momentum is 9, but it must be a number from 0 to 1.
    """
    if isinstance(value, str) or not hasattr(value, "__float__"):
        raise TypeError(f"{name} is {value!r}, but it must be a number.")
    result = float(value)
    if not (math.isfinite(result) and low <= result <= high):
        limits = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
        raise ValueError(f"{name} is {result:g}, but it must be a number {limits}.")
    return result


def reject_others(part: object, kwargs: Mapping[str, Any], **fixed: Any) -> None:
    """Refuse the arguments that `part`'s constructors left over.

    Keras writes some options into every saved file even when they are off. Those named in
    `fixed` are accepted with the value given there, which is how we always behave.
    """
    where = type(part).__name__
    for name, value in fixed.items():
        if kwargs.get(name, value) != value:
            raise ValueError(f"{where} supports only {name}={value!r}, not {kwargs[name]!r}.")
    known = (
        name
        for base in type(part).__mro__
        if "__init__" in vars(base)
        for name in inspect.signature(vars(base)["__init__"]).parameters
    )
    reject_unknown(where, {name: kwargs[name] for name in kwargs if name not in fixed}, known)


def snake_case(name: str) -> str:
    """The name that Keras gives to an object of a class.

    >>> snake_case("MeanSquaredError")
    'mean_squared_error'
    """
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def refuse_class(kind: str, identifier: object) -> None:
    """Catch `optimizer=Adam`, written for `optimizer=Adam()`."""
    if isinstance(identifier, type):
        name = identifier.__name__
        raise TypeError(
            f"The {kind} is the class {name} itself, not an object made from it.\n"
            f"Add the brackets: {name}()."
        )
