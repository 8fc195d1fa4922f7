"""The loop of `predict`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_course.autodiff import Tensor
from tinygrad_course.compiler import Rows
from tinygrad_course.compiler.backend import Array
from tinygrad_course.keras.checks.inputs import accepted_dtype, read_inputs
from tinygrad_course.keras.checks.memory import check_batch_fits, check_memory
from tinygrad_course.keras.layers.nesting import replace
from tinygrad_course.keras.training.hooks import Hooks
from tinygrad_course.keras.training.progress import Bar
from tinygrad_course.keras.training.steps import PredictStep

FEW_BATCHES = 8  # a prediction shorter than this is over before machine code could be made for it


def predict(model: Any, x: Any, batch_size: int, verbose: int, callbacks: Any) -> Any:
    """The model's outputs for all the rows, in the form in which it gives them."""
    is_long = type(x) is np.ndarray and x.ndim > 1 and len(x) > batch_size
    if is_long and not callbacks and accepted_dtype(model, x) is x.dtype:
        # All that is left to check is that X is finite, and the batches show that as they go.
        rows = Rows([x], search=lambda: read_inputs(model, x))
    else:
        inputs = read_inputs(model, x)
        is_short = len(inputs[0]) <= batch_size and not callbacks
        if is_short and (output := _by_shortcut(model, inputs)) is not None:
            return output
        rows = Rows(inputs)
    run = _Prediction(model, rows, batch_size)
    count = run.rows.count
    params = {"epochs": 1, "steps": -(-count // batch_size), "verbose": verbose}
    hooks = Hooks(callbacks or [], model, params)
    hooks.call("on_predict_begin", {})
    with Bar(count, shown=verbose == 1, patient=True) as bar:
        if hooks.watch_batches("predict"):
            for batch, start in enumerate(range(0, count, batch_size)):
                hooks.call("on_predict_batch_begin", batch, {})
                run.advance_to(min(start + batch_size, count), bar)
                outputs = run.results[0][start : start + batch_size]
                hooks.call("on_predict_batch_end", batch, {"outputs": outputs})
        else:
            run.advance_to(run.heavy, bar)
            run.advance_to(count, bar)
    hooks.call("on_predict_end", {})
    remaining = iter(run.results)
    return replace(Tensor, lambda _: next(remaining), run.form)


def _by_shortcut(model: Any, inputs: list[Array]) -> Array | None:
    step = model._setup.step(PredictStep, model)
    outputs: Sequence[Array] | None = step.stepper.shortcut(inputs)
    if outputs and type(step.form) is Tensor and outputs[0].shape[:1] == inputs[0].shape[:1]:
        return outputs[0].copy()  # it may be a view of a weight, or of the input
    return None


class _Prediction:
    def __init__(self, model: Any, rows: Rows, batch_size: int) -> None:
        check_batch_fits(model, rows.arrays, batch_size)
        self.model, self.rows, self.batch_size = model, rows, batch_size
        self.results: list[Array] = []
        self.form: Any = None
        self.done = 0
        # The short last batch, like a short job, is not worth machine code of its own.
        batches = rows.count // batch_size
        self.heavy = batches * batch_size if batches >= FEW_BATCHES else 0

    def advance_to(self, stop: int, bar: Bar) -> None:
        if stop == self.done:
            return
        step = self.model._setup.step(PredictStep, self.model)
        light = self.done >= self.heavy
        with step.lock:
            chunks = step.stepper.run(self.rows, None, self.done, stop, self.batch_size, light)
            try:
                for size, outputs in chunks:
                    bar.advance(self._keep(size, outputs))
            finally:
                step.stepper.release()
        self.form = step.form

    def _keep(self, size: int, outputs: list[Array]) -> int:
        """Copy a chunk's outputs into the results, and return the number of its rows."""
        self.results = self.results or [self._room_for(each, size) for each in outputs]
        taken = size * len(outputs[0])
        for result, each in zip(self.results, outputs, strict=True):
            result[self.done : self.done + taken] = each.reshape(taken, *each.shape[2:])
        self.done += taken
        return taken

    def _room_for(self, output: Array, size: int) -> Array:
        if output.shape[1:2] != (size,):
            raise ValueError(
                f"For a batch of {size} examples the model gives shape {output.shape[1:]}, but it "
                "must give one row for each.\n"
                "Look for a sum, a mean or a reshape that takes in axis 0."
            )
        count = self.rows.count
        check_memory(f"The prediction for {count:,} rows", count * output[0, 0].nbytes)
        return np.empty((count, *output.shape[2:]), output.dtype)
