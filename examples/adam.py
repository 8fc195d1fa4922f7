"""Gradient descent beside Adam, in a long narrow valley.

Gradient descent has one learning rate, which the steep direction keeps small. Adam sizes each
parameter's step by that parameter's own recent gradients, so it also moves along the flat one.
"""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_course as tg


def cost(w1, w2):
    return 0.05 * w1**2 + 10 * w2**2


def descend(optimizer, steps=100):
    w = tg.Variable([-8.0, 1.0])
    path = [w.numpy()]
    for _ in range(steps):
        with tg.GradientTape() as tape:
            J = cost(w[0], w[1])
        optimizer.apply_gradients([(tape.gradient(J, w), w)])
        path.append(w.numpy())
    return np.array(path)


paths = {
    "gradient descent": descend(tg.keras.optimizers.SGD(0.09)),  # above 0.1 it diverges
    "Adam": descend(tg.keras.optimizers.Adam(0.3)),
}
costs = {name: cost(*path.T) for name, path in paths.items()}

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
w1, w2 = np.meshgrid(np.linspace(-9, 3, 200), np.linspace(-1.2, 1.2, 200))
left.contour(w1, w2, cost(w1, w2), levels=np.geomspace(0.02, 16, 9), colors="0.85")
for name, path in paths.items():
    print(f"{name:>16}: J = {costs[name][-1]:.5f} after {len(path) - 1} steps")
    left.plot(*path.T, ".-", markersize=4, linewidth=1, label=name)
    right.semilogy(costs[name])
left.plot(0, 0, "k*", markersize=10, label="minimum")
left.set(title="The path of the weights", xlabel="w₁", ylabel="w₂")
left.legend()
right.set(title="The cost", xlabel="step", ylabel="J")
figure.savefig("adam.png")
print("Wrote adam.png")
