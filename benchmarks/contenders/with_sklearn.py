"""MLPClassifier, started from the common weights."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from networks import EPSILON, RATE

warnings.simplefilter("ignore", ConvergenceWarning)


class Trainer:
    def __init__(self, network, X, y, weights):
        self.X, self.y = X, y
        self.model = MLPClassifier(
            network.sizes[1:-1],
            network.activation.replace("sigmoid", "logistic"),
            alpha=0,
            batch_size=network.batch,
            learning_rate_init=RATE,
            epsilon=EPSILON,
            n_iter_no_change=10**9,
        )
        self.model.partial_fit(X[: network.batch], y[: network.batch], classes=np.unique(y))
        self.model.set_params(warm_start=True)
        self.model.coefs_, self.model.intercepts_ = weights[::2], weights[1::2]

    def fit(self, epochs, shuffle=True):
        self.model.set_params(max_iter=epochs, shuffle=shuffle).fit(self.X, self.y)

    def predict(self, X):
        logs = np.log(self.model.predict_proba(X) + 1e-30)
        return logs[:, 1:] - logs[:, :1] if logs.shape[1] == 2 else logs
