"""Callbacks that watch one number in the logs, and act when it improves or stops improving."""

from __future__ import annotations

import os
from typing import Any

from tinygrad_course.keras.callbacks.base import Callback, Logs
from tinygrad_course.keras.component import lookup, suggest
from tinygrad_course.keras.settings import number, reject_others

_SIGNS = {"min": -1, "max": 1, "auto": 0}
_BETTER_LOW = ("loss", "error", "entropy", "mse", "mae", "huber")
_BETTER_HIGH = ("acc", "precision", "recall", "auc")


class Monitor(Callback):
    """Keeps the `best` value so far of the log entry named `monitor`."""

    def __init__(self, monitor: str, mode: str, min_delta: float, verbose: int) -> None:
        self.monitor = monitor
        self.mode = mode
        self.min_delta = abs(min_delta)
        self.verbose = verbose
        self.best: float | None = None
        self._sign = lookup("mode", mode, _SIGNS) or _direction(monitor)

    def on_train_begin(self, logs: Logs = None) -> None:
        # Another callback may add entries of its own, so only a sure miss is refused this early.
        names = self.params.get("metrics", [])
        if self.monitor not in names and self.monitor.removeprefix("val_") in names:
            raise self._missing(names)

    def read(self, logs: Logs) -> float | None:
        """The watched value, or None in an epoch that had no validation."""
        if logs and self.monitor in logs:
            return float(logs[self.monitor])
        if self.monitor in self.params.get("metrics", []):
            return None
        raise self._missing(list(logs or {}))

    def beats(self, value: float, record: float | None) -> bool:
        """Whether `value` is better than `record` by more than `min_delta`."""
        return record is None or self._sign * (value - record) > self.min_delta

    def say(self, epoch: int, news: str) -> None:
        if self.verbose:
            print(f"Epoch {epoch + 1}: {news}")

    def _missing(self, names: list[str]) -> ValueError:
        plain = self.monitor.removeprefix("val_")
        fix = (
            f"\nGive fit a validation_split or validation_data, or use monitor={plain!r}."
            if plain in names
            else suggest(self.monitor, names)
        )
        return ValueError(
            f"{type(self).__name__} watches {self.monitor!r}, but this fit records only "
            f"{', '.join(names)}.{fix}"
        )


def _direction(monitor: str) -> int:
    if any(word in monitor.lower() for word in _BETTER_LOW):
        return -1
    if any(word in monitor.lower() for word in _BETTER_HIGH):
        return 1
    raise ValueError(
        f"It is not known whether a higher or a lower {monitor!r} is better."
        f"{suggest(monitor, ['loss', 'val_loss', 'accuracy', 'val_accuracy'])}\n"
        'For a metric of your own, add mode="max" or mode="min".'
    )


class EarlyStopping(Monitor):
    """Stop when `monitor` has not improved for `patience` epochs.

    Args:
        min_delta: A smaller gain does not count as an improvement.
        baseline: The patience starts again only at a value that also beats this one.
        restore_best_weights: End with the weights of the best epoch, not those of the last.
        start_from_epoch: Ignore the epochs before this one.
    """

    def __init__(
        self,
        monitor: str = "val_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
        start_from_epoch: int = 0,
        **kwargs: Any,
    ) -> None:
        reject_others(self, kwargs)
        super().__init__(monitor, mode, min_delta, verbose)
        self.patience = int(number("patience", patience))
        self.baseline = baseline
        self.restore_best_weights = restore_best_weights
        self.start_from_epoch = start_from_epoch
        self.wait = self.stopped_epoch = self.best_epoch = 0
        self.best_weights: list[Any] | None = None

    def on_train_begin(self, logs: Logs = None) -> None:
        super().on_train_begin(logs)
        self.wait = self.stopped_epoch = self.best_epoch = 0
        self.best = self.best_weights = None

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        value = self.read(logs)
        if value is None or epoch < self.start_from_epoch:
            return
        self.wait += 1
        if self.beats(value, self.best):
            self.best, self.best_epoch = value, epoch
            if self.restore_best_weights:
                self.best_weights = self.model.get_weights()
            if self.beats(value, self.baseline):
                self.wait = 0
        elif self.wait >= self.patience:
            self.stopped_epoch = epoch
            self.model.stop_training = True
            self.say(epoch, "early stopping.")

    def on_train_end(self, logs: Logs = None) -> None:
        if self.best_weights is not None:
            self.model.set_weights(self.best_weights)
            self.say(self.best_epoch, "this was the best epoch, and its weights are restored.")


