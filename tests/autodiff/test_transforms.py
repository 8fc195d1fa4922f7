"""grad, GradientTape, no_grad and gradcheck."""

import math
import threading

import numpy as np
import pytest

import tinygrad_course as tg
from tinygrad_course import grad


def test_derivatives_of_any_order():
    f = tg.sin
    for expected in [math.cos(1), -math.sin(1), -math.cos(1), math.sin(1)]:
        f = grad(f)
        assert f(1.0).item() == pytest.approx(expected)


def test_nested_derivatives_are_not_confused():
    assert grad(lambda x: x * grad(lambda y: x + y)(1.0))(1.0).item() == 1
    assert grad(lambda x: x * grad(lambda y: x * y)(x))(2.0).item() == 4
    assert grad(lambda x: grad(lambda y: x * y * y)(x))(3.0).item() == 12


def test_one_tensor_given_as_two_arguments():
    x = tg.Variable(3.0)
    assert [g.item() for g in grad(lambda a, b: a * b * b, (0, 1))(x, x)] == [9, 18]
    assert x.grad is None


def test_gradients_have_the_form_of_their_arguments():
    def cost(p, scale=1):
        return scale * (p["W"][0] * p["W"][1]).sum() * p["b"]

    point = {"W": [np.ones(2), np.array([2.0, 3.0])], "b": 2.0, "unused": np.ones(1)}
    value, g = tg.value_and_grad(cost)(point, scale=10)
    assert (value.item(), g["b"].item(), g["unused"].tolist()) == (100, 50, [0])
    assert [part.tolist() for part in g["W"]] == [[40, 60], [20, 20]]


def test_a_gradient_has_a_graph_only_if_something_could_use_it():
    assert not grad(tg.exp)(1.0).requires_grad
    w = tg.Variable(2.0)
    grad(lambda x: w * w * x)(1.0).backward()
    assert w.grad.item() == 4


def test_a_constant_function_has_slope_zero():
    assert grad(lambda x: 1.0)(2.0).item() == 0
    assert grad(lambda x: x if x > 0 else 0.0)(-2.0).item() == 0
    assert grad(lambda x: 1.0 * np.argmax(x))([1.0, 2.0]).tolist() == [0, 0]
    assert grad(lambda x: x.numpy() ** 2)(2.0).item() == 0


@pytest.mark.parametrize(
    "f",
    [
        lambda w, b: math.exp(w[0]) + b,
        lambda w, b: (np.ones((3, 2)).dot(w) + b).sum(),
        lambda w, b: np.sum([w[0] * b, w[1]]),
        lambda w, b: np.c_[w, w].sum(),
        lambda w, b: grad(lambda x: x * float(w[0]))(b),
    ],
)
def test_leaving_the_graph_unawares_is_not_a_zero_gradient(f):
    with pytest.raises(TypeError, match=r"(?s)plain numbers.*X @ w for X.dot\(w\)"):
        grad(f, (0, 1))(np.ones(2), 1.0)


def test_looking_at_a_value_is_harmless():
    seen = []

    def f(x, unused):
        seen.append(float(x))
        return x * np.asarray(x)

    assert [g.item() for g in grad(f, (0, 1))(3.0, 1.0)] == [3, 0]
    assert seen == [3]


def test_no_grad_ends_with_its_block_even_after_an_error():
    w = tg.Variable(3.0)
    with pytest.raises(KeyError), tg.no_grad():
        assert not (w * w).requires_grad
        assert grad(grad(lambda x: x**3))(2.0).item() == 12
        raise KeyError
    assert (w * w).requires_grad


def test_no_grad_leaves_other_threads_alone():
    w, results = tg.Variable(3.0), []
    with tg.no_grad():
        thread = threading.Thread(target=lambda: results.append(w * w))
        thread.start()
        thread.join()
    assert results[0].requires_grad


