"""Loading: trust nothing in the file, and change the model only when all of it has been read."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, BinaryIO

from tinygrad_course.autodiff import seeded
from tinygrad_course.keras.component import warn
from tinygrad_course.keras.models import Model
from tinygrad_course.keras.saving import archive, hdf5, keras2, limits, progress, weights
from tinygrad_course.keras.saving.hdf5 import Store
from tinygrad_course.keras.saving.limits import FileError
from tinygrad_course.keras.saving.rebuilding import Builder
from tinygrad_course.keras.saving.writing import FilePath


def load_model(
    filepath: FilePath,
    custom_objects: Mapping[str, Any] | None = None,
    compile: bool = True,
    safe_mode: bool = True,
) -> Model:
    """Read a model from a `.keras` or `.h5` file, ours or Keras's, ready to go on training.

    Args:
        custom_objects: Your own layers and functions that the model uses, by name.
        compile: If False, leave out the loss, the metrics and the optimizer.
        safe_mode: Changes nothing: code in a file is an error either way.
    """
    with _opened(filepath) as (description, store):
        notes = progress.read_notes(store)
        if description is None:
            raise FileError(
                "It describes no model. If it holds weights alone, build the model in code, then "
                "call model.load_weights on this file."
            )
        keras2.fill_in_width(description, store)
        # A seed from the file keeps dropout repeatable, and leaves the user's generator alone.
        with seeded(store.size):
            builder = Builder(custom_objects or {}, sum(map(math.prod, store.shapes.values())))
            model = builder.model(description, compile)
        progress.restore_settings(model, notes)
        for weight, value in _read_weights(model, store, notes, strict=True):
            if value.dtype.kind == "f" and value.dtype.itemsize > weight.dtype.itemsize:
                raise FileError(
                    f"Its weights are {value.dtype}, but a layer of your own made {weight.dtype} "
                    f'ones.\nFirst call keras.backend.set_floatx("{value.dtype}").'
                )
            weight.assign(value)
        changes = progress.noted_changes(model, notes, with_names=True)
        if model.optimizer is not None:
            resumed = progress.optimizer_changes(model, store, with_rate=True)
            if resumed is None:
                warn(
                    f"The optimizer's state in {filepath} does not fit the model's trainable "
                    "weights, so the optimizer starts afresh. The weights are loaded."
                )
            changes += resumed or []
        for change in changes:
            change()
        return model


def load_weights(model: Model, filepath: FilePath, skip_mismatch: bool = False) -> None:
    """Give a built model the weights in a `.weights.h5`, `.keras` or `.h5` file.

    If the model is compiled with the kind of optimizer that was saved, that gets its state too.
    A load that fails leaves the model as it was.

    Args:
        skip_mismatch: Let a layer whose shapes differ keep its weights, with a warning.

    >>> import tinygrad_course as tg
    >>> first, second = (tg.Sequential([tg.Input((2,)), tg.Dense(1)]) for _ in range(2))
    >>> first.save_weights("model.weights.h5")
    >>> second.load_weights("model.weights.h5")
    >>> first([[1.0, 2.0]]).item() == second([[1.0, 2.0]]).item()
    True
    """
    model._require_built("has no weights to load into")
    with _opened(filepath) as (_, store):
        notes = progress.read_notes(store)
        values = _read_weights(model, store, notes, strict=not skip_mismatch)
        changes: list[progress.Change] = [partial(weight.assign, value) for weight, value in values]
        whole = len(values) >= len(model.weights)
        changes += progress.noted_changes(model, notes, with_names=whole)
        if whole and model.optimizer and progress.has_same_optimizer(model, store, notes):
            # An optimizer that was only just made keeps the rate that the user chose for it.
            changes += progress.optimizer_changes(model, store, model.optimizer.built) or []
    for change in changes:
        change()


def _read_weights(model: Model, store: Store, notes: Any, strict: bool) -> list[tuple[Any, Any]]:
    if weights.is_old(store):
        return weights.read(store, weights.match_old(model, store), strict)
    return weights.read(store, weights.match(model, store, notes["layers"], strict), strict)


@contextmanager
def _opened(filepath: FilePath) -> Iterator[tuple[Any, Store]]:
    """A file's description, if it has one, and its arrays. Any fault is one kind of error."""
    path = os.fspath(filepath)
    if os.path.isdir(path):
        raise IsADirectoryError(
            f"Cannot load {path}: it is a folder, and TensorFlow's SavedModel is not supported.\n"
            'Save the model as one file: model.save("model.keras")'
        )
    with open(path, "rb") as file:
        try:
            description, arrays = _unpacked(file)
            with closing(Store(arrays)) as store:
                if description is None and (layers := store.json("model_config")):
                    description = layers | {"compile_config": store.json("training_config")}
                yield description, store
        except (ValueError, TypeError) as error:  # ours, or a layer's about one of its options
            raise ValueError(f"Cannot load {path}. {error}") from error
        except Warning:  # one that the caller has made an error
            raise
        except Exception as error:
            raise ValueError(
                f"Cannot load {path}. It is damaged, or not a model that Keras wrote "
                f"({type(error).__name__}: {error})."
            ) from error


def _unpacked(file: BinaryIO) -> tuple[Any, bytes]:
    """The format is told by the first bytes: Keras 2 wrote HDF5 under the name .keras too."""
    limits.check("bytes", os.fstat(file.fileno()).st_size, limits.FILE_BYTES)
    start = file.read(len(hdf5.SIGNATURE))
    if start == hdf5.SIGNATURE:
        file.seek(0)
        return None, file.read()
    if start.startswith(b"PK"):
        return archive.unpack(file)
    if hdf5.SIGNATURE.startswith(start) or start == b"P":
        raise FileError("It is empty or truncated.\nCopy or download it again.")
    raise FileError(f"It is not a Keras file, which is a zip or HDF5: it starts with {start!r}.")
