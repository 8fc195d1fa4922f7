"""Small helpers: one-hot labels, seeding, and a picture of a model."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tinygrad_course.autodiff import set_seed
from tinygrad_course.keras.backend import clear_session
from tinygrad_course.keras.unsupported import refusing_other_names

if TYPE_CHECKING:
    from tinygrad_course.keras.models import Model
    from tinygrad_course.visualize import Picture

__all__ = ["clear_session", "plot_model", "set_random_seed", "to_categorical"]


def to_categorical(
    x: ArrayLike, num_classes: int | None = None, dtype: DTypeLike = "float64"
) -> NDArray[Any]:
    """One-hot rows for the labels 0, 1, ..., `num_classes` - 1.

    >>> to_categorical([0, 2])
    array([[1., 0., 0.],
           [0., 0., 1.]])
    """
    from tinygrad_course.keras.checks import check_memory, read_array

    labels = read_array(x, "the labels") if np.ndim(x) else read_array([x], "the label")[0, ...]
    if labels.ndim > 1 and labels.shape[-1] == 1:
        labels = labels[..., 0]
    count = int(labels.max(initial=0)) + 1 if num_classes is None else num_classes
    wrong = (labels < 0) | (labels >= count) | (labels % 1 != 0)
    if wrong.any():
        raise ValueError(
            f"to_categorical found the label {labels[wrong][0]:g}, but {count} classes are "
            f"numbered 0 to {count - 1}.\n"
            "Number them from 0: classes, y = np.unique(y, return_inverse=True)"
        )
    check_memory("The one-hot labels", labels.size * count * np.dtype(dtype).itemsize)
    one_hot: NDArray[np.bool_] = labels[..., None] == np.arange(count)
    return one_hot.astype(dtype)


def set_random_seed(seed: int) -> None:
    """Seed this library, NumPy's global generator and Python's `random`, all at once."""
    import random

    set_seed(seed)
    np.random.seed(seed)
    random.seed(int(seed))


def plot_model(
    model: Model,
    to_file: str | os.PathLike[str] | None = "model.png",
    show_shapes: bool = True,
    *,
    show_layer_names: bool = True,
    show_layer_activations: bool = True,
) -> Picture:
    """Draw the model's structure, save it as `to_file` unless that is None, and return it."""
    from tinygrad_course.visualize import draw

    if not (show_shapes and show_layer_names and show_layer_activations):
        raise ValueError(
            "plot_model always shows shapes, names and activations; none can be hidden."
        )
    picture = draw(model)
    if to_file is not None:
        picture.save(to_file)
    return picture


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
