"""The networks that are timed, with their data and starting weights."""

import itertools
from typing import NamedTuple

import numpy as np

RATE, BETA_1, BETA_2, EPSILON = 1e-3, 0.9, 0.999, 1e-7  # Adam, for everybody


class Network(NamedTuple):
    sizes: tuple
    activation: str
    batch: int
    rows: int
    epochs: int  # in one timed call of fit

    @property
    def is_binary(self):
        return self.sizes[-1] == 1


NETWORKS = {
    "coffee": Network((2, 3, 1), "sigmoid", 32, 200_000, 10),
    "digits": Network((400, 25, 15, 10), "relu", 32, 5000, 20),
    "blobs": Network((2, 120, 40, 6), "relu", 32, 400, 200),
    "mnist": Network((784, 128, 64, 10), "relu", 128, 12_800, 10),
    "wide": Network((1024, 1024, 1024, 10), "relu", 512, 5120, 4),
    # The code was never tuned on these.
    "narrow": Network((13, 64, 64, 3), "tanh", 50, 10_000, 10),
    "deep": Network((100, 50, 50, 50, 50, 50, 7), "relu", 20, 4000, 10),
    "single": Network((30, 20, 1), "tanh", 1, 2000, 5),
    "full": Network((400, 25, 10), "sigmoid", 5000, 5000, 50),
}


def make_data(name):
    """X and the class numbers y. The course's data where it has any, and else Gaussian blobs."""
    import tinygrad_course as tg

    network, rng = NETWORKS[name], np.random.default_rng(0)
    if network.sizes[0] == 400:
        X, y = tg.datasets.digits()
    elif name == "coffee":
        X, y = tg.datasets.coffee()
        copies = network.rows // len(X)  # as the lab does
        X, y = np.tile((X - X.mean(0)) / X.std(0), (copies, 1)), np.tile(y.ravel(), copies)
    else:
        classes, features = max(network.sizes[-1], 2), network.sizes[0]
        y = rng.integers(classes, size=network.rows)
        centres = rng.normal(size=(classes, features)) * 2 / np.sqrt(features)
        X = centres[y] + rng.normal(size=(network.rows, features))
    mixed = rng.permutation(len(X))
    return X[mixed].astype(np.float32), y[mixed].astype(np.int32)


def starting_weights(network):
    rng, weights = np.random.default_rng(1), []
    for inputs, units in itertools.pairwise(network.sizes):
        limit = np.sqrt(6 / (inputs + units))
        weights += [rng.uniform(-limit, limit, (inputs, units)), np.zeros(units)]
    return [weight.astype(np.float32) for weight in weights]


def cross_entropy(z, y):
    """The loss of some logits, worked out the same way for every contender."""
    z = np.asarray(z, np.float64)
    if z.shape[1] == 1:
        return float(np.mean(np.logaddexp(0, z[:, 0]) - y * z[:, 0]))
    return float(np.mean(np.logaddexp.reduce(z, axis=1) - z[np.arange(len(y)), y]))


def by_hand(library, weights, a, Y):
    """The loss of a ReLU network on one-hot labels, written in a library's own tensors."""
    for W, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        a = library.relu(a @ W + b)
    return -(Y * library.log_softmax(a @ weights[-2] + weights[-1], 1)).sum() / len(Y)


def ratings():
    """A table of the size of the course's recommender, and starting values for X, W and b."""
    rng = np.random.default_rng(0)
    R = (rng.random((4778, 443)) < 0.02).astype(np.float64)
    start = [rng.normal(size=shape) for shape in ((4778, 100), (443, 100), (1, 443))]
    return R * rng.normal(size=R.shape), R, start
