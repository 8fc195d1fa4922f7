"""Tell faces from other pictures, then look at what each layer responds to.

The 200 pictures come with scikit-image (pip install scikit-image). They are cut from Labeled Faces
in the Wild, by Gary Huang, Manu Ramesh, Tamara Berg and Erik Learned-Miller.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import lfw_subset

import tinygrad_course as tg

tg.set_seed(0)
images = lfw_subset()  # 25×25 pixels: 100 faces, then 100 patches of background
y = np.arange(200) < 100
X = images.reshape(200, -1)
X = X - X.mean(axis=1, keepdims=True)  # so that brightness alone gives nothing away
train, test = np.split(np.random.default_rng(0).permutation(200), [140])

penalty = tg.keras.regularizers.L2(1e-3)
model = tg.Sequential(
    [
        tg.Dense(12, activation="relu", kernel_regularizer=penalty, name="layer1"),
        tg.Dense(6, activation="relu", kernel_regularizer=penalty, name="layer2"),
        tg.Dense(1, activation="sigmoid"),
    ]
)
model.compile(optimizer="adam", loss="binary_crossentropy", metrics=["accuracy"])
model.fit(X[train], y[train], epochs=150, verbose=0)
_, accuracy = model.evaluate(X[test], y[test], verbose=0)
print(f"Accuracy on {len(test)} pictures it did not train on: {accuracy:.0%}")

figure, panels = plt.subplots(1, 3, figsize=(13, 4.6), width_ratios=[2, 3, 2], layout="constrained")
tg.plots.weights(model, ax=panels[0])
tg.plots.responses(model, X, layer=0, ax=panels[1])
tg.plots.responses(model, X, layer=1, ax=panels[2])
figure.savefig("faces.png")
print("Wrote faces.png")
