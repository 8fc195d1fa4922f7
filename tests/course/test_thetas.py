"""The Octave exercises, to the digits that the course prints."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import tinygrad_course as tg
from tinygrad_course.course import cost_function, from_thetas, reroll, to_thetas, unroll

DATA = Path(__file__).parents[3] / "shared" / "data"
SIZES = [400, 25, 10]


@pytest.fixture(scope="module")
def exercise():
    io = pytest.importorskip("scipy.io")
    if not (DATA / "ex4data1.mat").exists():
        pytest.skip("the course's data is not beside the checkout")
    data, weights = io.loadmat(DATA / "ex4data1.mat"), io.loadmat(DATA / "ex4weights.mat")
    y = data["y"].ravel().astype(int)
    return data["X"], y, np.eye(10)[y - 1], [weights["Theta1"], weights["Theta2"]]


def accuracy(thetas, X, y):
    return np.mean(from_thetas(thetas).predict(X).argmax(axis=1) + 1 == y)


def minimize(f, start, iterations, method="L-BFGS-B"):
    optimize = pytest.importorskip("scipy.optimize")
    options = {"maxiter": iterations}
    return optimize.minimize(f, start, jac=True, method=method, options=options).x


def small_problem(sizes=(3, 5, 3), m=5):
    rng = np.random.default_rng(0)
    thetas = [rng.normal(size=(b, a + 1)) for a, b in pairwise(sizes)]
    return thetas, rng.normal(size=(m, sizes[0])), np.eye(sizes[-1])[np.arange(m) % sizes[-1]]


def test_accuracy_of_the_given_weights(exercise):
    X, y, _, thetas = exercise
    assert accuracy(thetas, X, y) == pytest.approx(0.9752)


@pytest.mark.parametrize(("lam", "cost"), [(0, "0.287629"), (1, "0.383770"), (3, "0.576051")])
def test_cost_of_the_given_weights(exercise, lam, cost):
    X, _, Y, thetas = exercise
    assert f"{cost_function(SIZES, X, Y, lam)(unroll(thetas))[0]:.6f}" == cost


def test_fifty_iterations(exercise):
    X, y, Y, _ = exercise
    start = np.random.default_rng(0).uniform(-0.12, 0.12, 10285)
    found = minimize(cost_function(SIZES, X, Y, 1), start, 50, "CG")  # as the course's is
    assert accuracy(reroll(found, SIZES), X, y) == pytest.approx(0.953, abs=0.01)


def test_one_vs_all(exercise):
    X, y, Y, _ = exercise
    found = minimize(cost_function([400, 10], X, Y, 0.1), np.zeros(4010), 100)
    assert accuracy(reroll(found, [400, 10]), X, y) == pytest.approx(0.949, abs=0.01)


@pytest.mark.parametrize("lam", [0, 3])
@pytest.mark.parametrize("sizes", [(3, 5, 3), (2, 1), (2, 4, 3, 2)])
def test_gradient_check(sizes, lam):
    thetas, X, Y = small_problem(sizes)
    f, vector = cost_function(sizes, X, Y, lam), unroll(thetas) / 10
    steps = 1e-4 * np.eye(len(vector))
    numerical = np.array([(f(vector + step)[0] - f(vector - step)[0]) / 2e-4 for step in steps])
    gradient = f(vector)[1]
    assert np.linalg.norm(numerical - gradient) / np.linalg.norm(numerical + gradient) < 1e-9


def test_the_model_and_the_function_have_one_cost():
    thetas, X, Y = small_problem()
    model = from_thetas(thetas)
    model.compile(loss=tg.course.one_vs_all_loss)
    J, _ = cost_function([3, 5, 3], X, Y, 0)(unroll(thetas))
    assert model.evaluate(X, Y, verbose=0) == pytest.approx(J, rel=1e-12)


def test_a_saturated_output_has_a_finite_cost():
    J, gradient = cost_function([1, 1], [[1.0]], [0], 0)([0.0, 1000.0])
    assert (J, gradient.tolist()) == (1000, [1, 1])


def test_round_trips_are_exact():
    thetas, _, _ = small_problem()
    for again in (to_thetas(from_thetas(thetas)), reroll(unroll(thetas)[:, None], [3, 5, 3])):
        for found, theta in zip(again, thetas, strict=True):
            np.testing.assert_array_equal(found, theta)


def test_a_layer_with_no_bias_gets_zeros():
    model = tg.Sequential([tg.Input((2,)), tg.Dense(1, use_bias=False)])
    model.set_weights([[[2], [3]]])
    assert to_thetas(model)[0].tolist() == [[0, 2, 3]]


def test_mistakes_are_named():
    thetas, X, Y = small_problem()
    normalised = tg.Sequential([tg.Input((2,)), tg.keras.layers.BatchNormalization(), tg.Dense(1)])
    for call, message in [
        (lambda: from_thetas([theta.T for theta in thetas]), "needs 5 columns"),
        (lambda: from_thetas(thetas[0]), r"\[Theta\]"),
        (lambda: to_thetas(normalised), "batch_normalization.* no Θ holds"),
        (lambda: to_thetas(tg.Sequential([tg.Dense(1)])), "no Dense weights yet"),
        (lambda: reroll(np.zeros(5), [3, 5, 3]), "38 weights"),
        (lambda: reroll(np.zeros(38), [(5, 4), (3, 6)]), "count the units"),
        (lambda: cost_function([3, 5, 3], X, [1, 2, 3, 1, 2], 0), r"np.eye\(3\)"),
        (lambda: cost_function([3, 5, 3], np.c_[np.ones(5), X], Y, 0), "column of ones"),
        (lambda: cost_function([3, 5, 3], X, Y[:4], 0), "5 rows but Y has 4"),
        (lambda: cost_function([3, 5, 3], X * np.nan, Y, 0), "NaN"),
        (lambda: cost_function([3, 5, 3], X, Y, -1), "0 or more"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
