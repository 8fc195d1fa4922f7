"""Each kind of mistake is caught at every door and on every back end, before a weight changes."""

import _thread
import importlib.util

import numpy as np
import pytest

import tinygrad_course as tg
from tests.checks.models import (
    BCE,
    BINARY,
    CCE,
    CLASSES,
    ONE_HOT,
    PRICES,
    SPARSE,
    X,
    assert_same_weights,
    fit,
    network,
    table,
    with_entry,
)
from tinygrad_course.keras import callbacks, layers, losses, optimizers

BACK_ENDS = {"eager": {"run_eagerly": True}, "numpy": {"jit_compile": False}}
if importlib.util.find_spec("llvmlite"):
    BACK_ENDS["native"] = {"jit_compile": True}


@pytest.fixture(params=BACK_ENDS)
def back_end(request):
    return BACK_ENDS[request.param]


DOORS = {
    "fit": lambda model, x, y: fit(model, x, y),
    "validation_data": lambda model, x, y: fit(model, X, CLASSES, validation_data=(x, y)),
    "validation_split": lambda model, x, y: fit(model, x, y, validation_split=0.25),
    "evaluate": lambda model, x, y: model.evaluate(x, y, verbose=0),
    "train_on_batch": lambda model, x, y: model.train_on_batch(x, y),
    "explain": lambda model, x, y: tg.explain(model, x, y),
    "draw": lambda model, x, y: tg.draw(model, x, y),
}
BAD_DATA = {
    "row 39, column 1": (with_entry(X, (39, 1), np.nan, np.float32), CLASSES),
    "at row 39,": (X, with_entry(CLASSES, 39, np.inf)),
    "labels 0, 1, 2, 3, 4,": (X, with_entry(CLASSES, 39, 4)),
    "labels -1, 0, 1, 2, 3,": (X, with_entry(CLASSES, 39, -1)),
    "labels 0, 0.5, 1, 2, 3,": (X, with_entry(CLASSES, 39, 0.5)),
    "use CategoricalCrossentropy": (X, ONE_HOT),
    "X = X.T": (X.T, CLASSES),
    "text 'a'": (X, list("abcd") * 10),
}


@pytest.mark.parametrize("door", DOORS)
def test_bad_data_at_every_door(door, back_end):
    model = network(4, "softmax", SPARSE, **back_end)
    before = model.get_weights()
    for words, (x, y) in BAD_DATA.items():
        with pytest.raises(ValueError, match=words):
            DOORS[door](model, x, y)
    assert_same_weights(model, before)
    assert model.optimizer.iterations.item() == 0


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_predict_and_adapt_look_at_every_array(bad, back_end):
    model, x = network(**back_end), with_entry(X, (39, 2), bad, np.float32)
    model.predict(X)
    model.predict(X)
    for door in (model.predict, layers.Normalization().adapt):
        with pytest.raises(ValueError, match="row 39, column 2"):
            door(x)


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "category", "object"])
def test_a_missing_value_in_a_pandas_column_is_named(dtype):
    frame = table().set_axis(range(100, 140))
    frame["age"] = (frame["age"] > 0).astype(int).astype(dtype).mask(frame.index == 105)
    with pytest.raises(ValueError, match=r"NaN\) at row 5 \(index 105\), column 'age'"):
        fit(network(), frame)


ENDINGS = {
    "linear": lambda units: [tg.Dense(units)],
    "relu": lambda units: [tg.Dense(units, "relu")],
    "leaky_relu": lambda units: [tg.Dense(units, "leaky_relu")],
    "tanh layer": lambda units: [tg.Dense(units), layers.Activation("tanh")],
    "linear layer": lambda units: [tg.Dense(units), layers.Activation("linear")],
    "nested": lambda units: [tg.Sequential([tg.Dense(units)])],
    "reshaped": lambda units: [tg.Dense(units), layers.Reshape((1, units)), layers.Flatten()],
}