def test_a_tape_gives_gradients_in_the_form_of_its_sources():
    w, unused, frozen = tg.Variable([1.0, 2.0]), tg.Variable(1.0), tg.Variable(5.0, trainable=False)
    with tg.GradientTape() as tape:
        y = w * w * frozen
    dw, *others = tape.gradient(y, [w, unused, frozen])
    assert (dw.tolist(), others) == ([10, 20], [None, None])
    assert tape.gradient(y, {"u": unused}, unconnected_gradients="zero")["u"].item() == 0
    assert tape.gradient(y, w, output_gradients=[1, 0]).tolist() == [10, 0]
    assert tape.gradient([y, 2 * y], w).tolist() == [30, 60]


def test_what_came_before_a_tape_is_a_constant():
    w = tg.Variable(3.0)
    before = w * w
    with tg.GradientTape() as tape:
        J = before * w
        with tape.stop_recording():
            paused = w * w
        J = J + paused
    assert tape.gradient(J, w).item() == 9


def test_a_tape_that_watches_nothing_by_itself():
    w, b = tg.Variable(3.0), tg.Variable(4.0)
    with tg.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(w)
        J = w * b
    dw, db = tape.gradient(J, [w, b])
    assert (dw.item(), db) == (4, None)


@pytest.mark.parametrize("outer_first", [True, False])
def test_nested_tapes_watch_one_tensor(outer_first):
    x = tg.Tensor(3.0)
    with tg.GradientTape() as outer:
        with tg.GradientTape() as inner:
            for tape in [outer, inner] if outer_first else [inner, outer]:
                tape.watch(x)
            y = x**3
        z = inner.gradient(y, x) * x
    assert outer.gradient(z, x).item() == 81
    assert not x.requires_grad


def test_a_tape_can_be_entered_again():
    x, tape = tg.Variable(3.0, trainable=False), tg.GradientTape()
    tape.watch(x)
    with tape:
        y = x * x
    assert not x.trainable
    with tape:
        y = y * x
    assert tape.gradient(y, x).item() == 27


def test_a_tape_inside_grad_and_the_reverse():
    def taped(x):
        with tg.GradientTape() as tape:
            y = x**3
        return tape.gradient(y, x)

    assert grad(taped)(3.0).item() == 18
    x = tg.Variable(3.0)
    with tg.GradientTape() as tape:
        slope = grad(lambda x: x**3)(x)
    assert tape.gradient(slope, x).item() == 18


def test_gradcheck_prints_two_columns_and_their_difference(capsys):
    check = tg.gradcheck(lambda W, b: tg.sigmoid(W * b).sum(), np.ones((2, 2), np.float32), 0.5)
    lines = capsys.readouterr().out.splitlines()
    assert check and check.relative_difference < 1e-9
    assert lines[0].split() == ["entry", "numerical", "backpropagation"]
    assert len(lines) == 7
    assert lines[-1].startswith("Relative difference")


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (tg.softmax, [1.0, 2.0]),
        (lambda x: x**3, 0.0),
        (lambda x: tg.sin(50 * x) - 50 * x, 0.0),
        (lambda x: tg.sin(x) ** 2 + tg.cos(x) ** 2 - 1, [0.3, 0.4]),
        (lambda x: 1e6 + x**2, 1.0),
        (tg.log, 1e-4),
    ],
)
def test_gradcheck_passes_right_gradients(f, x):
    assert tg.gradcheck(f, x, verbose=False).ok


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: x * tg.stop_gradient(x), 1.0),
        (lambda x: tg.stop_gradient(tg.softmax(x)) + 0 * x, [1.0, 2.0]),
        (lambda x: x + 1e-4 * tg.stop_gradient(x), 1.0),
        (lambda x: 1e6 * x[0] + x[1] * tg.stop_gradient(x[1]), [1.0, 0.5]),
        (tg.log, -1.0),
        (tg.sqrt, 0.0),
    ],
)
def test_gradcheck_fails_wrong_gradients(f, x):
    check = tg.gradcheck(f, x, verbose=False)
    assert not check
    assert "DO NOT agree" in repr(check)