class ReduceLROnPlateau(Monitor):
    """Multiply the learning rate by `factor` when `monitor` stalls for `patience` epochs.

    Args:
        cooldown: Epochs to let pass after a reduction before counting again.
        min_lr: The rate never goes below this.
    """

    def __init__(
        self,
        monitor: str = "val_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 0,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0.0,
        **kwargs: Any,
    ) -> None:
        reject_others(self, kwargs)
        super().__init__(monitor, mode, min_delta, verbose)
        self.factor = number("factor", factor, high=1)
        self.patience = int(number("patience", patience))
        self.cooldown = cooldown
        self.min_lr = number("min_lr", min_lr)
        self.wait = self.cooldown_counter = 0

    def on_train_begin(self, logs: Logs = None) -> None:
        super().on_train_begin(logs)
        self.wait = self.cooldown_counter = 0

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        value = self.read(logs)
        rate = float(self.model.optimizer.learning_rate)
        if logs is not None:
            logs["learning_rate"] = rate
        if value is None:
            return
        if self.cooldown_counter:
            self.cooldown_counter -= 1
            self.wait = 0
        if self.beats(value, self.best):
            self.best, self.wait = value, 0
        elif not self.cooldown_counter:
            self.wait += 1
            if self.wait >= self.patience and rate > self.min_lr:
                self.model.optimizer.learning_rate = rate = max(rate * self.factor, self.min_lr)
                self.cooldown_counter, self.wait = self.cooldown, 0
                self.say(epoch, f"the learning rate falls to {rate:g}.")


class ModelCheckpoint(Monitor):
    """Save the model after each epoch, or only after each best one.

    Args:
        filepath: Ends in `.keras` or `.h5`, or in `.weights.h5` with `save_weights_only`. It may
            name the epoch and the logs: `"run/{epoch:02d}-{val_loss:.2f}.keras"`.
        initial_value_threshold: With `save_best_only`, the value to beat at the start.
    """

    def __init__(
        self,
        filepath: str | os.PathLike[str],
        monitor: str = "val_loss",
        verbose: int = 0,
        save_best_only: bool = False,
        save_weights_only: bool = False,
        mode: str = "auto",
        save_freq: str = "epoch",
        initial_value_threshold: float | None = None,
        **kwargs: Any,
    ) -> None:
        reject_others(self, {**kwargs, "save_freq": save_freq}, save_freq="epoch")
        super().__init__(monitor, mode, 0, verbose)
        self.filepath = os.fspath(filepath)
        self.save_best_only = save_best_only
        self.save_weights_only = save_weights_only
        self.best = initial_value_threshold
        other_kind = self.filepath.endswith(".keras" if save_weights_only else ".weights.h5")
        if other_kind or not self.filepath.endswith((".keras", ".h5", ".hdf5")):
            raise ValueError(
                f"ModelCheckpoint cannot save to {self.filepath!r} with "
                f"save_weights_only={save_weights_only}.\n"
                f"End the name in {'.weights.h5' if save_weights_only else '.keras'}."
            )

    def on_train_begin(self, logs: Logs = None) -> None:
        if self.save_best_only:
            super().on_train_begin(logs)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        value = self.read(logs) if self.save_best_only else None
        if self.save_best_only and (value is None or not self.beats(value, self.best)):
            return
        try:
            path = self.filepath.format(epoch=epoch + 1, **(logs or {}))
        except KeyError as missing:
            raise ValueError(
                f"The checkpoint's name {self.filepath!r} asks for {missing}, but this epoch "
                f"recorded only {', '.join(logs or {})}."
            ) from None
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        (self.model.save_weights if self.save_weights_only else self.model.save)(path)
        if self.save_best_only:
            self.best = value
        self.say(epoch, f"saved to {path}.")
