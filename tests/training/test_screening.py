"""A long `predict` looks for NaN batch by batch, and must miss none that a search would find."""

import numpy as np
import pytest

import tinygrad_course as tg
from tests.training.helpers import BACKENDS, OPTIONS
from tinygrad_course.keras import layers
from tinygrad_course.keras.checks import arrays

ROWS, FEATURES = 330, 70
X = np.random.default_rng(0).normal(size=(ROWS, FEATURES)).astype(np.float32)


class AlwaysDropping(layers.Dropout):
    def call(self, inputs, training=None):
        return super().call(inputs, training=True)


# Each of these hides a bad entry from the model's output.
FIRST_LAYERS = {
    "narrow": lambda: [tg.Dense(5, "tanh")],
    "one unit": lambda: [tg.Dense(1, "sigmoid")],
    "zero weights": lambda: [tg.Dense(20, "relu", kernel_initializer="zeros")],
    "wide": lambda: [tg.Dense(80, "tanh")],
    "some columns": lambda: [layers.Lambda(lambda x: x[:, 1:9])],
    "with a state": lambda: [tg.Dense(5, "tanh"), AlwaysDropping(0.5)],
}


def used_once(backend, first):
    model = tg.Sequential([tg.Input((FEATURES,)), *first(), tg.Dense(2)])
    model.compile("sgd", "mse", **OPTIONS[backend])
    model.predict(X)
    return model


@pytest.mark.parametrize("backend", [*BACKENDS, "auto"])
@pytest.mark.parametrize("first", FIRST_LAYERS.values(), ids=FIRST_LAYERS)
@pytest.mark.parametrize("order", "CF")
def test_a_bad_entry_is_named_wherever_it_is(backend, first, order):
    model = used_once(backend, first)
    for row, column in ((0, 0), (100, 40), (319, 69), (329, 69)):
        for value in (np.nan, np.inf, -np.inf):
            spoilt = X.copy(order)
            spoilt[row, column] = value
            with pytest.raises(ValueError, match=f"at row {row}, column {column},"):
                model.predict(spoilt)
    assert np.isfinite(model.predict(X)).all()


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_product_that_overflows_is_no_fault_of_the_data(backend):
    model = used_once(backend, lambda: [tg.Dense(5, "tanh", kernel_initializer="ones")])
    huge = np.full_like(X, 3e38)
    np.testing.assert_allclose(model.predict(huge), model.predict(abs(X) + 9), rtol=1e-5)


def test_users_code_never_sees_a_bad_entry():
    seen = []
    model = used_once("auto", lambda: [layers.Lambda(lambda x: seen.append(x.numpy()) or x)])
    with pytest.raises(ValueError, match="row 100"):
        model.predict(np.where(np.arange(ROWS)[:, None] == 100, np.nan, X))
    assert np.isfinite(np.concatenate(seen)).all()


@pytest.mark.parametrize("backend", BACKENDS)
def test_good_data_needs_no_pass_of_its_own(backend, monkeypatch):
    model = used_once(backend, FIRST_LAYERS["narrow"])
    expected = model.predict(X.tolist())
    monkeypatch.delattr(arrays, "first_non_finite")
    np.testing.assert_array_equal(model.predict(X), expected)
