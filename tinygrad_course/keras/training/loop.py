"""The loop over epochs, with the callbacks and the progress bar."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from tinygrad_course.autodiff import generator
from tinygrad_course.keras.callbacks import History
from tinygrad_course.keras.checks import Examples
from tinygrad_course.keras.training.hooks import NO_HOOKS, Hooks
from tinygrad_course.keras.training.progress import Bar, describe
from tinygrad_course.keras.training.scoring import NO_BAR, Logs, Scoring
from tinygrad_course.keras.training.setup import Setup
from tinygrad_course.keras.training.shuffling import permutation
from tinygrad_course.keras.training.steps import TestStep, TrainStep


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
    bar = Bar(len(plan.epochs) * count, shown=plan.verbose == 1)
    with bar, training, _completing(history, training, plan.epochs):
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


@contextmanager
def _completing(history: History, training: Scoring, epochs: range) -> Iterator[None]:
    """If a fit is cut short, record the epochs that had run ahead of its loop."""
    try:
        yield
    finally:
        first = epochs.start + len(history.epoch)
        for epoch, logs in enumerate(training.made_ahead(first), first):
            history.on_epoch_end(epoch, logs)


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
