"""Making the zoo's models with our library, and looking inside their files."""

import io
import json
import zipfile

import h5py
import numpy as np

import tinygrad_course.tensorflow as tf
from tests.saving import zoo
from tinygrad_course import keras


def ours(name, **options):
    return zoo.MODELS[name](keras, tf, **options)


def trained(name, **options):
    model = ours(name, **options)
    zoo.train(model, name)
    return model


def assert_same_weights(model, weights):
    for found, wanted in zip(model.get_weights(), weights, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


def edit(path, config=None, weights=None):
    """Rewrite a .keras file, after `config(dict)` and `weights(h5py.File)` have changed it."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    if config:
        description = json.loads(parts["config.json"])
        config(description)
        parts["config.json"] = json.dumps(description)
    if weights:
        buffer = io.BytesIO(parts["model.weights.h5"])
        with h5py.File(buffer, "r+") as file:
            weights(file)
        parts["model.weights.h5"] = buffer.getvalue()
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
