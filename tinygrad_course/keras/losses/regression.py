"""Losses for predicting a number. Each is a mean over the outputs of one example."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from tinygrad_course import autodiff as ops
from tinygrad_course.autodiff import Tensor, TensorLike
from tinygrad_course.keras.losses.base import Loss, check_same_shape, paired
from tinygrad_course.keras.losses.outputs import check_reachable
from tinygrad_course.keras.settings import number


def mean_squared_error(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """(a - y)², without the lectures' factor of ½.

    >>> mean_squared_error([[0.0, 0.0]], [[1.0, 3.0]]).numpy()
    array([5.])
    """
    y, a = paired(y_true, y_pred)
    return ops.mean(ops.square(a - y), axis=-1)


def mean_absolute_error(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """|a - y|."""
    y, a = paired(y_true, y_pred)
    return ops.mean(ops.abs(a - y), axis=-1)


def huber(y_true: TensorLike, y_pred: TensorLike, delta: float = 1.0) -> Tensor:
    """Half the squared error up to `delta`, and a straight line beyond: outliers pull less.

    >>> huber([0.0, 0.0], [[0.5], [3.0]]).numpy()
    array([0.125, 2.5  ])
    """
    y, a = paired(y_true, y_pred)
    error = ops.abs(a - y)
    losses = ops.where(error <= delta, 0.5 * ops.square(a - y), delta * (error - 0.5 * delta))
    return ops.mean(losses, axis=-1)


class RegressionLoss(Loss):
    """A loss whose targets are any numbers, in the shape of the output."""

    def __init__(
        self, reduction: str | None = "sum_over_batch_size", name: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(name, reduction, **kwargs)

    def check(self, targets: NDArray[Any], output: Tensor) -> None:
        check_same_shape(targets.shape, (len(targets), *output.shape[1:]))
        check_reachable(targets, output)


class MeanSquaredError(RegressionLoss):
    """The mean of (a - y)² over outputs and examples."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return mean_squared_error(y_true, y_pred)


class MeanAbsoluteError(RegressionLoss):
    """The mean of |a - y| over outputs and examples."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return mean_absolute_error(y_true, y_pred)


class Huber(RegressionLoss):
    """Squared for errors up to `delta`, and linear for larger ones."""

    def __init__(
        self,
        delta: float = 1.0,
        reduction: str | None = "sum_over_batch_size",
        name: str | None = "huber_loss",
        **kwargs: Any,
    ) -> None:
        super().__init__(reduction, name, **kwargs)
        self.delta = number("delta", delta)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return huber(y_true, y_pred, self.delta)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "delta": self.delta}
