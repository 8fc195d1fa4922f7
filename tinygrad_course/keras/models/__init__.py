"""Models: layers joined together, which can be trained and saved."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tinygrad_course.keras.models.graph import Graph
from tinygrad_course.keras.models.model import FilePath, Model, unbuilt_copy
from tinygrad_course.keras.models.sequential import Sequential
from tinygrad_course.keras.unsupported import refusing_other_names

__all__ = ["Graph", "Model", "Sequential", "clone_model", "load_model", "save_model"]


def clone_model(model: Model) -> Model:
    """A model of the same structure, with fresh weights and not compiled."""
    return unbuilt_copy(model)


def save_model(
    model: Model, filepath: FilePath, overwrite: bool = True, include_optimizer: bool = True
) -> None:
    """The same as `model.save(filepath)`."""
    model.save(filepath, overwrite, include_optimizer)


def load_model(
    filepath: FilePath,
    custom_objects: dict[str, Any] | None = None,
    compile: bool = True,
    safe_mode: bool = True,
) -> Model:
    """Read a model from a `.keras` or `.h5` file. See `keras.saving.load_model`."""
    from tinygrad_course.keras import saving

    return saving.load_model(filepath, custom_objects, compile, safe_mode)


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
