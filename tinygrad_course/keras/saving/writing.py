"""Saving: describe the model, prove that the description loads, and only then touch the disk."""

from __future__ import annotations

import inspect
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tinygrad_course.autodiff import seeded
from tinygrad_course.files import replacing
from tinygrad_course.keras.layers import Layer
from tinygrad_course.keras.models import Model
from tinygrad_course.keras.saving import archive, catalog, hdf5, limits, progress, weights
from tinygrad_course.keras.saving.describing import Describer, Json, is_sequential
from tinygrad_course.keras.saving.limits import FileError
from tinygrad_course.keras.saving.rebuilding import Builder

FilePath = str | os.PathLike[str]


def save_model(
    model: Model, filepath: FilePath, overwrite: bool = True, include_optimizer: bool = True
) -> None:
    """Write a model's layers, weights and training state to one file, which Keras 3 reads too.

    A model that could not be loaded again is an error now. A save that fails changes no file.

    Args:
        filepath: Ends in `.keras`, or in `.h5` for Keras's older format.
        overwrite: If False, a file that is there already is an error.
        include_optimizer: If False, leave out the loss, the metrics and the optimizer.

    >>> import tinygrad_course as tg
    >>> tg.Sequential([tg.Input((2,)), tg.Dense(3)]).save("model.keras")
    >>> tg.keras.models.load_model("model.keras").count_params()
    9
    """
    with _saving(filepath, overwrite) as path:
        old = path.endswith((".h5", ".hdf5")) and not path.endswith(".weights.h5")
        if not old and not path.endswith(".keras"):
            raise FileError(
                'The name must end in .keras or .h5: model.save("model.keras")\n'
                "For the weights alone, call save_weights with a name that ends in .weights.h5."
            )
        describer = Describer()
        description = describer.model(model, include_optimizer)
        text = json.dumps(description)
        _check_it_loads(model, text, describer.custom)
        if old:
            _write(path, _old_model(model, description, include_optimizer))
        else:
            _write(
                path, archive.pack(text, _hdf5(model, weights.lay_out(model), include_optimizer))
            )


def save_weights(model: Model, filepath: FilePath, overwrite: bool = True) -> None:
    """Write the weights and the training state, but not the layers, to a `.weights.h5` file.

    Any other name that ends in `.h5` gets the weights alone, in Keras 2's layout.
    """
    with _saving(filepath, overwrite) as path:
        if not path.endswith((".h5", ".hdf5")):
            raise FileError('The name must end in .weights.h5: save_weights("model.weights.h5")')
        model._require_built("has no weights to save")
        new = path.endswith(".weights.h5")
        contents = weights.lay_out(model) if new else weights.lay_out_old(model, "")
        _write(path, _hdf5(model, contents, with_training=new))


@contextmanager
def _saving(filepath: FilePath, overwrite: bool) -> Iterator[str]:
    path = os.fspath(filepath)
    if not overwrite and os.path.exists(path):
        raise FileExistsError(f"Cannot save {path}: it exists, and overwrite is False.")
    try:
        yield path
    except FileError as error:
        raise ValueError(f"Cannot save {path}. {error}") from error.__cause__


def _write(path: str, data: bytes) -> None:
    limits.check("bytes", len(data), limits.FILE_BYTES)
    with replacing(path) as draft:
        draft.write_bytes(data)


def _old_model(model: Model, description: Json, with_training: bool) -> bytes:
    """A whole model as one HDF5 file, with its description in attributes."""
    root = {"keras_version": archive.KERAS_VERSION, "backend": "tensorflow"}
    if training := description.pop("compile_config", None):
        training |= {"optimizer_config": training.pop("optimizer"), "loss_weights": None}
        if isinstance(model.loss, str):  # Keras cannot read a short name such as "mse" from here
            training["loss"] = model.loss_function.name
        root["training_config"] = json.dumps(training)
    if is_sequential(type(model)) and model.graph is not None:
        # Keras builds a Sequential from this format only if some layer is in the older style.
        del description["config"]["layers"][0]["module"]
    root["model_config"] = json.dumps(description)
    arrays, attributes = weights.lay_out_old(model, "model_weights")
    return _hdf5(model, (arrays, attributes | {"/": root}), with_training)


def _hdf5(model: Model, contents: hdf5.Contents, with_training: bool) -> bytes:
    """An HDF5 file of the weights in `contents`, and of how far training has come."""
    arrays, attributes = contents
    if with_training and model.optimizer is not None:
        more_arrays, more_attributes = progress.lay_out_optimizer(model)
        arrays, attributes = arrays | more_arrays, attributes | more_attributes
    notes = json.dumps(progress.take_notes(model, with_training))
    attributes.setdefault("/", {})[progress.NOTES] = notes
    limits.check("arrays and groups", len(arrays) + 2 * len(attributes), limits.ENTRIES)
    return hdf5.write(arrays, attributes)


def _check_it_loads(model: Model, text: str, custom: dict[str, Any]) -> None:
    """Build a twin from the description, as loading will, and compare the two."""
    advice = "Save the weights alone with save_weights, and build the model in code to load them."
    try:
        with seeded(0):  # the user's own random numbers go on as if nothing had been saved
            builder = Builder(custom, sum(weight.size for weight in model.weights))
            twin = builder.model(limits.parse_json(text), with_training=True)
    except Exception as error:
        raise FileError(f"It could not be loaded again: {error}\n{advice}") from error
    ours, theirs = weights.walk(model), weights.walk(twin)
    for path, layer in ours.items():
        if difference := _difference(layer, theirs.get(path)):
            raise FileError(
                f"{layer} could not be loaded again: {difference}.\nA layer of your own needs a "
                f"get_config that returns its constructor's arguments.\n{advice}"
            )


def _difference(layer: Layer, twin: Layer | None) -> str | None:
    if twin is None:
        return "nothing would make it" if layer.own_weights else None
    shapes = [[weight.shape for weight in weights.as_made(each)] for each in (layer, twin)]
    if shapes[0] != shapes[1]:
        return f"its weights have the shapes {shapes[0]}, and would have {shapes[1]}"
    if catalog.address(type(layer)) and not isinstance(layer, Model):
        settings, twins = layer.get_config(), twin.get_config()
    else:
        names = inspect.signature(type(layer).__init__).parameters
        settings, twins = ({n: vars(each).get(n) for n in names} for each in (layer, twin))
    for name, value in settings.items():
        plain = isinstance(value, (int, float, str, np.generic)) and value == value  # not NaN
        if plain and name not in ("name", "trainable") and value != twins.get(name):
            return f"its {name} is {value!r}, and would be {twins.get(name)!r}"
    return None
