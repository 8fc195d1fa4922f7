"""The optimizers, against their rules written in plain NumPy."""

import copy
import pickle

import numpy as np
import pytest

import tinygrad_course as tg
from tinygrad_course.keras import optimizers
from tinygrad_course.keras.optimizers import SGD, Adam, AdamW, RMSprop, schedules

START = np.array([1.0, -2.0, 0.5])
GRADIENTS = np.random.default_rng(0).normal(size=(6, 3))


def run(optimizer, gradients):
    w = tg.Variable(START)
    for gradient in gradients:
        optimizer.apply_gradients([(gradient, w)])
    return w.numpy()


def sgd(gradients, momentum=0.0, nesterov=False):
    w, m = START, 0
    for g in gradients:
        m = momentum * m - 0.01 * g
        w = w + (momentum * m - 0.01 * g if nesterov else m)
    return w


def rmsprop(gradients):
    w, v = START, 0
    for g in gradients:
        v = 0.9 * v + 0.1 * g**2
        w = w - 0.001 * g / np.sqrt(v + 1e-7)
    return w


def adam(gradients, decay=0.0):
    w, m, v = START, 0, 0
    for t, g in enumerate(gradients, 1):
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        size = 0.001 * np.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        w = w * (1 - 0.001 * decay) - size * m / (np.sqrt(v) + 1e-7)
    return w


@pytest.mark.parametrize("scale", [1.0, 1e-7])
@pytest.mark.parametrize(
    ("make", "rule"),
    [
        (SGD, sgd),
        (lambda: SGD(momentum=0.9), lambda g: sgd(g, 0.9)),
        (lambda: SGD(momentum=0.9, nesterov=True), lambda g: sgd(g, 0.9, nesterov=True)),
        (RMSprop, rmsprop),
        (Adam, adam),
        (AdamW, lambda g: adam(g, decay=0.004)),
    ],
)
def test_each_rule(make, rule, scale):
    optimizer = type(make()).from_config(make().get_config())
    moved = run(optimizer, scale * GRADIENTS) - START
    np.testing.assert_allclose(moved, rule(scale * GRADIENTS) - START, rtol=1e-5)
    assert optimizer.iterations.item() == len(GRADIENTS)


@pytest.mark.parametrize(
    ("option", "first", "second"),
    [("clipvalue", [1, 1], [1]), ("clipnorm", [0.6, 0.8], [1]), ("global_clipnorm", [3, 4], [12])],
)
def test_clipping(option, first, second):
    a, b = tg.Variable(np.zeros(2)), tg.Variable(np.zeros(1))
    SGD(1.0, **{option: 1.0}).apply_gradients([([3.0, 4.0], a), ([12.0], b)])
    length = 13 if option == "global_clipnorm" else 1
    np.testing.assert_allclose([*a.numpy(), *b.numpy()], -np.array(first + second) / length)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        (schedules.ExponentialDecay(1.0, 2, 0.25), [1, 0.5, 0.25, 0.125]),
        (schedules.ExponentialDecay(1.0, 2, 0.25, staircase=True), [1, 1, 0.25, 0.25]),
        (schedules.InverseTimeDecay(1.0, 1, 1.0), [1, 1 / 2, 1 / 3, 1 / 4]),
        (schedules.PiecewiseConstantDecay([0, 2], [1.0, 0.5, 0.1]), [1, 0.5, 0.5, 0.1]),
    ],
)
def test_a_schedule_follows_the_step_count(schedule, rates):
    optimizer = SGD(type(schedule).from_config(schedule.get_config()))
    np.testing.assert_allclose(run(optimizer, GRADIENTS[:4]), START - rates @ GRADIENTS[:4])


def test_the_learning_rate_by_each_of_its_names():
    optimizer = optimizers.legacy.Adam(lr=0.5)
    variable = optimizer.learning_rate
    assert variable.numpy() == 0.5
    optimizer.lr = 0.25
    optimizer.learning_rate = optimizer.learning_rate / 2
    assert optimizer.lr is variable
    assert variable.numpy() == 0.125


@pytest.mark.parametrize("rate", [-1, float("nan"), "0.01", None])
def test_a_bad_learning_rate_leaves_the_old_one(rate):
    optimizer = optimizers.get("sgd")
    with pytest.raises((TypeError, ValueError), match="learning rate"):
        optimizer.learning_rate = rate
    assert optimizer.learning_rate.item() == 0.01


def test_a_bad_pair_changes_no_variable():
    a, b = tg.Variable(START), tg.Variable(START)
    with pytest.raises(ValueError, match="same order"):
        SGD().apply_gradients([(START, a), (np.ones(1), b)])
    np.testing.assert_array_equal(a, START)


def test_a_variable_without_a_gradient_stays_and_float32_is_kept():
    a, b = tg.Variable(START, dtype=np.float32), tg.Variable(START)
    optimizer = Adam()
    optimizer.apply_gradients([(START, a), (None, b)])
    assert a.dtype == optimizer.state[a]["velocity"].dtype == np.float32
    np.testing.assert_array_equal(b, START)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda pair: pickle.loads(pickle.dumps(pair))])
def test_a_copy_goes_on_as_the_original_does(clone):
    w, optimizer = tg.Variable(START), Adam()
    optimizer.apply_gradients([(GRADIENTS[0], w)])
    w, optimizer = clone((w, optimizer))
    optimizer.apply([GRADIENTS[1]])
    np.testing.assert_allclose(w, adam(GRADIENTS[:2]))
