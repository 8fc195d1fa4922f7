"""One program serves tinygrad_course and real Keras."""

import os

from networks import RATE, by_hand


def import_keras(library):
    if library == "ours":
        from tinygrad_course import keras
    else:
        os.environ["KERAS_BACKEND"] = library
        import keras
    return keras


def import_tensorflow(library):
    if library == "ours":
        import tinygrad_course.tensorflow as tf
    else:
        import tensorflow as tf
    return tf


class Trainer:
    def __init__(self, network, X, y, weights, library, grouped=False, l2=0, **options):
        keras = import_keras(library)
        self.library, self.network, self.X, self.y = library, network, X, y
        penalty = {"kernel_regularizer": keras.regularizers.L2(l2)} if l2 else {}
        hidden = [keras.layers.Dense(n, network.activation, **penalty) for n in network.sizes[1:-1]]
        self.last = keras.layers.Dense(network.sizes[-1])
        self.model = keras.Sequential([keras.Input(network.sizes[:1]), *hidden, self.last])
        self.model.set_weights(weights)
        if network.is_binary:
            self.loss = keras.losses.BinaryCrossentropy(from_logits=True)
        else:
            self.loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        if grouped:
            options["steps_per_execution"] = min(-(-len(X) // network.batch), 250)
        self.model.compile(keras.optimizers.Adam(RATE), self.loss, **options)

    def fit(self, epochs, shuffle=True):
        self.model.fit(self.X, self.y, self.network.batch, epochs, verbose=0, shuffle=shuffle)

    def predict(self, X):
        return self.model.predict(X, verbose=0)

    def backward(self, X, y):
        loss = self.loss(y, self.model(X))
        loss.backward()
        return self.last.bias.grad.numpy()

    def backward_by_hand(self, X, Y):
        import tinygrad_course as tg

        X, Y, weights = tg.Tensor(X), tg.Tensor(Y), self.model.weights

        def backward():
            by_hand(tg, weights, X, Y).backward()
            return weights[-1].grad.numpy()

        return backward

    def own_step(self):
        """A step of a loop that the user writes. TensorFlow is much faster for its `function`."""
        tf, model = import_tensorflow(self.library), self.model

        @tf.function
        def step(X, y):
            with tf.GradientTape() as tape:
                loss = self.loss(y, model(X))
            weights = model.trainable_variables
            model.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))

        return step

    @staticmethod
    def scalar(value):
        from tinygrad_course import Tensor

        return Tensor(value, requires_grad=True)

    def recommender(self, Y, R, start):
        """One step of the course's collaborative filtering, with a tape."""
        tf = import_tensorflow(self.library)
        X, W, b = variables = [tf.Variable(values) for values in start]
        optimizer = tf.keras.optimizers.Adam(0.1)

        def step():
            with tf.GradientTape() as tape:
                errors = (tf.linalg.matmul(X, tf.transpose(W)) + b - Y) * R
                cost = 0.5 * (tf.reduce_sum(errors**2) + tf.reduce_sum(X**2) + tf.reduce_sum(W**2))
            optimizer.apply_gradients(zip(tape.gradient(cost, variables), variables, strict=True))
            return float(cost)

        return step
