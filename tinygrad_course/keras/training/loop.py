"""The loops over batches and epochs, with the callbacks and the progress bar."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_course.autodiff import Tensor, generator
from tinygrad_course.compiler import NotFinite, Rows
from tinygrad_course.compiler.backend import Array, Order
from tinygrad_course.keras.callbacks import Callback, History
from tinygrad_course.keras.checks import Examples, check_memory, divergence_error
from tinygrad_course.keras.layers.nesting import replace
from tinygrad_course.keras.training.progress import Bar, describe
from tinygrad_course.keras.training.setup import Setup
from tinygrad_course.keras.training.steps import PredictStep, TestStep, TrainStep

Logs = dict[str, Any]

PATIENCE_SECONDS = 2.0  # how long evaluate and predict run before they show a bar
FEW_BATCHES = 8  # a prediction shorter than this is over before machine code could be made for it


class Hooks:
    """The callbacks of one run."""

    def __init__(self, callbacks: Any, model: Any, params: dict[str, Any]) -> None:
        self.callbacks = list(callbacks) if isinstance(callbacks, (list, tuple)) else [callbacks]
        for callback in self.callbacks:
            if not isinstance(callback, Callback):
                raise TypeError(
                    f"callbacks holds {callback!r}, which is not a Callback object.\n"
                    "Write, with the brackets: callbacks=[EarlyStopping(...)]."
                )
            callback.set_model(model)
            callback.set_params(params)
        self._watched: dict[str, bool] = {}

    def call(self, hook: str, *arguments: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, hook)(*arguments)

    def watch_batches(self, phase: str) -> bool:
        """Whether any callback must be called round each batch, which rules out running many."""
        if phase not in self._watched:
            prefixes = [f"on_{phase}_batch", *(["on_batch"] if phase == "train" else [])]
            self._watched[phase] = any(
                getattr(getattr(callback, hook), "__func__", None) is not getattr(Callback, hook)
                for callback in self.callbacks
                for hook in (f"{prefix}_{end}" for prefix in prefixes for end in ("begin", "end"))
            )
        return self._watched[phase]


NO_HOOKS = Hooks([], None, {})


class Scoring:
    """Passes over one set of examples, in training or not, that add up the loss and the metrics."""

    def __init__(
        self, model: Any, kind: type[TestStep], examples: Examples, batch_size: int
    ) -> None:
        self.model, self.kind, self.batch_size = model, kind, batch_size
        self.setup: Setup = model._setup
        self.phase = "train" if kind.trains else "test"
        self.metrics = self.setup.metrics_for(examples)
        self.weighted = examples.weights is not None
        weights = [] if examples.weights is None else [examples.weights]
        self.rows = Rows([*examples.inputs, examples.targets, *weights])
        _check_batch_fits(model, self.rows, batch_size)
        self.step = self._fresh_step()

    def _fresh_step(self) -> TestStep:
        return self.setup.step(self.kind, self.model, self.metrics, self.weighted)

    def run(self, order: Order, hooks: Hooks, bar: Bar | None) -> Logs:
        """One pass, in the given order."""
        count, watched = self.rows.count, hooks.watch_batches(self.phase)
        stride = self.batch_size if watched else count
        sums: list[float] = []
        for batch, start in enumerate(range(0, count, stride)):
            if watched:
                hooks.call(f"on_{self.phase}_batch_begin", batch, {})
            self.step = step = self._fresh_step()
            stop = min(start + stride, count)
            with step.lock:
                for size, outputs in step.stepper.run(
                    self.rows, order, start, stop, self.batch_size
                ):
                    chunk = [float(np.add.reduce(each, None, np.float64)) for each in outputs]
                    chunk[0] *= size  # a mean loss counts once for each of its examples
                    sums = [a + b for a, b in zip(sums, chunk, strict=True)] if sums else chunk
                    if bar:
                        bar.advance(size * len(outputs[0]))
            logs = step.logs(sums, stop)
            if watched:
                step.stepper.store()
                hooks.call(f"on_{self.phase}_batch_end", batch, dict(logs))
                if self.kind.trains and self.setup.stop_training:
                    break
        return logs

    def test(self, hooks: Hooks, bar: Bar | None = None) -> Logs:
        hooks.call("on_test_begin", {})
        try:
            logs = self.run(None, hooks, bar)
        finally:
            self.step.stepper.release()
        hooks.call("on_test_end", logs)
        return logs


class Plan(NamedTuple):
    """The arguments of `fit` that shape its loop."""

    epochs: range
    batch_size: int
    validation_batch_size: int
    validation_epochs: Sequence[int]  # counted from 1
    shuffle: bool
    verbose: int


def fit(
    model: Any, examples: Examples, held_out: Examples | None, plan: Plan, callbacks: Any
) -> History:
    """Train for some epochs. However it ends, the model holds the weights of a whole step."""
    setup: Setup = model._setup
    validation = held_out and Scoring(model, TestStep, held_out, plan.validation_batch_size)
    training = Scoring(model, TrainStep, examples, plan.batch_size)
    count = training.rows.count
    names = ["loss", *(metric.name for metric in training.metrics)]
    params = {
        "epochs": plan.epochs.stop,
        "steps": -(-count // plan.batch_size),
        "verbose": plan.verbose,
        "backend": training.step.stepper.backend,
        "metrics": names + [f"val_{name}" for name in names if validation],
    }
    hooks = Hooks(callbacks or [], model, params)
    history = setup.history = History()
    history.set_model(model)
    history.set_params(params)
    setup.stop_training = False
    if setup.shuffler is None:
        setup.shuffler = np.random.default_rng(generator().integers(2**63))
    bar = Bar(len(plan.epochs) * count) if plan.verbose == 1 else None

    logs: Logs = {}
    hooks.call("on_train_begin", {})
    try:
        for epoch in plan.epochs:
            began = time.perf_counter()
            if bar:
                bar.label = f"Epoch {epoch + 1}/{plan.epochs.stop} "
            hooks.call("on_epoch_begin", epoch, {})
            logs = training.run(
                setup.shuffler.permutation(count) if plan.shuffle else None, hooks, bar
            )
            params["backend"] = training.step.stepper.backend
            if validation or hooks.callbacks:
                training.step.stepper.store()
            if validation and epoch + 1 in plan.validation_epochs:
                logs |= {f"val_{name}": value for name, value in validation.test(hooks).items()}
            hooks.call("on_epoch_end", epoch, logs)
            history.on_epoch_end(epoch, logs)
            if bar:
                bar.logs = logs
            elif plan.verbose == 2:
                seconds = time.perf_counter() - began
                print(f"Epoch {epoch + 1}/{plan.epochs.stop} - {seconds:.2f}s - {describe(logs)}")
            if setup.stop_training:
                break
        training.step.stepper.release()
    except NotFinite:
        training.step.stepper.release()
        raise divergence_error(model, epoch, examples) from None
    finally:
        training.step.stepper.release()  # again, in case Ctrl-C cut the first one short
        if bar:
            bar.close()
    hooks.call("on_train_end", logs)
    return history


def train_once(model: Any, examples: Examples) -> Logs:
    training = Scoring(model, TrainStep, examples, len(examples.targets))
    try:
        return training.run(None, NO_HOOKS, None)
    except NotFinite:
        training.step.stepper.release()
        raise divergence_error(model, 0, examples) from None
    finally:
        training.step.stepper.release()


def evaluate(model: Any, examples: Examples, batch_size: int, verbose: int, callbacks: Any) -> Logs:
    scoring = Scoring(model, TestStep, examples, batch_size)
    params = {"epochs": 1, "steps": -(-scoring.rows.count // batch_size), "verbose": verbose}
    bar = Bar(scoring.rows.count, PATIENCE_SECONDS) if verbose == 1 else None
    try:
        logs = scoring.test(Hooks(callbacks or [], model, params), bar)
    finally:
        if bar:
            bar.close()
    if verbose:
        print(describe(logs))
    return logs


def predict(model: Any, inputs: list[Array], batch_size: int, verbose: int, callbacks: Any) -> Any:
    rows, setup = Rows(inputs), model._setup
    hooks = NO_HOOKS
    if callbacks:
        params = {"epochs": 1, "steps": -(-rows.count // batch_size), "verbose": verbose}
        hooks = Hooks(callbacks, model, params)
    _check_batch_fits(model, rows, batch_size)
    bar = Bar(rows.count, PATIENCE_SECONDS) if verbose == 1 and rows.count > batch_size else None
    watched = hooks.watch_batches("predict")
    # The short last batch, like a short job, is not worth machine code of its own.
    heavy = rows.count - rows.count % batch_size if rows.count >= FEW_BATCHES * batch_size else 0
    starts = [*range(0, rows.count, batch_size)] if watched else [0, heavy] if heavy else [0]
    results: list[Array] = []
    hooks.call("on_predict_begin", {})
    try:
        for batch, (start, stop) in enumerate(zip(starts, [*starts[1:], rows.count], strict=True)):
            if watched:
                hooks.call("on_predict_batch_begin", batch, {})
            step = setup.step(PredictStep, model)
            with step.lock:
                done = start
                for size, outputs in step.stepper.run(
                    rows, None, start, stop, batch_size, start >= heavy
                ):
                    results = results or [_room_for(rows.count, size, each) for each in outputs]
                    taken = size * len(outputs[0])
                    for result, each in zip(results, outputs, strict=True):
                        result[done : done + taken] = each.reshape(taken, *each.shape[2:])
                    done += taken
                    if bar:
                        bar.advance(taken)
                step.stepper.release()
            if watched:
                hooks.call("on_predict_batch_end", batch, {"outputs": results[0][start:stop]})
    finally:
        if bar:
            bar.close()
    hooks.call("on_predict_end", {})
    remaining = iter(results)
    return (
        results[0] if step.form is None else replace(Tensor, lambda _: next(remaining), step.form)
    )


def _room_for(count: int, size: int, output: Array) -> Array:
    if output.shape[1:2] != (size,):
        raise ValueError(
            f"For a batch of {size} examples the model gives shape {output.shape[1:]}, but it must "
            "give one row for each.\nLook for a sum, a mean or a reshape that takes in axis 0."
        )
    if count > size:
        check_memory(f"The prediction for {count:,} rows", count * output[0, 0].nbytes)
    return np.empty((count, *output.shape[2:]), output.dtype)


def _check_batch_fits(model: Any, rows: Rows, batch_size: int) -> None:
    size = min(batch_size, rows.count)
    if size > 256:
        # Each layer's z, a and delta are held at once.
        numbers = 3 * sum(getattr(layer, "units", 0) for layer in model.sublayers())
        row_bytes = sum(array[:1].nbytes for array in rows.arrays) + numbers * model.dtype.itemsize
        check_memory(f"A batch of {size:,} rows (try a smaller batch_size)", size * row_bytes)
