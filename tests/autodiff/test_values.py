"""Each function, operator and form of index gives NumPy's value, shape and dtype."""

import operator

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tinygrad_course as tg
from tests.autodiff.finite_differences import (
    broadcastable,
    check_slopes,
    check_to_second_order,
    seeds,
    shapes,
    spread,
)

floats = st.sampled_from([np.float32, np.float64])


def assert_same(found, expected):
    assert isinstance(found, tg.Tensor)
    assert (found.shape, found.dtype) == (np.shape(expected), np.asarray(expected).dtype)
    tolerance = 1e-5 if found.dtype == np.float32 else 1e-12
    np.testing.assert_allclose(found.numpy(), expected, rtol=tolerance, atol=tolerance)


def any_axis(shape):
    if not shape:
        return st.none()
    return st.none() | st.integers(-len(shape), len(shape) - 1) | hnp.valid_tuple_axes(len(shape))


def logsumexp(z, axis=None, keepdims=False):
    return np.log(np.exp(z).sum(axis, keepdims=keepdims))


UNARY = {
    **{name: getattr(np, name) for name in ["exp", "square", "tanh", "sin", "cos", "abs"]},
    **{name: getattr(np, name) for name in ["sign", "floor", "log", "log1p", "sqrt"]},
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "softplus": lambda z: np.log1p(np.exp(z)),
    "relu": lambda z: z * (z > 0),
    "stop_gradient": lambda z: z,
}


@pytest.mark.parametrize("name", UNARY)
@given(shape=shapes(min_side=0), dtype=floats, seed=seeds)
def test_functions_of_each_entry(name, shape, dtype, seed):
    positive = name in ("log", "log1p", "sqrt")
    x = spread(np.random.default_rng(seed), shape, positive=positive)[0].astype(dtype)
    assert_same(getattr(tg, name)(x), UNARY[name](x))


@pytest.mark.parametrize(
    "name",
    ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt", "le", "gt", "ge", "eq", "ne"],
)
@given(pair=broadcastable(2), dtypes=st.tuples(floats, floats | st.just(np.int64)), seed=seeds)
def test_operators_with_tensors_arrays_and_numbers(name, pair, dtypes, seed):
    apply, rng = getattr(operator, name), np.random.default_rng(seed)
    a, b = (rng.integers(1, 4, shape).astype(t) for shape, t in zip(pair, dtypes, strict=True))
    assume(name != "pow" or b.ndim)  # NumPy 2.0 promotes differently for a scalar exponent
    for left, right in [(tg.Tensor(a), tg.Tensor(b)), (tg.Tensor(a), b), (a, tg.Tensor(b))]:
        assert_same(apply(left, right), apply(a, b))
    assert_same(apply(tg.Tensor(a), 2.5), apply(a, 2.5))
    assert_same(apply(2, tg.Tensor(a)), apply(2, a))


@given(three=broadcastable(3), seed=seeds)
def test_choices(three, seed):
    a, b, c = spread(np.random.default_rng(seed), *three)
    assert_same(tg.maximum(a, b), np.maximum(a, b))
    assert_same(tg.minimum(a, 0.5), np.minimum(a, 0.5))
    assert_same(tg.where(c > 0, a, b), np.where(c > 0, a, b))
    assert_same(tg.clip(a, b, c), np.clip(a, b, c))
    assert_same(tg.clip(a, None, 1), np.clip(a, None, 1))
    assert_same((tg.Tensor(a) > 0) & ~(tg.Tensor(b) > 0) | (c > 0), (a > 0) & ~(b > 0) | (c > 0))


