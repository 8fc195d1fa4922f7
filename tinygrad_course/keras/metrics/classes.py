"""Metrics of a classifier: the accuracies, precision and recall."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tinygrad_course import autodiff as ops
from tinygrad_course.autodiff import Tensor, TensorLike
from tinygrad_course.keras.component import warn
from tinygrad_course.keras.losses import labels
from tinygrad_course.keras.losses.base import Loss, paired, same_dtype
from tinygrad_course.keras.losses.cross_entropy import (
    BinaryCrossentropy,
    CategoricalCrossentropy,
    SparseCategoricalCrossentropy,
)
from tinygrad_course.keras.losses.outputs import gives_logits
from tinygrad_course.keras.metrics.base import (
    MeanOverExamples,
    Metric,
    Totals,
    ratio,
    sum_and_count,
)
from tinygrad_course.keras.settings import number, reject_others


def binary_accuracy(y_true: TensorLike, y_pred: TensorLike, threshold: float = 0.5) -> Tensor:
    """For each example, the share of its outputs that fall on the right side of `threshold`."""
    return ops.mean(BinaryAccuracy(threshold=threshold).scores(*paired(y_true, y_pred)), axis=-1)


def categorical_accuracy(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """1 for each example whose largest output is where its one-hot label is, else 0."""
    y, a = same_dtype(y_true, y_pred)
    if y.shape != a.shape:
        raise _wrong_accuracy("categorical_accuracy", "one-hot rows", y, a)
    return ops.cast(ops.argmax(y, axis=-1) == ops.argmax(a, axis=-1), a.dtype)


def sparse_categorical_accuracy(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    """1 for each example whose largest output is at its class number, else 0.

    >>> sparse_categorical_accuracy([1, 1], [[0.2, 0.8], [0.6, 0.4]]).numpy()
    array([1., 0.])
    """
    y, a = same_dtype(y_true, y_pred)
    if not labels.one_per_example(y.shape, a.shape):
        raise _wrong_accuracy("sparse_categorical_accuracy", "class numbers", y, a)
    chosen = ops.cast(ops.argmax(a, axis=-1), a.dtype)
    return ops.cast(chosen == ops.reshape(y, chosen.shape), a.dtype)


def _wrong_accuracy(name: str, needs: str, y: Tensor, a: Tensor) -> ValueError:
    return ValueError(
        f"The metric {name!r} needs {needs}, but y has shape {y.shape} and the output has shape "
        f'{a.shape}.\nUse metrics=["accuracy"], which picks the right kind.'
    )


def _not_classes(name: str, targets: NDArray[Any], needs: str) -> ValueError:
    return ValueError(
        f"The metric {name!r} counts right answers among classes, and here needs {needs}, but y "
        f"holds {labels.found(targets)}.\n"
        'A regression is never exactly right. Measure its error: metrics=["mae"].'
    )


def _choice_among_units(metric: Metric, output: Tensor) -> None:
    if output.ndim < 2 or output.shape[-1] == 1:
        raise ValueError(
            f"The metric {metric.name!r} picks the largest output, but there is only one.\n"
            'Use metrics=["accuracy"], which picks the right kind.'
        )


class CategoricalAccuracy(MeanOverExamples):
    """How often the largest output is the class of a one-hot label."""

    def scores(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return categorical_accuracy(y_true, y_pred)

    def suited_to(self, loss: Loss, output: Tensor, targets: NDArray[Any] | None) -> Metric:
        _choice_among_units(self, output)
        if targets is None or isinstance(loss, CategoricalCrossentropy):
            return self
        if targets.shape[1:] == output.shape[1:] and not labels.are_distributions(targets):
            raise _not_classes(self.name, targets, "one-hot rows")
        return self


class SparseCategoricalAccuracy(MeanOverExamples):
    """How often the largest output is the class that the label numbers."""

    def scores(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return sparse_categorical_accuracy(y_true, y_pred)

    def suited_to(self, loss: Loss, output: Tensor, targets: NDArray[Any] | None) -> Metric:
        _choice_among_units(self, output)
        checked = isinstance(loss, SparseCategoricalCrossentropy)
        if targets is not None and not checked and targets.shape[1:] != output.shape[1:]:
            labels.check_class_numbers(targets, (len(targets), *output.shape[1:]))
        return self


class _Thresholded(Metric):
    """A metric that reads an output above a threshold as a yes.

    Unless one is given, the threshold is the even chance: 0.5, or 0 if the model gives logits.
    """

    threshold: float | None

    def answers(self, y_true: TensorLike, y_pred: TensorLike) -> tuple[Tensor, Tensor]:
        """Where the label says yes, and where the output does."""
        y, a = paired(y_true, y_pred)
        threshold = self.threshold
        if threshold is None:
            threshold = 0.5
            if not ops.is_tracing() and np.asarray(a).min(initial=0) < 0:
                raise ValueError(
                    f"The metric {self.name!r} was given negative outputs, so they are not "
                    "probabilities, and the usual threshold of 0.5 may be wrong.\n"
                    f"For logits, pass sigmoid(z), or make {type(self).__name__} with a "
                    "threshold of 0."
                )
        return y > 0.5, a > threshold

    def suited_to(self, loss: Loss, output: Tensor, targets: NDArray[Any] | None) -> Metric:
        if targets is not None and not isinstance(loss, BinaryCrossentropy):
            if targets.size != len(targets) * math.prod(output.shape[1:]):
                raise ValueError(
                    f"The metric {self.name!r} needs a 0 or 1 for each output, but y has shape "
                    f"{targets.shape} and the output has {output.shape[-1]} units.\n"
                    'For class numbers, use metrics=["accuracy"].'
                )
            if not labels.are_zeros_and_ones(targets):
                raise _not_classes(self.name, targets, "labels of 0 and 1")
        logits = gives_logits(output, loss)
        if self.threshold is not None:
            if self.threshold == (0.5 if logits else 0):
                warn(
                    f"The metric {self.name!r} has a threshold of {self.threshold:g}, but the "
                    f"model gives {'logits' if logits else 'probabilities'}, whose even chance is "
                    f"{0 if logits else 0.5}.\nLeave the threshold out, and it is chosen for you."
                )
            return self
        if logits and isinstance(loss, CategoricalCrossentropy):
            raise ValueError(
                f"The metric {self.name!r} needs probabilities, but the output holds the logits "
                'of a softmax.\nEnd with activation="softmax", and remove from_logits=True.'
            )
        return self.changed(threshold=0.0 if logits else 0.5)


def _threshold(value: float | None) -> float | None:
    return None if value is None else number("The threshold", value, low=-math.inf)


class BinaryAccuracy(_Thresholded, MeanOverExamples):
    """How often an output is on the same side of `threshold` as its label of 0 or 1.

    In `compile`, the threshold is 0.5 for probabilities and 0 for logits, unless one is given.
    """

    def __init__(
        self,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        threshold: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name, dtype, **kwargs)
        self.threshold = _threshold(threshold)

    def scores(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        actual, predicted = self.answers(y_true, y_pred)
        return ops.cast(actual == predicted, y_pred.dtype)

    def get_config(self) -> dict[str, Any]:
        given = {} if self.threshold is None else {"threshold": self.threshold}
        return {**super().get_config(), **given}


class _ShareOfHits(_Thresholded):
    """The true positives, as a share of the examples that `among` picks."""

    def __init__(
        self,
        thresholds: float | None = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        reject_others(self, kwargs, top_k=None, class_id=None)
        super().__init__(name, dtype)
        self.threshold = _threshold(thresholds)

    def among(self, actual: Tensor, predicted: Tensor) -> Tensor:
        raise NotImplementedError

    def totals(
        self, y_true: TensorLike, y_pred: TensorLike, sample_weight: TensorLike | None = None
    ) -> Totals:
        y, a = same_dtype(y_true, y_pred)
        actual, predicted = self.answers(y, a)
        counted = actual & predicted, self.among(actual, predicted)
        return tuple(sum_and_count(ops.cast(each, a.dtype), sample_weight)[0] for each in counted)

    def from_totals(self, *totals: float) -> float:
        return ratio(*totals)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "thresholds": self.threshold}


class Precision(_ShareOfHits):
    """Of the examples that the model calls positive, the share that are.

    >>> Precision()([1, 0, 1], [0.9, 0.8, 0.1]).item()
    0.5
    """

    def among(self, actual: Tensor, predicted: Tensor) -> Tensor:
        return predicted


class Recall(_ShareOfHits):
    """Of the examples that are positive, the share that the model finds."""

    def among(self, actual: Tensor, predicted: Tensor) -> Tensor:
        return actual


class Accuracy(MeanOverExamples):
    """How often two labels are equal. For a model's outputs, use the name "accuracy" instead."""

    def scores(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        y, a = paired(y_true, y_pred)
        return ops.cast(y == a, a.dtype)

    def suited_to(self, loss: Loss, output: Tensor, targets: NDArray[Any] | None) -> Metric:
        raise ValueError(
            "Accuracy() counts outputs that equal their label exactly, which a probability almost "
            'never does.\nUse metrics=["accuracy"], which first turns each output into a class.'
        )


class AnyAccuracy(Accuracy):
    """What the name "accuracy" stands for, until the output and the labels show which is meant."""

    def suited_to(self, loss: Loss, output: Tensor, targets: NDArray[Any] | None) -> Metric:
        return self._kind(loss, output, targets)(name=self.name).suited_to(loss, output, targets)

    def _kind(self, loss: Loss, output: Tensor, targets: NDArray[Any] | None) -> type[Metric]:
        if output.ndim < 2 or output.shape[-1] == 1:
            return BinaryAccuracy
        if isinstance(loss, SparseCategoricalCrossentropy):
            return SparseCategoricalAccuracy
        if targets is None or isinstance(loss, CategoricalCrossentropy):
            return CategoricalAccuracy
        if targets.shape[1:] != output.shape[1:]:
            return SparseCategoricalAccuracy
        # Several sigmoids are one-vs-all if each row has one class, else separate questions.
        return CategoricalAccuracy if labels.are_distributions(targets) else BinaryAccuracy
