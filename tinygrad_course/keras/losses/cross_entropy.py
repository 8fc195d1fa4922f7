"""Losses for predicting a class: minus the log of the probability given to the right answer.

A probability close to 0 or 1 has lost its digits to round-off, so each loss works from the logits
z whenever it can: when it is given them, and when its input came straight from a sigmoid or a
softmax. Only probabilities of unknown origin are clipped, as in Keras.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_course import autodiff as ops
from tinygrad_course.autodiff import Tensor, TensorLike, primitives
from tinygrad_course.autodiff.tensor import wrap
from tinygrad_course.keras.component import warn
from tinygrad_course.keras.losses import labels, outputs
from tinygrad_course.keras.losses.base import Loss, paired, same_dtype
from tinygrad_course.keras.settings import number, reject_others

EPSILON = 1e-7


def one_hot(classes: Tensor, output: Tensor) -> Tensor:
    """True at each example's class. Comparing, unlike indexing, cannot read out of bounds."""
    *rows, units = output.shape
    y = classes if ops.is_tracing() else classes._value  # labels have no delta, so need no graph
    hot = y.reshape(*rows, 1) == np.arange(units, dtype=y.dtype)
    return hot if isinstance(hot, Tensor) else wrap(hot)


class Crossentropy(Loss):
    """What the three cross-entropies share: finding the logits, and checking what they are fed."""

    activation = "softmax"  # what turns this loss's logits into probabilities

    def __init__(
        self, from_logits: bool, reduction: str | None, name: str | None, **kwargs: Any
    ) -> None:
        super().__init__(name, reduction, **kwargs)
        if from_logits not in (True, False):
            raise TypeError(f"from_logits is {from_logits!r}, but it must be True or False.")
        self.from_logits = bool(from_logits)
        self._warned: set[str | None] = set()  # the activations that it has warned about

    def from_scores(self, y: Tensor, z: Tensor) -> Tensor:
        """The loss of each example, from logits."""
        raise NotImplementedError

    def from_probabilities(self, y: Tensor, a: Tensor) -> Tensor:
        """The loss of each example, from probabilities."""
        raise NotImplementedError

    def check_labels(self, targets: NDArray[Any], output: tuple[int, ...]) -> None:
        """Refuse labels that do not suit this loss and an output of this shape."""
        raise NotImplementedError

    def logits(self, y_pred: Tensor) -> Tensor | None:
        """The logits behind a prediction, if they can be had."""
        activation, z = ops.logits_of(y_pred) or (None, y_pred)
        if self.from_logits or activation in ("sigmoid", self.activation):
            return z
        return None

    def call(self, y_true: TensorLike, y_pred: TensorLike) -> Tensor:
        y, a = same_dtype(y_true, y_pred)
        if not ops.is_tracing():
            if y.requires_grad and not a.requires_grad and labels.are_whole(np.asarray(a)):
                raise ValueError(
                    "The loss was given the model's output as y_true, and labels as y_pred.\n"
                    "The labels come first: loss(y, model(X))."
                )
            self.check_labels(np.asarray(y._value), a.shape)
            self.check_output(a)
        z = self.logits(a)
        return self.from_probabilities(y, a) if z is None else self.from_scores(y, z)

    def check(self, targets: NDArray[Any], output: Tensor) -> None:
        self.check_labels(targets, (len(targets), *output.shape[1:]))
        self.check_output(output)

    def check_output(self, output: Tensor) -> None:
        """Refuse logits that are passed off as probabilities, and warn once of the reverse."""
        if not self.from_logits:
            outputs.check_probabilities(output, type(self).__name__, self.activation)
        doubt = outputs.doubt_about(output, self.from_logits, self.activation)
        if doubt and (activation := outputs.activation_of(output)) not in self._warned:
            self._warned.add(activation)
            warn(doubt)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "from_logits": self.from_logits}


class _SmoothedCrossentropy(Crossentropy):
    """A cross-entropy whose labels are probabilities, which `label_smoothing` evens out."""

    def __init__(
        self,
        from_logits: bool = False,
        label_smoothing: float = 0.0,
        axis: int = -1,
        reduction: str | None = "sum_over_batch_size",
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(from_logits, reduction, name, **kwargs)
        reject_others(self, {"axis": axis}, axis=-1)
        self.label_smoothing = number("label_smoothing", label_smoothing, high=1)

    def smooth(self, y: Tensor, classes: int) -> Tensor:
        if not self.label_smoothing:
            return y
        return y * (1 - self.label_smoothing) + self.label_smoothing / classes

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "label_smoothing": self.label_smoothing, "axis": -1}


