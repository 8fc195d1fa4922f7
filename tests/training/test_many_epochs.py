"""Epochs that nobody watches run many to a call, and nothing shows it but the time."""

import contextlib
import itertools
import sys

import numpy as np
import pytest

import tinygrad_course as tg
from tests.training.helpers import OPTIONS, assert_same_weights, data, on_every_backend
from tinygrad_course.compiler import Passes
from tinygrad_course.keras.callbacks import Callback
from tinygrad_course.keras.optimizers import SGD
from tinygrad_course.keras.training.progress import Bar


def watched_and_not(backend, layers, rate, **options):
    models = []
    for callbacks in ([Callback()], []):
        tg.set_seed(0)
        model = tg.Sequential([tg.Input((3,)), *layers(), tg.Dense(1)])
        model.compile(SGD(rate), "mse", metrics=["mae"], **OPTIONS[backend])
        with contextlib.suppress(FloatingPointError):
            model.fit(*data(), epochs=150, verbose=0, callbacks=callbacks, **options)
        models.append(model)
    return models


def assert_same_run(first, second):
    assert_same_weights(first, second, tolerance=0)
    assert int(first.optimizer.iterations) == int(second.optimizer.iterations)
    assert first.history.epoch == second.history.epoch
    for name, values in first.history.history.items():
        assert second.history.history[name] == pytest.approx(values, rel=1e-12)


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("batch_size", [7, 25, 49, 64])
@pytest.mark.parametrize("shuffle", [True, False])
def test_the_weights_and_history_are_those_of_one_epoch_at_a_time(backend, batch_size, shuffle):
    if backend == "native":
        pytest.importorskip("llvmlite")

    def layers():
        return tg.Dense(4, "tanh"), tg.keras.layers.Dropout(0.2)

    options = {"batch_size": batch_size, "shuffle": shuffle, "sample_weight": np.arange(50) / 25}
    watched, unwatched = watched_and_not(backend, layers, 0.01, **options)
    assert len(unwatched.history.epoch) == 150
    assert_same_run(watched, unwatched)


@on_every_backend
@pytest.mark.parametrize("batch_size", [30, 50])
def test_divergence_is_undone_alike_wherever_it_falls(backend, batch_size, monkeypatch):
    for at_once in (2, 3):
        monkeypatch.setattr("tinygrad_course.keras.training.scoring.MOST_PASSES", at_once)
        for rate in np.geomspace(8, 200, 6):
            watched, unwatched = watched_and_not(backend, list, rate, batch_size=batch_size)
            assert len(unwatched.history.epoch) < 150
            assert_same_run(watched, unwatched)


def test_short_epochs_do_share_calls(monkeypatch):
    pytest.importorskip("llvmlite")
    passes, run = [], Passes.run

    def counted(self, order):
        passes.append(len(order) // 50)
        return run(self, order)

    monkeypatch.setattr(Passes, "run", counted)
    watched_and_not("native", list, 0.01, batch_size=7)
    assert passes == [64, 64, 21]  # the first epoch compiles


@on_every_backend
def test_ctrl_c_in_the_progress_bar_loses_no_epoch(backend, monkeypatch):
    def interrupt(bar, rows):
        bar.done += rows
        if bar.done > 10 * 50:
            raise KeyboardInterrupt

    monkeypatch.setattr(Bar, "advance", interrupt)
    model = tg.Sequential([tg.Dense(1)])
    model.compile("sgd", "mse", **OPTIONS[backend])
    with pytest.raises(KeyboardInterrupt):
        model.fit(*data(), 50, epochs=500, initial_epoch=3, verbose=0)
    recorded = len(model.history.history["loss"])
    assert int(model.optimizer.iterations) - recorded in (0, 1)  # one may be cut off at its end
    assert model.history.epoch == list(range(3, 3 + recorded))


FILES = "scoring.py", "passes.py", "stepper.py"


@contextlib.contextmanager
def ctrl_c_at(moment):
    """Interrupt the loop over epochs as it makes its n-th call, or comes back from one."""
    moments = itertools.count()

    def profile(frame, event, argument):
        code = frame.f_code
        in_the_loop = code.co_name == "on_epoch_end" or code.co_filename.endswith(FILES)
        if in_the_loop and event in ("call", "c_return") and next(moments) == moment:
            raise KeyboardInterrupt

    sys.setprofile(profile)
    try:
        yield
    finally:
        sys.setprofile(None)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(("backend", "steps"), [("numpy", 1), ("native", 1), ("native", 2)])
def test_ctrl_c_leaves_every_finished_epoch_in_the_history(backend, steps):
    if backend == "native":
        pytest.importorskip("llvmlite")
    model = tg.Sequential([tg.Dense(1)])
    model.compile("sgd", "mse", metrics=["mae"], **OPTIONS[backend])
    (X, y), size = data(), 50 if steps == 1 else 30
    model.fit(X, y, size, verbose=0)
    seen = set()
    for moment in range(200):
        before, old = int(model.optimizer.iterations), model.history
        with contextlib.suppress(KeyboardInterrupt), ctrl_c_at(moment):
            model.fit(X, y, size, epochs=9, initial_epoch=3, verbose=0)
        epochs = [] if model.history is old else model.history.epoch
        assert int(model.optimizer.iterations) - before == steps * len(epochs), moment
        assert epochs == list(range(3, 3 + len(epochs)))
        if epochs:
            assert model.history.epochs_of == {"loss": epochs, "mae": epochs}
            assert list(map(len, model.history.history.values())) == [len(epochs)] * 2
        seen.add(len(epochs))
    assert seen == {0, 6}
