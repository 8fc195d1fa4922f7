"""The hooks of a callback, and the callbacks that need nothing more."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from tinygrad_course.keras.component import reject_unknown

Logs = dict[str, Any] | None


class Callback:
    """The base of all callbacks. Override the hooks that you need.

    `self.model` is the model, and `logs` holds the loss and the metrics by name. Set
    `self.model.stop_training = True` to end the fit. A batch hook makes the compiled loop come
    back to Python after every batch, which is much slower than an epoch hook.
    """

    model: Any = None
    params: dict[str, Any] = {}  # noqa: RUF012 (replaced by set_params, never changed in place)

    def set_model(self, model: Any) -> None:
        """Told which model is running, before any hook."""
        self.model = model

    def set_params(self, params: dict[str, Any]) -> None:
        """Told the run's `epochs`, `steps`, `verbose` and `backend`, before any hook."""
        self.params = params

    def on_train_begin(self, logs: Logs = None) -> None:
        """Before the first epoch."""

    def on_train_end(self, logs: Logs = None) -> None:
        """After the last epoch."""

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        """Before each epoch. They count from 0."""

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        """After each epoch and its validation."""

    def on_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """The older name of `on_train_batch_begin`."""

    def on_batch_end(self, batch: int, logs: Logs = None) -> None:
        """The older name of `on_train_batch_end`."""

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """Before each update."""
        self.on_batch_begin(batch, logs)

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        """After each update, with the means of the epoch so far."""
        self.on_batch_end(batch, logs)

    def on_test_begin(self, logs: Logs = None) -> None:
        """Before an evaluation or a validation."""

    def on_test_end(self, logs: Logs = None) -> None:
        """After an evaluation or a validation."""

    def on_test_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """Before each batch of an evaluation."""

    def on_test_batch_end(self, batch: int, logs: Logs = None) -> None:
        """After each batch of an evaluation."""

    def on_predict_begin(self, logs: Logs = None) -> None:
        """Before a prediction."""

    def on_predict_end(self, logs: Logs = None) -> None:
        """After a prediction."""

    def on_predict_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """Before each batch of a prediction."""

    def on_predict_batch_end(self, batch: int, logs: Logs = None) -> None:
        """After each batch of a prediction."""


class History(Callback):
    """What `fit` returns: `history["loss"]` is a list with one value for each epoch."""

    def __init__(self) -> None:
        self.epoch: list[int] = []
        self.history: dict[str, list[Any]] = {}
        self.epochs_of: dict[str, list[int]] = {}  # with validation_freq, not every epoch has all

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        finished = len(self.epoch)
        try:
            self.epoch.append(epoch)
            for name, value in (logs or {}).items():
                self.epochs_of.setdefault(name, []).append(epoch)
                self.history.setdefault(name, []).append(value)
        except KeyboardInterrupt:  # half an epoch would put the lists out of step
            del self.epoch[finished:]
            for name, epochs in self.epochs_of.items():
                if epochs[-1:] == [epoch]:
                    epochs.pop()
                    del self.history.get(name, [])[len(epochs) :]
            raise


class LambdaCallback(Callback):
    """A callback made of functions, each given by the name of its hook.

    >>> LambdaCallback(on_epoch_end=lambda epoch, logs: print(logs)).on_epoch_end(0, {"loss": 1})
    {'loss': 1}
    """

    def __init__(self, **hooks: Callable[..., Any] | None) -> None:
        known = [name for name in vars(Callback) if name.startswith("on_")]
        reject_unknown("LambdaCallback", {key: None for key in hooks if key not in known}, known)
        vars(self).update({name: hook for name, hook in hooks.items() if hook is not None})


class LearningRateScheduler(Callback):
    """Before each epoch, set the learning rate to `schedule(epoch, rate)` or `schedule(epoch)`."""

    def __init__(self, schedule: Callable[..., Any], verbose: int = 0) -> None:
        self.schedule = schedule
        self.verbose = verbose
        try:
            inspect.signature(schedule).bind(0, 0.0)
            self._takes_rate = True
        except TypeError:
            self._takes_rate = False

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        optimizer = self.model.optimizer
        arguments = (epoch, float(optimizer.learning_rate)) if self._takes_rate else (epoch,)
        optimizer.learning_rate = self.schedule(*arguments)
        if self.verbose:
            print(f"Epoch {epoch + 1}: the learning rate is {float(optimizer.learning_rate):g}.")

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if logs is not None:
            logs["learning_rate"] = float(self.model.optimizer.learning_rate)
