"""Small models and data sets that the tests of the gate share."""

import numpy as np

import tinygrad_course as tg

_rng = np.random.default_rng(0)
X = _rng.normal(size=(40, 3)).astype(np.float32)
BINARY = (X[:, 0] > 0).astype(int)
CLASSES = np.arange(40) % 4
ONE_HOT = np.eye(4)[CLASSES]
PRICES = 100 + 20 * X[:, 0]
BCE = "binary_crossentropy"
CCE = "categorical_crossentropy"
SPARSE = "sparse_categorical_crossentropy"


def network(units=1, activation=None, loss="mse", features=3, last=(), **options):
    """A compiled network with one hidden layer, whose weights are always the same."""
    tg.set_seed(0)
    start = [] if features is None else [tg.Input((features,))]
    layers = [tg.Dense(5, "tanh", name="hidden"), tg.Dense(units, activation, name="out")]
    model = tg.Sequential([*start, *layers, *last])
    model.compile(**{"optimizer": "adam", "loss": loss, **options})
    return model


def fit(model, x=X, y=PRICES, **options):
    return model.fit(x, y, **{"verbose": 0, **options})


def with_entry(array, index, value, dtype=np.float64):
    """A copy of the array with one entry changed."""
    changed = np.array(array, dtype=dtype)
    changed[index] = value
    return changed


def table(columns=("size", "age", "rooms"), values=X):
    import pytest

    return pytest.importorskip("pandas").DataFrame(values, columns=list(columns))


def assert_same_weights(model, weights):
    for found, wanted in zip(model.get_weights(), weights, strict=True):
        np.testing.assert_array_equal(found, wanted)
