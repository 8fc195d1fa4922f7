"""Small models of every kind, each with data and the options to explain it by."""

import copy

import numpy as np

import tinygrad_course as tg
from tinygrad_course.keras import Model, layers, losses, regularizers
from tinygrad_course.keras.layers import Dense

ZOO = {}
BCE = "binary_crossentropy"


def case(function):
    ZOO[function.__name__] = function
    return function


def features(m, n, seed=0):
    return np.random.default_rng(seed).normal(size=(m, n)).round(1)


def bits(m):
    return np.arange(1, m + 1) % 2


def chain(n, stack, loss, **options):
    model = tg.Sequential([tg.Input((n,)), *stack])
    model.compile(loss=loss, **options)
    return model


def make(name):
    """(model, x, y, options), with biases that are not zero, so that they matter."""
    model, x, y, *options = ZOO[name]()
    rng = np.random.default_rng(1)
    for weight in model.weights:
        if weight.name == "bias" and not weight.numpy().any():
            weight.assign(rng.uniform(-0.3, 0.3, weight.shape).round(2))
    return model, x, y, (options[0] if options else {})


@case
def lecture():
    model = chain(2, [Dense(3, "relu"), Dense(2, "relu"), Dense(1, "sigmoid")], BCE)
    model.set_weights(
        [
            [[0.5, -1.0, 0.4], [0.2, 0.3, 0.6]],
            [-0.1, 0.2, -0.4],
            [[0.9, 0.5], [-0.4, 0.7], [-0.3, 0.8]],
            [-0.2, 0.2],
            [[1.5], [-1.0]],
            [-0.1],
        ]
    )
    return model, np.array([[1.0, 2.0]]), np.array([1])


@case
def one_unit():
    return chain(1, [Dense(1)], "mse"), features(1, 1), np.array([2.0])


@case
def sparse_logits():
    loss = losses.SparseCategoricalCrossentropy(from_logits=True)
    return chain(3, [Dense(4, "tanh"), Dense(3)], loss), features(4, 3), np.array([2, 0, 1, 1])


@case
def softmax():
    stack = [Dense(3, "sigmoid"), Dense(3, "softmax")]
    return chain(2, stack, "categorical_crossentropy"), features(3, 2), np.eye(3)


@case
def hidden_softmax():
    return chain(2, [Dense(3, "softmax"), Dense(2)], "mae"), features(3, 2), features(3, 2, 1)


@case
def multilabel():
    stack = [Dense(3, "sigmoid", kernel_regularizer=regularizers.L2(0.1)), Dense(2, "sigmoid")]
    return chain(2, stack, BCE), features(3, 2), np.array([[1, 0], [1, 1], [0, 0]])


@case
def penalties():
    stack = [
        Dense(3, "tanh", kernel_regularizer=regularizers.L1(0.05), bias_regularizer="l2"),
        Dense(2, "sigmoid", kernel_regularizer="l1_l2", activity_regularizer="l2"),
    ]
    return chain(2, stack, "mse"), features(3, 2), np.abs(features(3, 2, 1)).clip(0, 1)


@case
def separate_activations():
    stack = [Dense(3), layers.LeakyReLU(0.1), Dense(2, "tanh"), layers.Activation("relu")]
    stack += [Dense(2, use_bias=False), layers.Softmax()]
    return chain(2, stack, "sparse_categorical_crossentropy"), features(3, 2), bits(3)


@case
def normalised():
    X, norm = features(4, 2) * [30, 2] + [200, 13], layers.Normalization()
    norm.adapt(X)
    return chain(2, [norm, Dense(3, "sigmoid"), Dense(1, "sigmoid")], BCE), X, bits(4)


@case
def dropout():
    stack = [Dense(4, "tanh"), layers.Dropout(0.5, seed=1), Dense(1)]
    model = chain(2, stack, losses.BinaryCrossentropy(from_logits=True))
    return model, features(3, 2), bits(3), {"training": True}


@case
def batch_statistics():
    stack = [Dense(3), layers.BatchNormalization(), layers.ReLU(), Dense(1)]
    return chain(2, stack, losses.Huber(0.5)), features(5, 2), features(5, 1, 1), {"training": True}


@case
def moving_statistics():
    stack = [Dense(3, "elu"), layers.Dropout(0.3), Dense(1), layers.BatchNormalization()]
    return chain(2, [*stack, layers.Activation("sigmoid")], BCE), features(3, 2), bits(3)


