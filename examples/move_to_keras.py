"""Start training here, and finish in real Keras, which can use a GPU.

    pip install keras tensorflow
    python examples/move_to_keras.py

The .keras file is all that has to travel: it holds the layers, the weights and Adam's averages.
"""

import numpy as np

import tinygrad_course as tg

tg.set_seed(0)
X, y = tg.datasets.digits()
rows = np.random.default_rng(0).permutation(len(X))
train, test = rows[:4000], rows[4000:]


def report(where, model):
    accuracy = model.evaluate(X[test], y[test], verbose=0)[1]
    steps = int(model.optimizer.iterations.numpy())
    print(f"{where:16} after {steps} steps: {accuracy:.1%} of unseen digits")


model = tg.Sequential([tg.Dense(25, "relu"), tg.Dense(15, "relu"), tg.Dense(10)])
loss = tg.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile("adam", loss, metrics=["accuracy"])
model.fit(X[train], y[train], epochs=2, verbose=0)
model.save("digits.keras")
report("tinygrad_course", model)

# From here on, this could be another computer.
try:
    import keras
except ImportError:
    raise SystemExit("Saved digits.keras. To go on, run: pip install keras tensorflow") from None

moved = keras.models.load_model("digits.keras")
report("Keras", moved)
moved.fit(X[train], y[train], epochs=5, verbose=0)
moved.save("digits.keras")
report("Keras", moved)

# And back again, to be drawn or explained.
report("tinygrad_course", tg.keras.models.load_model("digits.keras"))
