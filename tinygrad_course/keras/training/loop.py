"""The loops over batches and epochs, with the callbacks and the progress bar."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_course.autodiff import generator
from tinygrad_course.compiler import NotFinite, Rows
from tinygrad_course.compiler.backend import Order
from tinygrad_course.keras.callbacks import History
from tinygrad_course.keras.checks import Examples, divergence_error
from tinygrad_course.keras.checks.memory import check_batch_fits
from tinygrad_course.keras.component import warn
from tinygrad_course.keras.training.hooks import NO_HOOKS, Hooks
from tinygrad_course.keras.training.progress import Bar, describe
from tinygrad_course.keras.training.setup import Setup
from tinygrad_course.keras.training.shuffling import permutation
from tinygrad_course.keras.training.steps import TestStep, TrainStep

Logs = dict[str, Any]

NO_BAR = Bar(0, shown=False)
MOST_PASSES = 64  # in one call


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
        check_batch_fits(model, self.rows.arrays, batch_size)
        self.step = self._fresh_step()
        self.examples, self.epoch = examples, 0
        self._has_warned = False

    def __enter__(self) -> Scoring:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Leave the model's Variables up to date, however the passes ended."""
        self.step.stepper.release()
        if isinstance(error, NotFinite):
            raise divergence_error(self.model, self.epoch, self.examples) from None

    def _fresh_step(self) -> TestStep:
        return self.setup.step(self.kind, self.model, self.metrics, self.weighted)

    def run(self, order: Order, hooks: Hooks, bar: Bar) -> Logs:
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
                    bar.advance(size * len(outputs[0]))
            logs = step.logs(sums, stop)
            if watched:
                step.stepper.store()
                hooks.call(f"on_{self.phase}_batch_end", batch, dict(logs))
                if self.kind.trains and self.setup.stop_training:
                    break
        return logs

    def run_unwatched(self, orders: Iterator[Order], bar: Bar) -> Iterator[Logs]:
        """A pass for each order. Short ones run many to a call, ahead of the logs that we give."""
        while True:
            self.step = step = self._fresh_step()
            at_once = min(step.stepper.most_passes(self.rows, self.batch_size), MOST_PASSES)
            coming = list(itertools.islice(orders, max(at_once, 1)))
            if not coming:
                return
            together = self._run_together(coming) if len(coming) > 1 else None
            for number, order in enumerate(coming):
                if together is None:
                    yield self.run(order, NO_HOOKS, bar)
                else:
                    bar.advance(self.rows.count)
                    yield step.logs(together[number], self.rows.count)

    def _run_together(self, orders: list[Order]) -> list[list[float]] | None:
        """The sums of each pass, or None if a step went wrong."""
        count = self.rows.count
        stacked = np.array([np.arange(count) if order is None else order for order in orders])
        with self.step.lock:
            chunks = self.step.stepper.run_passes(self.rows, stacked, self.batch_size)
            if chunks is None:
                return None
            sums = np.zeros((len(chunks[0][1]), len(orders)))
            for size, outputs in chunks:
                chunk = [np.add.reduce(each, 1, np.float64) for each in outputs]
                sums += [chunk[0] * size, *chunk[1:]]
        return list(sums.T.tolist())

    def test(self, hooks: Hooks, bar: Bar = NO_BAR) -> Logs:
        hooks.call("on_test_begin", {})
        with self:
            logs = self.run(None, hooks, bar)
        if not math.isfinite(logs["loss"]) and not self._has_warned:
            self._has_warned = True
            warn(
                f"The loss on the test or validation data is {logs['loss']}.\nIs that data scaled "
                "as the training data was? Can a loss of your own take the log of 0?"
            )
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

    logs: Logs = {}
    hooks.call("on_train_begin", {})
    with Bar(len(plan.epochs) * count, shown=plan.verbose == 1) as bar, training:
        orders = (permutation(setup.shuffler, count) if plan.shuffle else None for _ in plan.epochs)
        is_watched = bool(validation or hooks.callbacks)
        if is_watched or plan.verbose == 2:
            passes: Iterator[Logs] = (training.run(order, hooks, bar) for order in orders)
        else:
            passes = training.run_unwatched(orders, bar)
        for epoch in plan.epochs:
            began, training.epoch = time.perf_counter(), epoch
            bar.label = f"Epoch {epoch + 1}/{plan.epochs.stop} "
            hooks.call("on_epoch_begin", epoch, {})
            bar.logs = logs = next(passes)
            params["backend"] = training.step.stepper.backend
            if is_watched:
                training.step.stepper.store()
            if validation and epoch + 1 in plan.validation_epochs:
                logs |= {f"val_{name}": value for name, value in validation.test(hooks).items()}
            hooks.call("on_epoch_end", epoch, logs)
            history.on_epoch_end(epoch, logs)
            if plan.verbose == 2:
                print(f"{bar.label}- {time.perf_counter() - began:.2f}s - {describe(logs)}")
            if setup.stop_training:
                break
        training.step.stepper.store()  # if Ctrl-C cuts this short, leaving the block finishes it
    setup.history = history  # a callback may have run a fit of its own
    hooks.call("on_train_end", logs)
    return history


def train_once(model: Any, examples: Examples) -> Logs:
    with Scoring(model, TrainStep, examples, len(examples.targets)) as training:
        return training.run(None, NO_HOOKS, NO_BAR)


def evaluate(model: Any, examples: Examples, batch_size: int, verbose: int, callbacks: Any) -> Logs:
    scoring = Scoring(model, TestStep, examples, batch_size)
    params = {"epochs": 1, "steps": -(-scoring.rows.count // batch_size), "verbose": verbose}
    with Bar(scoring.rows.count, shown=verbose == 1, patient=True) as bar:
        logs = scoring.test(Hooks(callbacks or [], model, params), bar)
    if verbose:
        print(describe(logs))
    return logs
