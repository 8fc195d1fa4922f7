"""The ways in which libraries of this kind go wrong, each in several forms."""

import gc
import weakref

import numpy as np
import pytest

import tinygrad_course as tg
from tinygrad_course import autodiff


def leaf(value, **kwargs):
    return tg.Tensor(value, requires_grad=True, **kwargs)


def by_backward(f, value):
    x = leaf(value)
    f(x).backward()
    return x.grad


def by_grad(f, value):
    return tg.grad(f)(value)


def by_tape(f, value):
    x = tg.Variable(value)
    with tg.GradientTape() as tape:
        result = f(x)
    return tape.gradient(result, x)


def with_a_graph(f, value):
    """The rules run on Tensors here, and on bare arrays above."""
    x = leaf(value)
    return autodiff.gradients(f(x), [x], record=True)[0]


@pytest.fixture(params=[by_backward, by_grad, by_tape, with_a_graph])
def slope(request):
    return lambda f, value: request.param(f, value).numpy()


def test_a_value_used_twice_gets_both_deltas(slope):
    def doubled(times):
        def f(a):
            for _ in range(times):
                a = a + a
            return a

        return f

    assert slope(doubled(2), 1.0) == 4
    assert slope(doubled(60), 1.0) == 2.0**60  # each node is visited once, not once per path


def test_backward_twice_gives_the_same_gradients():
    w = leaf(3.0)
    a = 2 + 3 * w
    J = a**2
    for _ in range(2):
        J.backward()
        assert (w.grad.item(), a.grad.item(), J.grad.item()) == (66, 22, 1)
    (a * 5).backward()
    assert w.grad.item() == 15


def test_backward_from_a_seed():
    x = leaf([1.0, 2.0])
    (x * x).backward([1, 10])
    assert x.grad.tolist() == [2, 40]


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda x: x[[0, 0, 1]].sum(), [2, 1]),
        (lambda x: x[[0, -2, -1]].sum(), [2, 1]),
        (lambda x: x[np.zeros((2, 2), int)].sum(), [4, 0]),
        (lambda x: x[None][[0, 0], [1, 1]].sum(), [0, 2]),
        (lambda x: x[0] + x[0] + x[:1].sum(), [3, 0]),
    ],
)
def test_a_repeated_index_counts_each_time(slope, f, expected):
    assert slope(f, [1.0, 2.0]).tolist() == expected


def test_each_gradient_has_its_inputs_shape():
    column, row = leaf(np.ones((4, 1))), leaf(np.arange(4.0)[None])
    (column * row).sum().backward()
    assert (column.grad.tolist(), row.grad.tolist()) == ([[6]] * 4, [[4] * 4])
    W, v = leaf(np.ones((2, 3))), leaf([1.0, 2.0, 3.0])
    (W @ v).sum().backward()
    assert (W.grad.tolist(), v.grad.tolist()) == ([[1, 2, 3]] * 2, [2, 2, 2])


def test_later_changes_by_the_caller_do_not_reach_the_graph():
    data, factor, indices, mask = (
        np.array([1.0, 2.0]),
        np.array([3.0, 4.0]),
        [0, 0],
        np.ones(2, bool),
    )
    x = leaf(data)
    J = tg.where(mask, x * x * factor, 0)[indices].sum()
    data[:], factor[:], indices[:], mask[:] = 0, 0, [1, 1], False
    x.numpy()[:] = 0
    np.asarray(x)[:] = 0
    J.backward()
    assert x.grad.tolist() == [12, 0]


def test_a_graph_keeps_the_values_that_a_variable_had():
    w = tg.Variable(3.0)
    J = w**3
    w.assign(10.0)
    J = J + w**2
    (first,) = autodiff.gradients(J, [w], record=True)
    assert (first.item(), autodiff.gradients(first, [w])[0].item()) == (27 + 20, 18 + 2)


@pytest.mark.parametrize(
    ("f", "value", "expected"),
    [
        (tg.max, [3.0, 3.0, 1.0], [0.5, 0.5, 0]),
        (tg.min, [1.0, 1.0, 1.0, 1.0], [0.25] * 4),
        (lambda x: x.max(axis=1).sum(), [[2.0, 2.0], [1.0, 3.0]], [[0.5, 0.5], [0, 1]]),
        (lambda x: tg.maximum(x, x), 2.0, 1),
        (lambda x: tg.minimum(x, x), 2.0, 1),
        (lambda x: tg.maximum(x, 2), 2.0, 0.5),
        (lambda x: tg.clip(x, 0, 1).sum(), [-1.0, 0.0, 1.0, 2.0], [0, 1, 1, 0]),
        (tg.relu, 0.0, 0),
        (tg.abs, 0.0, 0),
    ],
)
def test_ties_and_kinks(slope, f, value, expected):
    assert slope(f, value).tolist() == expected


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda x: x**0, 0),
        (lambda x: x**0.0, 0),
        (lambda x: x ** tg.Tensor(0), 0),
        (lambda x: (x ** np.arange(4)).sum(), 1),
        (lambda x: (x ** np.arange(4, dtype=np.uint8)).sum(), 1),
        (lambda x: 0.0 ** (x + 2), 0),
        (lambda x: tg.prod(x + np.array([0.0, 2.0, 3.0])), 6),
    ],
)
def test_powers_and_products_at_zero(slope, f, expected):
    assert slope(f, 0.0) == expected


def test_a_narrow_base_does_not_round_the_slope_of_its_exponent(slope):
    assert slope(lambda x: np.uint8(3) ** x, 2.0) == pytest.approx(9 * np.log(3), rel=1e-14)