@case
def nested_and_frozen():
    base = tg.Sequential([Dense(3, "relu", kernel_regularizer="l2"), Dense(2, "selu")])
    model = chain(2, [base, Dense(1, "sigmoid")], BCE)
    base.trainable = False
    return model, features(3, 2), bits(3)


@case
def own_functions():
    def bump(z):
        return tg.exp(-(z**2))

    def log_loss(y, a):
        return -tg.mean(y * tg.log(a) + (1 - y) * tg.log(1 - a))

    return chain(2, [Dense(2, bump), Dense(1, "sigmoid")], log_loss), features(3, 2), bits(3)


@case
def summed():
    model = chain(2, [Dense(2, "softplus"), Dense(1)], lambda y, a: tg.sum((a - y) ** 2) / 2)
    return model, features(3, 2), features(3, 1, 1)


@case
def weighted():
    model = chain(2, [Dense(2, "tanh"), Dense(1, "sigmoid")], BCE)
    return model, features(3, 2), bits(3), {"sample_weight": np.array([1.0, 3.0, 0.5])}


@case
def shared_towers():
    user, item = tg.Input((2,), name="user"), tg.Input((2,), name="item")
    tower = tg.Sequential([Dense(3, "tanh"), Dense(2)])
    model = Model([user, item], layers.Dot(axes=1)([tower(user), tower(item)]))
    model.compile(loss="mse")
    return model, [features(3, 2), features(3, 2, 1)], features(3, 1, 2)


@case
def skips():
    x = tg.Input((2,))
    first = Dense(2, "tanh")(x)
    added = layers.Add()([first, Dense(2, "relu")(first)])
    model = Model(x, Dense(1, "sigmoid")(layers.Concatenate()([added, x])))
    model.compile(loss=BCE)
    return model, features(2, 2), bits(2)


@case
def subclass():
    class Gated(Model):
        def __init__(self):
            super().__init__()
            self.value, self.gate, self.out = Dense(2), Dense(2), Dense(1)
            self.scale = tg.Variable(1.5, name="scale", dtype=self.dtype)

        def call(self, x):
            h = tg.relu(self.value(x)) * tg.sigmoid(self.gate(x)) + x[:, :2]
            return tg.sigmoid(self.scale * self.out(h))

    model = Gated()
    model(features(1, 3))
    model.compile(loss=BCE)
    return model, features(3, 3), bits(3)


@case
def images():
    model = tg.Sequential([tg.Input((2, 2)), Dense(2, "tanh"), layers.Flatten(), Dense(2)])
    model.compile(loss=losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.1))
    return model, features(3, 4).reshape(3, 2, 2), np.eye(2)[bits(3)]


@case
def embedding():
    stack = [layers.Embedding(4, 2), layers.Flatten(), Dense(1)]
    return chain(2, stack, "mse"), np.array([[0, 3], [3, 1], [2, 2]]), features(3, 1)


@case
def octave():
    thetas = [features(2, 3), features(3, 3, 1)]
    model = tg.course.from_thetas(thetas)
    for layer in model.layers:
        layer.kernel_regularizer = regularizers.L2(3 / (2 * 3))
    model.compile(loss=tg.course.one_vs_all_loss)
    return model, features(3, 2), np.eye(3)


@case
def own_layer():
    class Logistic(layers.Layer):
        def build(self, shape):
            self.rate = self.add_weight(shape[-1:], "ones", name="growth rate")

        def call(self, x):
            x = tg.sigmoid(x)
            for _ in range(12):  # written out as one formula, this doubles each time
                x = x + 0.1 * self.rate * x * (1 - x)
            return x

    model = chain(2, [Dense(2), Logistic(), Dense(2, "silu")], "mse")
    return model, features(3, 2), features(3, 2, 1)


def true_gradients(model, x, y, sample_weight=None, training=False):
    """J and its gradient by every weight but the statistics, by a tape on a copy of the model."""
    model = copy.deepcopy(model)
    with tg.GradientTape() as tape:
        J = model.compute_loss(x, y, model(x, training=training), sample_weight)
    found = tape.gradient(J, [weight for weight in model.weights if weight.trainable])
    return float(J), [gradient.numpy() for gradient in found]
