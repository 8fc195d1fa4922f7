"""The loop over batches, which adds up the loss and the metrics."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tinygrad_course.compiler import NotFinite, Passes, Rows
from tinygrad_course.compiler.backend import Array, Order
from tinygrad_course.keras.checks import Examples, divergence_error
from tinygrad_course.keras.checks.memory import check_batch_fits
from tinygrad_course.keras.component import warn
from tinygrad_course.keras.training.hooks import NO_HOOKS, Hooks
from tinygrad_course.keras.training.progress import Bar
from tinygrad_course.keras.training.setup import Setup
from tinygrad_course.keras.training.steps import TestStep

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
        self._ahead: dict[int, list[float]] = {}  # the sums of the epochs that shared a call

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
                    chunk = list(map(float, _sums(size, outputs, axis=None)))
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
            passes = Passes(step.stepper, self.rows, self.batch_size)
            coming = list(itertools.islice(orders, max(1, min(passes.most, MOST_PASSES))))
            if not coming:
                return
            if len(coming) > 1 and self._run_together(passes, coming):
                bar.advance(len(coming) * self.rows.count)
                yield from self.made_ahead(self.epoch)
            else:
                yield from (self.run(order, NO_HOOKS, bar) for order in coming)

    def made_ahead(self, epoch: int) -> Iterator[Logs]:
        """The logs of the passes that have been made already, from this epoch on."""
        while epoch in self._ahead:
            yield self.step.logs(self._ahead[epoch], self.rows.count)
            epoch += 1

    def _run_together(self, passes: Passes, orders: list[Order]) -> bool:
        """Make these passes and keep their sums; or else, even on Ctrl-C, make none of them."""
        count = self.rows.count
        joined = np.concatenate([np.arange(count) if order is None else order for order in orders])
        with self.step.lock:
            try:
                if chunks := passes.run(joined):
                    sums = np.sum([_sums(*chunk, axis=1) for chunk in chunks], axis=0)
                    self._ahead = dict(enumerate(sums.T.tolist(), self.epoch))
            except BaseException:
                self._ahead = {}
                passes.stepper.take_back(joined)
                raise
        return bool(chunks)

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


def _sums(size: int, outputs: list[Array], axis: int | None) -> list[Any]:
    """The sum of each output, over some batches of one size."""
    loss, *totals = (np.add.reduce(each, axis, np.float64) for each in outputs)
    return [loss * size, *totals]  # a mean loss counts once for each of its examples