@pytest.mark.parametrize(
    "spoilt",
    [
        lambda x: tg.sqrt(-x),
        lambda x: tg.log(x - 1) * (x - 1),
        lambda x: x / (x - 1),
        lambda x: (-x) ** 1.5,
        lambda x: tg.exp(1000 * x) - tg.exp(1000 * x),
        lambda x: tg.square(x * 1e200) * 0,
        lambda x: tg.tanh(tg.sigmoid(tg.sin(tg.sqrt(-x)))),
        lambda x: (tg.sqrt(-x).reshape(1, 1) @ x.reshape(1, 1)).sum(),
        lambda x: tg.softmax(tg.stack([x, tg.sqrt(-x)])).max(),
        lambda x: tg.logsumexp(tg.stack([x, tg.sqrt(-x)])),
    ],
)
def test_a_branch_not_taken_gives_no_nan_and_no_warning(slope, spoilt):
    def f(x):
        return tg.where(x >= 0, x**3, spoilt(x))

    assert slope(f, 1.0) == 3
    assert slope(tg.grad(f), 1.0) == 6


def test_a_nan_that_matters_is_not_hidden(slope):
    assert np.isnan(slope(tg.sqrt, -1.0))
    assert slope(tg.sqrt, 0.0) == np.inf


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda x: x * x, 2),
        (lambda x: x**2, 2),
        (lambda x: tg.square(tg.tanh(x)), 2),
        (lambda x: (tg.exp(x) - 1) ** 2, 2),
        (lambda x: (tg.sigmoid(x) - 0.5) ** 2, 0.125),
        (lambda x: ((x.reshape(1, 1) @ np.array([[3.0]])) ** 2).sum(), 18),
        (lambda x: -tg.cos(x), 1),
    ],
)
def test_second_derivatives_at_a_minimum(slope, f, expected):
    assert slope(tg.grad(f), 0.0) == expected


@pytest.mark.parametrize("value", [3, np.int32(3), np.array(3, np.uint8)])
def test_integers_are_differentiated_as_floats(slope, value):
    assert slope(lambda x: x**2, value) == 6.0
    assert slope(lambda x: x / 2, value) == 0.5


@pytest.mark.parametrize("left", [np.array([2, 3]), [2, 3], (2.0, 3.0)])
def test_an_array_on_the_left_is_differentiated(slope, left):
    assert slope(lambda t: (left * t).sum(), [1.0, 1.0]).tolist() == [2, 3]
    assert slope(lambda t: left @ t, [1.0, 1.0]).tolist() == [2, 3]
    assert slope(lambda t: (left / t).sum(), [1.0, 1.0]).tolist() == [-2, -3]


def test_stop_gradient_makes_a_constant(slope):
    assert slope(lambda x: x * tg.stop_gradient(x), 3.0) == 3
    assert slope(lambda x: x * x.detach() * x.astype(int), 3.5) == 10.5


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("z", "expected"), [(-1000, 0), (-100, 0), (0, 0.25), (1000, 0)])
def test_the_sigmoids_slope_is_finite(slope, dtype, z, expected):
    assert slope(tg.sigmoid, dtype(z)) == pytest.approx(expected, abs=1e-30)


def test_cross_entropy_from_logits_at_zero(slope):
    loss = tg.keras.losses.BinaryCrossentropy(from_logits=True)
    assert slope(lambda z: loss([[1.0]], z), [[0.0]]).item() == -0.5
    assert slope(lambda z: tg.softplus(z) - z, 0.0) == -0.5


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("z", "y", "delta"), [(30, 0, 1), (-30, 1, -1), (200, 0, 1)])
def test_a_saturated_sigmoid_still_learns(dtype, z, y, delta):
    logit = leaf([[z]], dtype=dtype)
    J = tg.keras.losses.BinaryCrossentropy()([[y]], tg.sigmoid(logit))
    J.backward()
    assert (J.item(), logit.grad.item()) == pytest.approx((abs(z), delta))


def test_the_logits_are_forgotten_once_they_change():
    z = tg.Variable(1.0)
    a = tg.sigmoid(z)
    assert autodiff.logits_of(a)[1] is z
    z.assign(5.0)
    assert autodiff.logits_of(a) is None


@pytest.fixture
def collector_off():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("step", [lambda x: x + 1.0, tg.sigmoid])
def test_a_chain_of_100_000_operations(collector_off, step):
    x = leaf(0.0)
    result = step(x)
    first = weakref.ref(result)
    for _ in range(99_999):
        result = step(result)
    result.backward()
    assert x.grad.item() == (0 if step is tg.sigmoid else 1)
    del result
    assert first() is None


@pytest.mark.parametrize("differentiate", [by_backward, by_grad, by_tape])
def test_the_graph_is_freed_at_once(collector_off, differentiate):
    nodes = []

    def f(x):
        a = tg.softmax(tg.stack([x, tg.sigmoid(x)])[[0, 1]]) + np.sort([1.0, 2.0])
        J = tg.log(a).mean()
        nodes.extend(weakref.ref(node) for node in autodiff.history(J) if node.op)
        return J

    gradient = differentiate(f, 1.0)
    assert gradient.item() != 0
    assert nodes
    assert all(node() is None for node in nodes)


def test_joining_thousands_of_parts():
    parts = [leaf(float(i)) for i in range(5000)]
    joined = tg.stack(parts)
    tg.square(joined).sum().backward()
    assert joined.tolist() == list(range(5000))
    assert [part.grad.item() for part in parts] == list(range(0, 10_000, 2))
    assert max(len(node.inputs) for node in autodiff.history(joined)) < 100  # or it takes n² steps
