"""Collaborative filtering: learn films' features and people's tastes from the ratings alone.

This cost is no stack of layers. Write it down, and a GradientTape differentiates it.
"""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_course as tg

# Made-up ratings that depend on three hidden traits. R marks those that we get to see.
rng = np.random.default_rng(0)
FILMS, PEOPLE, FEATURES, LAMBDA = 120, 80, 5, 1.0
liking = rng.normal(size=(FILMS, 3)) @ rng.normal(size=(3, PEOPLE))
Y = np.clip(3 + 0.6 * liking + rng.normal(scale=0.25, size=liking.shape), 0.5, 5)
R = rng.random(Y.shape) < 0.3
film_means = (Y * R).sum(axis=1, keepdims=True) / R.sum(axis=1, keepdims=True)

X = tg.Variable(rng.normal(scale=0.1, size=(FILMS, FEATURES)), name="X")
W = tg.Variable(rng.normal(scale=0.1, size=(PEOPLE, FEATURES)), name="W")
b = tg.Variable(np.zeros(PEOPLE), name="b")


def predict():
    return X @ W.T + b + film_means  # someone who has rated nothing gets each film's mean


optimizer = tg.keras.optimizers.Adam(0.05)
costs = []
for _ in range(300):
    with tg.GradientTape() as tape:
        J = tg.sum(((predict() - Y) * R) ** 2) / 2 + LAMBDA / 2 * (tg.sum(X**2) + tg.sum(W**2))
    optimizer.apply_gradients(zip(tape.gradient(J, [X, W, b]), [X, W, b], strict=True))
    costs.append(J.item())

predicted = predict().numpy()
error = np.sqrt(np.mean((predicted - Y)[~R] ** 2))
baseline = np.sqrt(np.mean((film_means - Y)[~R] ** 2))
print(f"Error on unseen ratings: {error:.2f} stars; guessing each film's mean: {baseline:.2f}")
for film in np.argsort(np.where(R[:, 0], np.inf, -predicted[:, 0]))[:3]:
    print(f"For person 0, film {film}: predicted {predicted[film, 0]:.1f}, true {Y[film, 0]:.1f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
left.plot(costs)
left.set(title="The cost", xlabel="step", ylabel="J")
right.scatter(Y[~R], predicted[~R], s=3, alpha=0.3)
right.axline((3, 3), slope=1, color="black", linewidth=1)
right.set(title="Ratings it never saw", xlabel="true stars", ylabel="predicted stars")
figure.savefig("recommender_tape.png")
print("Wrote recommender_tape.png")
