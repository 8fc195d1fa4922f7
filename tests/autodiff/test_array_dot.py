"""`X.dot(w)` leaves the graph, and must not leave a gradient of the penalty alone."""

import numpy as np
import pytest

import tinygrad_course as tg

X = np.arange(6.0).reshape(3, 2)


def cost(w):
    return (w**2).sum() + (X.dot(w) ** 2).sum()


def by_tape(function, w):
    with tg.GradientTape() as tape:
        J = function(w)
    return tape.gradient(J, w)


@pytest.mark.parametrize(
    "differentiate",
    [lambda w: cost(w).backward(), tg.grad(cost), lambda w: by_tape(cost, w)],
)
def test_a_gradient_through_it_is_refused(differentiate):
    with pytest.raises(TypeError, match="Write X @ w"):
        differentiate(tg.Variable([1.0, 2.0]))


def test_looking_at_a_value_is_no_fault():
    w = tg.Variable([1.0, 2.0])
    assert X.dot(w).tolist() == [2, 8, 14]
    assert by_tape(lambda w: np.dot(X, w).sum(), w).tolist() == [6, 9]
    J = np.dot(X, w).sum() + np.asarray(w, float).sum() + np.array(w).sum()
    X.dot(w)
    J.backward()
    assert w.grad.tolist() == [6, 9]


@pytest.mark.parametrize("options", [{}, {"run_eagerly": True}])
@pytest.mark.parametrize("regularizer", [None, "l2"])
def test_fit_refuses_it_in_a_layer(regularizer, options):
    class Mixing(tg.keras.layers.Layer):
        def build(self, input_shape):
            self.w = self.add_weight((2, 2), regularizer=regularizer)

        def call(self, inputs):
            return inputs @ np.eye(2, dtype=np.float32).dot(self.w)

    model = tg.Sequential([Mixing(), tg.Dense(1)])
    model.compile("sgd", "mse", **options)
    with pytest.raises(TypeError, match="Write X @ w"):
        model.fit(X, X[:, 0], verbose=0)
