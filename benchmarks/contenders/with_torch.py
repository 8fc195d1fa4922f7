"""A plain loop over tensors, with the fused Adam and no DataLoader."""

import torch
from torch.nn import functional

from networks import EPSILON, RATE, by_hand

ACTIVATIONS = {"relu": torch.nn.ReLU, "sigmoid": torch.nn.Sigmoid, "tanh": torch.nn.Tanh}


class Trainer:
    def __init__(self, network, X, y, weights):
        self.network, self.X, self.y = network, torch.from_numpy(X), torch.from_numpy(y).long()
        layers = []
        for W, b in zip(weights[::2], weights[1::2], strict=True):
            linear = torch.nn.Linear(*W.shape)
            linear.weight.data, linear.bias.data = torch.tensor(W.T.copy()), torch.tensor(b)
            layers += [linear, ACTIVATIONS[network.activation]()]
        self.model = torch.nn.Sequential(*layers[:-1])
        self.last_bias = linear.bias
        self.optimizer = torch.optim.Adam(self.model.parameters(), RATE, eps=EPSILON, fused=True)

    def _backward(self, X, y):
        self.optimizer.zero_grad()
        z = self.model(X)
        if self.network.is_binary:
            functional.binary_cross_entropy_with_logits(z[:, 0], y.float()).backward()
        else:
            functional.cross_entropy(z, y).backward()

    def fit(self, epochs, shuffle=True):
        for _ in range(epochs):
            order = torch.randperm(len(self.X)) if shuffle else torch.arange(len(self.X))
            for rows in order.split(self.network.batch):
                self._backward(self.X.index_select(0, rows), self.y.index_select(0, rows))
                self.optimizer.step()

    def predict(self, X):
        with torch.inference_mode():
            return self.model(torch.from_numpy(X)).numpy()

    def backward(self, X, y):
        self._backward(torch.from_numpy(X), torch.from_numpy(y))
        return self.last_bias.grad.numpy()

    def backward_by_hand(self, X, Y):
        X, Y = torch.tensor(X), torch.tensor(Y)
        weights = [x.detach().t().contiguous().requires_grad_() for x in self.model.parameters()]

        def backward():
            for weight in weights:
                weight.grad = None
            by_hand(torch, weights, X, Y).backward()
            return weights[-1].grad.numpy()

        return backward

    def own_step(self):
        def step(X, y):
            self._backward(torch.from_numpy(X), torch.from_numpy(y))
            self.optimizer.step()

        return step

    @staticmethod
    def scalar(value):
        return torch.tensor(value, dtype=torch.float64, requires_grad=True)
