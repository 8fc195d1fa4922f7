"""The losses, against formulas written in plain NumPy."""

import numpy as np
import pytest

import tinygrad_course as tg
from tinygrad_course.keras import losses

rng = np.random.default_rng(0)
Z = rng.normal(size=(6, 4))
LABELS = np.array([0, 3, 1, 2, 3, 0])
Y = np.eye(4)[LABELS]
SOFTMAX = np.exp(Z) / np.exp(Z).sum(axis=1, keepdims=True)
SIGMOID = 1 / (1 + np.exp(-Z))
WEIGHTS = np.array([1.0, 0.0, 2.0, 0.5, 3.0, 1.0])


def logistic(y):
    return -(y * np.log(SIGMOID) + (1 - y) * np.log(1 - SIGMOID)).mean(axis=1)


PICKED = -np.log(SOFTMAX[np.arange(6), LABELS])
HUBER = np.where(abs(Z - Y) < 0.7, (Z - Y) ** 2 / 2, 0.7 * abs(Z - Y) - 0.7**2 / 2).mean(axis=1)
CASES = [
    (losses.MeanSquaredError, {}, Y, Z, ((Z - Y) ** 2).mean(axis=1)),
    (losses.MeanAbsoluteError, {}, Y, Z, abs(Z - Y).mean(axis=1)),
    (losses.Huber, {"delta": 0.7}, Y, Z, HUBER),
    (losses.BinaryCrossentropy, {}, Y, SIGMOID, logistic(Y)),
    (losses.BinaryCrossentropy, {"from_logits": True}, Y, Z, logistic(Y)),
    (losses.BinaryCrossentropy, {"label_smoothing": 0.2}, Y, SIGMOID, logistic(0.8 * Y + 0.1)),
    (losses.CategoricalCrossentropy, {}, Y, SOFTMAX, PICKED),
    (losses.CategoricalCrossentropy, {"from_logits": True}, Y, Z, PICKED),
    (
        losses.CategoricalCrossentropy,
        {"from_logits": True, "label_smoothing": 0.2},
        Y,
        Z,
        -((0.8 * Y + 0.05) * np.log(SOFTMAX)).sum(axis=1),
    ),
    (losses.SparseCategoricalCrossentropy, {}, LABELS, SOFTMAX, PICKED),
    (losses.SparseCategoricalCrossentropy, {"from_logits": True}, LABELS[:, None], Z, PICKED),
]


@pytest.mark.parametrize(("kind", "options", "y", "a", "each"), CASES)
def test_values_weights_and_reductions(kind, options, y, a, each):
    total = (WEIGHTS * each).sum()
    np.testing.assert_allclose(kind(**options)(y, a), each.mean())
    for reduction, wanted in {
        None: WEIGHTS * each,
        losses.Reduction.SUM: total,
        losses.Reduction.AUTO: total / 6,
        "mean_with_sample_weight": total / WEIGHTS.sum(),
    }.items():
        loss = kind.from_config(kind(reduction=reduction, **options).get_config())
        np.testing.assert_allclose(loss(y, a, WEIGHTS), wanted)


@pytest.mark.parametrize(("kind", "options", "y", "a", "each"), CASES)
def test_gradients_and_dtype(kind, options, y, a, each):
    assert tg.gradcheck(lambda output: kind(**options)(y, output), a).ok
    assert kind(**options)(y, a.astype(np.float32)).dtype == np.float32


def test_the_delta_of_a_logit_of_zero():
    z = tg.Tensor([0.0], requires_grad=True)
    losses.BinaryCrossentropy(from_logits=True)([1], z).backward()
    assert z.grad.item() == -0.5


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_saturated_sigmoid_hands_over_its_logit(dtype):
    z = tg.Tensor([30.0], requires_grad=True, dtype=dtype)
    loss = losses.BinaryCrossentropy()([0], tg.sigmoid(z))
    loss.backward()
    assert (loss.item(), z.grad.item()) == pytest.approx((30, 1))


@pytest.mark.parametrize(
    ("loss", "y"),
    [(losses.sparse_categorical_crossentropy, [1]), (losses.categorical_crossentropy, [[0, 1]])],
)
def test_a_saturated_softmax_hands_over_its_logits(loss, y):
    z = tg.Tensor([[1000.0, 0.0]], requires_grad=True, dtype=np.float32)
    value = loss(y, tg.softmax(z))
    value.backward()
    assert (value.item(), z.grad.tolist()) == (1000, [[1, -1]])


def test_bare_probabilities_are_clipped():
    assert losses.binary_crossentropy([1.0], [0.0]).item() == pytest.approx(-np.log(1e-7))


def test_binary_cross_entropy_of_a_two_way_softmax_is_the_categorical_one():
    y, a = np.eye(2)[LABELS % 2], tg.softmax(Z[:, :2])
    np.testing.assert_allclose(
        losses.binary_crossentropy(y, a), losses.categorical_crossentropy(y, a)
    )


@pytest.mark.parametrize("loss", ["mse", lambda y, a: ((y - a) ** 2).mean(axis=-1)])
@pytest.mark.parametrize("y_shape", [(6,), (6, 1)])
@pytest.mark.parametrize("a_shape", [(6,), (6, 1)])
def test_a_row_and_a_column_are_the_same_examples(loss, y_shape, a_shape):
    y, a = Z[:, 0].reshape(y_shape), Z[:, 1].reshape(a_shape)
    squares = (Z[:, 0] - Z[:, 1]) ** 2
    np.testing.assert_allclose(losses.get(loss)(y, a), squares.mean())
    np.testing.assert_allclose(losses.get(loss)(y, a, WEIGHTS), (WEIGHTS * squares).mean())


@pytest.mark.parametrize(
    ("loss", "y", "a", "words"),
    [
        (losses.MSE, Y[:, :1], Z, "target of its own"),
        (losses.MSE, Y[:1], Z, "target of its own"),
        (losses.MSE, Y * np.nan, Z, "NaN. at row 0, column 0"),
        (losses.sparse_categorical_crossentropy, list("abcabc"), SOFTMAX, "text 'a'"),
        (losses.MAE, Y.T, Z, "y = y.T"),
        (losses.binary_crossentropy, 2 * Y - 1, SIGMOID, "labels -1, 1"),
        (losses.sparse_categorical_crossentropy, LABELS + 1, SOFTMAX, "y = y - 1"),
        (losses.sparse_categorical_crossentropy, LABELS, Z, "from_logits=True"),
        (losses.sparse_categorical_crossentropy, Y, SOFTMAX, "use CategoricalCrossentropy"),
        (losses.categorical_crossentropy, LABELS, SOFTMAX, "SparseCategoricalCrossentropy"),
    ],
)
def test_a_loss_called_by_hand_checks_what_it_is_given(loss, y, a, words):
    with pytest.raises(ValueError, match=words):
        loss(y, a)


def test_a_loop_is_warned_once_about_an_activation_with_from_logits():
    loss = losses.BinaryCrossentropy(from_logits=True)
    with pytest.warns(UserWarning, match="from_logits=True") as caught:
        values = [loss(Y, tg.sigmoid(Z)).item() for _ in range(3)]
    assert len(caught) == 1
    np.testing.assert_allclose(values, logistic(Y).mean())


def test_a_misspelt_argument_is_refused():
    with pytest.raises(TypeError, match="Did you mean 'from_logits'"):
        losses.BinaryCrossentropy(from_logit=True)


def test_an_integer_target_that_the_output_s_dtype_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="float16"):
        losses.MeanSquaredError()(np.array([100_000]), tg.Tensor([1.0], dtype="float16"))
