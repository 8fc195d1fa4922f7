"""The Octave course's six steps of training a network, on the digits, in its Θ notation."""

from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import tinygrad_course as tg

rng = np.random.default_rng(0)
X, y = tg.datasets.digits(np.float64)
Y = np.eye(10)[y]
SIZES, LAMBDA = [400, 25, 10], 1.0


def random_thetas(sizes):
    """A row for each unit: its bias, then a weight for each input."""
    return [rng.uniform(-0.12, 0.12, (units, 1 + inputs)) for inputs, units in pairwise(sizes)]


# 1. Start from small random weights, unrolled into the one vector that an optimiser wants.
start = tg.course.unroll(random_thetas(SIZES))
print(f"1. {len(start):,} random weights")

# 2. Forward propagation gives the hypothesis h(x).
h = tg.course.from_thetas(tg.course.reroll(start, SIZES)).predict(X)
print(f"2. Before training, {np.mean(h.argmax(axis=1) == y):.1%} of the digits are right")

# 3 and 4. The cost J, and its gradient by backpropagation.
cost_and_gradient = tg.course.cost_function(SIZES, X, Y, LAMBDA)
J, gradient = cost_and_gradient(start)
print(f"3. J = {J:.3f}\n4. The gradient has length {np.linalg.norm(gradient):.3f}")

# 5. Gradient checking. It runs the network twice for each weight, so use a small one.
small = [4, 3, 10]
f = tg.course.cost_function(small, X[::500, 208:212], Y[::500], LAMBDA)
theta, epsilon = tg.course.unroll(random_thetas(small)), 1e-4
nudges = epsilon * np.eye(len(theta))
numerical = np.array([(f(theta + e)[0] - f(theta - e)[0]) / (2 * epsilon) for e in nudges])
analytical = f(theta)[1]
difference = np.linalg.norm(numerical - analytical) / np.linalg.norm(numerical + analytical)
print(f"5. The numerical gradient differs from backpropagation's by {difference:.0e}")

# 6. Minimise J. L-BFGS chooses its own step sizes, so there is no learning rate.
result = minimize(cost_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 50})
model = tg.course.from_thetas(tg.course.reroll(result.x, SIZES))
accuracy = np.mean(model.predict(X).argmax(axis=1) == y)
print(f"6. After {result.nit} iterations, J = {result.fun:.3f} and {accuracy:.1%} are right")

# A hidden unit has one weight for each pixel, so its weights are a picture of what it looks for.
figure, axes = plt.subplots(figsize=(6, 6), layout="constrained")
tg.plots.weights(model, ax=axes).set_title("What the 25 hidden units look for")
figure.savefig("six_steps.png")
print("Wrote six_steps.png")
