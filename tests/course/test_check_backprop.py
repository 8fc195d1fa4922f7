"""check_backprop, against a student's NumPy with each of the usual slips."""

import numpy as np
import pytest

import tinygrad_course as tg
from tests.course.zoo import BCE, ZOO, bits, chain, features, make, true_gradients
from tinygrad_course.keras.layers import Dense
from tinygrad_course.keras.regularizers import L2


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def problem(l2=0.05):
    sizes = {"first": 3, "second": 3, "last": 2}
    stack = [Dense(n, "sigmoid", kernel_regularizer=L2(l2), name=k) for k, n in sizes.items()]
    model = chain(4, stack, BCE)
    model.set_weights([w + 0.2 for w in model.get_weights()])
    return model, features(5, 4), np.c_[bits(5), 1 - bits(5)]


def student(model, X, Y, slip=None, at=None, l2=0.05):
    """Backpropagation by hand, in float64, with one slip in layer `at` or in every layer."""
    weights = [w.astype(float) for w in model.get_weights()]
    Ws, bs, A = weights[::2], weights[1::2], [X]
    for W, b in zip(Ws, bs, strict=True):
        A.append(sigmoid(A[-1] @ W + b))
    dZ = (A[-1] - Y) / (1 if slip == "outputs" else Y.shape[1]) * (-1 if slip == "sign" else 1)
    dZ, grads = dZ * (A[-1] * (1 - A[-1]) if slip == "extra g" else 1), []
    for i in reversed(range(len(Ws))):
        here, next_ = (slip if at in (None, j) else None for j in (i, i - 1))
        m = {"m": 1, "m twice": len(X) ** 2}.get(here, len(X))
        dW = (
            A[i].T @ dZ / m + {"no penalty": 0, "doubled": 4, "halved": 1}.get(here, 2) * l2 * Ws[i]
        )
        db = dZ.sum(axis=0) / m + (2 * l2 * bs[i] if here == "on bias" else 0)
        grads[:0] = [dW.T if here == "T" else dW, db]
        a = sigmoid(A[i]) if next_ == "g at a" else A[i]
        dZ = dZ @ (Ws[i] if next_ == "W" else Ws[i].T) * (1 if next_ == "g" else a * (1 - a))
    return grads


def test_right_gradients_pass():
    model, X, Y = problem()
    report = tg.check_backprop(model, X, Y, student(model, X, Y))
    assert report and report.ok and report.layer is None and report.slip is None
    assert "Every gradient is right" in str(report)


@pytest.mark.parametrize(
    ("slip", "at", "layer", "name"),
    [
        ("m", None, "last", "1/m forgotten"),
        ("m", 0, "first", "1/m forgotten"),
        ("m twice", 1, "second", "1/m once too often"),
        ("g", None, "second", "g′ forgotten"),
        ("g", 0, "first", "g′ forgotten"),
        ("g at a", None, "second", "g′ taken at a"),
        ("extra g", None, "last", "g′ once too often"),
        ("T", None, "last", "a transposed matrix"),
        ("T", 1, "second", "a transposed matrix"),
        ("W", 0, "first", "a transposed matrix on the way back"),
        ("sign", None, "last", "the wrong sign"),
        ("outputs", None, "last", "the mean over outputs forgotten"),
        ("no penalty", None, "last", "the penalty left out"),
        ("doubled", 0, "first", "the penalty doubled"),
        ("halved", 1, "second", "the penalty halved"),
        ("on bias", None, "last", "the penalty put on the bias"),
    ],
)
def test_a_slip_is_named(slip, at, layer, name):
    model, X, Y = problem()
    report = tg.check_backprop(model, X, Y, student(model, X, Y, slip, at))
    assert (report.ok, report.layer, report.slip) == (False, layer, name)
    assert f'"{layer}"' in str(report) and name in str(report)


def test_a_tiny_penalty_left_out_is_still_found():
    model, X, Y = problem(l2=1e-5)
    report = tg.check_backprop(model, X, Y, student(model, X, Y, "no penalty"))
    assert report.slip == "the penalty left out"


