"""The same model in both libraries, from the same weights, stays the same as it trains."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinygrad_course.tensorflow as ours

pytestmark = pytest.mark.peers

rng = np.random.default_rng(0)
X, X2 = rng.normal(1, 2, (2, 22, 6)).astype("f4")
IDS = rng.integers(0, 5, (22, 2))
Y = rng.normal(size=(22, 1)).astype("f4")


def normalised(keras):
    layers = keras.layers
    scaler = layers.Normalization()
    scaler.adapt(X)
    penalty = keras.regularizers.L2(0.1)
    stack = [
        scaler,
        layers.Dense(6, activity_regularizer=keras.regularizers.L1(0.01)),
        layers.BatchNormalization(momentum=0.8, gamma_regularizer=penalty),
        layers.LeakyReLU(),
        layers.Reshape((2, 3)),
        layers.BatchNormalization(axis=1, center=False),
        layers.Flatten(),
        layers.Dense(1),
    ]
    return keras.Sequential([keras.Input((6,)), *stack]), X


def frozen(keras):
    layers = keras.layers
    base = keras.Sequential([layers.Dense(4, kernel_regularizer="l2"), layers.BatchNormalization()])
    model = keras.Sequential([keras.Input((6,)), base, layers.Dense(1)])
    base.trainable = False
    return model, X


def towers(keras):
    layers = keras.layers
    a, b = keras.Input((6,)), keras.Input((6,))
    tower = keras.Sequential([layers.Dense(5, "tanh"), layers.Dense(3)])
    left, right = layers.UnitNormalization()(tower(a)), tower(layers.Dense(6)(b))
    cosine = layers.Dot(1, normalize=True)([left, right])
    return keras.Model([a, b], layers.Dot(axes=1)([left, right]) + cosine), [X, X2]


def branches(keras):
    layers = keras.layers
    x, ids = keras.Input((6,)), keras.Input((2,), dtype="int32")
    shared = layers.Dense(6, "elu")
    deep = shared(layers.Dense(6)(shared(x) * 2))
    looked_up = layers.Flatten()(layers.Embedding(5, 3)(ids))
    mixed = layers.Add()([layers.Dense(6)(x), layers.Multiply()([deep, looked_up])])
    joined = layers.Concatenate()([layers.Dense(2, "softmax")(x), mixed, layers.Dense(3)(deep)])
    return keras.Model([x, ids], layers.Dense(1)(joined)), [X, IDS]


def subclass(keras):
    class Residual(keras.Model):
        def __init__(self):
            super().__init__()
            self.blocks = [keras.layers.Dense(6, "tanh") for _ in range(2)]
            self.norm, self.last = keras.layers.BatchNormalization(), keras.layers.Dense(1)
            self.gain = self.add_weight(shape=(), initializer="ones")

        def call(self, x, training=None):
            for block in self.blocks:
                x = x + self.gain * block(x)
            self.add_loss(0.1 * self.gain**2)
            return self.last(self.norm(x))

    model = Residual()
    model(X)
    return model, X


@pytest.mark.parametrize("make", [normalised, frozen, towers, branches, subclass])
def test_training_step_for_step(real_tf, make):
    (theirs, x), (mine, _) = make(real_tf.keras), make(ours.keras)
    assert [w.shape for w in mine.trainable_weights] == [w.shape for w in theirs.trainable_weights]
    mine.set_weights(theirs.get_weights())
    losses = []
    for model, tf in ((mine, ours), (theirs, real_tf)):
        model.compile(optimizer=tf.keras.optimizers.SGD(0.01), loss="mse")
        history = model.fit(x, Y, batch_size=8, epochs=3, shuffle=False, verbose=0)
        losses.append(history.history["loss"])
    assert_allclose(*losses, rtol=1e-4)
    for weight, expected in zip(mine.get_weights(), theirs.get_weights(), strict=True):
        assert_allclose(weight, expected, atol=1e-4)
    assert_allclose(mine.predict(x), theirs.predict(x, verbose=0), atol=1e-4)


@pytest.mark.parametrize("axis", [-1, 1, (1, 2), None])
def test_adapt(real_tf, axis):
    cube, outputs = X.reshape(22, 2, 3), []
    for tf in (ours, real_tf):
        layer = tf.keras.layers.Normalization(axis=axis)
        layer.adapt(cube)
        outputs.append([*layer.get_weights()[:2], layer(cube).numpy()])
    for found, expected in zip(*outputs, strict=True):
        assert_allclose(found, expected, atol=1e-5, strict=True)


@pytest.mark.parametrize("axes", [1, -1, (1, 2), (2, 1)])
def test_dot_of_matrices(real_tf, axes):
    pair = list(rng.normal(size=(2, 4, 3, 3)).astype("f4"))
    found, expected = (tf.keras.layers.Dot(axes)(pair).numpy() for tf in (ours, real_tf))
    assert_allclose(found, expected, atol=1e-5, strict=True)
