"""A tape loop's updates are soon replayed as generated NumPy, and give the very same bits."""

import copy
import gc
import math
import pickle
import weakref

import numpy as np
import pytest

import tinygrad_course as tg
from tinygrad_course.keras.component import Component
from tinygrad_course.keras.optimizers import SGD, Adam, AdamW, RMSprop, replay, schedules

OPTIMIZERS = [
    lambda: SGD(0.1),
    lambda: SGD(0.1, 0.9, nesterov=True, clipvalue=0.5),
    lambda: RMSprop(0.1, momentum=0.5, centered=True, clipnorm=1.0),
    lambda: Adam(0.1, amsgrad=True, global_clipnorm=1.0),
    lambda: AdamW(schedules.ExponentialDecay(0.1, 7, 0.5, staircase=True)),
]


def descend(optimizer, meddle=lambda step, optimizer, weights, gradients: None):
    rng = np.random.default_rng(0)
    shapes = {"float32": (3, 2), "float64": (4,)}
    weights = [tg.Variable(np.ones(shape), dtype=dtype) for dtype, shape in shapes.items()]
    weights.append(tg.Variable(1.0))
    for step in range(60):
        gradients = [tg.Tensor(rng.normal(size=w.shape), dtype=w.dtype) for w in weights]
        meddle(step, optimizer, weights, gradients)
        optimizer.apply_gradients(zip(gradients, weights, strict=True))
    return [(type(x.numpy()), x.numpy().tobytes()) for x in (*weights, *optimizer.variables)]


def assert_replay_changes_nothing(monkeypatch, make, *meddle):
    replayed = descend(make(), *meddle)
    monkeypatch.setattr(replay, "WORTH_TRACING", math.inf)
    assert replayed == descend(make(), *meddle)


@pytest.mark.parametrize("make", OPTIMIZERS)
def test_every_rule_is_replayed_to_the_last_bit(make, monkeypatch):
    repeats, repeat = [], replay._Replay.repeat
    monkeypatch.setattr(replay._Replay, "repeat", lambda *args: repeats.append(repeat(*args)))
    assert_replay_changes_nothing(monkeypatch, make)
    assert len(repeats) == 39  # the first update makes the state, and the next twenty are eager


@pytest.mark.parametrize(
    "change",
    [
        lambda optimizer, weights, gradients: setattr(optimizer, "learning_rate", 0.5),
        lambda optimizer, weights, gradients: setattr(optimizer, "beta_1", 0.5),
        lambda optimizer, weights, gradients: setattr(optimizer, "weight_decay", 0.5),
        lambda optimizer, weights, gradients: optimizer.state.clear(),
        lambda optimizer, weights, gradients: optimizer.iterations.assign(3),
        lambda optimizer, weights, gradients: weights[1].assign(np.zeros(4)),
        lambda optimizer, weights, gradients: gradients.__setitem__(0, None),
        lambda optimizer, weights, gradients: gradients.__setitem__(1, gradients[1] * np.nan),
        lambda optimizer, weights, gradients: gradients.__setitem__(1, gradients[1].astype("f4")),
        lambda optimizer, weights, gradients: (weights.reverse(), gradients.reverse()),
    ],
)
def test_a_change_in_mid_loop_is_heeded(change, monkeypatch):
    def meddle(step, *things):
        if step == 30:
            change(*things)

    assert_replay_changes_nothing(monkeypatch, lambda: Adam(0.1), meddle)


def test_a_schedule_s_settings_are_heeded(monkeypatch):
    def meddle(step, optimizer, *_):
        if step == 30:
            optimizer.schedule.decay_rate = 0.1

    assert_replay_changes_nothing(monkeypatch, OPTIMIZERS[-1], meddle)


def test_a_user_s_code_is_called_at_every_step():
    calls = []

    class Counting(schedules.LearningRateSchedule):
        def __call__(self, step):
            calls.append(1)
            return 0.1

    descend(SGD(Counting()))
    assert len(calls) == 60


def test_a_replayed_optimizer_can_be_copied_and_is_freed():
    optimizer = Adam()
    descend(optimizer)
    for twin in (copy.deepcopy(optimizer), pickle.loads(pickle.dumps(optimizer))):
        twin.apply([tg.Tensor(np.ones(w.shape, w.dtype)) for w in twin.state])
        assert (int(twin.iterations), int(optimizer.iterations)) == (61, 60)
    alive = weakref.ref(optimizer)
    del optimizer
    gc.collect()
    assert alive() is None


def test_an_eager_fit_calls_the_rule_at_every_step(monkeypatch):
    calls, rule = [], Adam.update_step
    monkeypatch.setattr(Adam, "update_step", lambda *args: calls.append(rule(*args)))
    model = tg.Sequential([tg.Dense(1, use_bias=False)])
    model.compile("adam", "mse", run_eagerly=True)
    model.fit(np.ones((50, 1)), np.ones(50), batch_size=1, verbose=0)
    assert len(calls) == 50


def test_a_loop_s_optimizer_does_not_make_other_models_compile_again():
    optimizer = Adam()
    descend(optimizer)
    edit = Component.last_edit
    optimizer.weight_decay = 0.1
    assert Component.last_edit == edit
