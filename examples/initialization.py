"""Why weights start random: units that start alike get alike deltas, and stay alike for ever."""

import warnings

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_course as tg

tg.set_seed(0)
X, y = tg.datasets.digits()
UNITS = 8

# The library sees this mistake and warns of it. Here it is made on purpose.
warnings.filterwarnings("ignore", message="(?is).*symmetr")

figure = plt.figure(figsize=(10, 3.6), layout="constrained")
accuracy, spread = {}, {}
for row, start in zip(figure.subfigures(2), ["zeros", "random_uniform"], strict=True):
    hidden = tg.Dense(UNITS, activation="sigmoid", kernel_initializer=start)
    model = tg.Sequential([hidden, tg.Dense(10, activation="softmax", kernel_initializer=start)])
    model.compile(
        optimizer=tg.keras.optimizers.SGD(0.5),
        loss="sparse_categorical_crossentropy",
        metrics=["accuracy"],
    )
    accuracy[start] = model.fit(X, y, epochs=20, verbose=0).history["accuracy"][-1]

    W = hidden.get_weights()[0]
    spread[start] = np.ptp(W, axis=1).max()
    print(f"{start:>14}: accuracy {accuracy[start]:.0%}; units differ by {spread[start]:.2f}")

    row.suptitle(f"The hidden units' weights, trained from {start}: {accuracy[start]:.0%} right")
    for axes, weights in zip(row.subplots(1, UNITS), W.T, strict=True):
        axes.imshow(weights.reshape(20, 20).T, cmap="gray")
        axes.axis("off")
figure.savefig("initialization.png")
print("Wrote initialization.png")
