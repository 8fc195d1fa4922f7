"""explain: its arrays, its text and its code."""

import copy
import io
import re
import sys
from html.parser import HTMLParser

import numpy as np
import pytest

import tinygrad_course as tg
from tests.course.zoo import BCE, ZOO, bits, chain, features, make, true_gradients
from tinygrad_course.autodiff import generator
from tinygrad_course.keras import layers, losses
from tinygrad_course.keras.layers import Dense

every_model = pytest.mark.parametrize("name", ZOO)


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=2e-4, atol=2e-6)


def words(name, **more):
    model, x, y, options = make(name)
    return " ".join(tg.explain(model, x, y, **{**options, **more}).text.split())


def test_the_numbers_are_those_worked_by_hand():
    model, X, Y, _ = make("multilabel")
    W1, b1, W2, b2 = model.get_weights()
    Z1 = X @ W1 + b1
    A1 = 1 / (1 + np.exp(-Z1))
    A2 = 1 / (1 + np.exp(-(A1 @ W2 + b2)))
    dZ2 = (A2 - Y) / 2
    dZ1 = dZ2 @ W2.T * A1 * (1 - A1)
    found = tg.explain(model, X, Y)
    hidden, output = found.layers
    close(found.loss, -np.mean(Y * np.log(A2) + (1 - Y) * np.log(1 - A2)) + 0.1 * np.sum(W1**2))
    for array, expected in [
        (hidden.z, Z1),
        (hidden.a, A1),
        (hidden.delta, dZ1),
        (hidden.dW, X.T @ dZ1 / 3 + 0.2 * W1),
        (hidden.db, dZ1.mean(axis=0)),
        (output.a, A2),
        (output.delta, dZ2),
        (output.Theta, np.c_[b2, W2.T]),
        (output.Delta, dZ2.T @ np.c_[np.ones(3), A1]),
    ]:
        close(array, expected)


@every_model
def test_the_gradients_are_those_of_training(name):
    model, x, y, options = make(name)
    J, expected = true_gradients(model, x, y, **options)
    found = tg.explain(model, x, y, **options)
    close(found.loss, J)
    ours = [g for g, weight in zip(found.gradients, model.weights, strict=True) if weight.trainable]
    for gradient, true in zip(ours, expected, strict=True):
        close(gradient, true)


@pytest.mark.parametrize("name", sorted(set(ZOO) - {"dropout", "batch_statistics", "weighted"}))
def test_a_row_of_delta_is_about_its_own_example(name):
    model, x, y, _ = make(name)
    last = [part[-1:] for part in x] if isinstance(x, list) else x[-1:]
    together, alone = tg.explain(model, x, y), tg.explain(model, last, y[-1:])
    for layer, own in zip(together.layers, alone.layers, strict=True):
        close(layer.delta[-1], own.delta[0])


@every_model
def test_the_code_gives_the_same_numbers(name):
    model, x, y, options = make(name)
    found = tg.explain(model, x, y, **options)
    arrays = found.given
    exec(found.code, arrays)
    close(arrays["J"], found.loss)
    names = {key: value for key, value in found.given.items() if value.dtype.kind == "f"}
    for weight, gradient in zip(model.weights, found.gradients, strict=True):
        if weight.trainable:
            holders = [key for key, value in names.items() if np.array_equal(value, weight.numpy())]
            (key,) = [key for key in holders if f"d{key}" in arrays]
            close(arrays[f"d{key}"], gradient)


@pytest.mark.parametrize("name", ["lecture", "sparse_logits", "images", "normalised"])
def test_the_code_suits_other_data(name):
    model, x, y, _ = make(name)
    found = tg.explain(model, x[:1], y[:1])
    X, Y = np.concatenate([x, 1.1 * x]), np.concatenate([y, y[::-1]])
    arrays = found.given | {"X": X, "Y": Y}
    exec(found.code, arrays)
    close(arrays["dW1"], tg.explain(model, X, Y).layers[0].dW)


def test_the_code_reads_as_a_teacher_writes_it():
    lines = tg.explain(*make("lecture")[:3]).code.splitlines()
    for line in [
        "Z1 = X @ W1 + b1",
        "dZ3 = A3 - Y",
        "dA1 = dZ2 @ W2.T",
        "dZ1 = dA1 * (Z1 > 0)",
        "dW1 = X.T @ dZ1 / m",
        "db1 = dZ1.sum(axis=0) / m",
    ]:
        assert line in lines


