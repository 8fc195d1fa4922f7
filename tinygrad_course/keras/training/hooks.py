"""Calling the callbacks."""

from __future__ import annotations

from typing import Any

from tinygrad_course.keras.callbacks import Callback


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
