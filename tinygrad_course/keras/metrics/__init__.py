"""Metrics: numbers that are reported during training, and do not steer it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from tinygrad_course.autodiff import Tensor
from tinygrad_course.keras import losses
from tinygrad_course.keras.component import lookup
from tinygrad_course.keras.losses import (
    MAE,
    MSE,
    binary_crossentropy,
    categorical_crossentropy,
    mae,
    mean_absolute_error,
    mean_squared_error,
    mse,
    sparse_categorical_crossentropy,
)
from tinygrad_course.keras.metrics.base import Mean, MeanMetricWrapper, Metric
from tinygrad_course.keras.metrics.classes import (
    Accuracy,
    AnyAccuracy,
    BinaryAccuracy,
    CategoricalAccuracy,
    Precision,
    Recall,
    SparseCategoricalAccuracy,
    binary_accuracy,
    categorical_accuracy,
    sparse_categorical_accuracy,
)
from tinygrad_course.keras.metrics.errors import (
    BinaryCrossentropy,
    CategoricalCrossentropy,
    MeanAbsoluteError,
    MeanAbsolutePercentageError,
    MeanSquaredError,
    RootMeanSquaredError,
    SparseCategoricalCrossentropy,
)
from tinygrad_course.keras.settings import refuse_class, snake_case
from tinygrad_course.keras.unsupported import refusing_other_names

__all__ = [
    "MAE",
    "MSE",
    "Accuracy",
    "BinaryAccuracy",
    "BinaryCrossentropy",
    "CategoricalAccuracy",
    "CategoricalCrossentropy",
    "Mean",
    "MeanAbsoluteError",
    "MeanAbsolutePercentageError",
    "MeanMetricWrapper",
    "MeanSquaredError",
    "Metric",
    "Precision",
    "Recall",
    "RootMeanSquaredError",
    "SparseCategoricalAccuracy",
    "SparseCategoricalCrossentropy",
    "binary_accuracy",
    "binary_crossentropy",
    "categorical_accuracy",
    "categorical_crossentropy",
    "get",
    "mae",
    "mean_absolute_error",
    "mean_squared_error",
    "mse",
    "resolve",
    "sparse_categorical_accuracy",
    "sparse_categorical_crossentropy",
]

_CLASS_OF: dict[Any, type[Metric]] = {
    binary_accuracy: BinaryAccuracy,
    categorical_accuracy: CategoricalAccuracy,
    sparse_categorical_accuracy: SparseCategoricalAccuracy,
    binary_crossentropy: BinaryCrossentropy,
    categorical_crossentropy: CategoricalCrossentropy,
    sparse_categorical_crossentropy: SparseCategoricalCrossentropy,
    mean_squared_error: MeanSquaredError,
    mean_absolute_error: MeanAbsoluteError,
}
_KINDS = [*_CLASS_OF.values(), RootMeanSquaredError, MeanAbsolutePercentageError, Precision, Recall]
_BY_NAME: dict[str, type[Metric]] = {
    **{snake_case(kind.__name__): kind for kind in _KINDS},
    **dict.fromkeys(["accuracy", "acc"], AnyAccuracy),
    "mse": MeanSquaredError,
    "mae": MeanAbsoluteError,
    "mape": MeanAbsolutePercentageError,
}


def get(identifier: Any) -> Metric:
    """The Metric for a name, a Loss or a function of `(y_true, y_pred)`, or the Metric itself.

    >>> get("mae")([0.0, 0.0], [1.0, 3.0]).item()
    2.0
    """
    refuse_class("metric", identifier)
    if isinstance(identifier, Metric):
        return identifier
    if isinstance(identifier, str):
        return lookup("metric", snake_case(identifier), _BY_NAME)(name=identifier)
    if isinstance(identifier, losses.Loss):
        return MeanMetricWrapper(identifier.call, name=identifier.name)
    if not callable(identifier):
        raise TypeError(
            f"The metric is {identifier!r}, but it must be a name, a Metric or a function.\n"
            'For example: metrics=["accuracy"].'
        )
    for function, kind in _CLASS_OF.items():
        if identifier is function:
            return kind()
    return MeanMetricWrapper(identifier)


def resolve(
    identifier: Any, loss: losses.Loss, output: Tensor, targets: NDArray[Any] | None = None
) -> Metric:
    """Like `get`, but suited to a model: "accuracy" picks its kind and its threshold.

    A metric that would mean nothing for this `output` and these `targets` is an error.
    """
    return get(identifier).suited_to(loss, output, targets)


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
