"""Make the pictures of the gallery, the README and the docs.

python visualize/gallery.py [folder]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_course as tg
from tinygrad_course.keras import layers, losses, optimizers, regularizers

W1, b1 = [[0.5, -1.0, 0.4], [0.2, 0.3, 0.6]], [0.1, 0.2, -0.5]


def graphs():
    w, b = tg.Variable(-2.0), tg.Variable(8.0)
    x, y = tg.Tensor(2.0), tg.Tensor(1.0)
    c = w * x
    a = c + b
    d = a - y
    e = 0.5 * d**2
    r = 0.5 * w**2
    yield "graph-scalar", tg.draw(e + r)
    yield "graph-quiz", tg.draw(e + r, quiz=True)

    model = tg.Sequential([tg.Input((2,)), tg.Dense(3, "relu"), tg.Dense(1)])
    model.set_weights([W1, b1, [[1.5], [0.8], [-1.0]], [-0.2]])
    logits = model(np.array([[1.0, 2.0], [2.0, -1.0]]))
    yield "graph-matrix", tg.draw(losses.BinaryCrossentropy(from_logits=True)([[1], [0]], logits))

    start, growth = tg.Variable(100.0), tg.Variable(1.002)
    savings = start
    for _ in range(1000):
        savings = growth * savings + 5
    yield (
        "graph-folded",
        tg.draw(savings, title="Savings after 1,000 weeks of interest and deposits"),
    )


def neurons():
    model = tg.Sequential(
        [tg.Input((2,)), tg.Dense(3, "relu"), tg.Dense(2, "relu"), tg.Dense(1, "sigmoid")]
    )
    W2, b2 = [[0.9, 0.5], [-0.4, 0.7], [-0.3, 0.8]], [-0.2, 0.2]
    model.set_weights([W1, [-0.1, 0.2, -0.4], W2, b2, [[1.5], [-1.0]], [-0.1]])
    model.compile(loss="binary_crossentropy")
    x, y = [[1.0, 2.0]], [1]
    yield "neurons", tg.draw(model, x, y)
    yield "neurons-theta", tg.draw(model, x, y, notation="theta")
    yield "neurons-quiz", tg.draw(model, x, y, quiz=True)


def classifier(widths, activation, penalty=None):
    hidden = [
        tg.Dense(width, activation, kernel_regularizer=penalty, name=f"hidden_{i}")
        for i, width in enumerate(widths, 1)
    ]
    model = tg.Sequential([tg.Input((400,)), *hidden, tg.Dense(10, name="output")], name="digits")
    model.compile("adam", losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


def digits():
    X, y = tg.datasets.digits()
    order = np.random.default_rng(0).permutation(len(X))
    X, y = X[order], y[order]

    model = classifier([25, 15], "relu", regularizers.L2(1e-3))
    history = model.fit(X, y, epochs=30, validation_split=0.2, verbose=0)
    yield "structure", tg.draw(model)
    yield "layers-digits", tg.draw(model, X[:100], y[:100])
    yield "plot-history", tg.plots.history(history)
    yield "plot-weights", tg.plots.weights(model)
    yield "plot-responses", tg.plots.responses(model, X)

    deep = classifier([25] * 7, "sigmoid")
    yield "layers-vanishing", tg.draw(deep, X[:100], y[:100])
    sizes = tg.plots.DeltaSizes(X[:100], y[:100])
    deep.fit(X, y, epochs=20, callbacks=[sizes], verbose=0)
    yield "plot-deltas", tg.plots.delta_sizes(sizes)


def coffee():
    X, y = tg.datasets.coffee()
    scale = layers.Normalization()
    scale.adapt(X)
    model = tg.Sequential([scale, tg.Dense(6, "sigmoid"), tg.Dense(1, "sigmoid")])
    model.compile(optimizers.Adam(0.05), "binary_crossentropy")
    model.fit(X, y, epochs=500, verbose=0)
    ax = tg.plots.decision_boundary(model, X, y)
    ax.set(xlabel="temperature (°C)", ylabel="minutes")
    yield "plot-boundary", ax


def main(folder):
    plt.rcParams["svg.hashsalt"] = "gallery"  # with no date either, a rerun changes no file
    for group in (graphs, neurons, digits, coffee):
        tg.keras.backend.clear_session()  # layers are numbered from the start again
        tg.set_seed(0)
        for name, made in group():
            path = folder / f"{name}.svg"
            if isinstance(made, plt.Axes):
                made.figure.savefig(path, metadata={"Date": None})
            else:
                made.save(path)
            print(path)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
