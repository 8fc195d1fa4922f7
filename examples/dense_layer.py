"""A dense layer is many neurons side by side. Write it as loops, then as one matrix product."""

import timeit
from functools import partial

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_course as tg

tg.set_seed(0)
X = tg.datasets.digits()[0][::200]  # few enough that all three ways run on one core
layer = tg.Dense(25, activation="sigmoid")
expected = layer(X).numpy()
W, b = layer.get_weights()  # column j of W holds the weights of unit j


def g(z):
    return 1 / (1 + np.exp(-z))


def unit_by_unit(X):
    A = np.empty((len(X), len(b)))
    for i, x in enumerate(X):
        for j in range(len(b)):
            A[i, j] = g(np.dot(W[:, j], x) + b[j])
    return A


def example_by_example(X):
    return np.array([g(x @ W + b) for x in X])


def all_at_once(X):
    return g(X @ W + b)


milliseconds, gaps = {}, {}
for dense in (unit_by_unit, example_by_example, all_at_once):
    name = dense.__name__.replace("_", " ")
    gaps[name] = np.abs(dense(X) - expected).max()
    milliseconds[name] = 1000 * min(timeit.repeat(partial(dense, X), number=1, repeat=30))
    print(f"{name:>18}: {milliseconds[name]:6.2f} ms, at most {gaps[name]:.0e} from tg.Dense")

figure, axes = plt.subplots(figsize=(7, 2.5), layout="constrained")
axes.bar_label(axes.barh(list(milliseconds), milliseconds.values()), fmt="%.2f ms", padding=3)
axes.set(title=f"The same 25 units on {len(X)} digits", xlabel="milliseconds")
axes.margins(x=0.2)
figure.savefig("dense_layer.png")
print("Wrote dense_layer.png")
