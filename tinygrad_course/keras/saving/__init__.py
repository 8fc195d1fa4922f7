"""Keras's files: `.keras`, `.weights.h5` and the older `.h5`.

`writing` and `reading` are the way in. Between a model and its JSON lie `describing` and
`rebuilding`; between a model and its arrays, `weights` and `progress`.
"""

from tinygrad_course.keras.saving.catalog import register_keras_serializable
from tinygrad_course.keras.saving.reading import load_model, load_weights
from tinygrad_course.keras.saving.writing import save_model, save_weights

__all__ = [
    "load_model",
    "load_weights",
    "register_keras_serializable",
    "save_model",
    "save_weights",
]
