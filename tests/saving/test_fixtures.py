"""Files from Keras 2, from Keras 3 and from our earlier releases open, and resume as they did."""

from pathlib import Path

import numpy as np
import pytest

from tests.saving import zoo
from tests.saving.fixtures.make import FILES
from tests.saving.helpers import ours
from tinygrad_course.keras.models import load_model

FOLDER = Path(__file__).parent / "fixtures"
ALL = [(writer, file) for writer, files in FILES.items() for file in files]


def assert_predicts(model, writer, file, when=""):
    with np.load(FOLDER / writer / "expected.npz") as expected:
        found = zoo.predict(model, file.split(".")[0])
        np.testing.assert_allclose(found, expected[file + when], rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize(("writer", "file"), [each for each in ALL if "weights" not in each[1]])
def test_load_model(writer, file, tmp_path):
    model = load_model(FOLDER / writer / file)
    assert_predicts(model, writer, file)
    model.save(tmp_path / "again.keras")
    for each in model, load_model(tmp_path / "again.keras"):
        zoo.train(each, file.split(".")[0])
        assert_predicts(each, writer, file, " resumed")


@pytest.mark.parametrize(("writer", "file"), ALL)
def test_load_weights_into_the_same_model_built_here(writer, file):
    name = file.split(".")[0]
    model = ours(name)
    zoo.predict(model, name)
    model.load_weights(FOLDER / writer / file)
    assert_predicts(model, writer, file)
