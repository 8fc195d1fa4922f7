"""Every primitive against finite differences, to second order.

A case draws random settings for one primitive, and gives a function and the point to check it at.
"""

from functools import partial

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tinygrad_course as tg
from tests.autodiff.finite_differences import (
    broadcastable,
    check_to_second_order,
    seeds,
    shapes,
    spread,
)
from tinygrad_course.autodiff import PRIMITIVES, Primitive


def unary(op, draw, rng, positive=False, **params):
    return partial(op, **params), spread(rng, draw(shapes(min_side=0)), positive=positive)


def binary(op, draw, rng, positive=False):
    a, b = spread(rng, *draw(broadcastable(2)), positive=positive)
    form = draw(st.sampled_from(["both", "both", "number left", "number right"]))
    if form == "number left":
        return lambda x: op(1.8371, x), [b]
    if form == "number right":
        return lambda x: op(x, 1.8371), [a]
    return op, [a, b]


def power(op, draw, rng):
    if draw(st.booleans()):
        return binary(op, draw, rng, positive=True)
    exponent = draw(st.integers(-2, 3))  # a whole power of a negative number is fine too
    return lambda x: op(x, exponent), spread(rng, draw(shapes()))


def floor_divide(op, draw, rng):
    a, b = spread(rng, *draw(broadcastable(2)))
    assume(np.all(np.abs(a / b - np.round(a / b)) > 1e-3))
    return lambda a, b: op(a, b) * a, [a, b]


def where(op, draw, rng):
    mask_shape, *others = draw(broadcastable(3))
    return partial(op, tg.Tensor(rng.random(mask_shape) < 0.5)), spread(rng, *others)


def some_axes(draw, shape):
    return tuple(sorted(draw(st.sets(st.integers(0, len(shape) - 1))))) if shape else ()


def reduction(op, draw, rng):
    shape = draw(shapes())
    settings = {"axis": some_axes(draw, shape), "keepdims": draw(st.booleans())}
    return partial(op, **settings), spread(rng, shape)


def mean(op, draw, rng):
    averaged, arrays = reduction(op, draw, rng)
    return lambda x: averaged(x, 3), arrays


def softmax(op, draw, rng):
    shape = draw(shapes(min_dims=1))
    return partial(op, axis=some_axes(draw, shape)), spread(rng, shape)


def product(op, draw, rng):
    signature = "(m,k),(k,n)->(m,n)"
    drawn = draw(hnp.mutually_broadcastable_shapes(signature=signature, max_dims=2, max_side=3))
    return op, spread(rng, *drawn.input_shapes)


def reshape(op, draw, rng):
    shape = draw(shapes())
    return partial(op, shape=(*draw(st.permutations(shape))[1:], -1)), spread(rng, shape)


def transpose(op, draw, rng):
    shape = draw(shapes())
    return partial(op, axes=tuple(draw(st.permutations(range(len(shape)))))), spread(rng, shape)


def broadcast(op, draw, rng):
    shape, other = draw(broadcastable(2))
    return partial(op, shape=np.broadcast_shapes(shape, other)), spread(rng, shape)


def slicing(op, draw, rng):
    shape = draw(shapes())
    key = tuple(draw(st.slices(size)) for size in shape)
    if op.name == "slice":
        return partial(op, key=key), spread(rng, shape)
    return partial(op, key=key, shape=shape), spread(rng, np.empty(shape)[key].shape)


def picking(op, draw, rng):
    shape = draw(shapes(min_dims=1))
    index_shapes = draw(broadcastable(draw(st.integers(1, len(shape)))))
    arrays = [rng.integers(-n, n, size) for n, size in zip(shape, index_shapes, strict=False)]
    indices = [tg.Tensor(array) for array in arrays]
    if op.name == "take":
        return lambda x: op(x, *indices), spread(rng, shape)
    picked = np.empty(shape)[tuple(arrays)].shape
    return lambda rows: op(rows, *indices, shape=shape), spread(rng, picked)


