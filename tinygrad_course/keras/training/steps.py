"""What happens to one batch. Each back end runs these same functions, or a trace of them."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Sequence
from typing import Any

from tinygrad_course.autodiff import Tensor, gradients, no_grad, recording
from tinygrad_course.autodiff.array_dot import refuse_if_dotted
from tinygrad_course.autodiff.tensor import births
from tinygrad_course.compiler import Fingerprint, Stepper
from tinygrad_course.keras.component import Component
from tinygrad_course.keras.layers.nesting import find, replace
from tinygrad_course.keras.metrics import Metric
from tinygrad_course.keras.optimizers import replay

_PLACEHOLDER = Tensor(0)


class Step:
    """A function of one batch. It belongs to a model, and does not keep that model alive."""

    trains = False

    def __init__(self, model: Any, wanted: str, *others: object) -> None:
        self.model, self.owner = weakref.proxy(model), weakref.ref(model)
        found = Fingerprint([model, *others])
        Component.watch(item for item in found.reached if isinstance(item, Component))
        self.edit = Component.last_edit
        self.stepper = Stepper(self, found, wanted, self.trains)
        self.lock = threading.RLock()
        self._turn = model._setup.turn

    def __call__(self, *batch: Tensor) -> list[Any]:
        with self._turn:  # a layer keeps the losses of its latest call, whichever thread made it
            return self.compute(*batch)

    def compute(self, *batch: Tensor) -> list[Any]:
        raise NotImplementedError


class PredictStep(Step):
    """Gives the model's outputs."""

    form: Any = None  # as the model gave them: one Tensor, or a list or dict of them

    def compute(self, *batch: Tensor) -> list[Any]:
        with no_grad():
            outputs = self.model(_one_or_list(batch), training=False)
        self.form = replace(Tensor, lambda _: _PLACEHOLDER, outputs)
        return find(Tensor, outputs)


class TestStep(Step):
    """Gives the loss, then each metric's totals."""

    def __init__(self, model: Any, wanted: str, metrics: list[Metric], weighted: bool) -> None:
        super().__init__(model, wanted, model.loss_function, model.optimizer, metrics)
        self.metrics, self.weighted = metrics, weighted
        self.totals_per_metric: list[int] = []

    def compute(self, *batch: Tensor) -> list[Any]:
        *inputs, y = batch[:-1] if self.weighted else batch
        x = _one_or_list(inputs)
        start = next(births)
        with recording(self.trains):
            y_pred = self.model(x, training=self.trains)
            loss = self.model.compute_loss(x, y, y_pred, batch[-1] if self.weighted else None)
        with no_grad():
            totals = [metric.totals(y, y_pred) for metric in self.metrics]
        self.totals_per_metric = [len(each) for each in totals]
        self.learn_from(loss, start)
        return [loss, *(total for each in totals for total in each)]

    def learn_from(self, loss: Tensor, start: int) -> None:
        """A test learns nothing."""

    def logs(self, sums: list[float], rows: int) -> dict[str, float]:
        """The mean loss and the metrics, from the sums of the outputs over some rows."""
        logs, start = {"loss": sums[0] / rows}, 1
        for metric, count in zip(self.metrics, self.totals_per_metric, strict=True):
            logs[metric.name] = metric.from_totals(*sums[start : start + count])
            start += count
        return logs


class TrainStep(TestStep):
    """Gives what a test gives, and then takes one step downhill."""

    trains = True

    def __init__(self, model: Any, wanted: str, metrics: list[Metric], weighted: bool) -> None:
        model.optimizer.build(model.trainable_variables)
        super().__init__(model, wanted, metrics, weighted)

    def learn_from(self, loss: Tensor, start: int) -> None:
        weights, optimizer = self.model.trainable_variables, self.model.optimizer
        refuse_if_dotted(weights, start, loss.birth)
        with replay.switched_off():
            optimizer.apply_gradients(zip(gradients(loss, weights), weights, strict=True))


def _one_or_list(inputs: Sequence[Tensor]) -> Tensor | list[Tensor]:
    return inputs[0] if len(inputs) == 1 else list(inputs)
