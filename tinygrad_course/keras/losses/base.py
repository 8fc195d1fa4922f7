"""What every loss does: line up the targets with the output, weigh the examples, and average."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tinygrad_course import autodiff as ops
from tinygrad_course.autodiff import Tensor, TensorLike, as_tensor
from tinygrad_course.autodiff.operators import Operators
from tinygrad_course.autodiff.tensor import holds_tensors
from tinygrad_course.keras.component import lookup
from tinygrad_course.keras.settings import Disposable, reject_others, snake_case


class Reduction:
    """The ways to turn one loss per example into the loss of a batch."""

    AUTO = "auto"
    NONE = "none"
    SUM = "sum"
    SUM_OVER_BATCH_SIZE = "sum_over_batch_size"


_REDUCTIONS = {
    "auto": "sum_over_batch_size",
    **{name: name for name in ("sum_over_batch_size", "mean", "mean_with_sample_weight")},
    **{name: name for name in ("sum", "none")},
}


def same_dtype(
    y_true: TensorLike, y_pred: TensorLike, dtype: DTypeLike | None = None
) -> tuple[Tensor, Tensor]:
    """Both as Tensors of one float dtype, by default the prediction's."""
    predicted = ops.as_floats(y_pred if dtype is None else as_tensor(y_pred, dtype))
    # Integers hide no NaN and no text, and only float16 is too small for them.
    is_clean = type(y_true) is np.ndarray and y_true.dtype.kind in "biu"
    is_clean = is_clean and predicted.dtype.itemsize > 2
    if not (is_clean or isinstance(y_true, Operators) or holds_tensors(y_true)):
        from tinygrad_course.keras.checks import read_array  # the gate itself uses the losses

        y_true = read_array(y_true, "y", predicted.dtype)
    return as_tensor(y_true, predicted.dtype), predicted


def same_rank(y_true: Tensor, y_pred: Tensor) -> tuple[Tensor, Tensor]:
    """Make (m,) a column when the other is (m, 1): subtracted as they are, they give (m, m)."""
    targets, output = y_true.shape, y_pred.shape
    if output == (*targets, 1):
        return ops.reshape(y_true, output), y_pred
    if targets == (*output, 1):
        return y_true, _as_column(y_pred)
    return y_true, y_pred


def _as_column(output: Tensor) -> Tensor:
    """With a last axis of size 1. A sigmoid is applied again, so that it keeps its logits."""
    activation, z = ops.logits_of(output) or (None, output)
    if activation == "sigmoid":
        return ops.sigmoid(ops.expand_dims(z, -1))
    return ops.expand_dims(output, -1)


def paired(y_true: TensorLike, y_pred: TensorLike) -> tuple[Tensor, Tensor]:
    """Both as float Tensors of one shape, with at least one axis. Nothing is broadcast."""
    true, predicted = same_rank(*same_dtype(y_true, y_pred))
    if not true.shape:  # one target for all, as in mse(0, residuals)
        true = ops.broadcast_to(true, predicted.shape)
    check_same_shape(true.shape, predicted.shape)
    if not true.shape:
        return ops.reshape(true, (1,)), ops.reshape(predicted, (1,))
    return true, predicted


def check_same_shape(targets: tuple[int, ...], output: tuple[int, ...]) -> None:
    """Refuse targets that would only broadcast against the output."""
    if targets == output or (*targets, 1) == output or targets == (*output, 1):
        return
    width = targets[-1] if len(targets) > 1 else 1
    if targets == output[::-1]:
        fix = "Put one example in each row: y = y.T"
    elif targets[:1] != output[:1]:
        fix = "Pass one row of y for each row of the output."
    elif len(targets) <= 2 and len(output) == 2:
        fix = f"Give the last layer one unit for each column of y: Dense({width})."
        if targets[0] == 1 < width:
            fix += "\nIf each column is an example, make the model again and pass X.T and y.T."
        if width == 1:
            fix += '\nIf y holds class numbers, use loss="sparse_categorical_crossentropy".'
    else:
        fix = "Reshape y, or flatten the examples with a Flatten() layer before the last Dense."
    raise ValueError(
        f"y has shape {targets}, but the output has shape {output}.\n"
        f"Each output needs a target of its own.\n{fix}"
    )