class BinaryCrossentropy(_SmoothedCrossentropy):
    """The logistic loss, -y log a - (1 - y) log(1 - a), for labels of 0 and 1.

    >>> round(BinaryCrossentropy(from_logits=True)([1.0], [0.0]).item(), 4)  # log 2
    0.6931
    """

    activation = "sigmoid"

    def from_scores(self, y: Tensor, z: Tensor) -> Tensor:
        y, z = paired(self.smooth(y, 2), z)
        return ops.mean(ops.softplus(z) - y * z, axis=-1)

    def from_probabilities(self, y: Tensor, a: Tensor) -> Tensor:
        y, a = paired(self.smooth(y, 2), ops.clip(a, EPSILON, 1 - EPSILON))
        return -ops.mean(y * ops.log(a) + (1 - y) * ops.log(1 - a), axis=-1)

    def check_labels(self, targets: NDArray[Any], output: tuple[int, ...]) -> None:
        labels.check_binary(targets, output)

    def check(self, targets: NDArray[Any], output: Tensor) -> None:
        super().check(targets, output)
        outputs.check_one_answer_per_softmax(targets, output)


class CategoricalCrossentropy(_SmoothedCrossentropy):
    """-Σ y log a, for one-hot labels such as [0, 0, 1]."""

    def from_scores(self, y: Tensor, z: Tensor) -> Tensor:
        return -ops.sum(self.smooth(y, z.shape[-1]) * ops.log_softmax(z), axis=-1)

    def from_probabilities(self, y: Tensor, a: Tensor) -> Tensor:
        a = ops.clip(a / ops.sum(a, axis=-1, keepdims=True), EPSILON, 1 - EPSILON)
        return -ops.sum(self.smooth(y, a.shape[-1]) * ops.log(a), axis=-1)

    def check_labels(self, targets: NDArray[Any], output: tuple[int, ...]) -> None:
        labels.check_one_hot(targets, output)


class SparseCategoricalCrossentropy(Crossentropy):
    """-log a[y], for labels that are class numbers from 0 to K - 1.

    >>> round(SparseCategoricalCrossentropy()([2], [[0.25, 0.25, 0.5]]).item(), 4)
    0.6931
    """

    def __init__(
        self,
        from_logits: bool = False,
        ignore_class: None = None,
        reduction: str | None = "sum_over_batch_size",
        axis: int = -1,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(from_logits, reduction, name, **kwargs)
        given = {"ignore_class": ignore_class, "axis": axis}
        reject_others(self, given, ignore_class=None, axis=-1)

    def from_scores(self, y: Tensor, z: Tensor) -> Tensor:
        units = (len(z.shape) - 1,)
        right = primitives.where(one_hot(y, z), -primitives.log_softmax(z, axis=units), 0)
        return primitives.sum(right, axis=units, keepdims=False)

    def from_probabilities(self, y: Tensor, a: Tensor) -> Tensor:
        return self.from_scores(y, ops.log(ops.clip(a, EPSILON, 1 - EPSILON)))

    def check_labels(self, targets: NDArray[Any], output: tuple[int, ...]) -> None:
        labels.check_class_numbers(targets, output)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "ignore_class": None}


def binary_crossentropy(
    y_true: TensorLike,
    y_pred: TensorLike,
    from_logits: bool = False,
    label_smoothing: float = 0.0,
    axis: int = -1,
) -> Tensor:
    """`BinaryCrossentropy`, with one value per example."""
    return BinaryCrossentropy(from_logits, label_smoothing, axis).call(y_true, y_pred)


def categorical_crossentropy(
    y_true: TensorLike,
    y_pred: TensorLike,
    from_logits: bool = False,
    label_smoothing: float = 0.0,
    axis: int = -1,
) -> Tensor:
    """`CategoricalCrossentropy`, with one value per example."""
    return CategoricalCrossentropy(from_logits, label_smoothing, axis).call(y_true, y_pred)


def sparse_categorical_crossentropy(
    y_true: TensorLike,
    y_pred: TensorLike,
    from_logits: bool = False,
    ignore_class: None = None,
    axis: int = -1,
) -> Tensor:
    """`SparseCategoricalCrossentropy`, with one value per example."""
    return SparseCategoricalCrossentropy(from_logits, ignore_class, axis=axis).call(y_true, y_pred)
