"""Backpropagation derived by hand, with Adam in place on one flat vector, and no loss computed."""

import math

import numpy as np

from networks import BETA_1, BETA_2, EPSILON, RATE


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


# Each activation, and its slope in terms of its own output.
ACTIVATIONS = {
    "relu": (lambda z: np.maximum(z, 0), lambda a: a > 0),
    "sigmoid": (sigmoid, lambda a: a * (1 - a)),
    "tanh": (np.tanh, lambda a: 1 - a * a),
}


def views(flat, like):
    pieces = np.split(flat, np.cumsum([array.size for array in like])[:-1])
    return [piece.reshape(array.shape) for piece, array in zip(pieces, like, strict=True)]


class Trainer:
    def __init__(self, network, X, y, weights):
        self.network, self.X = network, X
        Y = y[:, None] if network.is_binary else np.eye(network.sizes[-1])[y]
        self.Y = Y.astype(np.float32)
        self.flat = np.concatenate(weights, axis=None)
        self.gradient, self.m, self.v = np.zeros((3, len(self.flat)), np.float32)
        self.weights, self.gradients = views(self.flat, weights), views(self.gradient, weights)
        self.g, self.slope = ACTIVATIONS[network.activation]
        self.t, self.rng = 0, np.random.default_rng(0)

    def _forward(self, X):
        A, weights = [X], self.weights
        for i in range(0, len(weights) - 2, 2):
            A.append(self.g(A[-1] @ weights[i] + weights[i + 1]))
        return A, A[-1] @ weights[-2] + weights[-1]

    def _step(self, X, Y):
        A, z = self._forward(X)
        if self.network.is_binary:
            p = sigmoid(z)
        else:
            p = np.exp(z - z.max(1, keepdims=True))
            p /= p.sum(1, keepdims=True)
        delta = (p - Y) / len(X)
        for layer in reversed(range(len(A))):
            np.matmul(A[layer].T, delta, out=self.gradients[2 * layer])
            delta.sum(0, out=self.gradients[2 * layer + 1])
            if layer:
                delta = delta @ self.weights[2 * layer].T * self.slope(A[layer])
        self.t += 1
        self.m += (self.gradient - self.m) * (1 - BETA_1)
        self.v += (self.gradient * self.gradient - self.v) * (1 - BETA_2)
        size = RATE * math.sqrt(1 - BETA_2**self.t) / (1 - BETA_1**self.t)
        self.flat -= size * self.m / (np.sqrt(self.v) + EPSILON)

    def fit(self, epochs, shuffle=True):
        count, batch = len(self.X), self.network.batch
        for _ in range(epochs):
            order = self.rng.permutation(count) if shuffle else np.arange(count)
            X, Y = self.X.take(order, 0), self.Y.take(order, 0)
            for start in range(0, count, batch):
                self._step(X[start : start + batch], Y[start : start + batch])

    def predict(self, X):
        return self._forward(X)[1]
