"""`X.dot(w)` leaves the graph, and must not leave a gradient of the penalty alone."""

import numpy as np
import pytest

import tinygrad_course as tg

X = np.arange(6.0).reshape(3, 2)
ONES = np.ones(2)
CUT_OFF = {
    "the weight": lambda w: X.dot(w),
    "its transpose": lambda w: X.dot(w.reshape(1, 2).T),
    "a function of it": lambda w: X.dot(tg.exp(w)),
    "before another": lambda w: X.dot(w) + X.dot(tg.Variable(ONES)),
}


def by_tape(function, w):
    with tg.GradientTape() as tape:
        J = function(w)
    return tape.gradient(J, w)


@pytest.mark.parametrize("product", CUT_OFF.values(), ids=CUT_OFF)
@pytest.mark.parametrize(
    "differentiate", [lambda f, w: f(w).backward(), lambda f, w: tg.grad(f)(w), by_tape]
)
def test_a_gradient_through_it_is_refused(differentiate, product):
    w = tg.Variable([1.0, 2.0], name="theta")
    with pytest.raises(TypeError, match="to theta.\nWrite X @ w"):
        differentiate(lambda w: (w**2).sum() + (product(w) ** 2).sum(), w)
    (X @ w).sum().backward()
    assert w.grad.tolist() == [6, 9]


def test_a_gradient_that_does_not_need_it_is_given():
    other = tg.Variable(ONES)
    slope = by_tape(lambda w: (X @ w + X.dot(2 * other)).sum(), tg.Variable(ONES))
    assert slope.tolist() == [6, 9]


def test_the_error_names_the_line():
    def cost(w):
        return ONES.dot(tg.log(w)) + (w**2).sum()

    with pytest.raises(TypeError, match=f"line {cost.__code__.co_firstlineno + 1},"):
        cost(tg.Variable(ONES)).backward()


def test_a_loop_may_report_what_it_has_differentiated():
    w, reports = tg.Variable([1.0, 2.0]), []
    for _ in range(2):
        squares = w**2
        squares.sum().backward()
        w.assign_sub(w.grad / 4)
        reports.append(ONES.dot(squares))
    assert reports == [5, 1.25]


def test_looking_at_a_value_is_no_fault():
    w = tg.Variable([1.0, 2.0])
    assert X.dot(w).tolist() == [2, 8, 14]
    assert by_tape(lambda w: np.dot(X, w).sum(), w).tolist() == [6, 9]
    J = np.dot(X, w).sum() + np.asarray(w, float).sum() + np.array(w).sum()
    X.dot(w)
    J.backward()
    assert w.grad.tolist() == [6, 9]


USES = {
    "fit": lambda model, y: model.fit(X, y, verbose=0),
    "explain": lambda model, y: tg.explain(model, X, y),
    "draw": lambda model, y: tg.draw(model, X, y),
    "check_backprop": lambda model, y: tg.check_backprop(model, X, y, model.get_weights()),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
@pytest.mark.parametrize("options", [{}, {"run_eagerly": True}])
@pytest.mark.parametrize("regularizer", [None, "l2"])
def test_it_is_refused_in_a_layer(regularizer, options, use):
    class Mixing(tg.keras.layers.Layer):
        def build(self, input_shape):
            self.w = self.add_weight((2, 2), regularizer=regularizer)

        def call(self, inputs):
            return inputs @ np.eye(2, dtype=np.float32).dot(self.w.T)

    model = tg.Sequential([tg.Input((2,)), Mixing(), tg.Dense(1)])
    model.compile("sgd", "mse", **options)
    with pytest.raises(TypeError, match="Write X @ w"):
        use(model, X[:, 0])