@pytest.mark.parametrize("spoil", [lambda g: g * 1.002, lambda g: np.nan, lambda g: 0])
def test_any_one_wrong_entry_fails_and_no_slip_is_guessed(spoil):
    model, X, Y = problem()
    for which in range(6):
        grads = student(model, X, Y)
        at = np.abs(grads[which]).argmax()
        grads[which].flat[at] = spoil(grads[which].flat[at])
        report = tg.check_backprop(model, X, Y, grads)
        assert (report.ok, report.layer, report.slip) == (
            False,
            model.layers[which // 2].name,
            None,
        )


def test_a_vanished_gradient_is_checked_at_its_own_scale():
    model = chain(2, [Dense(3, "sigmoid") for _ in range(15)] + [Dense(1, "sigmoid")], BCE)
    X, Y = features(3, 2), bits(3)[:, None]
    grads = student(model, X, Y, l2=0)
    assert np.abs(grads[0]).max() < 1e-8 and tg.check_backprop(model, X, Y, grads)
    assert not tg.check_backprop(model, X, Y, [0 * grads[0], *grads[1:]])


def test_a_small_feature_is_not_hidden_by_a_large_one():
    model = chain(2, [Dense(1)], "mse")
    X, y = features(4, 2) * [1e6, 1e-3], features(4, 1)
    dW, db = true_gradients(model, X, y)[1]
    assert not tg.check_backprop(model, X, y, [dW * [[1], [1.1]], db])


@pytest.mark.parametrize("seed", range(8))
def test_round_off_is_forgiven_where_the_fit_is_nearly_perfect(seed):
    tg.set_seed(seed)
    model = chain(3, [Dense(4, "sigmoid"), Dense(1, "sigmoid")], BCE)
    *hidden, W, b = model.get_weights()
    model.set_weights([*(8 * w for w in hidden), W, b + 10])
    X, Y = features(6, 3, seed), np.ones((6, 1))
    assert tg.check_backprop(model, X, Y, student(model, X, Y, l2=0))


@pytest.mark.parametrize("seed", range(8))
def test_float32_arithmetic_passes_against_a_float64_model(seed):
    theta = np.r_[9, np.random.default_rng(seed).normal(size=3)][None]
    model, X, Y = tg.course.from_thetas([theta]), features(4, 3, seed), np.ones((4, 1))
    X32, W, b = (x.astype("float32") for x in (X, *model.get_weights()))
    dZ = sigmoid(X32 @ W + b) - 1
    assert tg.check_backprop(model, X, Y, [X32.T @ dZ / 4, dZ.mean(axis=0)], loss=BCE)


def near_the_minimum(offset):
    """A linear fit whose gradient is what is left of large terms that cancel."""
    X, y = features(20, 2), features(20, 1, 1)
    ones = np.c_[np.ones(20), X]
    theta = np.linalg.lstsq(ones, y)[0].T + offset
    model = tg.course.from_thetas([theta], activation="linear")
    model.compile(loss="mse")
    return model, X, y, 2 * (ones @ theta.T - y).T @ ones / 20


def test_a_gradient_near_the_minimum_is_checked_at_its_own_scale():
    model, X, y, D = near_the_minimum(1e-7)
    assert tg.check_backprop(model, X, y, [D], notation="theta")
    assert not tg.check_backprop(model, X, y, [1.01 * D], notation="theta")


def test_no_slip_is_guessed_where_the_gradient_is_only_round_off():
    model, X, y, D = near_the_minimum(0)
    report = tg.check_backprop(model, X, y, [D + 1e-11], notation="theta")
    assert not report and report.slip is None


@pytest.mark.parametrize("name", ZOO)
def test_every_kind_of_model(name):
    model, x, y, options = make(name)
    options.pop("training", None)
    found = iter(true_gradients(model, x, y, **options)[1])
    grads = [next(found) if weight.trainable else None for weight in model.weights]
    assert tg.check_backprop(model, x, y, grads, **options)
    last = max(i for i, gradient in enumerate(grads) if gradient is not None and gradient.any())
    grads[last] = 1.3 * grads[last]
    assert not tg.check_backprop(model, x, y, grads, **options)


def test_weights_that_are_not_trained_may_be_left_out():
    for name in ("normalised", "nested_and_frozen"):
        model, x, y, _ = make(name)
        with tg.GradientTape() as tape:
            J = model.compute_loss(x, y, model(x))
        assert tg.check_backprop(model, x, y, tape.gradient(J, model.trainable_variables))


def test_theta_matrices_and_their_unrolled_vector():
    model, X, Y, _ = make("octave")
    vector = tg.course.unroll(tg.course.to_thetas(model))
    right, bare = (tg.course.cost_function([2, 2, 3], X, Y, lam)(vector)[1] for lam in (3, 0))
    assert tg.check_backprop(model, X, Y, right, notation="theta")
    report = tg.check_backprop(model, X, Y, tg.course.reroll(bare, [2, 2, 3]), notation="theta")
    assert report.slip == "the penalty left out"


def test_rounded_numbers_need_a_tolerance():
    model, X, Y = problem()
    rounded = [gradient.round(5) for gradient in student(model, X, Y)]
    assert not tg.check_backprop(model, X, Y, rounded)
    assert tg.check_backprop(model, X, Y, rounded, tolerance=1e-2)


def test_shapes():
    model, X, Y = problem()
    grads = student(model, X, Y)
    assert tg.check_backprop(model, X, Y, [g[None] if g.ndim == 1 else g for g in grads])
    report = tg.check_backprop(model, X, Y, [*grads[:5], np.tile(grads[5], (5, 1))])
    assert not report and "shape (5, 2)" in str(report)
    for wrong, message in [(grads[:3], "6 weights"), ({}, "a dict"), ([None] * 6, "None")]:
        with pytest.raises(ValueError, match=message):
            tg.check_backprop(model, X, Y, wrong)


def test_nothing_passes_against_nan_weights():
    model, X, Y = problem()
    model.set_weights([np.nan * w for w in model.get_weights()])
    with pytest.raises(ValueError, match="not finite"):
        tg.check_backprop(model, X, Y, student(model, X, Y))
