"""However a fit ends, the model is whole; and models do not disturb each other."""

import _thread
import gc
import itertools
import subprocess
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_course as tg
from tests.training.helpers import (
    OPTIONS,
    assert_same_weights,
    data,
    network,
    on_every_backend,
)
from tinygrad_course.compiler import Trace
from tinygrad_course.keras.callbacks import LambdaCallback
from tinygrad_course.keras.layers import Dropout, Lambda
from tinygrad_course.keras.optimizers import SGD


def assert_is_a_whole_number_of_steps(model, backend, X, y):
    """Its weights are just those of an unbroken run of as many steps, and it goes on like one."""
    twin = network(backend)
    steps = int(model.optimizer.iterations)
    twin.fit(X[: 4 * steps], y[: 4 * steps], 4, shuffle=False, verbose=0)
    for each in (model, twin):
        each.fit(X[:40], y[:40], 4, shuffle=False, verbose=0)
    assert_same_weights(model, twin, tolerance=0)


@on_every_backend
def test_ctrl_c_leaves_a_whole_model(backend):
    X, y = data(rows=4_000_000)
    model = network(backend)
    model.fit(X[:4], y[:4], 4, shuffle=False, verbose=0)
    gc.collect()  # Python ignores a Ctrl-C that lands in the finalizer of another test's garbage
    timer = threading.Timer(0.02, _thread.interrupt_main)
    start = LambdaCallback(on_train_begin=lambda logs: timer.start())
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[4:], y[4:], 4, shuffle=False, verbose=0, callbacks=[start])
    assert_is_a_whole_number_of_steps(model, backend, X, y)


@on_every_backend
def test_an_exception_in_a_callback_leaves_a_whole_model(backend):
    X, y = data()
    model = network(backend)
    failing = LambdaCallback(on_train_batch_end=lambda batch, logs: 1 / (batch - 5))
    with pytest.raises(ZeroDivisionError):
        model.fit(X, y, 4, shuffle=False, verbose=0, callbacks=[failing])
    assert int(model.optimizer.iterations) == 6
    assert_is_a_whole_number_of_steps(model, backend, X, y)


def test_an_exception_in_a_layer_undoes_the_half_made_step():
    calls = []

    def failing(x):
        calls.append(1)
        return x / (1 // (len(calls) != 9))

    norm = tg.keras.layers.BatchNormalization()
    model = network("auto", [norm, Lambda(failing)])
    seen = []
    watch = LambdaCallback(on_train_batch_end=lambda *_: seen.append(model.get_weights()))
    with pytest.raises(ZeroDivisionError):
        model.fit(*data(), 4, verbose=0, callbacks=[watch])
    assert all(map(np.array_equal, seen[-1], model.get_weights()))
    assert np.isfinite(model.fit(*data(), verbose=0).history["loss"]).all()


@on_every_backend
@pytest.mark.parametrize("batch_size", [4, 7, 50])
def test_divergence_keeps_the_last_weights_whose_loss_was_finite(backend, batch_size):
    X, y = data()
    models = []
    for each in (backend, "eager"):
        tg.set_seed(0)
        model = tg.Sequential([tg.Input((3,)), tg.Dense(1)])
        model.compile(SGD(9.0), "mse", **OPTIONS[each])
        with pytest.raises(FloatingPointError, match="learning rate") as caught:
            model.fit(X, y, batch_size, epochs=500, verbose=0)
        assert f"epoch {len(model.history.epoch) + 1}" in str(caught.value)
        models.append(model)
    assert int(models[0].optimizer.iterations) == int(models[1].optimizer.iterations)
    assert_same_weights(*models, tolerance=1e-2)
    assert all(np.isfinite(weight).all() for weight in models[0].get_weights())
    if batch_size == len(X):
        models[0].optimizer.learning_rate = 0.3
        assert models[0].fit(X, y, 50, epochs=200, verbose=0).history["loss"][-1] < 1e-6


@on_every_backend
def test_separate_models_train_in_separate_threads(backend):
    def trained(model):
        model.fit(*data(400), epochs=5, verbose=0)
        return model

    def fresh(width):
        model = network(backend, [tg.Dense(width, "relu"), Dropout(0.2, seed=1)])
        model.shuffler = np.random.default_rng(width)
        return model

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(trained, [fresh(width) for width in (2, 3, 3, 4)]))
    for width, model in zip((2, 3, 3, 4), together, strict=True):
        assert_same_weights(model, trained(fresh(width)), tolerance=0)


