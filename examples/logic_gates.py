"""Neurons as logic gates. AND, OR and NOT take one each; XNOR needs a hidden layer."""

import numpy as np

import tinygrad_course as tg

tg.set_seed(0)
X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])

# A unit is a bias, then its weights. The sigmoid is almost 0 at −6, and almost 1 at +6.
AND = [-18, 12, 12]
OR = [-6, 12, 12]
NOT_X1 = [6, -12, 0]
NEITHER = [6, -12, -12]
gates = {
    "x1 AND x2": tg.course.from_thetas([[AND]]),
    "x1 OR x2": tg.course.from_thetas([[OR]]),
    "NOT x1": tg.course.from_thetas([[NOT_X1]]),
    "XNOR, set": tg.course.from_thetas([[AND, NEITHER], [OR]]),  # both, or neither
}

# Backpropagation finds such weights by itself. Spare hidden units keep it from getting stuck.
learner = tg.Sequential([tg.Dense(4, activation="sigmoid"), tg.Dense(1, activation="sigmoid")])
learner.compile(optimizer=tg.keras.optimizers.Adam(0.05), loss="binary_crossentropy")
learner.fit(X, [1, 0, 0, 1], epochs=1000, verbose=0)
gates["XNOR, learned"] = learner

outputs = {name: gate.predict(X).ravel() for name, gate in gates.items()}
print(f"{'x1 x2':>13}:  0 0   0 1   1 0   1 1")
for name, column in outputs.items():
    print(f"{name:>13}: {'  '.join(f'{a:.2f}' for a in column)}")

tg.draw(gates["XNOR, set"], X[3:]).save("logic_gates.svg")
print("Wrote logic_gates.svg")