@pytest.mark.parametrize("ending", ENDINGS.values(), ids=ENDINGS)
@pytest.mark.parametrize(
    ("loss", "units", "y"),
    [
        (BCE, 1, BINARY),
        (CCE, 4, ONE_HOT),
        (losses.sparse_categorical_crossentropy, 4, CLASSES),
        (lambda y, a: 2 * losses.binary_crossentropy(y, a), 1, BINARY),
    ],
)
def test_from_logits_forgotten_even_if_the_outputs_look_like_probabilities(ending, loss, units, y):
    model = network(loss=loss, last=ending(units))
    *others, kernel, bias = model.get_weights()
    model.set_weights([*others, 0 * kernel, bias + 1 / max(units, 2)])
    with pytest.raises(ValueError, match="from_logits=True"):
        fit(model, X, y)
    model.trainable = False
    with pytest.raises(ValueError, match="from_logits=True"):
        model.evaluate(X, y)


def test_from_logits_forgotten_in_a_tape_loop():
    model = network()
    with tg.GradientTape(), pytest.raises(ValueError, match="'out' has a linear activation"):
        losses.BinaryCrossentropy()(BINARY, model(0 * X))


@pytest.mark.parametrize("loss", ["mse", "mae", "huber", lambda y, a: (y - a) ** 2])
@pytest.mark.parametrize(("units", "y"), [(4, PRICES), (3, PRICES[:, None]), (1, X), (40, PRICES)])
def test_targets_that_only_broadcast(loss, units, y):
    with pytest.raises(ValueError, match="shape"):
        fit(network(units, loss=loss), X, y, batch_size=40)


@pytest.mark.parametrize("label", [4, -1, 0.5])
def test_labels_are_checked_inside_a_users_loss(label, back_end):
    own = lambda y, a: 2 * losses.sparse_categorical_crossentropy(y, a)
    model = network(4, "softmax", own, **back_end)
    before = model.get_weights()
    with pytest.raises(ValueError, match="y holds the labels"):
        fit(model, X, with_entry(CLASSES, 39, label), shuffle=False)
    assert_same_weights(model, before)


@pytest.mark.parametrize(
    ("activation", "kind", "units", "y"),
    [
        ("sigmoid", losses.BinaryCrossentropy, 1, BINARY),
        ("softmax", losses.CategoricalCrossentropy, 4, ONE_HOT),
        ("softmax", losses.SparseCategoricalCrossentropy, 4, CLASSES),
    ],
)
def test_an_activation_with_from_logits_trains_on_the_logits(activation, kind, units, y, back_end):
    right = network(units, None, kind(True), metrics=["accuracy"], **back_end)
    last = [layers.Activation(activation)]
    model = network(units, None, kind(True), last=last, metrics=["accuracy"], **back_end)
    options = {"epochs": 3, "shuffle": False, "validation_data": (X, y)}
    with pytest.warns(UserWarning, match="from_logits=True") as caught:
        history = fit(model, X, y, **options)
    assert len(caught) == 1
    for name, values in fit(right, X, y, **options).history.items():
        assert history.history[name] == pytest.approx(values, rel=1e-5)


@pytest.mark.parametrize(
    "y", [np.sort(BINARY), np.sort(BINARY)[::-1], np.arange(40) > 37, np.eye(4)[np.sort(CLASSES)]]
)
def test_sorted_rows_are_split_as_keras_splits_them(y):
    model = network(4, "softmax", CCE) if y.ndim > 1 else network(1, "sigmoid", BCE)
    with pytest.warns(UserWarning, match="sorted by class"):
        history = fit(model, X, y, validation_split=0.3)
    assert history.history["val_loss"] == pytest.approx([model.evaluate(X[28:], y[28:], verbose=0)])


