"""Random models go through random sequences of calls, on every back end at once, with guard pages.

For a long search: pytest tests/training/test_sequences.py --hypothesis-profile=thorough
"""

import sys

import numpy as np
import pytest
from hypothesis import assume, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import tinygrad_course as tg
from tests.compiler.guards import guarded, guarded_block
from tests.training.helpers import BACKENDS, OPTIONS
from tinygrad_course.keras import layers, losses, optimizers, regularizers

GUARDS = sys.platform != "win32" and "native" in BACKENDS
widths = st.sampled_from([1, 2, 3, 7, 8, 15, 16, 17, 33, 65])
batch_sizes = st.sampled_from([1, 2, 5, 16, 17, 32, 100])
seeds = st.integers(0, 999)

LAYERS = {
    **{
        name: lambda width, name=name: tg.Dense(width, name)
        for name in ("linear", "relu", "leaky_relu", "tanh", "sigmoid")
    },
    "penalised": lambda width: tg.Dense(width, "tanh", kernel_regularizer=regularizers.L2(0.01)),
    "no bias": lambda width: tg.Dense(width, "sigmoid", use_bias=False),
    "dropout": lambda width: layers.Dropout(0.25),
    "batch norm": lambda width: layers.BatchNormalization(epsilon=0.1),
}
# A large epsilon, or these would blow up the rounding error of a gradient that should be zero.
OPTIMIZERS = {
    "sgd": lambda: optimizers.SGD(0.01),
    "nesterov": lambda: optimizers.SGD(0.01, momentum=0.8, nesterov=True, clipnorm=1.0),
    "rmsprop": lambda: optimizers.RMSprop(0.003, epsilon=1e-3),
    "adam": lambda: optimizers.Adam(0.003, epsilon=1e-2),
    "adamw": lambda: optimizers.AdamW(0.003, epsilon=1e-2, global_clipnorm=1.0),
}
# The output's activation, the loss, the metric, and the targets for given class numbers.
TASKS = {
    "mse": (None, losses.MeanSquaredError, "mae", lambda k, n: np.eye(n)[k] / 3 - 0.1),
    "huber": (None, losses.Huber, "mse", lambda k, n: np.eye(n)[k] * 3 - 0.1),
    "binary": ("sigmoid", losses.BinaryCrossentropy, "mse", lambda k, n: np.eye(n)[k]),
    "one-hot": ("softmax", losses.CategoricalCrossentropy, "mae", lambda k, n: np.eye(n)[k]),
    "sparse": (
        None,
        lambda: losses.SparseCategoricalCrossentropy(from_logits=True),
        "sparse_categorical_crossentropy",
        lambda k, n: k,
    ),
}
optimizer_names = st.sampled_from(sorted(OPTIMIZERS))


class EveryBackEnd(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.patch = pytest.MonkeyPatch()
        if GUARDS:
            self.patch.setattr("tinygrad_course.compiler.native.memory.new_block", guarded_block)

    def teardown(self):
        self.patch.undo()
        tg.keras.backend.set_floatx("float32")

    @initialize(
        features=widths,
        hidden=st.lists(st.tuples(st.sampled_from(sorted(LAYERS)), widths), max_size=3),
        outputs=widths,
        task=st.sampled_from(sorted(TASKS)),
        optimizer=optimizer_names,
        dtype=st.sampled_from(["float32", "float64"]),
        bits=st.sampled_from(["512", "256", "128"]),
    )
    def build(self, features, hidden, outputs, task, optimizer, dtype, bits):
        self.patch.setenv("TINYGRAD_COURSE_VECTOR_BITS", bits)
        tg.keras.backend.set_floatx(dtype)
        self.features, self.task, self.dtype = features, TASKS[task], dtype
        self.outputs = max(outputs, 2) if task in ("one-hot", "sparse") else outputs
        self.tolerance = 2e-3 if dtype == "float32" else 1e-9
        self.models = []
        for _ in BACKENDS:
            tg.set_seed(0)
            stack = [LAYERS[kind](width) for kind, width in hidden]
            model = tg.Sequential(
                [tg.Input((features,)), *stack, tg.Dense(self.outputs, self.task[0])]
            )
            model.shuffler = np.random.default_rng(0)
            self.models.append(model)
        self.set_weights(0)
        self.recompile(optimizer)

    def examples(self, rows, seed):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(rows, self.features)).astype(self.dtype)
        y = self.task[3](rng.integers(self.outputs, size=rows), self.outputs).astype(self.dtype)
        return (guarded(X), guarded(y)) if GUARDS else (X, y)

    def agree(self, call):
        expected, *others = [call(model) for model in self.models]
        for found in others:
            np.testing.assert_allclose(found, expected, self.tolerance, self.tolerance)

    @rule(optimizer=optimizer_names)
    def recompile(self, optimizer):
        for backend, model in zip(BACKENDS, self.models, strict=True):
            model.compile(
                OPTIMIZERS[optimizer](), self.task[1](), metrics=[self.task[2]], **OPTIONS[backend]
            )

    @rule(
        rows=st.integers(1, 40),
        size=batch_sizes,
        seed=seeds,
        shuffle=st.booleans(),
        weighted=st.booleans(),
    )
    def fit(self, rows, size, seed, shuffle, weighted):
        assume(self.models[0].trainable_variables)
        X, y = self.examples(rows, seed)
        weights = np.linspace(0.5, 1.5, rows) if weighted else None

        def fit(model):
            history = model.fit(X, y, size, 2, 0, shuffle=shuffle, sample_weight=weights)
            assert history.params["backend"] == BACKENDS[self.models.index(model)]
            return list(history.history.values())

        self.agree(fit)

    @rule(rows=st.integers(1, 300), size=batch_sizes, seed=seeds)
    def predict(self, rows, size, seed):
        X, _ = self.examples(rows, seed)
        self.agree(lambda model: model.predict(X, size))

    @rule(rows=st.integers(1, 70), size=batch_sizes, seed=seeds)
    def evaluate(self, rows, size, seed):
        X, y = self.examples(rows, seed)
        self.agree(lambda model: model.evaluate(X, y, size, verbose=0))

    @rule(seed=seeds)
    def set_weights(self, seed):
        for model in self.models:
            rng = np.random.default_rng(seed)
            model.set_weights(
                rng.uniform(0.5, 1, w.shape)
                if "var" in w.name
                else rng.normal(0, 0.5, w.shape) / len(w) ** 0.5
                for w in model.weights
            )

    @rule(position=st.integers(0, 3), trainable=st.booleans())
    def freeze(self, position, trainable):
        for model in self.models:
            model.layers[position % len(model.layers)].trainable = trainable

    @rule(rate=st.sampled_from([0.0, 0.001, 0.01]))
    def change_the_learning_rate(self, rate):
        for model in self.models:
            model.optimizer.learning_rate = rate

    @invariant()
    def the_weights_agree(self):
        self.agree(lambda model: np.concatenate(model.get_weights(), axis=None))


TestEveryBackEnd = EveryBackEnd.TestCase
TestEveryBackEnd.settings = settings(stateful_step_count=10)
# Random labels for a handful of rows can look like a student's slip.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
