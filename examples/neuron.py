"""One neuron is logistic regression. Train it with gradients worked out by hand."""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_course as tg

# Made-up students: hours of study and of sleep, less the class average, and whether they passed.
rng = np.random.default_rng(0)
X = rng.normal(size=(100, 2))
y = (2 * X[:, 0] + X[:, 1] + 0.5 + rng.normal(scale=0.7, size=100) > 0).astype(float)


def neuron(X, w, b):
    return 1 / (1 + np.exp(-(X @ w + b)))


def cost(w, b):
    a = neuron(X, w, b)
    return -np.mean(y * np.log(a) + (1 - y) * np.log(1 - a))


def gradient_by_hand(w, b):
    delta = neuron(X, w, b) - y  # the slope of the loss times that of the sigmoid: a − y
    return X.T @ delta / len(X), delta.mean()


w, b, alpha = np.zeros(2), 0.0, 0.5
costs = []
for _ in range(300):
    costs.append(cost(w, b))
    dw, db = gradient_by_hand(w, b)
    w, b = w - alpha * dw, b - alpha * db

accuracy = np.mean((neuron(X, w, b) >= 0.5) == y)
print(f"w = {w.round(2)}, b = {b:.2f}, accuracy {accuracy:.0%}")

# The library finds the same gradient from the NumPy code of `cost` alone.
by_hand = np.append(*gradient_by_hand(w, b))
derived = np.append(*tg.grad(cost, argnums=(0, 1))(w, b)).numpy()
print(f"Gradient by hand: {by_hand}\nGradient derived: {derived}")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
left.plot(costs)
left.set(title="Gradient descent", xlabel="step", ylabel="cost J")
right.scatter(*X[y == 0].T, marker="o", label="failed")
right.scatter(*X[y == 1].T, marker="x", label="passed")
right.axline((-b / w[0], 0), slope=-w[0] / w[1], color="black", label="w·x + b = 0")
right.set(title="One neuron draws one straight line", xlabel="study", ylabel="sleep")
right.legend()
figure.savefig("neuron.png")
print("Wrote neuron.png")
