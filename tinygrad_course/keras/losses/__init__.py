"""Losses: how wrong a prediction is, as one number that training makes smaller.

Each comes as a function, which gives one value per example, and as a class, which averages them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tinygrad_course.keras.component import lookup
from tinygrad_course.keras.losses.base import Loss, LossFunctionWrapper, Reduction
from tinygrad_course.keras.losses.cross_entropy import (
    BinaryCrossentropy,
    CategoricalCrossentropy,
    SparseCategoricalCrossentropy,
    binary_crossentropy,
    categorical_crossentropy,
    sparse_categorical_crossentropy,
)
from tinygrad_course.keras.losses.regression import (
    Huber,
    MeanAbsoluteError,
    MeanSquaredError,
    huber,
    mean_absolute_error,
    mean_squared_error,
)
from tinygrad_course.keras.settings import refuse_class
from tinygrad_course.keras.unsupported import refusing_other_names

__all__ = [
    "MAE",
    "MSE",
    "BinaryCrossentropy",
    "CategoricalCrossentropy",
    "Huber",
    "Loss",
    "LossFunctionWrapper",
    "MeanAbsoluteError",
    "MeanSquaredError",
    "Reduction",
    "SparseCategoricalCrossentropy",
    "binary_crossentropy",
    "categorical_crossentropy",
    "get",
    "huber",
    "mae",
    "mean_absolute_error",
    "mean_squared_error",
    "mse",
    "sparse_categorical_crossentropy",
]

MSE = mse = mean_squared_error
MAE = mae = mean_absolute_error

_CLASS_OF: dict[Any, type[Loss]] = {
    binary_crossentropy: BinaryCrossentropy,
    categorical_crossentropy: CategoricalCrossentropy,
    sparse_categorical_crossentropy: SparseCategoricalCrossentropy,
    mean_squared_error: MeanSquaredError,
    mean_absolute_error: MeanAbsoluteError,
    huber: Huber,
}
_BY_NAME: dict[str, type[Loss]] = {
    **{function.__name__: kind for function, kind in _CLASS_OF.items()},
    **{kind.__name__: kind for kind in _CLASS_OF.values()},
    **dict.fromkeys(["mse", "MSE"], MeanSquaredError),
    **dict.fromkeys(["mae", "MAE"], MeanAbsoluteError),
    "bce": BinaryCrossentropy,
    "huber_loss": Huber,
}


def get(identifier: Any) -> Loss:
    """The Loss for a name, for a function of `(y_true, y_pred)`, or the Loss itself.

    >>> type(get("mse")).__name__
    'MeanSquaredError'
    """
    refuse_class("loss", identifier)
    if isinstance(identifier, Loss):
        return identifier
    if isinstance(identifier, str):
        return lookup("loss", identifier, _BY_NAME)()
    if isinstance(identifier, (list, tuple)) and len(identifier) == 1:
        return get(identifier[0])
    if not callable(identifier):
        raise TypeError(
            f"The loss is {identifier!r}, but it must be one name, Loss or function.\n"
            'For example: model.compile(loss="mse").'
        )
    for function, kind in _CLASS_OF.items():
        if identifier is function:
            return kind()
    return LossFunctionWrapper(identifier)


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
