"""The callbacks, in real fits whose watched value is scripted."""

import numpy as np
import pytest

import tinygrad_course as tg
from tests.checks.models import X, assert_same_weights, fit, network
from tinygrad_course.keras import callbacks


class Script(callbacks.Callback):
    """Adds the given values to the logs, one each epoch, and keeps each epoch's weights."""

    def __init__(self, values):
        self.values, self.weights = values, []

    def on_epoch_end(self, epoch, logs=None):
        logs["own_loss"], logs["own_accuracy"] = self.values[epoch], -self.values[epoch]
        self.weights.append(self.model.get_weights())


def scripted(values, callback):
    model, script = network(), Script(values)
    return model, script, fit(model, epochs=len(values), callbacks=[script, callback])


@pytest.mark.parametrize("monitor", ["own_loss", "own_accuracy"])
@pytest.mark.parametrize(
    ("options", "epochs", "best"),
    [
        ({}, 3, 1),
        ({"patience": 2}, 6, 3),
        ({"patience": 2, "min_delta": 0.5}, 4, 1),
        ({"patience": 2, "baseline": 1}, 3, 1),
        ({"start_from_epoch": 4}, 7, 6),
        ({"patience": 9}, 7, 6),
    ],
)
def test_early_stopping(monitor, options, epochs, best):
    stopper = callbacks.EarlyStopping(monitor, restore_best_weights=True, **options)
    for _ in range(2):  # one callback can serve several fits
        model, script, history = scripted([5, 4, 4, 3.9, 6, 5, 1], stopper)
        assert len(history.epoch) == epochs
        assert_same_weights(model, script.weights[best])


def test_a_missing_validation_loss_is_refused_before_training():
    model = network()
    before = model.get_weights()
    with pytest.raises(ValueError, match="validation_split"):
        fit(model, callbacks=[callbacks.EarlyStopping()])
    assert_same_weights(model, before)


def test_a_misspelt_monitor_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'val_loss'"):
        fit(network(), validation_split=0.2, callbacks=[callbacks.EarlyStopping("valid_loss")])


def test_reduce_on_plateau():
    reducer = callbacks.ReduceLROnPlateau("own_loss", 0.5, patience=1, cooldown=2, min_lr=2e-4)
    _, _, history = scripted([3, 2, 2, 2, 2, 2, 2, 2], reducer)
    wanted = [1e-3, 1e-3, 1e-3, 5e-4, 5e-4, 2.5e-4, 2.5e-4, 2e-4]
    assert history.history["learning_rate"] == pytest.approx(wanted)


@pytest.mark.parametrize(
    "schedule", [lambda epoch: 0.1 * (epoch == 0), lambda epoch, rate: 100 * rate * (epoch == 0)]
)
def test_the_scheduled_rate_is_the_one_that_trains(schedule):
    model, script, history = scripted([0, 0], callbacks.LearningRateScheduler(schedule))
    assert history.history["learning_rate"] == pytest.approx([0.1, 0])
    assert_same_weights(model, script.weights[0])


def test_lambda_callback():
    seen = []
    hooks = callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, logs: seen.append(f"epoch {epoch}"),
        on_batch_end=lambda batch, logs: seen.append(batch),
    )
    fit(network(), epochs=2, callbacks=[hooks])
    assert seen == [0, 1, "epoch 0", 0, 1, "epoch 1"]
    with pytest.raises(TypeError, match="on_epoch_end"):
        callbacks.LambdaCallback(on_epoch_ends=print)


def test_checkpoints_of_the_best_epochs(tmp_path):
    path = tmp_path / "run" / "{epoch}-{own_loss}.keras"
    saver = callbacks.ModelCheckpoint(path, "own_loss", save_best_only=True)
    model, script, _ = scripted([5, 6, 4, 4], saver)
    assert sorted(each.name for each in path.parent.iterdir()) == ["1-5.keras", "3-4.keras"]
    assert_same_weights(tg.keras.models.load_model(path.parent / "3-4.keras"), script.weights[2])
    assert not np.array_equal(model.get_weights()[0], script.weights[2][0])


def test_a_checkpoint_of_weights(tmp_path):
    path = tmp_path / "last.weights.h5"
    model, _, _ = scripted([1, 2], callbacks.ModelCheckpoint(path, save_weights_only=True))
    fresh = network()
    fresh.load_weights(path)
    np.testing.assert_array_equal(fresh.predict(X), model.predict(X))
