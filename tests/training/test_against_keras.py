"""From the same weights and in the same order, every back end follows real Keras step for step."""

import functools
import importlib.util
import os
import warnings

import numpy as np
import pytest

import tinygrad_course as tg

pytestmark = pytest.mark.peers

BACK_ENDS = {"eager": {"run_eagerly": True}, "numpy": {"jit_compile": False}}
if importlib.util.find_spec("llvmlite"):
    BACK_ENDS["native"] = {"jit_compile": True}

rng = np.random.default_rng(0)
X = rng.normal(size=(45, 4)).astype(np.float32)
CLASSES = rng.integers(3, size=45)
BINARY = (X[:, 0] + rng.normal(size=45) > 0).astype(np.float32)
ONE_HOT = np.eye(3, dtype=np.float32)[CLASSES]
NUMBERS = rng.normal(size=(45, 3)).astype(np.float32)
WEIGHTS = rng.uniform(0, 2, size=45).astype(np.float32)
SPARSE = "sparse_categorical_crossentropy"


def case(loss="mse", y=NUMBERS, activation=None, optimizer="adam", metrics=(), **options):
    """The settings of a run. Any that is a function is given the `keras` module to make it with."""
    return locals()


def a(group, kind, *args, **kwargs):
    return lambda k: getattr(getattr(k, group), kind)(*args, **kwargs)


def shrunk(k):
    """A loss whose gradients are about as small as Adam's epsilon."""
    return lambda y, output: 1e-6 * k.losses.mean_squared_error(y, output)


def decaying(name, *args):
    return lambda k: k.optimizers.SGD(getattr(k.optimizers.schedules, name)(*args))


OPTIMIZERS = {
    "sgd": "sgd",
    "momentum": a("optimizers", "SGD", 0.05, momentum=0.9),
    "nesterov": a("optimizers", "SGD", 0.05, momentum=0.9, nesterov=True),
    "rmsprop": "rmsprop",
    "centered": a("optimizers", "RMSprop", 0.01, momentum=0.5, centered=True),
    "adam": a("optimizers", "Adam", 0.01),
    "amsgrad": a("optimizers", "Adam", 0.01, beta_2=0.5, amsgrad=True),
    "adamw": a("optimizers", "AdamW", 0.01, weight_decay=0.5),
    "weight_decay": a("optimizers", "SGD", 0.05, weight_decay=0.5),
    "clipvalue": a("optimizers", "SGD", 0.1, clipvalue=0.05),
    "clipnorm": a("optimizers", "SGD", 0.1, clipnorm=0.2),
    "global_clipnorm": a("optimizers", "SGD", 0.1, global_clipnorm=0.2),
    "exponential": decaying("ExponentialDecay", 0.1, 4, 0.5),
    "staircase": decaying("ExponentialDecay", 0.1, 4, 0.5, True),
    "inverse time": decaying("InverseTimeDecay", 0.1, 2, 0.5),
    "piecewise": decaying("PiecewiseConstantDecay", [2, 5], [0.1, 0.02, 0.05]),
}
CASES = {
    **{name: case(optimizer=each) for name, each in OPTIMIZERS.items()},
    **{
        f"tiny {name}": case(shrunk, optimizer=OPTIMIZERS[name])
        for name in ("adam", "amsgrad", "centered")
    },
    "tiny rmsprop": case(shrunk, optimizer=a("optimizers", "RMSprop", 1.0)),
    "mse": case("mse", metrics=["mae", "mape", a("metrics", "RootMeanSquaredError")]),
    "mae": case("mae", BINARY, metrics=["mse"]),
    "huber": case(a("losses", "Huber", 0.5)),
    "summed": case(a("losses", "MeanSquaredError", reduction="sum"), optimizer="sgd"),
    "binary": case(
        "binary_crossentropy",
        BINARY,
        "sigmoid",
        metrics=["accuracy", a("metrics", "Precision", name="p"), a("metrics", "Recall", name="r")],
    ),
    "binary logits": case(
        a("losses", "BinaryCrossentropy", from_logits=True),
        BINARY,
        metrics=[a("metrics", "BinaryAccuracy", threshold=0.0)],
    ),
    "binary smoothed": case(a("losses", "BinaryCrossentropy", False, 0.2), BINARY, "sigmoid"),
    "one-vs-all": case("binary_crossentropy", ONE_HOT, "sigmoid", metrics=["accuracy"]),
    "categorical": case(
        "categorical_crossentropy", ONE_HOT, "softmax", metrics=["acc", "categorical_crossentropy"]
    ),
    "categorical logits": case(a("losses", "CategoricalCrossentropy", True, 0.1), ONE_HOT),
    "sparse": case(SPARSE, CLASSES, "softmax", metrics=["accuracy"]),
    "sparse logits": case(a("losses", "SparseCategoricalCrossentropy", True), CLASSES),
    "sample_weight": case(optimizer="sgd", metrics=["mae"], sample_weight=WEIGHTS),
    "class_weight": case(
        SPARSE, CLASSES, "softmax", "sgd", class_weight={0: 3.0, 2: 0.5}, validation_split=0.3
    ),
    "binary class_weight": case(
        "binary_crossentropy", BINARY, "sigmoid", "sgd", class_weight={0: 1.0, 1: 4.0}
    ),
    "weighted split": case(metrics=["mae"], sample_weight=WEIGHTS, validation_split=0.1),
    "weighted validation": case(validation_data=(X[:20], NUMBERS[:20], WEIGHTS[:20])),
    "l1": case(optimizer="sgd", penalty=a("regularizers", "L1", 0.1), validation_split=0.2),
    "l2": case(optimizer="sgd", penalty=a("regularizers", "L2", 0.1), validation_split=0.2),
    "scheduler": case(callback=a("callbacks", "LearningRateScheduler", lambda e, lr: lr * (e + 1))),
    "early stopping": case(
        optimizer=a("optimizers", "Adam", 0.1),
        callback=a("callbacks", "EarlyStopping", patience=2, restore_best_weights=True),
        validation_split=0.4,
        epochs=30,
    ),
    "plateau": case(
        optimizer=a("optimizers", "Adam", 0.1),
        callback=a("callbacks", "ReduceLROnPlateau", factor=0.5, patience=1, cooldown=2),
        validation_split=0.4,
        epochs=10,
    ),
}


