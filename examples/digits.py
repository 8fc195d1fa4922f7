"""Train the course's 400-25-15-10 network on handwritten digits, and draw its backpropagation."""

import numpy as np

import tinygrad_course as tg

tg.set_seed(0)

# The digits come sorted, so shuffle them before holding 1,000 back.
X, y = tg.datasets.digits()
train, test = np.split(np.random.default_rng(0).permutation(len(X)), [4000])

model = tg.Sequential(
    [
        tg.Input((400,)),
        tg.Dense(25, activation="relu", name="hidden1"),
        tg.Dense(15, activation="relu", name="hidden2"),
        tg.Dense(10, name="output"),  # logits: the loss applies the softmax
    ]
)
loss = tg.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile(optimizer=tg.keras.optimizers.Adam(1e-3), loss=loss, metrics=["accuracy"])
history = model.fit(X[train], y[train], epochs=40)
print(f"Trained on {len(train):,} digits with the {history.params['backend']} back end.")

accuracy = np.mean(model.predict(X[test]).argmax(axis=1) == y[test])
print(f"Accuracy on {len(test):,} digits it did not train on: {accuracy:.1%}")

# One batch more, only to look at it: values flow forward to the cost J, and deltas flow back.
batch = test[:32]
J = loss(y[batch], model(tg.Tensor(X[batch], name="X")))
tg.draw(J).save("digits.svg")
print("Wrote digits.svg: the graph of one batch, with its deltas.")
