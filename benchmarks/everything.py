"""Time everything else that a user calls, on a small and a large case, to find the worst gap.

python benchmarks/everything.py [words]
"""

import contextlib
import io
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import tinygrad_course as tg
from tinygrad_course import keras
from tinygrad_course.keras import callbacks, layers

EPOCHS = 20


class Case:
    def __init__(self, X, y, widths):
        self.X, self.y, self.widths = X, y, widths
        self.sizes = [X.shape[1], *widths, int(y.max()) + 1]

    def model(self, between=None, activation="relu", functional=False, **options):
        stack = []
        for width in self.widths:
            stack += [tg.Dense(width, activation), *([between()] if between else [])]
        stack.append(tg.Dense(self.sizes[-1]))
        x = start = tg.Input(self.sizes[:1])
        if functional:
            for layer in stack:
                x = layer(x)
        model = keras.Model(start, x) if functional else tg.Sequential([start, *stack])
        model.compile(
            "adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True), **options
        )
        return model

    def fit(self, model=None, X=None, **options):
        """A call of fit, and the number of epochs in it."""
        model, X = model or self.model(), self.X if X is None else X
        return lambda: model.fit(X, self.y, epochs=EPOCHS, **{"verbose": 0, **options}), EPOCHS

    def in_float64(self):
        keras.backend.set_floatx("float64")
        model = self.model()
        keras.backend.set_floatx("float32")
        return self.fit(model, self.X.astype(np.float64))

    def tape_epoch(self):
        model, optimizer = self.model(), keras.optimizers.Adam()

        def epoch():
            for start in range(0, len(self.X), 32):
                with tg.GradientTape() as tape:
                    loss = model.loss(self.y[start : start + 32], model(self.X[start : start + 32]))
                weights = model.trainable_variables
                optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))

        return epoch, 1

    def cost_function(self):
        cost = tg.course.cost_function(self.sizes, self.X, np.eye(self.sizes[-1])[self.y], 1.0)
        vector = tg.course.unroll(tg.course.to_thetas(self.model(activation="sigmoid")))
        return lambda: cost(vector), 1

    def gradcheck(self):
        X, W = self.X[:5], np.ones((self.sizes[0], self.sizes[1])) / 100
        return lambda: tg.gradcheck(lambda W: tg.sigmoid(X @ W).mean(), W, verbose=False), 1

    def calling(self, function):
        model = self.model(metrics=["accuracy"])
        model.fit(self.X, self.y, verbose=0)
        model.save(self.path)
        return lambda: function(model), 1

    def jobs(self, folder):
        X, y = self.X, self.y
        self.path = Path(folder, "model.keras")
        nothing = callbacks.LambdaCallback(on_batch_end=lambda *_: None)
        return {
            "an epoch of fit": self.fit,
            "  with a metric": lambda: self.fit(self.model(metrics=["accuracy"])),
            "  with validation_split=0.2": lambda: self.fit(validation_split=0.2),
            "  with EarlyStopping": lambda: self.fit(
                callbacks=[callbacks.EarlyStopping("loss", patience=99)]
            ),
            "  with a batch callback": lambda: self.fit(callbacks=[nothing]),
            "  with the progress bar": lambda: self.fit(verbose=1),
            "  with sample weights": lambda: self.fit(sample_weight=np.ones(len(X))),
            "  with Dropout": lambda: self.fit(self.model(lambda: layers.Dropout(0.2))),
            "  with BatchNormalization": lambda: self.fit(self.model(layers.BatchNormalization)),
            "  with a user's activation": lambda: self.fit(
                self.model(activation=lambda z: z * tg.sigmoid(z))
            ),
            "  of a functional model": lambda: self.fit(self.model(functional=True)),
            "  in float64": self.in_float64,
            "  on column-major float64 data": lambda: self.fit(X=np.asfortranarray(X, np.float64)),
            "  at batch size 1": lambda: self.fit(batch_size=1),
            "  as one batch": lambda: self.fit(batch_size=len(X)),
            "  as generated NumPy": lambda: self.fit(self.model(jit_compile=False)),
            "  eagerly": lambda: self.fit(self.model(run_eagerly=True)),
            "an epoch of a tape loop": self.tape_epoch,
            "fit for one epoch": lambda: self.calling(lambda model: model.fit(X, y, verbose=0)),
            "train_on_batch": lambda: self.calling(
                lambda model: model.train_on_batch(X[:32], y[:32])
            ),
            "evaluate": lambda: self.calling(lambda model: model.evaluate(X, y, verbose=0)),
            "predict": lambda: self.calling(lambda model: model.predict(X)),
            "cost_function": self.cost_function,
            "gradcheck of the first layer": self.gradcheck,
            "explain, as text": lambda: self.calling(
                lambda model: str(tg.explain(model, X[:1], y[:1]))
            ),
            "draw, as SVG": lambda: self.calling(lambda model: tg.draw(model, X[:1], y[:1]).svg),
            "save": lambda: self.calling(lambda model: model.save(self.path)),
            "load_model": lambda: self.calling(lambda _: keras.models.load_model(self.path)),
        }


def milliseconds(call, units):
    """The best of a few calls, after one that compiles."""
    times = []
    with contextlib.redirect_stdout(io.StringIO()):
        call()
        while len(times) < 3 or (sum(times) < 0.2 and len(times) < 50):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return 1000 * min(times) / units


def main():
    rng = np.random.default_rng(0)
    X, y = tg.datasets.digits()
    mixed = rng.permutation(len(X))
    small = Case(rng.normal(size=(200, 2)).astype(np.float32), rng.integers(3, size=200), [8])
    large = Case(X[mixed], y[mixed], [25, 15])
    print("| ms | 2-8-3, 200 rows | 400-25-15-10, 5,000 rows |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        columns = [case.jobs(folder) for case in (small, large)]
        for name in columns[0]:
            if len(sys.argv) == 1 or any(word in name for word in sys.argv[1:]):
                cells = [f"{milliseconds(*jobs[name]()):.3g}" for jobs in columns]
                print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
