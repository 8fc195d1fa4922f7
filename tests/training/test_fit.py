"""The arguments of compile, fit, evaluate and predict, and what they print."""

import copy
import gc

import numpy as np
import pytest

import tinygrad_course as tg
from tests.training.helpers import FASTEST, assert_same_weights, data, network, on_every_backend
from tinygrad_course.keras.callbacks import Callback, LambdaCallback
from tinygrad_course.keras.layers import Dropout
from tinygrad_course.keras.optimizers import SGD
from tinygrad_course.keras.training import progress


def test_the_default_is_the_fastest_back_end():
    assert network("auto").fit(*data(), verbose=0).params["backend"] == FASTEST


@on_every_backend
def test_the_epoch_s_loss_weighs_the_short_batch_by_its_size(backend):
    X, y = data(rows=37)
    model = network(backend, optimizer=SGD(0.0), metrics=["mae"])
    errors = model(X).numpy()[:, 0] - y
    history = model.fit(X, y, verbose=0).history
    assert history["loss"] == pytest.approx([np.mean(errors**2)], rel=1e-5)
    assert history["mae"] == pytest.approx([np.mean(np.abs(errors))], rel=1e-5)
    assert model.evaluate(X, y, verbose=0) == pytest.approx([*history["loss"], *history["mae"]])


@on_every_backend
def test_one_seed_gives_one_run_however_it_is_cut_up(backend):
    runs = []
    for parts in ([4], [4], [1, 3]):
        tg.set_seed(0)
        runs.append(network(backend, [Dropout(0.3)]))
        for epochs in parts:
            runs[-1].fit(*data(), 8, epochs, verbose=0)
    assert_same_weights(runs[0], runs[1], tolerance=0)
    assert_same_weights(runs[0], runs[2], tolerance=0)


@on_every_backend
def test_each_epoch_visits_every_row_once_in_a_new_order(backend):
    model = tg.Sequential([tg.Input((1,)), tg.Dense(1, kernel_initializer="zeros")])
    model.compile(SGD(0.0), "mae", run_eagerly=backend == "eager", jit_compile=backend == "native")
    totals = []
    watch = LambdaCallback(on_batch_end=lambda n, logs: totals.append(logs["loss"] * (n + 1)))
    model.fit(np.zeros((9, 1)), np.arange(9.0), 1, epochs=2, verbose=0, callbacks=[watch])
    first, second = np.diff(np.reshape(totals, (2, 9)), prepend=0).round().tolist()
    assert sorted(first) == sorted(second) == list(range(9))
    assert first != second


def test_hooks_are_called_in_keras_s_order():
    calls = []
    hooks = [
        name for name in vars(Callback) if name.startswith(("on_train", "on_test", "on_epoch"))
    ]
    recorder = LambdaCallback(
        **{hook: lambda *_, hook=hook: calls.append(hook[3:]) for hook in hooks}
    )
    network("auto").fit(*data(40), validation_split=0.2, verbose=0, callbacks=[recorder])
    assert calls == [
        *("train_begin", "epoch_begin", "train_batch_begin", "train_batch_end"),
        *("test_begin", "test_batch_begin", "test_batch_end", "test_end"),
        *("epoch_end", "train_end"),
    ]


def test_initial_epoch_and_validation_freq():
    history = network("auto").fit(
        *data(), epochs=6, initial_epoch=2, validation_split=0.2, validation_freq=3, verbose=0
    )
    assert history.epoch == [2, 3, 4, 5]
    assert len(history.history["val_loss"]) == 2


def test_train_on_batch_is_one_step_of_fit():
    one, other = network("auto"), network("auto")
    loss = one.train_on_batch(*data())
    assert [loss] == other.fit(*data(), 50, shuffle=False, verbose=0).history["loss"]
    assert_same_weights(one, other, tolerance=0)


def test_the_other_calls_on_one_batch():
    model, (X, y) = network("auto"), data()
    expected = model(X).numpy()
    np.testing.assert_allclose(model.predict_on_batch(X), expected, atol=1e-6)
    assert model.test_on_batch(X, y) == pytest.approx(np.mean((expected[:, 0] - y) ** 2), rel=1e-5)


def test_a_shallow_copy_outlives_its_original():
    model, (X, _) = network("auto"), data()
    expected, twin = model.predict(X), copy.copy(model)
    del model
    gc.collect()
    np.testing.assert_allclose(twin.predict(X[:7]), expected[:7], atol=1e-6)


def test_what_is_printed(capsys):
    X, y = data()
    model = network("auto")
    model.fit(X, y, epochs=3, verbose=0)
    model.predict(X)
    assert capsys.readouterr() == ("", "")
    model.fit(X, y, epochs=3, verbose=2)
    assert [line[:9] for line in capsys.readouterr().out.splitlines()] == [
        f"Epoch {n}/3" for n in (1, 2, 3)
    ]
    history = model.fit(X, y, epochs=30)
    out, err = capsys.readouterr()
    last = out.split("\r")[-1]
    assert (out.count("\n"), err) == (1, "")
    assert last.startswith("Epoch 30/30 100%")
    assert f"loss={history.history['loss'][-1]:.4g}" in last


def test_a_slow_prediction_shows_a_bar(capsys, monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", 0)
    network("auto").predict(data()[0])
    assert "100%" in capsys.readouterr().out


@on_every_backend
def test_a_model_of_several_outputs_predicts_each(backend):
    x = tg.Input((3,))
    model = tg.keras.Model(x, [tg.Dense(2)(x), tg.Dense(1)(x)])
    model.compile(run_eagerly=backend == "eager", jit_compile=backend == "native")
    X, _ = data(300)
    for found, expected in zip(model.predict(X), model(X), strict=True):
        np.testing.assert_allclose(found, expected.numpy(), atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"epoches": 3}, "Did you mean 'epochs'"),
        ({"epochs": 2.5}, "epochs is 2.5"),
        ({"batch_size": 0}, "batch_size is 0"),
        ({"verbose": 7}, "verbose is 7"),
        ({"callbacks": [Callback]}, "with the brackets"),
        ({"validation_data": np.zeros((2, 3))}, "must be a pair"),
        ({"validation_data": ([[1, 2, np.nan]], [1])}, "In validation_data"),
    ],
)
def test_a_bad_argument_is_named_before_any_weight_changes(arguments, message):
    model = network("auto")
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(*data(), **arguments)
    assert_same_weights(model, network("auto"), tolerance=0)


def test_fit_before_compile_says_to_compile():
    with pytest.raises(ValueError, match=r"model\.compile\("):
        tg.Sequential([tg.Dense(1)]).fit(*data())


def test_a_train_step_of_the_model_s_own_is_refused_not_ignored():
    class Own(tg.Sequential):
        def train_step(self, batch):
            raise AssertionError

    model = Own([tg.Dense(1)])
    model.compile("sgd", "mse")
    with pytest.raises(TypeError, match="own train_step"):
        model.fit(*data())


def test_a_batch_too_large_for_memory_is_refused_with_its_size():
    X = np.broadcast_to(np.float32(1), (5_000_000, 1))
    model = tg.Sequential([tg.Input((1,)), tg.Dense(1_000_000), tg.Dense(1)])
    with pytest.raises(MemoryError, match="A batch of 5,000,000 rows"):
        model.predict(X, batch_size=len(X))
