"""Metrics where lower is better: the errors of a regression, and the cross-entropies."""

from __future__ import annotations

import math
from typing import Any

from numpy.typing import DTypeLike, NDArray

from tinygrad_course import autodiff as ops
from tinygrad_course.autodiff import Tensor
from tinygrad_course.keras import losses
from tinygrad_course.keras.losses.base import Loss, paired
from tinygrad_course.keras.losses.cross_entropy import EPSILON, Crossentropy
from tinygrad_course.keras.losses.outputs import gives_logits
from tinygrad_course.keras.metrics.base import MeanOverExamples, Metric


class _Error(MeanOverExamples):
    def scores(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return self.error(*paired(y_true, y_pred))

    def error(self, y: Tensor, a: Tensor) -> Tensor:
        raise NotImplementedError

    def suited_to(self, loss: Loss, output: Tensor, targets: NDArray[Any] | None) -> Metric:
        if targets is not None and targets[0].size != math.prod(output.shape[1:]):
            raise ValueError(
                f"The metric {self.name!r} subtracts y from the output, but y has shape "
                f"{targets.shape} and the output has {output.shape[-1]} units.\n"
                'To score a classifier, use metrics=["accuracy"].'
            )
        return self


class MeanSquaredError(_Error):
    """The mean of (a - y)²."""

    def error(self, y: Tensor, a: Tensor) -> Tensor:
        return ops.square(a - y)


class RootMeanSquaredError(MeanSquaredError):
    """The square root of the mean of (a - y)², which is in the units of y."""

    def from_totals(self, *totals: float) -> float:
        return math.sqrt(super().from_totals(*totals))


class MeanAbsoluteError(_Error):
    """The mean of |a - y|."""

    def error(self, y: Tensor, a: Tensor) -> Tensor:
        return ops.abs(a - y)


class MeanAbsolutePercentageError(_Error):
    """The mean of 100 |a - y| / |y|."""

    def error(self, y: Tensor, a: Tensor) -> Tensor:
        return 100 * ops.abs(a - y) / ops.maximum(ops.abs(y), EPSILON)


class _Crossentropy(MeanOverExamples):
    """A cross-entropy, reported without weights or penalties.

    In `compile`, `from_logits` need not be given: it follows the model's loss.
    """

    kind: Any  # the class of the loss

    def __init__(
        self,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        from_logits: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(name, dtype)
        self.loss: Crossentropy = self.kind(from_logits, **options)
        self.options = options

    def scores(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return self.loss.call(y_true, y_pred)

    def suited_to(self, loss: Loss, output: Tensor, targets: NDArray[Any] | None) -> Metric:
        own = self.loss
        if not own.from_logits and gives_logits(output, loss):
            own = self.kind(True, **self.options)
        if targets is not None:
            own.check(targets, output)
        return self.changed(loss=own)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "from_logits": self.loss.from_logits, **self.options}


class BinaryCrossentropy(_Crossentropy):
    """`losses.BinaryCrossentropy` as a metric."""

    kind = losses.BinaryCrossentropy


class CategoricalCrossentropy(_Crossentropy):
    """`losses.CategoricalCrossentropy` as a metric."""

    kind = losses.CategoricalCrossentropy


class SparseCategoricalCrossentropy(_Crossentropy):
    """`losses.SparseCategoricalCrossentropy` as a metric."""

    kind = losses.SparseCategoricalCrossentropy
