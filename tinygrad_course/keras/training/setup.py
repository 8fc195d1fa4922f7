"""What `compile` gives a model, and the steps that are made from it."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any, TypeVar

from tinygrad_course.compiler.user_code import Unreachable
from tinygrad_course.keras import losses, metrics, optimizers
from tinygrad_course.keras.component import Component
from tinygrad_course.keras.training.steps import Step

if TYPE_CHECKING:
    import numpy as np

    from tinygrad_course.keras.callbacks import History
    from tinygrad_course.keras.checks import Examples

S = TypeVar("S", bound=Step)


class Setup(Unreachable):
    """A model's training state, kept apart from its layers and weights."""

    def __init__(self) -> None:
        self.config: dict[str, Any] | None = None
        self.optimizer: Any = None
        self.loss_function: Any = None
        self.metrics: list[metrics.Metric] = []
        self.wanted = "auto"
        self.shuffler: np.random.Generator | None = None
        self.history: History | None = None
        self.stop_training = False
        self.sample: tuple[Any, Any, Any] = None, None, None  # see `checks.inputs.sample_output`
        self.turn = threading.RLock()  # held by the step that is calling the model
        self._suited: dict[Any, list[metrics.Metric]] = {}
        self._steps: dict[Any, Any] = {}

    def configure(self, config: dict[str, Any]) -> None:
        """Take the arguments of `compile`. A mistake in any of them changes nothing."""
        if isinstance(config["optimizer"], losses.Loss) or _is_optimizer(config["loss"]):
            raise TypeError(
                "compile takes the optimizer first and the loss second.\n"
                "Name them: model.compile(optimizer=..., loss=...)."
            )
        optimizer = optimizers.get(config["optimizer"])
        loss = None if config["loss"] is None else losses.get(config["loss"])
        given = config["metrics"] or []
        given = list(given) if isinstance(given, (list, tuple)) else [given]
        chosen = [metrics.get(metric) for metric in given]
        names = ["loss", *(metric.name for metric in chosen)]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(
                f"Two entries of the history would both be called {repeated[0]!r}.\n"
                "List each metric once, or give it a name of its own."
            )
        self.wanted = _backend_for(config["run_eagerly"], config["jit_compile"])
        self.optimizer, self.loss_function, self.metrics = optimizer, loss, chosen
        self.config = {**config, "optimizer": optimizer, "metrics": given}
        self._suited, self._steps = {}, {}

    def metrics_for(self, examples: Examples) -> list[metrics.Metric]:
        """The metrics as they apply to this data: "accuracy" depends on the kind of labels."""
        suited = [
            metrics.resolve(metric, self.loss_function, examples.output, examples.targets)
            for metric in self.metrics
        ]
        # The same objects as last time where they are alike, so that the compiled step is kept.
        key = repr([(type(metric), metric.get_config()) for metric in suited])
        return self._suited.setdefault(key, suited)

    def step(self, kind: type[S], model: Any, *arguments: Any) -> S:
        """The step of this kind: the one from last time, if nothing it froze has changed."""
        key = (kind, *map(id, arguments)) if arguments else kind
        step: S | None = self._steps.get(key)
        if step is not None and step.edit == Component.last_edit and step.owner() is model:
            step.stepper.refresh()
            return step
        if step is not None:
            step.stepper.release()
        step = self._steps[key] = kind(model, self.wanted, *arguments)
        return step

    def __getstate__(self) -> dict[str, Any]:
        """A copy compiles its own steps."""
        passing = "_steps", "_suited", "sample", "turn"
        return {name: value for name, value in vars(self).items() if name not in passing}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(Setup()), **state)


def _is_optimizer(given: object) -> bool:
    by_name = isinstance(given, str) and given.lower() in map(str.lower, optimizers.__all__)
    return by_name or isinstance(given, optimizers.Optimizer)


def _backend_for(run_eagerly: bool | None, jit_compile: bool | str) -> str:
    if jit_compile not in (True, False, "auto", None):
        raise ValueError(f'jit_compile must be True, False or "auto", not {jit_compile!r}.')
    if run_eagerly and jit_compile is True:
        raise ValueError("run_eagerly=True and jit_compile=True ask for opposite things. Drop one.")
    if run_eagerly:
        return "eager"
    return "auto" if jit_compile in ("auto", None) else "native" if jit_compile else "numpy"