def weigh(values: Tensor, sample_weight: TensorLike) -> tuple[Tensor, Tensor]:
    """Each value times its example's weight, and those weights in the values' shape."""
    weights = as_tensor(sample_weight, values.dtype)
    if weights.shape == (*values.shape, 1):
        weights = ops.reshape(weights, values.shape)
    if weights.shape != values.shape[: weights.ndim] and weights.shape != (1,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but the values that it weighs have shape "
            f"{values.shape}.\nThere must be one weight and one value for each example: in a "
            "function of your own, average with axis=-1, not over the whole batch."
        )
    if 0 < weights.ndim < values.ndim:
        weights = ops.reshape(weights, weights.shape + (1,) * (values.ndim - weights.ndim))
    if weights.shape != values.shape:
        weights = ops.broadcast_to(weights, values.shape)
    return values * weights, weights


class Loss(Disposable):
    """The base of all losses. A subclass writes `call`, which gives one value per example.

    >>> class Quartic(Loss):
    ...     def call(self, y_true, y_pred):
    ...         return ((y_pred - y_true) ** 4).mean(axis=-1)
    >>> Quartic()([0.0, 0.0], [[1.0], [2.0]]).item()
    8.5
    """

    def __init__(
        self,
        name: str | None = None,
        reduction: str | None = "sum_over_batch_size",
        dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        reject_others(self, kwargs)
        self.name = name or snake_case(type(self).__name__)
        self.reduction = lookup("reduction", reduction or "none", _REDUCTIONS)
        self.dtype = None if dtype is None else np.dtype(dtype).name

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        """The loss of each example."""
        raise NotImplementedError(f"{type(self).__name__} needs a call(self, y_true, y_pred).")

    def __call__(
        self, y_true: TensorLike, y_pred: TensorLike, sample_weight: TensorLike | None = None
    ) -> Tensor:
        """The loss of the batch: by default Σ weight · loss / the number of examples."""
        if "reduction" not in vars(self):
            raise TypeError(f"Start {type(self).__name__}.__init__ with super().__init__().")
        with ops.scope("loss", self):
            true, predicted = same_dtype(y_true, y_pred, self.dtype)
            if sample_weight is not None and predicted.ndim == 1 and true.shape == predicted.shape:
                predicted = _as_column(predicted)  # m examples, not one with m outputs
            values = as_tensor(self.call(*same_rank(true, predicted)))
            if sample_weight is not None:
                values, weights = weigh(values, sample_weight)
                if self.reduction == "mean_with_sample_weight":
                    total = ops.sum(weights)
                    return ops.sum(values) / ops.where(total > 0, total, 1)
            if self.reduction == "none" or not values.shape:
                return values
            return ops.sum(values) if self.reduction == "sum" else ops.mean(values)

    def check(self, targets: NDArray[Any], output: Tensor) -> None:
        """Refuse targets, or a kind of output, that this loss cannot learn from.

        The gate calls it before training, with all the targets and the output for a few rows.
        """

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "reduction": self.reduction}


class LossFunctionWrapper(Loss):
    """A user's function of `(y_true, y_pred)`, as a Loss."""

    def __init__(self, fn: Callable[[Tensor, Tensor], Any], **kwargs: Any) -> None:
        super().__init__(**{"name": getattr(fn, "__name__", "loss"), **kwargs})
        self.fn = fn

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        values = self.fn(y_true, y_pred)
        if values is None:
            raise TypeError(f"The loss function {self.name} returned None. Add a `return`.")
        return as_tensor(values)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "fn": self.fn}
