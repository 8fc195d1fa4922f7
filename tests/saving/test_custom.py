"""A student's own layers and functions load when passed, or are refused when saved."""

import numpy as np
import pytest

import tinygrad_course as tg
from tests.saving.test_round_trip import assert_goes_on_alike, go_on, reload  # noqa: F401
from tests.saving.zoo import X
from tinygrad_course import keras
from tinygrad_course.keras import layers
from tinygrad_course.keras.models import load_model

# ruff: noqa: F811  # a fixture is used by naming it


class Scale(layers.Layer):
    def __init__(self, factor=1.0):
        super().__init__()
        self.factor = factor

    def build(self, input_shape):
        self.offset = self.add_weight(input_shape[-1:], "uniform", trainable=False)
        self.gain = self.add_weight(input_shape[-1:], "uniform")

    def call(self, inputs):
        return inputs * self.gain * self.factor + self.offset


class Network(keras.Model):
    def __init__(self, width, **kwargs):
        super().__init__(**kwargs)
        self.hidden = [layers.Dense(width, activation="tanh") for _ in range(2)]
        self.drop = layers.Dropout(0.3)
        self.answer = layers.Dense(1)

    def call(self, x):
        for layer in self.hidden:
            x = layer(x)
        return self.answer(self.drop(x))


class Wired(keras.Model):
    def __init__(self, width):
        x = keras.Input((3,))
        super().__init__(x, layers.Dense(1)(layers.Dense(width)(x)))


class Folded(layers.Layer):
    def __init__(self, shape, activation):
        super().__init__()
        self.shape, self.activation = shape, activation

    def call(self, inputs):
        return self.activation(inputs.reshape((-1,) + self.shape)[:, 0])  # noqa: RUF005


class Power(keras.losses.Loss):
    def __init__(self, exponent=2):
        super().__init__()
        self.exponent = exponent

    def call(self, y_true, y_pred):
        return ((y_pred - y_true) ** self.exponent).mean(axis=-1)


def bump(x):
    return tg.exp(-x * x)


def gap(y_true, y_pred):
    return abs(y_true - y_pred).mean(axis=-1)


def around(*middle, loss="mse", metrics=None):
    model = keras.Sequential([keras.Input((3,)), *middle, layers.Dense(1)])
    model.compile("adam", loss, metrics=metrics)
    return model


def compiled(model):
    model.compile("adam", "mse")
    return model


@pytest.mark.parametrize(
    ("thing", "make"),
    [
        (Scale, lambda: around(Scale(5.0))),
        (Network, lambda: compiled(Network(4))),
        (Network, lambda: around(Network(2))),
        (Wired, lambda: compiled(Wired(4))),
        (Folded, lambda: around(Folded((1, 3), keras.activations.tanh))),
        (Power, lambda: around(loss=Power(4))),
        (bump, lambda: around(layers.Dense(2, bump), layers.Lambda(bump))),
        (gap, lambda: around(loss=gap, metrics=[gap])),
    ],
)
def test_it_is_asked_for_by_name_and_then_resumes(thing, make, reload):
    model, name = make(), thing.__name__
    go_on(model)
    with pytest.raises(ValueError, match=f"custom_objects=.'{name}': {name}"):
        reload(model)
    twin = reload(model, custom_objects={name: thing})
    assert type(twin) is type(model)
    assert_goes_on_alike(model, twin)


def test_a_custom_loss_is_not_needed_to_predict(reload):
    model = around(loss=gap)
    with pytest.raises(ValueError, match="compile=False"):
        reload(model)
    np.testing.assert_array_equal(reload(model, compile=False).predict(X), model.predict(X))


def test_a_registered_class_needs_no_custom_objects(reload):
    @keras.saving.register_keras_serializable("Tests")
    class Doubled(Scale):
        pass

    assert type(reload(around(Doubled(2.0))).layers[0]) is Doubled


def test_a_function_with_one_of_our_names_is_not_taken_for_ours(reload):
    def relu(x):
        return tg.maximum(x, 0.5)

    model = around(layers.Dense(2, relu), layers.Dense(2, "relu"))
    with pytest.raises(ValueError, match="custom_objects"):
        reload(model)
    twin = reload(model, custom_objects={"relu": relu})
    assert [layer.activation for layer in twin.layers[:2]] == [relu, keras.activations.relu]


class Forgetful(Scale):
    def get_config(self):
        return {}


class Secretive(keras.losses.MeanSquaredError):
    def __init__(self, power=2):
        super().__init__()
        self.p = power


def changed_afterwards():
    layer = Scale(2.0)
    layer.factor = 3.0
    return around(layer)


def with_a_loose_variable():
    x = keras.Input((3,))
    return keras.Model(x, x * tg.Variable(2.0))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: around(layers.Lambda(lambda x: x, name="twice")), "'twice' is a lambda"),
        (lambda: around(layers.Dense(2, lambda x: x)), "activation of Dense .* is a lambda"),
        (lambda: around(loss=lambda y, a: (y - a) ** 2), "loss is a lambda"),
        (lambda: around(Forgetful(5.0)), "its factor is 5.0, and would be 1.0"),
        (changed_afterwards, "its factor is 3.0, and would be 2.0"),
        (lambda: around(loss=Secretive(4)), "Secretive takes the argument 'power'"),
        (lambda: around(layers.Lambda(bump, arguments={}), Scale(_Opaque(2))), "of type _Opaque"),
        (with_a_loose_variable, "is a Variable"),
    ],
)
def test_what_could_not_be_loaded_is_said_when_saving(make, message, tmp_path):
    path = tmp_path / "model.keras"
    around().save(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        make().save(path)
    assert path.read_bytes() == before
    assert load_model(path).count_params() == 4


class _Opaque:
    def __init__(self, number):
        self.number = number

    def __array__(self, dtype=None, copy=None):
        return np.array(self.number, "float32")


def test_the_weights_of_any_model_can_be_saved(tmp_path):
    model, twin = (around(layers.Dense(2), layers.Lambda(lambda x: x * 2)) for _ in range(2))
    model.save_weights(tmp_path / "m.weights.h5")
    twin.load_weights(tmp_path / "m.weights.h5")
    np.testing.assert_array_equal(twin.predict(X), model.predict(X))
