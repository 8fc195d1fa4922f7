"""Will a T-shirt sell? A hidden layer invents the features that the answer depends on.

The made-up shoppers buy what they can afford, have heard of, and think is well made. The network
is told none of that: it sees only price, shipping, marketing and material.
"""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_course as tg

tg.set_seed(0)
rng = np.random.default_rng(0)
X = rng.uniform([5, 0, 0, 1], [45, 15, 1000, 10], size=(3000, 4))
price, shipping, marketing, material = X.T
reasons = {
    "affordable": price + shipping < 42,
    "heard of": marketing > 250,
    "seems well made": material + price / 10 > 5.5,  # a higher price suggests quality
}
y = np.all(list(reasons.values()), axis=0)

normalize = tg.keras.layers.Normalization()
normalize.adapt(X[:2400])


def train():
    model = tg.Sequential([normalize, tg.Dense(3, "sigmoid"), tg.Dense(1, "sigmoid")])
    model.compile(tg.keras.optimizers.Adam(0.05), loss="binary_crossentropy", metrics=["accuracy"])
    model.fit(X[:2400], y[:2400], epochs=100, verbose=0)
    return model


# With no unit to spare, two may settle on the same reason. So keep the best of a few starts.
model = min((train() for _ in range(6)), key=lambda model: model.history.history["loss"][-1])
hidden = model.layers[1]
_, accuracy = model.evaluate(X[2400:], y[2400:], verbose=0)
print(f"Accuracy on other shirts: {accuracy:.1%}")

# Which reason does each unit follow? It may as well learn the opposite, so ignore the sign.
A = hidden(normalize(X)).numpy()
likeness = np.abs(np.corrcoef(A.T, list(reasons.values()))[:3, 3:])
meanings = [list(reasons)[best] for best in likeness.argmax(axis=1)]

figure, panels = plt.subplots(1, 3, figsize=(10, 3), sharey=True, layout="constrained")
for unit, (axes, weights) in enumerate(zip(panels, hidden.get_weights()[0].T, strict=True)):
    print(f"Unit {unit + 1} follows '{meanings[unit]}' (correlation {likeness[unit].max():.2f})")
    axes.barh(["price", "shipping", "marketing", "material"], weights)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set(title=f"unit {unit + 1}: {meanings[unit]}, or not", xlabel="weight")
panels[0].invert_yaxis()
figure.savefig("demand.png")
print("Wrote demand.png")
