"""The metrics by hand, and what the name "accuracy" comes to mean in a model."""

import numpy as np
import pytest

import tinygrad_course as tg
from tinygrad_course.keras import losses, metrics

YES = np.array([1, 1, 1, 0, 0.0])
CHANCE = np.array([0.9, 0.6, 0.2, 0.7, 0.8])
ERROR = CHANCE - YES


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("binary_accuracy", 2 / 5),
        ("precision", 2 / 4),
        ("recall", 2 / 3),
        ("mae", abs(ERROR).mean()),
        ("mse", (ERROR**2).mean()),
        ("root_mean_squared_error", np.sqrt((ERROR**2).mean())),
        ("binary_crossentropy", -np.log([0.9, 0.6, 0.2, 0.3, 0.2]).mean()),
    ],
)
def test_uneven_batches_add_up(name, wanted):
    metric = metrics.get(name)
    for _ in range(2):
        metric.update_state(YES[:2], CHANCE[:2, None])
        metric.update_state(YES[2:], CHANCE[2:, None])
        assert metric.result().item() == pytest.approx(wanted)
        metric.reset_state()
        assert metric.result().item() == 0


def test_weights_by_hand():
    assert metrics.Mean()([1.0, 3.0], sample_weight=[3, 1]).item() == 1.5
    assert metrics.Recall()(YES, CHANCE, sample_weight=[1, 1, 6, 1, 1]).item() == 0.25


def score(outputs, y, loss, metric="accuracy", activation=None):
    """The metric of a model whose logits are `outputs`."""
    outputs = np.array(outputs, dtype=float)
    width = outputs.shape[1]
    model = tg.Sequential([tg.Input((width,)), tg.Dense(width, activation)])
    model.set_weights([np.eye(width), np.zeros(width)])
    model.compile(loss=loss, metrics=[metric])
    return model.evaluate(outputs, y, batch_size=3, verbose=0)[1]


LOGITS, ANSWERS = [[-2], [-0.2], [0.2], [2]], [0, 0, 1, 1]


def own_logistic(y, z):
    return (3 * y * tg.softplus(-z) + (1 - y) * tg.softplus(z)).mean(axis=-1)


@pytest.mark.parametrize("metric", ["accuracy", "acc", "binary_accuracy", metrics.Recall()])
@pytest.mark.parametrize("loss", [losses.BinaryCrossentropy(from_logits=True), own_logistic])
def test_the_threshold_of_logits_is_zero(loss, metric):
    assert score(LOGITS, ANSWERS, loss, metric) == 1


@pytest.mark.parametrize("loss", ["mse", lambda y, a: (y - a) ** 2])
def test_the_threshold_of_a_linear_fit_to_zeros_and_ones_is_a_half(loss):
    assert score([[-0.1], [0.4], [0.6], [1.1]], ANSWERS, loss) == 1


def test_a_given_threshold_is_kept():
    loss = losses.BinaryCrossentropy(from_logits=True)
    assert score(LOGITS, ANSWERS, loss, metrics.BinaryAccuracy(threshold=1.0)) == 0.75


def test_one_metric_serves_logits_and_probabilities():
    metric = metrics.BinaryAccuracy()
    assert score(LOGITS, ANSWERS, losses.BinaryCrossentropy(from_logits=True), metric) == 1
    assert score(LOGITS, ANSWERS, "binary_crossentropy", metric, "sigmoid") == 1


def test_a_cross_entropy_metric_follows_the_loss_to_logits():
    loss = losses.BinaryCrossentropy(from_logits=True)
    assert score(LOGITS, ANSWERS, loss, "binary_crossentropy") == pytest.approx(
        loss(ANSWERS, LOGITS).item()
    )


SCORES = [[1, 2, -1], [3, 1, 2], [-3, -2, -1], [1, 2, 3]]
ONE_HOT = np.eye(3)[[1, 0, 2, 0]]


@pytest.mark.parametrize(
    ("y", "loss", "activation", "wanted"),
    [
        ([1, 0, 2, 0], "sparse_categorical_crossentropy", "softmax", 3 / 4),
        ([1, 0, 2, 0], lambda y, a: losses.sparse_categorical_crossentropy(y, a), "softmax", 3 / 4),
        (ONE_HOT, "categorical_crossentropy", "softmax", 3 / 4),
        (ONE_HOT, "binary_crossentropy", "sigmoid", 3 / 4),  # one-vs-all
        (ONE_HOT, "mse", "sigmoid", 3 / 4),
        ([[1, 1, 0], [1, 1, 1], [0, 0, 0], [1, 1, 0]], "binary_crossentropy", "sigmoid", 11 / 12),
    ],
)
def test_accuracy_picks_its_kind(y, loss, activation, wanted):
    assert score(SCORES, y, loss, activation=activation) == pytest.approx(wanted)


@pytest.mark.parametrize("y", [[0.5, 1, 2, 3], [0, 1, 2, 3], [-1, -1, 1, 1]])
@pytest.mark.parametrize("metric", ["accuracy", "precision"])
def test_accuracy_of_a_regression_is_refused(y, metric):
    with pytest.raises(ValueError, match="regression"):
        score(LOGITS, y, "mse", metric)
    with pytest.raises(ValueError, match="regression"):
        score(SCORES, np.outer(y, [1, 2, 3]), "mse", metric)


def test_a_users_function_and_a_users_metric():
    class Bias(metrics.Metric):
        def totals(self, y_true, y_pred):
            return y_pred.sum(), y_true.sum()

        def from_totals(self, predicted, actual):
            return predicted - actual

    assert score(LOGITS, ANSWERS, "mse", Bias()) == pytest.approx(-2)
    assert score(LOGITS, ANSWERS, "mse", lambda y, a: a - y) == pytest.approx(-0.5)
