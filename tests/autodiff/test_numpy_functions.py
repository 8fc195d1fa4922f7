"""NumPy's own functions, given Tensors."""

import numpy as np
import pytest

import tinygrad_course as tg
from tests.autodiff.finite_differences import check_to_second_order, spread
from tinygrad_course.autodiff.numpy_functions import OURS

ROW = np.array([0.25, 2.25, 2.5])
BINARY_UFUNCS = [f for f in OURS if isinstance(f, np.ufunc) and f.nin == 2]
CALLS = {
    **dict.fromkeys(BINARY_UFUNCS, lambda f, x: f(ROW + 0.0123, x)),
    **dict.fromkeys([np.bitwise_and, np.bitwise_or], lambda f, x: f(ROW > 1, x > 1)),
    np.invert: lambda f, x: f(x > 1),
    np.matmul: lambda f, x: f(ROW, x.T),
    np.dot: lambda f, x: f(x, ROW),
    np.outer: lambda f, x: f(ROW, x),
    np.where: lambda f, x: f(ROW > 1, x, -x),
    np.clip: lambda f, x: f(x, 0.55, 1.25),
    np.reshape: lambda f, x: f(x, (3, 2), order="F"),
    np.swapaxes: lambda f, x: f(x, 0, 1),
    np.expand_dims: lambda f, x: f(x, 1),
    np.broadcast_to: lambda f, x: f(x, (2, 2, 3)),
    np.tile: lambda f, x: f(x, (2, 1, 2)),
    np.append: lambda f, x: f(x, [ROW], axis=0),
    np.full_like: lambda f, x: f(x, 2.0),
    np.empty_like: lambda f, x: np.ones_like(f(x)),
    **dict.fromkeys(
        [np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack],
        lambda f, x: f([np.ones((2, 3)), x]),
    ),
}


@pytest.mark.parametrize("function", OURS, ids=lambda function: function.__name__)
def test_each_one_gives_numpys_value_and_the_right_derivatives(function):
    def call(x):
        return CALLS.get(function, lambda f, x: f(x))(function, x)

    rng = np.random.default_rng(0)
    (x,) = spread(rng, (2, 3), positive=True)
    found, expected = call(tg.Tensor(x)), call(x)
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(np.asarray(found), expected, rtol=1e-12)
    if isinstance(found, tg.Tensor):
        check_to_second_order(lambda x: 1.0 * call(x), [x], rng)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.linalg.norm(x, "fro"),
        lambda x: np.linalg.norm(x[0], 2),
        lambda x: np.linalg.norm(x, 1, axis=1, keepdims=True),
        lambda x: np.add.reduce(x),
        lambda x: np.maximum.reduce(x, axis=1, keepdims=True),
        lambda x: np.mean(x, axis=0),
        lambda x: np.logaddexp(0, x),
        lambda x: np.logaddexp(x, x),
        lambda x: x[0][np.argsort(x[1])],
    ],
)
def test_other_forms(f):
    rng = np.random.default_rng(0)
    (x,) = spread(rng, (2, 3))
    np.testing.assert_allclose(f(tg.Tensor(x)).numpy(), f(x), rtol=1e-12)
    check_to_second_order(f, [x], rng)


def test_logaddexp_of_infinities():
    assert np.logaddexp(tg.Tensor([-np.inf, np.inf]), -np.inf).tolist() == [-np.inf, np.inf]


@pytest.mark.parametrize(
    ("name", "f"),
    [
        ("np.cumsum", np.cumsum),
        ("np.arctan", np.arctan),
        ("np.median", np.median),
        ("np.multiply.accumulate", np.multiply.accumulate),
        ("np.linalg.norm", lambda x: np.linalg.norm(x, 2)),
        ("np.linalg.eigh", lambda x: np.linalg.eigh(x).eigenvalues),
        ("np.exp", lambda x: np.exp(x, dtype=np.float32)),
    ],
)
def test_one_with_no_rule_gives_its_value_but_no_gradient(name, f):
    values = np.array([[2.0, 1.0], [1.0, 3.0]])
    x = tg.Variable(values)
    np.testing.assert_array_equal(np.asarray(f(x)), f(values))
    with pytest.raises(TypeError, match=f"^{name}, as called here, has no derivative rule"):
        (f(x).sum() + x.sum()).backward()
    (tg.stop_gradient(f(x)).sum() + x.sum()).backward()
    assert x.grad.tolist() == [[1, 1], [1, 1]]


def test_questions_about_values_get_plain_answers():
    x = tg.Variable([1.0, 3.0])
    assert np.argmax(x) == 1
    assert np.allclose(x, [1, 3]) is True
    assert np.where(x > 2)[0].tolist() == [1]
    assert type(np.asarray(x)) is np.ndarray


def test_adding_into_an_array_keeps_the_graph():
    x, total = tg.Variable([1.0, 2.0]), np.zeros(2)
    total += x
    total += x
    total.sum().backward()
    assert x.grad.tolist() == [2, 2]


@pytest.mark.parametrize(
    "change",
    [
        lambda x: np.copyto(x, 2.0),
        lambda x: np.add.at(x, [0], 1),
        lambda x: np.exp(np.ones(1), out=x),
        lambda x: np.cumsum(np.ones(1), out=x),
    ],
)
def test_a_change_in_place_is_refused_not_lost(change):
    x = tg.Tensor([1.0])
    with pytest.raises(TypeError, match="in place"):
        change(x)
    assert x.tolist() == [1]


def test_a_series_on_the_left_is_differentiated():
    series = pytest.importorskip("pandas").Series([2.0, 3.0])
    assert tg.grad(lambda x: (series * x).sum())([1.0, 1.0]).tolist() == [2, 3]