@every_model
def test_every_model_is_written_out_in_both_notations(name):
    assert "∂J/∂W[1] =" in words(name)
    assert "D(1) = ∂J/∂Θ(1)" in words(name, notation="theta")


def test_the_text_answers_the_usual_questions():
    lecture, batch = words("lecture"), words("multilabel")
    assert "δ[3] = a[3] − y = [−0.8053]" in lecture
    assert "g′ cancels" in lecture and "−5.137 × 0.1568 = −0.8053" in lecture
    assert "δ₁[1] = 1 × [ 0.9 × (−1.208) + 0.5 × 0.8053 ] = −0.6845" in lecture
    assert "1/m" not in lecture and "penalty" not in lecture
    assert "(1/m) xᵀ δ[1] + 0.2 · W[1]" in batch and "factor of 1/2" in batch
    assert "undoes the softmax's exp" in words("sparse_logits")
    assert "g′ cancels" in words("own_functions")
    assert "frozen" in words("nested_and_frozen") and "used 2 times" in words("shared_towers")
    assert "Dropout is off" in words("dropout", training=False)


def test_the_text_claims_nothing_that_is_not_so():
    assert "cancels" not in words("penalties")  # a sigmoid under a squared error
    assert "factor of" not in words("octave")  # its loss undoes the mean over outputs
    assert "1/m" not in words("summed")
    assert "Dropout is off" not in words("dropout")


def test_formulas_follow_the_layout_of_their_notation():
    x = layers.Input((2,))
    h = Dense(2, kernel_regularizer="l2")(x)
    model = tg.keras.Model(x, Dense(3)(layers.Add()([Dense(2)(h), h])))
    model.compile(loss=losses.SparseCategoricalCrossentropy(from_logits=True))
    rows, columns = (tg.explain(model, features(4, 2), bits(4), notation=n).text for n in "WΘ")
    assert "log_softmax(z[3]), 0).sum(axis=1)" in rows and "δ[2] W[2]ᵀ + ∂L/∂h" in rows
    assert "log_softmax(z(4)), 0).sum(axis=0)" in columns and "Θ(2)[:, 1:]ᵀ δ(3) + ∂L/∂h" in columns
    assert "sum(Θ(1)[:, 1:]²)" in columns
    assert "the softmax's exp" in rows.replace("\n  ", " ")  # wrapped once, with no gap


def test_symmetry_is_pointed_out():
    stack = [Dense(3, "sigmoid", kernel_initializer="ones"), Dense(1, kernel_initializer="ones")]
    assert "same δ" in tg.explain(chain(2, stack, "mse"), features(2, 2), bits(2)).text
    assert "different things" in words("lecture") and "same δ" not in words("lecture")


def test_theta_notation_gives_the_octave_course_its_gradient():
    model, X, Y, _ = make("octave")
    J, gradient = tg.course.cost_function([2, 2, 3], X, Y, 3)(
        tg.course.unroll(tg.course.to_thetas(model))
    )
    found = tg.explain(model, X, Y, notation="theta")
    close(found.loss, J)
    close(tg.course.unroll([layer.D for layer in found.layers]), gradient)
    assert "δ(3) = a(3) − y" in found.text and "with λ = 3" in found.text


def test_a_separate_activation_is_its_layers_g():
    first, _, last = tg.explain(*make("separate_activations")[:3]).layers
    close(first.a, np.where(first.z > 0, first.z, 0.1 * first.z))
    close(last.delta, last.a - np.eye(2)[bits(3)])
    assert last.db is None


def test_a_saturated_output_keeps_its_delta():
    model = chain(1, [Dense(1, "sigmoid")], BCE)
    model.set_weights([[[30]], [0]])
    found = tg.explain(model, [[1.0]], [0])
    assert (found.loss, found.layers[0].delta.item()) == (30, 1)
    assert "NaN" not in found.text


def test_a_summed_loss_has_no_mean():
    model = chain(2, [Dense(1)], losses.MeanSquaredError(reduction="sum"))
    X, y = features(3, 2), features(3, 1, 1)
    (layer,) = tg.explain(model, X, y).layers
    close(layer.delta, 2 * (layer.a - y))
    close(layer.dW, X.T @ layer.delta)