def concatenate(op, draw, rng):
    shape = draw(shapes(min_dims=1))
    axis = draw(st.integers(0, len(shape) - 1))
    sizes = draw(st.lists(st.integers(0, 2), min_size=1, max_size=3))
    parts = [(*shape[:axis], size, *shape[axis + 1 :]) for size in sizes]
    return partial(op, axis=axis), spread(rng, *parts)


# These have no rule. Each scales its input, to show that its result is a constant to the gradient.


def comparison(op, draw, rng):
    return lambda a, b: op(a, b) * a * b, spread(rng, *draw(broadcastable(2)))


def logic(op, draw, rng):
    return lambda a, b: op(a > 0, b > 0) * a * b, spread(rng, *draw(broadcastable(2)))


def invert(op, draw, rng):
    return lambda x: op(x > 0) * x, spread(rng, draw(shapes()))


def argmax(op, draw, rng):
    shape = draw(shapes(min_dims=1))
    axis = (draw(st.integers(0, len(shape) - 1)),)
    return lambda x: op(x, axis=axis, keepdims=True) * x, spread(rng, shape)


def noise(op, draw, rng):
    shape = draw(shapes())
    key, positions = tg.Tensor(draw(seeds)), tg.Tensor(rng.integers(0, 1000, shape))
    return lambda x: op(key, positions) * x, spread(rng, shape)


def stop_gradient(op, draw, rng):
    # Finite differences see through it, so it is given a staircase. See also test_gradients.py.
    return lambda x: op(tg.floor(x)) * x, spread(rng, draw(shapes()))


CASES = {
    name: case
    for names, case in [
        ("negative identity exp square sin cos abs sign floor", unary),
        ("tanh sigmoid softplus relu", unary),
        ("log log1p sqrt", partial(unary, positive=True)),
        ("cast", partial(unary, dtype=np.dtype(np.longdouble))),
        ("chain add subtract multiply divide maximum minimum", binary),
        ("power", power),
        ("floor_divide mod", floor_divide),
        ("where", where),
        ("sum max min logsumexp", reduction),
        ("mean", mean),
        ("softmax log_softmax", softmax),
        ("matmul chain_matmul", product),
        ("reshape", reshape),
        ("transpose", transpose),
        ("broadcast", broadcast),
        ("slice unslice", slicing),
        ("take scatter", picking),
        ("concatenate", concatenate),
        ("greater greater_equal equal", comparison),
        ("bitwise_and bitwise_or", logic),
        ("invert", invert),
        ("argmax", argmax),
        ("noise", noise),
        ("stop_gradient", stop_gradient),
    ]
    for name in names.split()
}


def test_every_primitive_has_a_case():
    assert set(CASES) == set(PRIMITIVES)


@pytest.mark.parametrize("name", CASES)
@given(data=st.data(), seed=seeds)
def test_derivatives_match_finite_differences(name, data, seed):
    rng = np.random.default_rng(seed)
    check_to_second_order(*CASES[name](PRIMITIVES[name], data.draw, rng), rng)


@pytest.mark.parametrize("name", sorted(set(CASES) - {"cast"}))
@given(data=st.data(), seed=seeds)
def test_float32_gradients_are_float32_and_close(name, data, seed):
    f, point = CASES[name](PRIMITIVES[name], data.draw, np.random.default_rng(seed))
    gradient = tg.grad(lambda *args: tg.square(f(*args)).sum(), tuple(range(len(point))))
    narrow = gradient(*[array.astype(np.float32) for array in point])
    for found, expected in zip(narrow, gradient(*point), strict=True):
        assert found.dtype == np.float32
        np.testing.assert_allclose(found.numpy(), expected.numpy(), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    "rule",
    [
        lambda g, out, x: g * 2.001 * x,
        lambda g, out, x: g * 2 * tg.stop_gradient(x),  # right, but its own derivative is not
    ],
)
def test_the_check_catches_a_wrong_rule(rule):
    square = Primitive("square", "elementwise", np.square, [rule])
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        check_to_second_order(square, [np.array([1.0, 2.0])], np.random.default_rng(0))
