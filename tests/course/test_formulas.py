"""Formulas must read well, and must compute what backpropagation computes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinygrad_course as tg
from tinygrad_course.autodiff import gradients
from tinygrad_course.course.formulas import Reader, TooLong, derivative, entry, formula, symbol
from tinygrad_course.course.formulas.expression import apply, node
from tinygrad_course.course.numbers import number
from tinygrad_course.keras import losses


def weight(*shape, seed=0):
    return tg.Tensor(np.random.default_rng(seed).normal(size=shape), requires_grad=True)


def run(f, **symbols):
    space = {"np": np, **f.constants, **symbols}
    exec("\n".join(f.helpers.values()), space)
    return eval(f.code, space)


@pytest.mark.parametrize(
    ("function", "slope"),
    [
        (tg.sigmoid, "A * (1 − A)"),
        (tg.tanh, "1 − A²"),
        (tg.relu, "Z > 0"),
        (tg.softplus, "sigmoid(Z)"),
        (tg.exp, "A"),
        (lambda z: z**3 / 3, "Z²"),
        (lambda z: z * z, "2 · Z"),
        (lambda z: z - z, "0 · ones(2, 3)"),
        (lambda z: tg.where(z > 0, z, 0.2 * z), "(Z > 0) + 0.2 · (Z ≤ 0)"),
    ],
)
def test_slopes_read_as_in_the_lecture(function, slope):
    z = weight(2, 3)
    a = function(z)
    assert derivative(a, z, {z: "Z", a: "A"}).text == slope


@pytest.mark.parametrize(
    ("loss", "activation", "units", "rule"),
    [
        (losses.BinaryCrossentropy(), tg.sigmoid, 1, "(A − y) / m"),
        (losses.BinaryCrossentropy(), tg.sigmoid, 3, "(A − y) / (3m)"),
        (losses.CategoricalCrossentropy(), tg.softmax, 3, "(A − y) / m"),
        (losses.MeanSquaredError(), tg.sigmoid, 1, "2 · (A − y) * A * (1 − A) / m"),
    ],
)
def test_the_output_delta_cancels_as_in_the_lecture(loss, activation, units, rule):
    z, y = weight(4, units), tg.Tensor(np.eye(units)[[0] * 4])
    a = activation(z)
    assert derivative(loss(y, a), z, {z: "Z", a: "A", y: "y"}, examples=4).text == rule


@pytest.mark.parametrize(
    ("left", "right", "rules"),
    [
        ((2, 3), (3, 4), ["g @ b.T", "a.T @ g"]),
        ((2, 3), (3,), ["np.outer(g, b)", "a.T @ g"]),
        ((3,), (3, 4), ["g @ b.T", "np.outer(a, g)"]),
        ((3,), (3,), ["g * b", "g * a"]),
    ],
)
def test_products_of_vectors_show_no_reshaping(left, right, rules):
    a, b = weight(*left), weight(*right)
    names = {a: "a", b: "b"}
    assert formula(a @ b, names).code == "a @ b"
    assert [derivative(a @ b, x, names, "g").code for x in (a, b)] == rules


def test_a_rule_follows_the_table(monkeypatch):
    monkeypatch.setattr(tg.autodiff.primitives.tanh, "rules", [lambda g, out, z: 7 * g * z])
    z = weight(2)
    assert derivative(tg.tanh(z), z, {z: "z"}).text == "7z"


def test_a_formula_that_doubles_at_every_step_is_refused():
    z = x = weight()
    for _ in range(40):
        z = tg.sin(z) + z
    with pytest.raises(TooLong):
        formula(z, {x: "x"})


# Each takes and gives 3 × 3 matrices, with all manner of shapes in between.
STEPS = [
    lambda a, b: a + b,
    lambda a, b: a - (b - a),
    lambda a, b: -a * b,
    lambda a, b: a / (2 + b**2),
    lambda a, b: 2 * a / 3 - b / 3,
    lambda a, b: a @ b.T / 4,
    lambda a, b: a * (b @ a),
    lambda a, b: a + b @ a[0],
    lambda a, b: a * (a[1] @ b[:, 2]),
    lambda a, b: a[:, :1] @ b[:1],
    lambda a, b: a - b.mean(axis=0),
    lambda a, b: a * b.sum(axis=1, keepdims=True),
    lambda a, b: a + b.sum() + a.mean(axis=1),
    lambda a, b: a * b.max(axis=1),
    lambda a, b: tg.broadcast_to(a[0, 1], (3, 3)),
    lambda a, b: tg.sigmoid(a) * tg.tanh(b),
    lambda a, b: tg.relu(a) - tg.relu(b),
    lambda a, b: tg.softmax(a, axis=0) + tg.log_softmax(b),
    lambda a, b: tg.logsumexp(a, axis=1) * tg.softplus(b),
    lambda a, b: tg.where(a > 0, b, 0) - tg.where(b <= 0, 0.2 * a, b),
    lambda a, b: tg.clip(a, -0.5, 0.5) + tg.maximum(b, 0.1),
    lambda a, b: tg.sqrt(1 + tg.square(a)) ** -1.5 + 2 ** tg.cos(b),
    lambda a, b: tg.log(1 + abs(a)) * tg.exp(-(b**2)),
    lambda a, b: a[[0, 0, 2]] + b[::-1],
    lambda a, b: tg.concatenate([a[:1], b[1:]]),
    lambda a, b: tg.stack([a, b]).transpose(1, 2, 0).sum(axis=2),
    lambda a, b: a.reshape(9).reshape(3, 3, order="F") * b.T.T,
]
programs = st.lists(
    st.tuples(st.sampled_from(STEPS), st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=2
)


def check(program):
    x, w, seed = weight(3, 3, seed=1), weight(3, 3, seed=2), weight(3, 3, seed=3).numpy()
    made = [x, w]
    for step, i, j in program:
        made.append(step(made[-1 - i % len(made)], made[j % len(made)]))
    out, names = made[-1], {x: "x", w: "w"}
    values = {"x": x.numpy(), "w": w.numpy(), "g": seed}
    np.testing.assert_allclose(run(formula(out, names), **values), out.numpy(), atol=1e-9)
    for source in (x, w):
        for first in (None, seed):
            (expected,) = gradients(out, [source], first)
            expected = np.zeros((3, 3)) if expected is None else expected.numpy()
            g = None if first is None else symbol("g", (3, 3), seed)
            f = Reader(names).derivative(out, source, g)
            assert f.shape == (3, 3) and f.text
            np.testing.assert_allclose(run(f, **values), expected, atol=1e-9)
            if (one := entry(f, (2, 1))) is not None and "…" not in one.text:
                np.testing.assert_allclose(run(one), expected[2, 1], atol=1e-9)


@pytest.mark.parametrize("step", STEPS)
def test_the_code_of_each_step_gives_the_true_gradient(step):
    check([(step, 1, 1)])
    check([(step, 0, 1)])


@given(programs)
def test_the_code_of_random_programs_gives_the_true_gradient(program):
    check(program)


@given(st.floats(allow_nan=False, allow_infinity=False, width=32), st.integers(2, 6))
def test_a_written_number_is_right_to_its_digits(value, digits):
    read = float(number(value, digits).replace("−", "-"))
    assert read == pytest.approx(value, rel=0.5001 * 10 ** (1 - digits), abs=0)


def test_the_first_terms_of_a_long_sum_stand_for_the_rest():
    X = symbol("X", (1, 10), np.arange(1, 11)[None])
    product = apply("matmul", X, symbol("W", (10, 1), np.full((10, 1), 2)))
    assert entry(product, (0, 0)).worked == "1 × 2 + 2 × 2 + 3 × 2 + … 7 more"
    mean = node("mean", (X,), (1,), axis=(1,), keepdims=False)
    assert entry(mean, (0,)).worked == "(1 + 2 + 3 + … 7 more) / 10"