@pytest.mark.parametrize("name", ["sum", "mean", "max", "min", "var", "std", "prod", "logsumexp"])
@given(data=st.data(), shape=shapes(), keepdims=st.booleans(), dtype=floats, seed=seeds)
def test_reductions(name, data, shape, keepdims, dtype, seed):
    axis, rng = data.draw(any_axis(shape)), np.random.default_rng(seed)
    (x,) = spread(rng, shape)
    ours, theirs = getattr(tg, name), getattr(np, name, logsumexp)
    typed = x.astype(dtype)
    assert_same(ours(typed, axis, keepdims=keepdims), theirs(typed, axis, keepdims=keepdims))
    if name != "std" or np.var(x, axis).all():  # the deviation of one number is a kink
        check_to_second_order(lambda x: ours(x, axis, keepdims=keepdims), [x], rng)


@pytest.mark.parametrize("name", ["sum", "mean", "max", "min", "var", "std", "argmax"])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_methods(name, axis):
    x = np.array([[3.0, 1.0, 4.0], [1.0, 5.0, 9.0]])
    found = getattr(tg.Tensor(x), name)(axis=axis, keepdims=True)
    assert_same(found, getattr(x, name)(axis=axis, keepdims=True))


def test_variance_with_degrees_of_freedom():
    assert_same(tg.var([1.0, 2.0, 6.0], ddof=1), 7.0)
    assert_same(tg.std([1.0, 2.0, 6.0], ddof=1), np.sqrt(7))
    assert_same(tg.var([1.0, 2.0], ddof=3), np.inf)  # never negative


@pytest.mark.parametrize("name", ["sum", "mean", "var", "prod", "max"])
@pytest.mark.parametrize("x", [np.array([200, 250], np.uint8), np.array([True, True, False])])
def test_reductions_of_small_integers_do_not_overflow(name, x):
    assert getattr(tg, name)(x).item() == pytest.approx(getattr(np, name)(x))


def test_mean_of_large_integers():
    assert tg.mean([2**62, 2**62]).item() == 2.0**62


@given(data=st.data(), shape=shapes(min_dims=1), seed=seeds)
def test_softmax_and_its_log(data, shape, seed):
    axis, rng = data.draw(any_axis(shape)), np.random.default_rng(seed)
    (z,) = spread(rng, shape)
    expected = z - logsumexp(z, axis, keepdims=True)
    assert_same(tg.log_softmax(z, axis), expected)
    assert_same(tg.softmax(z, axis), np.exp(expected))
    check_to_second_order(lambda z: tg.log_softmax(z, axis), [z], rng)


def test_extreme_logits():
    assert_same(tg.softmax([1e30, 1e30, -np.inf]), [0.5, 0.5, 0.0])
    assert_same(tg.log_softmax([1e30, 1e30]), np.log([0.5, 0.5]))
    assert_same(tg.log_softmax([0.0, -2000.0]), [0.0, -2000.0])
    assert_same(tg.logsumexp([[-np.inf, -np.inf], [np.inf, 0.0]], 1), [-np.inf, np.inf])
    assert_same(tg.softplus([-np.inf, -2000.0, 2000.0]), [0.0, 0.0, 2000.0])


@pytest.mark.parametrize("name", ["matmul", "dot"])
@given(
    drawn=hnp.mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=2, max_side=2),
    seed=seeds,
)
def test_products_of_vectors_matrices_and_stacks(name, drawn, seed):
    rng = np.random.default_rng(seed)
    a, b = spread(rng, *drawn.input_shapes)
    expected = a @ b if name == "matmul" else np.tensordot(a, b, (-1, max(b.ndim - 2, 0)))
    assert_same(getattr(tg, name)(a, b), expected)
    check_to_second_order(getattr(tg, name), [a, b], rng)


