"""Good coffee needs a temperature and a time inside a triangle. Three units find its sides."""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_course as tg

tg.set_seed(0)
X, y = tg.datasets.coffee(400)

# Temperatures are in the hundreds and minutes in the teens, so bring both to one scale.
normalize = tg.keras.layers.Normalization()
normalize.adapt(X)


def train():
    model = tg.Sequential([normalize, tg.Dense(3, "sigmoid"), tg.Dense(1, "sigmoid")])
    model.compile(tg.keras.optimizers.Adam(0.02), loss="binary_crossentropy", metrics=["accuracy"])
    model.fit(X, y, epochs=500, verbose=0)
    return model


# With no unit to spare, two may settle on the same side. So keep the best of a few starts.
model = min((train() for _ in range(6)), key=lambda model: model.history.history["loss"][-1])
hidden = model.layers[1]

_, accuracy = model.evaluate(*tg.datasets.coffee(1000, seed=1), verbose=0)
print(f"Accuracy on new roasts: {accuracy:.1%}")
for roast in ([200, 13], [160, 13], [260, 14.5]):
    print(f"{roast[0]} C for {roast[1]} minutes: P(good) = {model.predict([roast]).item():.2f}")

grid = np.stack(np.meshgrid(np.linspace(150, 285, 150), np.linspace(11.5, 15.5, 150)), axis=-1)
points = grid.reshape(-1, 2)
activations = [*hidden(normalize(points)).numpy().T, model.predict(points)]
titles = ["hidden unit 1", "hidden unit 2", "hidden unit 3", "output: P(good)"]

figure, panels = plt.subplots(1, 4, figsize=(13, 3.4), sharey=True, layout="constrained")
for axes, a, title in zip(panels, activations, titles, strict=True):
    shade = axes.pcolormesh(
        grid[..., 0], grid[..., 1], a.reshape(150, 150), cmap="Blues", vmin=0, vmax=1, alpha=0.5
    )
    axes.scatter(*X[y == 0].T, s=6, color="dimgrey", label="bad")
    axes.scatter(*X[y == 1].T, s=16, color="tab:orange", marker="x", label="good")
    axes.set(title=title, xlabel="°C")
panels[0].set_ylabel("minutes")
panels[-1].legend(loc="upper right", framealpha=1)
figure.colorbar(shade, label="activation")
figure.savefig("coffee.png")
print("Wrote coffee.png")
