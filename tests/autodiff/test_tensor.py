"""Dtypes, Variables, copies and error messages."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_course as tg
from tinygrad_course import autodiff


@pytest.mark.parametrize(
    "f",
    [
        lambda x: 2.5 * x + 1 - x / 3.0,
        lambda x: x**2.0 + 2.0**x,
        lambda x: tg.maximum(0.0, x) + tg.clip(x, 0.0, 1.5) + tg.where(x > 1, 0.5, x),
        lambda x: x.mean() + x.var() + x.std(ddof=1),
        lambda x: tg.softplus(x) + tg.sigmoid(x) + tg.log_softmax(x) + tg.relu(x),
        lambda x: tg.stack([x[0], 2.0]),
        lambda x: np.log2(x) + np.logaddexp(0.0, x) + np.dot(2.0, x),
    ],
)
def test_python_numbers_never_widen_a_dtype(f):
    x = tg.Variable([1.0, 2.0], dtype="float32")
    result = f(x).sum()
    result.backward()
    assert result.dtype == x.grad.dtype == np.float32


def test_a_gradient_has_its_inputs_dtype_when_dtypes_mix():
    narrow, wide = tg.Variable(2.0, dtype="float32"), tg.Variable(3.0)
    J = narrow * wide
    J.backward()
    assert (J.dtype, narrow.grad.dtype, wide.grad.dtype) == (np.float64, np.float32, np.float64)


def test_default_dtypes():
    assert [tg.Tensor(x).dtype for x in (3.0, 3, True)] == [np.float64, np.int64, np.bool_]
    assert tg.Variable(3).dtype == tg.exp(np.uint8(3)).dtype == np.float64


def test_a_variable_can_be_asked_to_count():
    steps = tg.Variable(0, dtype="int32").assign_add(1)
    assert (steps.item(), steps.dtype, steps.trainable) == (1, np.int32, False)


def test_assign_keeps_the_dtype_and_copies_the_value():
    w, new = tg.Variable([0.0, 0.0], dtype="float32"), np.array([1.0, 2.0], np.float32)
    w.assign(new).assign_add(np.ones(2)).assign_sub(0.5)
    new[:] = 9
    assert (w.tolist(), w.dtype, w.op) == ([1.5, 2.5], np.float32, None)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_hold_the_value_and_not_the_graph(clone):
    w = tg.Variable([1.0, 2.0], name="w", dtype="float32")
    assert repr(clone(w)) == "Variable([1., 2.], dtype=float32, name='w')"
    doubled = clone(2 * w)
    assert (doubled.tolist(), doubled.op) == ([2, 4], None)


def test_one_number_acts_as_a_number():
    x = tg.Tensor([[2.567]])
    assert (float(x), int(x), round(x, 1), f"{x:0.2f}", bool(x > 2)) == (
        2.567,
        2,
        2.6,
        "2.57",
        True,
    )


def test_noise_is_uniform_and_decided_by_its_key():
    first, again, second = (autodiff.noise(tg.Tensor(k), (10_000,)).numpy() for k in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert np.histogram(first, 10, (0, 1))[0] == pytest.approx([1000] * 10, rel=0.12)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.04
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.04


X = tg.Tensor(np.ones((2, 3)), name="X")
W = tg.Variable(np.ones((4, 5)), name="W")


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: X @ W, ValueError, r"matmul.*X of shape \(2, 3\) and W of shape \(4, 5\).*3 col"),
        (lambda: X @ W[0], ValueError, r"matmul.*X of shape \(2, 3\).*\(5,\)"),
        (lambda: X @ 2, ValueError, r"to scale by a number, write \*"),
        (lambda: X * W, ValueError, r"multiply.*X of shape \(2, 3\) and W of shape \(4, 5\).*@"),
        (lambda: X.reshape(4), ValueError, r"reshape.*X of shape \(2, 3\)"),
        (lambda: tg.concatenate([X, W]), ValueError, r"concatenate.*X of shape.*W of shape"),
        (lambda: tg.stack([X, W]), ValueError, r"one shape.*\(2, 3\), \(4, 5\)"),
        (lambda: X.squeeze(0), ValueError, "its size is not 1"),
        (lambda: X.sum(2), ValueError, r"no axis 2.*X of shape \(2, 3\)"),
        (lambda: X[2], IndexError, r"Index 2 is outside axis 0 of shape \(2, 3\)"),
        (lambda: X[0, 0, 0], IndexError, "Too many indices"),
        (lambda: X[np.array([0.0])], IndexError, "astype"),
        (lambda: X[np.ones(3, bool)], IndexError, r"mask of shape \(3,\)"),
        (lambda: X.__setitem__(0, 1), TypeError, "cannot be changed in place"),
        (lambda: X.item(), ValueError, r"one number.*\(2, 3\)"),
        (lambda: X + "a", TypeError, "holds real numbers, but was given 'a'"),
        (lambda: X * 1j, TypeError, "holds real numbers"),
        (lambda: tg.Tensor(1, True, dtype=int), TypeError, "only floats have a slope"),
        (lambda: X.sum().backward(), ValueError, "requires_grad=True"),
        (lambda: W.backward(), ValueError, r"shape \(4, 5\).*\.sum\(\)"),
        (lambda: W.backward([1.0]), ValueError, r"seed has shape \(1,\)"),
        (lambda: W.assign(X), ValueError, r"shape \(2, 3\) to W"),
        (lambda: W.__isub__(1), TypeError, "assign_sub"),
        (lambda: tg.grad(tg.exp)([1.0, 2.0]), ValueError, "needs one number"),
        (lambda: tg.grad(tg.exp, 1)(1.0), TypeError, "argnums is 1"),
        (lambda: tg.gradcheck(tg.exp), ValueError, "needs a point"),
        (lambda: tg.GradientTape().gradient(W, W), ValueError, "with tape"),
        (lambda: tg.GradientTape().watch(np.ones(2)), TypeError, "given ndarray"),
        (lambda: tg.GradientTape().watch(tg.Tensor(3)), TypeError, "Write 3.0 for 3"),
    ],
)
def test_errors_say_what_is_wrong(mistake, error, message):
    with pytest.raises(error, match=f"(?s){message}"):
        mistake()


def test_a_seeded_block_leaves_other_random_numbers_alone():
    tg.set_seed(1)
    with autodiff.seeded(2), ThreadPoolExecutor() as threads:
        assert autodiff.generator().random() == np.random.default_rng(2).random()
        tg.set_seed(3)
        assert autodiff.generator().random() == np.random.default_rng(3).random()
        elsewhere = threads.submit(lambda: autodiff.generator().random()).result()
    assert [elsewhere, autodiff.generator().random()] == np.random.default_rng(1).random(2).tolist()