def test_an_unadapted_normalization_inside_another_model(back_end):
    model = network(last=[tg.Sequential([layers.Normalization()])], **back_end)
    for door in (fit, lambda model: model.predict(X)):
        with pytest.raises(ValueError, match="adapt"):
            door(model)


def test_a_negative_rate_that_was_assigned_later():
    model = network()
    model.optimizer.learning_rate.assign(-0.1)
    with pytest.raises(ValueError, match="negative rate"):
        fit(model)


def test_an_optimizer_may_go_on_with_its_own_model(back_end):
    model = network(**back_end)
    model.get_layer("hidden").trainable = False
    fit(model)
    model.get_layer("hidden").trainable = True
    model.get_layer("out").trainable = False
    model.compile(model.optimizer, "mae", **back_end)
    fit(model)
    assert model.optimizer.iterations.item() == 4


@pytest.mark.parametrize("value", [0.0, 0.5])
def test_equal_hidden_weights_stay_equal_and_are_warned_of(value):
    model = network()
    model.set_weights([np.full_like(each, value) for each in model.get_weights()])
    with pytest.warns(UserWarning, match="symmetry"):
        fit(model)
    assert np.ptp(model.get_weights()[0], axis=1).max() < 1e-6


def test_divergence_leaves_a_model_that_can_go_on(back_end):
    model = tg.Sequential([tg.Dense(1)])
    model.compile(optimizers.SGD(5.0), "mse", **back_end)
    with pytest.raises(FloatingPointError, match=r"(?s)in epoch \d+.*learning rate, 5,"):
        fit(model, epochs=200)
    assert all(np.isfinite(each).all() for each in model.get_weights())
    model.set_weights([np.zeros((3, 1)), np.zeros(1)])
    model.optimizer.learning_rate = 0.1
    assert fit(model, epochs=40).history["loss"][-1] < 1


def test_divergence_in_a_users_function_says_so(back_end):
    for model in (network(1, lambda z: tg.log(z), **back_end), network(loss=lambda y, a: a**0.5)):
        with pytest.raises(FloatingPointError, match="Your own loss or layer"):
            fit(model)


def test_one_seed_gives_one_run(back_end):
    def run():
        tg.set_seed(1)
        model = network(last=[layers.Dropout(0.3), tg.Dense(1)], **back_end)
        fit(model, epochs=3, batch_size=8)
        return model

    assert_same_weights(run(), run().get_weights())


def test_each_epoch_has_a_new_order(back_end):
    model, first_batches = network(optimizer=optimizers.SGD(0.0), **back_end), []
    note = lambda batch, logs: first_batches.append(logs["loss"]) if batch == 0 else None
    fit(model, epochs=4, batch_size=8, callbacks=[callbacks.LambdaCallback(on_batch_end=note)])
    assert len(set(first_batches)) == 4


def test_ctrl_c_leaves_a_model_that_can_go_on(back_end):
    model = network(**back_end)
    press = lambda epoch, logs: _thread.interrupt_main() if epoch == 2 else None
    with pytest.raises(KeyboardInterrupt):
        fit(model, epochs=10**5, callbacks=[callbacks.LambdaCallback(on_epoch_end=press)])
    loss = model.evaluate(X, PRICES, verbose=0)
    assert fit(model, epochs=3).history["loss"][-1] < loss


def test_checking_the_data_leaves_the_models_state_alone():
    x = tg.Input((3,))
    norm, dropout = tg.keras.layers.BatchNormalization(), tg.keras.layers.Dropout(0.5)
    seed = dropout.seed_state.item()
    model = tg.keras.Model(x, tg.Dense(1)(dropout(norm(x, training=True), training=True)))
    model.compile("sgd", "binary_crossentropy")
    with pytest.raises(ValueError, match="expects probabilities"):
        model.fit(np.ones((4, 3)), np.ones(4), verbose=0)
    assert dropout.seed_state.item() == seed
    assert norm.moving_mean.numpy().tolist() == [0, 0, 0]