@pytest.mark.parametrize(
    "move",
    [
        lambda lib, x: lib.reshape(x, (4, -1)),
        lambda lib, x: lib.reshape(x, (2, 6), order="F"),
        lambda lib, x: lib.transpose(x),
        lambda lib, x: lib.transpose(x, (1, -1, 0, 2)),
        lambda lib, x: lib.swapaxes(x, 0, -2),
        lambda lib, x: lib.squeeze(x),
        lambda lib, x: lib.squeeze(x, 1),
        lambda lib, x: lib.expand_dims(x, (0, -1)),
        lambda lib, x: lib.broadcast_to(x, (2, 2, 4, 3, 2)),
        lambda lib, x: lib.concatenate([x, 2 * x[..., :1]], -1),
        lambda lib, x: lib.concatenate([x, np.ones(2)], None),
        lambda lib, x: lib.stack([x, x * x], -2),
        lambda lib, x: lib.stack(list(x)),
        lambda lib, x: lib.dot(x, 2.0),
        lambda lib, x: x.T,
        lambda lib, x: x.mT,
        lambda lib, x: x.transpose(1, 0, 3, 2),
        lambda lib, x: x.reshape(3, 4),
        lambda lib, x: x.flatten("F"),
    ],
)
def test_rearrangements(move):
    rng = np.random.default_rng(0)
    (x,) = spread(rng, (2, 1, 3, 2))
    assert_same(move(tg, tg.Tensor(x)), move(np, x))
    check_to_second_order(lambda x: move(tg, x), [x], rng)


def check_index(shape, key, seed):
    rng = np.random.default_rng(seed)
    (x,) = spread(rng, shape)
    assert_same(tg.Tensor(x)[key], x[key])
    check_slopes(lambda x: x[key], [x], rng)


@given(data=st.data(), shape=shapes(min_side=0), seed=seeds)
def test_integers_slices_ellipsis_and_new_axes(data, shape, seed):
    check_index(shape, data.draw(hnp.basic_indices(shape, allow_newaxis=True)), seed)


@pytest.mark.parametrize("round", range(4))
@given(data=st.data(), shape=shapes(min_dims=1, max_dims=4), seed=seeds)
def test_arrays_of_indices_mixed_with_the_rest(round, data, shape, seed):
    rng = np.random.default_rng([round, seed])
    key = []
    for size in shape:
        forms = [
            int(rng.integers(-size, size)),
            data.draw(st.slices(size)),
            slice(None),
            rng.integers(-size, size, 2).tolist(),
            rng.integers(-size, size, (3, 1)),
            np.arange(size) == rng.integers(size),
        ]
        key.append(forms[rng.integers(len(forms))])
    start = rng.integers(len(key) + 1)
    if rng.random() < 0.4:
        key[start : start + rng.integers(3)] = [...]
    if rng.random() < 0.4:
        key.insert(rng.integers(len(key) + 1), None)
    check_index(shape, tuple(key), seed)


@pytest.mark.parametrize(
    "key",
    [
        np.eye(2, 3, dtype=bool),
        (..., np.eye(3, 2, dtype=bool)),
        (np.eye(2, 3, dtype=bool), 1),
        np.zeros(2, bool),
        [],
        range(2),
        np.uint8(1),
        np.array(1),
        np.array([1, 1], np.uint8),
    ],
)
def test_masks_and_unusual_indices(key):
    check_index((2, 3, 2), key, 0)


def test_tensors_as_indices():
    x = tg.Tensor([5.0, -6.0, 7.0])
    assert_same(x[x > 0], [5.0, 7.0])
    assert_same(x[x.argmax()], 7.0)
    assert_same(x[: tg.Tensor(1)], [5.0])
    assert ["a", "b"][tg.Tensor(1)] == "b"


@pytest.mark.parametrize("function", [tg.std, np.linalg.norm])
def test_a_length_of_zero_has_slope_zero(function):
    assert tg.grad(function)(np.zeros(3)).tolist() == [0, 0, 0]


def test_a_float16_mean_does_not_overflow():
    assert tg.mean(np.full(100_000, 100, np.float16)).item() == 100


@pytest.mark.parametrize(("a", "b"), [(1e17, 3.0), (1.0, 0.1), (5.0, np.inf), (-7.5, 2.0), (7, -2)])
def test_a_remainder_is_exactly_python_s(a, b):
    assert (tg.Tensor(a) % b).item() == (a % tg.Tensor(b)).item() == a % b
