"""Penalties on the size of weights, added to the loss.

The course's lambda / (2m) * sum(w ** 2) is `L2(lambda_ / (2 * m))`.

>>> L2(0.5)([1.0, 2.0]).item()
2.5
"""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tinygrad_course import autodiff as ad
from tinygrad_course.autodiff import Tensor, TensorLike
from tinygrad_course.keras.component import Component, lookup
from tinygrad_course.keras.settings import number
from tinygrad_course.keras.unsupported import refusing_other_names

__all__ = ["L1", "L1L2", "L2", "Regularizer", "get", "l1", "l1_l2", "l2"]

RegularizerFunction = Callable[..., Any]


class Regularizer(Component):
    """The base class. Override `__call__(x)` to give the penalty on `x` as a scalar."""

    def __call__(self, x: TensorLike) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} needs __call__(self, x).")

    def get_config(self) -> dict[str, Any]:
        return dict(vars(self))


class L1(Regularizer):
    """`l1 * sum(|w|)`, which drives some weights to zero."""

    def __init__(self, l1: float = 0.01) -> None:
        self.l1 = number("l1", l1)

    def __call__(self, x: TensorLike) -> Tensor:
        return float(self.l1) * ad.sum(ad.abs(x))


class L2(Regularizer):
    """`l2 * sum(w ** 2)`, which keeps every weight small."""

    def __init__(self, l2: float = 0.01) -> None:
        self.l2 = number("l2", l2)

    def __call__(self, x: TensorLike) -> Tensor:
        return float(self.l2) * ad.sum(ad.square(x))


class L1L2(Regularizer):
    """Both penalties at once."""

    def __init__(self, l1: float = 0.0, l2: float = 0.0) -> None:
        self.l1, self.l2 = number("l1", l1), number("l2", l2)

    def __call__(self, x: TensorLike) -> Tensor:
        return float(self.l1) * ad.sum(ad.abs(x)) + float(self.l2) * ad.sum(ad.square(x))


l1, l2 = L1, L2


def l1_l2(l1: float = 0.01, l2: float = 0.01) -> L1L2:
    """An `L1L2` whose strengths are not zero by default."""
    return L1L2(l1, l2)


def get(identifier: str | RegularizerFunction | None) -> RegularizerFunction | None:
    """The regularizer for a name, a function of the weights, or None."""
    if identifier is None:
        return None
    if isinstance(identifier, str):
        makers: dict[str, Callable[[], Regularizer]] = {
            "l1": L1,
            "l2": L2,
            "l1_l2": l1_l2,
            "L1": L1,
            "L2": L2,
        }
        return lookup("regularizer", identifier, makers)()
    if not callable(identifier):
        strength = identifier if isinstance(identifier, numbers.Real) else 0.01
        raise TypeError(
            f"{identifier!r} is not a regularizer: it does not say which penalty to use.\n"
            f"Write regularizers.L2({strength})."
        )
    return identifier() if isinstance(identifier, type) or identifier is l1_l2 else identifier


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
