"""The methods that train and run a model, and the reading of their arguments."""

from __future__ import annotations

import functools
import inspect
import numbers
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tinygrad_course.autodiff import Tensor, as_tensor
from tinygrad_course.keras import checks
from tinygrad_course.keras.callbacks import Callback, History
from tinygrad_course.keras.checks.weights import read_weights
from tinygrad_course.keras.component import reject_unknown, warn
from tinygrad_course.keras.training import loop, prediction
from tinygrad_course.keras.training.progress import read_verbose
from tinygrad_course.keras.training.setup import Setup

BATCH_SIZE = 32


def _from_setup(name: str, doc: str) -> Any:
    return property(
        lambda model: getattr(model._setup, name),
        lambda model, value: setattr(model._setup, name, value),
        doc=doc,
    )


class Trainer:
    """The half of a Model that learns."""

    optimizer = _from_setup("optimizer", "The Optimizer given to `compile`.")
    loss_function = _from_setup(
        "loss_function", "The Loss that the `loss` of `compile` stands for."
    )
    metrics = _from_setup("metrics", "The Metrics given to `compile`.")
    compile_config = _from_setup("config", "The arguments of `compile`, or None before it.")
    history = _from_setup("history", "What the latest `fit` recorded, even if it was cut short.")
    shuffler = _from_setup("shuffler", "The generator that orders the rows of each epoch.")
    stop_training = _from_setup("stop_training", "A callback sets this to end the fit.")

    @functools.cached_property
    def _setup(self) -> Setup:
        return Setup()

    @property
    def loss(self) -> Any:
        """The loss as it was given to `compile`."""
        return self.compile_config and self.compile_config["loss"]

    @property
    def metrics_names(self) -> list[str]:
        """What the numbers that `evaluate` returns are."""
        return ["loss", *(metric.name for metric in self.metrics)]

    def compile(
        self,
        optimizer: Any = "rmsprop",
        loss: Any = None,
        *,
        metrics: Any = None,
        run_eagerly: bool = False,
        jit_compile: bool | str = "auto",
        steps_per_execution: int = 1,
        **unknown: Any,
    ) -> None:
        """Choose what to minimise, and how.

        Args:
            optimizer: An Optimizer, or its name.
            loss: A Loss, its name, or a function of `(y_true, y_pred)`.
            metrics: A list of Metrics, names or functions, to report beside the loss.
            run_eagerly: Run every step as plain Python, where a debugger can follow it.
            jit_compile: True for machine code or an error that says why not; False for generated
                NumPy; "auto" for the fastest that is installed and gives the eager result.
            steps_per_execution: A hint about speed. Every step that can be grouped already is.
        """
        _reject(unknown, self.compile)
        _count("steps_per_execution", steps_per_execution)
        self._setup.configure(
            {
                "optimizer": optimizer,
                "loss": loss,
                "metrics": metrics,
                "run_eagerly": run_eagerly,
                "jit_compile": jit_compile,
            }
        )

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None
    ) -> Tensor:
        """J, the number that training lowers: the loss of a batch plus the penalties."""
        self._require_compiled("compute_loss")
        loss: Tensor = as_tensor(self.loss_function(y, y_pred, sample_weight))
        loss = loss.sum() if loss.shape else loss
        for penalty in self.losses:  # type: ignore[attr-defined]  # a Model is a Layer too
            loss = loss + penalty
        return loss

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Sequence[Callback] | None = None,
        validation_split: float = 0.0,
        validation_data: Sequence[Any] | None = None,
        shuffle: bool = True,
        class_weight: Mapping[Any, float] | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        *,
        validation_batch_size: int | None = None,
        validation_freq: int = 1,
        **unknown: Any,
    ) -> History:
        """Train by gradient descent on batches of the examples.

        Args:
            x: One row per example; or a list of such arrays, for a model of several inputs.
            y: The target of each row.
            batch_size: Rows per step; 32 by default. The short last batch is kept.
            epochs: How many passes over the rows to have made, counting `initial_epoch`.
            verbose: 0 is silent, 1 is one bar for the whole run, 2 is a line per epoch.
            validation_split: The share of the rows, from the end, to test on and not train on.
            validation_data: `(x, y)` or `(x, y, sample_weight)`, to test on after each epoch.
            shuffle: Whether each epoch takes the rows in a new random order.
            class_weight: For each label, how much its examples count in training.
            sample_weight: For each row, how much it counts in the loss.

        >>> import tinygrad_course as tg
        >>> model = tg.Sequential([tg.Dense(1)])
        >>> model.compile(tg.keras.optimizers.SGD(0.1), "mse")
        >>> history = model.fit([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0], epochs=300, verbose=0)
        >>> [round(weight.item(), 2) for weight in model.get_weights()]
        [2.0, 1.0]
        """
        _reject(unknown, self.fit)
        self._require_compiled("fit")
        size = _batch_size(batch_size)
        last, every = _count("epochs", epochs, 0), _count("validation_freq", validation_freq)
        if shuffle not in (True, False):
            raise ValueError(f"shuffle is {shuffle!r}, but it must be True or False.")
        if every > max(last, 1):
            raise ValueError(
                f"validation_freq is {every}, but there are only {last} epochs, so validation "
                "would never run.\nLower it, or leave it out."
            )
        plan = loop.Plan(
            range(_count("initial_epoch", initial_epoch, 0), last),
            size,
            _count("validation_batch_size", validation_batch_size or size),
            range(every, last + 1, every),
            bool(shuffle),
            read_verbose(verbose),
        )
        examples = checks.read_examples(self, x, y, sample_weight, class_weight, remember=True)
        held_out = None
        if validation_data is not None:
            if validation_split:
                warn(
                    "validation_data was given, so validation_split is not used. Drop one of them."
                )
            held_out = self._read_validation(validation_data)
        elif validation_split:
            unweighted = read_weights(sample_weight, None, examples.targets, examples.output)
            examples, held_out = checks.split_validation(examples, validation_split)
            tail = None if unweighted is None else unweighted[len(examples.targets) :]
            held_out = held_out._replace(weights=tail)  # class_weight is for training only
        checks.check_ready_to_train(self)
        return loop.fit(self, examples, held_out, plan, callbacks)

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
        *,
        callbacks: Sequence[Callback] | None = None,
        return_dict: bool = False,
        **unknown: Any,
    ) -> Any:
        """The loss on these examples; or, if there are metrics, a list of the loss and those."""
        _reject(unknown, self.evaluate)
        self._require_compiled("evaluate")
        size, loudness = _batch_size(batch_size), read_verbose(verbose)
        examples = checks.read_examples(self, x, y, sample_weight)
        return _returned(loop.evaluate(self, examples, size, loudness, callbacks), return_dict)

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        *,
        callbacks: Sequence[Callback] | None = None,
        **unknown: Any,
    ) -> Any:
        """The model's output for each row of `x`, as a NumPy array. Quiet unless it is slow."""
        _reject(unknown, Trainer.predict)
        size, loudness = _batch_size(batch_size), read_verbose(verbose)
        return prediction.predict(self, x, size, loudness, callbacks)

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Mapping[Any, float] | None = None,
        return_dict: bool = False,
    ) -> Any:
        """Take one step on all of these examples. Returns what `evaluate` would have, before it."""
        self._require_compiled("train_on_batch")
        examples = checks.read_examples(self, x, y, sample_weight, class_weight, remember=True)
        checks.check_ready_to_train(self)
        return _returned(loop.train_once(self, examples), return_dict)

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        """`evaluate`, with all of these examples as one batch."""
        return self.evaluate(x, y, sys.maxsize, 0, sample_weight, return_dict=return_dict)

    def predict_on_batch(self, x: Any) -> Any:
        """`predict`, with all of these examples as one batch."""
        return self.predict(x, sys.maxsize, 0)

    def _read_validation(self, data: Any) -> checks.Examples:
        if not isinstance(data, (tuple, list)) or len(data) not in (2, 3):
            raise TypeError("validation_data must be a pair: validation_data=(X_val, y_val).")
        try:
            return checks.read_examples(self, *data)
        except (ValueError, TypeError) as error:
            error.args = (f"In validation_data: {error}",)
            raise

    def _require_compiled(self, method: str) -> None:
        if self.loss_function is None:
            raise ValueError(
                f"{method} needs a loss, and the model has none yet.\n"
                'Call compile first, such as: model.compile(optimizer="adam", loss="mse")'
            )
        for name in ("train_step", "test_step", "predict_step"):
            if hasattr(type(self), name):
                raise TypeError(
                    f"A model's own {name} is not supported, and {method} would not call it.\n"
                    "Override compute_loss, or write the loop yourself with GradientTape."
                )


def _reject(unknown: dict[str, Any], method: Callable[..., Any]) -> None:
    if "learning_rate" in unknown or "lr" in unknown:
        raise TypeError(
            f"The learning rate belongs to the optimizer, not to {method.__name__}.\n"
            "Write model.compile(optimizer=Adam(learning_rate=0.01), loss=...)."
        )
    if unknown:
        reject_unknown(method.__name__, unknown, inspect.signature(method).parameters)


def _count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} is {value!r}, but it must be a whole number, {least} or more.")
    return int(value)


def _batch_size(value: int | None) -> int:
    if value is None:
        return BATCH_SIZE
    if isinstance(value, list) or getattr(value, "shape", None):
        raise TypeError(
            "An array was given where batch_size belongs.\n"
            "predict takes X alone, with no y. Several inputs go in one list: [X1, X2]."
        )
    return _count("batch_size", value)


def _returned(logs: dict[str, float], return_dict: bool) -> Any:
    return logs if return_dict else list(logs.values()) if len(logs) > 1 else logs["loss"]
