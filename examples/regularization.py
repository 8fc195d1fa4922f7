"""Bias and variance: sweep the L2 penalty λ, and choose it on examples that were held back."""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_course as tg

rng = np.random.default_rng(0)


def sample(m):
    """Points that are labelled by whether they lie in a circle, with some noise near its edge."""
    X = rng.uniform(-2, 2, size=(m, 2))
    return X, (np.linalg.norm(X, axis=1) + rng.normal(scale=0.3, size=m) < 1.4).astype(int)


(X, y), (X_cv, y_cv) = sample(100), sample(2000)


def train(lam):
    tg.set_seed(0)  # the same start each time, so that only λ differs
    penalty = tg.keras.regularizers.L2(lam / (2 * len(X)))  # the course's λ/(2m) · Σw²
    model = tg.Sequential(
        [
            tg.Dense(60, activation="relu", kernel_regularizer=penalty),
            tg.Dense(30, activation="relu", kernel_regularizer=penalty),
            tg.Dense(1, activation="sigmoid", kernel_regularizer=penalty),
        ]
    )
    model.compile(optimizer=tg.keras.optimizers.Adam(0.01), loss="binary_crossentropy")
    model.fit(X, y, epochs=1000, batch_size=len(X), verbose=0)
    return model


def error(model, X, y):
    return np.mean((model.predict(X).ravel() >= 0.5) != y)


lambdas = [0.0001, 0.001, 0.01, 0.1, 1, 3, 10]
models = [train(lam) for lam in lambdas]
train_errors = [error(model, X, y) for model in models]
cv_errors = [error(model, X_cv, y_cv) for model in models]
best = int(np.argmin(cv_errors))
for lam, on_train, on_cv in zip(lambdas, train_errors, cv_errors, strict=True):
    print(f"lambda = {lam:<6} training error {on_train:5.1%}  cross-validation error {on_cv:5.1%}")

figure, (curves, *panels) = plt.subplots(1, 4, figsize=(14, 3.6), layout="constrained")
curves.semilogx(lambdas, train_errors, "o-", label="training")
curves.semilogx(lambdas, cv_errors, "o-", label="cross-validation")
curves.set(title="Share of examples wrong", xlabel="λ")
curves.legend()
verdicts = {0: "high variance", best: "best", -1: "high bias"}
for axes, (i, verdict) in zip(panels, verdicts.items(), strict=True):
    tg.plots.decision_boundary(models[i], X, y, ax=axes)
    axes.set_title(f"λ = {lambdas[i]}: {verdict}")
    axes.legend().remove()
figure.savefig("regularization.png")
print("Wrote regularization.png")