def run(k, name, **back_end):
    """The history, the change of the weights and the optimizer's state, with `k` as Keras."""
    made = lambda setting: setting(k) if callable(setting) else setting
    settings = CASES[name]
    options = {"epochs": 3, **settings["options"]}
    penalty, callback = made(options.pop("penalty", None)), made(options.pop("callback", None))
    units = 1 if settings["y"] is BINARY else 3
    hidden = k.layers.Dense(5, "tanh", kernel_regularizer=penalty)
    model = k.Sequential([k.Input((4,)), hidden, k.layers.Dense(units, settings["activation"])])
    draws = np.random.default_rng(1)
    start = [draws.normal(0, 0.5, each.shape).astype("float32") for each in model.get_weights()]
    model.set_weights(start)
    model.compile(
        optimizer=made(settings["optimizer"]),
        loss=made(settings["loss"]),
        metrics=[made(each) for each in settings["metrics"]],
        **back_end,
    )
    options |= {"batch_size": 16, "shuffle": False, "verbose": 0}
    history = model.fit(X, settings["y"], callbacks=[callback] if callback else [], **options)
    moved = [end - begin for end, begin in zip(model.get_weights(), start, strict=True)]
    return history, moved, [each.numpy() for each in model.optimizer.variables]


@functools.cache
def keras_run(name):
    os.environ["KERAS_BACKEND"] = "tensorflow"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Keras's own deprecations are not under test
        pytest.importorskip("tensorflow")
        return run(pytest.importorskip("keras"), name, jit_compile=False)


@pytest.mark.parametrize("back_end", BACK_ENDS)
@pytest.mark.parametrize("name", CASES)
def test_training_follows_keras(name, back_end):
    wanted, *wanted_arrays = keras_run(name)
    history, *arrays = run(tg.keras, name, **BACK_ENDS[back_end])
    assert history.params["backend"] == back_end
    assert history.history.keys() == wanted.history.keys()
    for key, values in wanted.history.items():
        np.testing.assert_allclose(history.history[key], values, rtol=1e-4, err_msg=key)
    for ours, theirs in zip(arrays, wanted_arrays, strict=True):
        for found, expected in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max())