def test_a_models_own_compute_loss_counts():
    class Doubled(tg.Sequential):
        def compute_loss(self, *args, **kwargs):
            return 2 * super().compute_loss(*args, **kwargs)

    model = Doubled([tg.Input((2,)), Dense(1, kernel_regularizer="l2")])
    model.compile(loss="mse")
    J, (dW, _) = true_gradients(model, features(3, 2), features(3, 1))
    found = tg.explain(model, features(3, 2), features(3, 1))
    close(found.loss, J)
    close(found.layers[0].dW, dW)


@pytest.mark.parametrize("training", [False, True])
def test_nothing_about_the_model_changes(training):
    class Noisy(layers.Layer):
        def __init__(self):
            super().__init__()
            self.always = layers.Dropout(0.5)

        def call(self, x):
            return self.always(x, training=True) + generator().random()

    model = chain(2, [Dense(8), layers.BatchNormalization(), Noisy(), Dense(1)], "mse")
    twin, X, y = copy.deepcopy(model), features(4, 2), features(4, 1)
    draws = generator().bit_generator.state
    found = tg.explain(model, X, y, training=training)
    tg.draw(model), tg.draw(model, X), tg.draw(model, X, y, training=training)
    assert generator().bit_generator.state == draws
    assert all(weight.grad is None for weight in model.weights)
    for ours, theirs in zip(model.get_weights(), twin.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert model.layers[2].always.seed_state.item() == twin.layers[2].always.seed_state.item()
    close(found.loss, true_gradients(twin, X, y, training=training)[0])


def test_an_explanation_outlives_further_training():
    model, x, y, _ = make("multilabel")
    first, second = tg.explain(model, x, y), tg.explain(model, x, y)
    text, W1 = first.text, model.get_weights()[0]
    model.set_weights([weight + 1 for weight in model.get_weights()])
    second.layers[0].delta[:] = 0
    assert second.text == text
    close(second.given["W1"], W1)


def test_names_stay_text_in_a_notebook():
    class Reader(HTMLParser):
        tags, text = frozenset(), ""

        def handle_starttag(self, tag, attributes):
            self.tags |= {tag}

        def handle_data(self, data):
            self.text += data

    names = ["w<b & c", "\\nabla {}", "隐藏层", "<script>"]
    found = tg.explain(chain(1, [Dense(1, name=name) for name in names], "mse"), [[1.0]], [1.0])
    page = Reader()
    page.feed(found._repr_html_())
    assert page.tags == {"div", "span", "i", "br"}
    assert all(name in page.text and name in found.text for name in names)


def test_it_prints_where_there_is_no_delta(monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    monkeypatch.setattr(sys, "stdout", terminal)
    print(tg.explain(*make("lecture")[:3]), flush=True)
    assert b"delta[3] = a[3] - y = [-0.8053]" in terminal.buffer.getvalue()


def test_a_large_network_stays_readable():
    loss = losses.SparseCategoricalCrossentropy(from_logits=True)
    model = chain(400, [Dense(25, "relu"), Dense(15, "relu"), Dense(10)], loss)
    lines = tg.explain(model, features(200, 400), np.arange(200) % 10).text.splitlines()
    assert len(lines) < 220 and max(map(len, lines)) < 110
    assert any(re.search(r"\(400×25, ", line) for line in lines)


def test_mistakes_are_named():
    model, x, y, _ = make("lecture")
    uncompiled = tg.Sequential([Dense(1)])
    for call, error, message in [
        (lambda: tg.explain(uncompiled, x, y), ValueError, "compile"),
        (lambda: tg.explain(Dense(1), x, y), TypeError, "Sequential"),
        (lambda: tg.explain(model, x, None), TypeError, "y is missing"),
        (lambda: tg.explain(model, x * np.nan, y), ValueError, "NaN"),
        (lambda: tg.explain(model, x, [-1]), ValueError, "-1"),
        (lambda: tg.explain(model, x, y, notation="teta"), ValueError, "Did you mean"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert tg.explain(uncompiled, x, y, loss="mse").layers[0].dW.shape == (2, 1)
