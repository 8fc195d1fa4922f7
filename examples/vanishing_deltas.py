"""Why deep networks use ReLU: each sigmoid passes back at most a quarter of its delta."""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_course as tg

tg.set_seed(0)
X, y = tg.datasets.digits()
DEPTH = 10

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
sizes, accuracy = {}, {}
for activation, start in [("sigmoid", "glorot_uniform"), ("relu", "he_normal")]:
    hidden = [tg.Dense(32, activation, kernel_initializer=start) for _ in range(DEPTH - 1)]
    model = tg.Sequential([*hidden, tg.Dense(10, activation="softmax")])
    model.compile(
        optimizer=tg.keras.optimizers.SGD(0.03),
        loss="sparse_categorical_crossentropy",
        metrics=["accuracy"],
    )

    layers = tg.explain(model, X[::50], y[::50]).layers
    sizes[activation] = [np.sqrt(np.mean(layer.delta**2)) for layer in layers]
    history = model.fit(X, y, epochs=15, verbose=0)
    accuracy[activation] = history.history["accuracy"][-1]
    print(
        f"{activation:>7}: the first layer's delta is "
        f"{sizes[activation][0] / sizes[activation][-1]:.1e} times the last's; "
        f"accuracy after training {accuracy[activation]:.0%}"
    )
    left.semilogy(range(1, DEPTH + 1), sizes[activation], "o-", label=activation)
    tg.plots.history(history, "accuracy", label=activation, ax=right)

left.set(title="Size of δ before training", xlabel="layer", ylabel="root mean square")
left.legend()
right.set(title="Training accuracy", ylim=(0, 1))
figure.savefig("vanishing_deltas.png")
print("Wrote vanishing_deltas.png")
