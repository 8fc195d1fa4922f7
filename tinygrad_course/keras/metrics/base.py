"""A metric is a few totals that add up over batches, and a formula that turns them into a score."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from numpy.typing import DTypeLike, NDArray

from tinygrad_course import autodiff as ops
from tinygrad_course.autodiff import Tensor, TensorLike
from tinygrad_course.keras.losses.base import Loss, same_dtype, same_rank, weigh
from tinygrad_course.keras.settings import Disposable, reject_others, snake_case

Totals = tuple[Tensor | float, ...]


class Metric(Disposable):
    """The base of all metrics. A subclass writes `totals` and `from_totals`.

    `fit` adds the totals up inside its compiled loop. In a loop of your own, call `update_state`
    for each batch, then `result`, then `reset_state`.
    """

    def __init__(
        self, name: str | None = None, dtype: DTypeLike | None = None, **kwargs: Any
    ) -> None:
        reject_others(self, kwargs)
        self.name = name or snake_case(type(self).__name__)
        self.dtype = dtype
        self._sums: list[float] = []

    def totals(
        self, y_true: TensorLike, y_pred: TensorLike, sample_weight: TensorLike | None = None
    ) -> Totals:
        """This batch's share of each total."""
        raise self._incomplete()

    def from_totals(self, *totals: float) -> float:
        """The score, given the totals of all the batches."""
        raise self._incomplete()

    def add_weight(self, *args: Any, **kwargs: Any) -> Any:
        """Keras's way to keep a metric's state, which `totals` replaces."""
        raise self._incomplete()

    add_variable = add_weight

    def suited_to(self, loss: Loss, output: Tensor, targets: NDArray[Any] | None) -> Metric:
        """This metric, or a copy set up for the model. Raises if it would mean nothing there."""
        return self

    def changed(self, **settings: Any) -> Metric:
        """A copy with other settings. The original may be serving another model."""
        twin = copy.copy(self)
        vars(twin).update(settings, _sums=[])
        return twin

    def update_state(self, *args: Any, **kwargs: Any) -> None:
        """Add a batch, given as for `totals`."""
        with ops.no_grad():
            batch = [float(total) for total in self.totals(*args, **kwargs)]
        before = self._sums or [0.0] * len(batch)
        self._sums[:] = [old + new for old, new in zip(before, batch, strict=True)]

    def result(self) -> Tensor:
        """The score of the batches added since the last reset."""
        return Tensor(self.from_totals(*self._sums) if self._sums else 0.0, dtype=self.dtype)

    def reset_state(self) -> None:
        """Forget every batch."""
        self._sums.clear()

    reset_states = reset_state

    def __call__(self, *args: Any, **kwargs: Any) -> Tensor:
        self.update_state(*args, **kwargs)
        return self.result()

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name}

    def _incomplete(self) -> NotImplementedError:
        return NotImplementedError(
            f"The metric {type(self).__name__} keeps its state in a way that is not supported.\n"
            "Give it totals(y_true, y_pred), which returns numbers that add up over batches, and "
            "from_totals(*totals). Or pass a plain function of (y_true, y_pred) as the metric."
        )


def ratio(part: float, whole: float) -> float:
    """part / whole, taking 0 / 0 as 0."""
    return part / whole if whole else 0.0


def sum_and_count(values: TensorLike, sample_weight: TensorLike | None) -> Totals:
    """The two totals of a mean."""
    values = ops.as_floats(values)
    if sample_weight is None:
        return ops.sum(values), values.size
    weighted, weights = weigh(values, sample_weight)
    return ops.sum(weighted), ops.sum(weights)


class Mean(Metric):
    """The mean of all the values that it is given, such as the losses of an epoch.

    >>> mean = Mean()
    >>> mean.update_state([1.0, 2.0])
    >>> mean.update_state(6.0)
    >>> mean.result().item()
    3.0
    """

    def totals(  # type: ignore[override]  # it takes values, not targets and predictions
        self, values: TensorLike, sample_weight: TensorLike | None = None
    ) -> Totals:
        return sum_and_count(values, sample_weight)

    def from_totals(self, *totals: float) -> float:
        return ratio(*totals)

    def suited_to(self, loss: Loss, output: Tensor, targets: NDArray[Any] | None) -> Metric:
        raise ValueError(
            "Mean averages values that you hand to it, and cannot compare y with the output.\n"
            "In compile, pass a function of (y_true, y_pred): its values are averaged."
        )


class MeanOverExamples(Metric):
    """A metric that scores each example by itself. A subclass writes `scores`."""

    def scores(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        """One score for each example."""
        raise NotImplementedError

    def totals(
        self, y_true: TensorLike, y_pred: TensorLike, sample_weight: TensorLike | None = None
    ) -> Totals:
        return sum_and_count(self.scores(*same_dtype(y_true, y_pred)), sample_weight)

    def from_totals(self, *totals: float) -> float:
        return ratio(*totals)


class MeanMetricWrapper(MeanOverExamples):
    """The mean of a function of `(y_true, y_pred, **kwargs)`."""

    def __init__(
        self,
        fn: Callable[..., Any],
        name: str | None = None,
        dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name or getattr(fn, "__name__", "metric").strip("<>"), dtype)
        self.fn = fn
        self.arguments = kwargs

    def scores(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        scores = self.fn(*same_rank(y_true, y_pred), **self.arguments)
        if scores is None:
            raise TypeError(f"The metric function {self.name} returned None. Add a `return`.")
        return ops.as_tensor(scores)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "fn": self.fn, **self.arguments}