@on_every_backend
def test_predict_is_safe_from_several_threads(backend):
    model, (X, _) = network(backend), data(2000)
    parts = [X[start : start + size] for start in range(0, 900, 30) for size in (1, 33, 640)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(model.predict, parts))
    for part, prediction in zip(parts, found, strict=True):
        np.testing.assert_allclose(prediction, model(part).numpy(), atol=1e-5)


@on_every_backend
def test_a_dropped_model_and_its_data_are_freed(backend):
    X, y = data()
    model = network(backend)
    model.fit(X, y, verbose=0, validation_data=(X, y))
    model.predict(X)
    data_left, model_left, weight_left = map(weakref.ref, (X, model, model.weights[0]))
    del X, y
    gc.collect()
    assert data_left() is None
    del model
    gc.collect()
    assert model_left() is None
    assert weight_left() is None


@on_every_backend
@pytest.mark.parametrize("order", ["C", "F"])
def test_float32_data_is_never_copied_whole(backend, order):
    X = np.ones((40_000, 300), np.float32, order=order)
    y = np.ones(len(X), np.float32)
    model = tg.Sequential([tg.Input((300,)), tg.Dense(1)])
    model.compile("adam", "mse", **OPTIONS[backend])
    model.fit(X[:256], y[:256], 256, verbose=0)
    tracemalloc.start()
    try:
        model.fit(X, y, 256, verbose=0, validation_split=0.1)
        prediction = model.predict(X, 256)
        assert tracemalloc.get_traced_memory()[1] < X.nbytes / 2
    finally:
        tracemalloc.stop()
    np.testing.assert_allclose(prediction[-1], model(X[:1]).numpy()[0], atol=1e-4)


@on_every_backend
def test_a_prediction_from_another_thread_does_not_disturb_a_fit(backend):
    def trained(disturbed):
        model = network(backend, [tg.Dense(4, activity_regularizer="l2")])
        X, y = data()
        done = threading.Event()

        def predict():
            for size in itertools.cycle(range(1, 50)):  # so many sizes that each is traced anew
                if done.is_set() or not disturbed:
                    return
                model.predict(X[:size])

        model.fit(X, y, 8, verbose=0)
        with ThreadPoolExecutor(1) as pool:
            other = pool.submit(predict)
            try:
                model.fit(X, y, 8, epochs=15, validation_split=0.1, verbose=0)
            finally:
                done.set()
            other.result()
        return model

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        assert_same_weights(trained(True), trained(False), tolerance=0)
    finally:
        sys.setswitchinterval(interval)


def test_undoing_a_trace_keeps_what_another_thread_has_learned_meanwhile():
    read, written = tg.Variable(1.0), tg.Variable(1.0)
    trace = Trace(lambda: [written.assign_add(read)], [])
    read.assign(5.0)
    trace.undo()
    assert (read.item(), written.item()) == (5.0, 1.0)


@on_every_backend
def test_ctrl_c_on_the_way_out_of_no_grad_does_not_leave_gradients_off(backend):
    blocks = []  # a notebook keeps the traceback, and with it any block that was never left

    class Interrupted(SGD):
        def apply_gradients(self, pairs):
            blocks.append(tg.no_grad())
            blocks[-1].__enter__()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        network(backend, optimizer=Interrupted()).fit(*data(), verbose=0)
    assert (tg.Variable(1.0) * 2).requires_grad


SWEEP_OF_CYCLES = """
import gc
import tinygrad_course as tg
from tinygrad_course.compiler.native import machine

for width in range(2, 12):
    model = tg.Sequential([tg.Dense(width, "relu"), tg.Dense(1)])
    model.compile("adam", "mse", jit_compile=True)
    model.fit([[1.0]] * 64, [1.0] * 64, verbose=0)
    cycle = [model]
    cycle.append(cycle)
    del model, cycle
    machine._kept.clear()  # as a sweep over more shapes than are kept would
    gc.collect()
assert not any(isinstance(each, machine.Library) for each in gc.get_objects())
"""


def test_machine_code_that_only_a_cycle_holds_is_freed_without_a_crash():
    pytest.importorskip("llvmlite")
    subprocess.run([sys.executable, "-c", SWEEP_OF_CYCLES], check=True)


def test_a_step_is_undone_even_if_the_loss_can_reach_a_whole_data_set():
    table = [0.0] * 200_000
    norm = tg.keras.layers.BatchNormalization()
    model = network("auto", [norm], SGD(1e30), lambda y, a: (y - a) ** 2 + table[0])
    before = model.get_weights()
    with pytest.raises(FloatingPointError):
        model.fit(*data(), verbose=0)
    assert all(map(np.array_equal, before, model.get_weights()))
