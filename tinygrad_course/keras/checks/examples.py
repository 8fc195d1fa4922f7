"""Reading X, y and their weights together, and checking them against the output and the loss."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tinygrad_course.autodiff import Tensor, Variable, history, recording
from tinygrad_course.keras import losses
from tinygrad_course.keras.checks import inputs as input_checks
from tinygrad_course.keras.checks import tables
from tinygrad_course.keras.checks.arrays import read_array
from tinygrad_course.keras.checks.weights import read_weights
from tinygrad_course.keras.component import warn
from tinygrad_course.keras.losses.base import check_same_shape
from tinygrad_course.keras.losses.cross_entropy import Crossentropy
from tinygrad_course.keras.losses.outputs import check_last_activation
from tinygrad_course.keras.losses.regression import RegressionLoss


class Examples(NamedTuple):
    """Data that has passed the gate. Row k of each array belongs to example k."""

    inputs: list[NDArray[Any]]
    targets: NDArray[Any]
    weights: NDArray[Any] | None
    output: Tensor  # what the model gives for the first few rows

    def rows(self, which: slice) -> Examples:
        """Some of the examples, without a copy."""
        weights = None if self.weights is None else self.weights[which]
        inputs = [each[which] for each in self.inputs]
        return Examples(inputs, self.targets[which], weights, self.output)


def read_examples(
    model: Any,
    x: Any,
    y: Any,
    sample_weight: Any = None,
    class_weight: Mapping[Any, float] | None = None,
    *,
    remember: bool = False,
    loss: Any = None,
) -> Examples:
    """Everything that training or evaluating needs, or an error before any weight has changed.

    `loss` defaults to the model's own. `remember` is as for `read_inputs`.
    """
    loss = getattr(model, "loss_function", None) if loss is None else losses.get(loss)
    if y is None:
        raise TypeError(
            "y is missing: the loss needs a target for each row of X.\n"
            "Pass both arrays, as in model.fit(X, y)."
        )
    rows = len(y) if isinstance(y, Sequence) else next(iter(getattr(y, "shape", ())), None)
    given = input_checks.named_inputs(model, x, rows)
    inputs = input_checks.to_arrays(model, given, rows, training=remember)
    y = tables.in_order(y, vars(model).get("target_names"), "y", training=True)
    targets = np.atleast_1d(read_array(y, "y", np.dtype(model.dtype)))
    targets = _one_row_each(targets, inputs[0].shape)
    tables.check_same_row_order({**given, "y": y, "sample_weight": sample_weight})

    output = input_checks.sample_output(model, inputs)
    if output.shape[:1] != inputs[0][: input_checks.SAMPLE_ROWS].shape[:1]:
        raise ValueError(
            f"For {len(inputs[0][: input_checks.SAMPLE_ROWS])} examples the model gives an output "
            f"of shape {output.shape}, but it must give one row for each.\n"
            "Look for a sum, a mean or a reshape that takes in axis 0."
        )
    input_checks.check_layers(model, inputs)
    check_last_activation(output)
    if targets.dtype != output.dtype and output.dtype.kind == "f":
        targets = read_array(y, "y", output.dtype).reshape(targets.shape)
    if loss is not None:
        loss.check(targets, output)
    targets = _shaped_for(loss, targets, output.shape)
    if loss is not None and not isinstance(loss, (Crossentropy, RegressionLoss)):
        _try_out(loss, targets, output)
    weights = read_weights(sample_weight, class_weight, targets, output)

    if remember:
        _check_answers_are_hidden(given, y)
        _check_variables_are_owned(model, output)
        input_checks.remember_columns(model, given)
        names = tables.column_names(y)
        if names and len(names) > 1 and vars(model).get("target_names") is None:
            model.target_names = names
    return Examples(inputs, targets, weights, output)


def _one_row_each(targets: NDArray[Any], x_shape: tuple[int, ...]) -> NDArray[Any]:
    rows = x_shape[0]
    if len(targets) == rows and targets.size:
        return targets
    if rows == 1 and targets.ndim == 1 and targets.size and x_shape[1:] != targets.shape:
        return targets[None]  # the several targets of a single example
    x_turned, y_turned = len(x_shape) == 2, targets.ndim == 2
    if y_turned and targets.shape[1] == rows:
        fix = "y seems to hold one example in each column. Transpose it: y = y.T"
    elif x_turned and x_shape[1] == len(targets):
        fix = "X seems to hold one example in each column. Transpose it: X = X.T"
    elif x_turned and y_turned and x_shape[1] == targets.shape[1] > 1:
        fix = "Both seem to hold one example in each column. Transpose them: X, y = X.T, y.T"
    else:
        fix = "Were rows dropped from only one, or the training and test sets mixed up?"
    raise ValueError(
        f"X has {rows} rows (shape {x_shape}), but y has {len(targets)} (shape {targets.shape}). "
        f"Each example needs one row in both.\n{fix}"
    )


def _shaped_for(loss: Any, targets: NDArray[Any], output: tuple[int, ...]) -> NDArray[Any]:
    """The targets without, or with, a last axis of size 1, so that the loss need not reshape."""
    rows, example = len(targets), output[1:]
    if isinstance(loss, losses.SparseCategoricalCrossentropy):
        return targets.reshape(rows, *example[:-1])
    if example == (*targets.shape[1:], 1) or targets.shape[1:] == (*example, 1):
        return targets.reshape(rows, *example)
    return targets


def _try_out(loss: losses.Loss, targets: NDArray[Any], output: Tensor) -> None:
    """Run a user's loss once, so that any of our losses inside it can check what they are fed.

    The compiled step cannot look at values, so show it the labels most likely to be wrong.
    Its y may differ in shape from the output, unless it subtracts one from the other as they are.
    """
    rows = input_checks.extreme_rows(targets.reshape(-1)) // targets[0].size
    rows = np.resize(rows, len(output)) if len(targets) > len(output) else np.arange(len(output))
    sample = Tensor(targets[rows])
    with recording(True), np.errstate(all="ignore"):
        value = loss(sample, output)
    for node in history(value):
        pair = {id(each) for each in node.inputs}
        if node.op and node.op.name == "subtract" and pair == {id(sample), id(output)}:
            check_same_shape(targets.shape, (len(targets), *output.shape[1:]))


def _check_answers_are_hidden(given: dict[str, Any], y: Any) -> None:
    """Warn if the column of labels was left among the features."""
    label, *others = tables.labels_of(y) or [""]
    for what, table in given.items():
        names = tables.column_names(table) or []
        if others or label not in names or len(names) == 1:
            continue
        if np.array_equal(table.iloc[:, names.index(label)], np.ravel(y)):
            warn(
                f"{what} still has the column {label!r}, which is y: the model will copy the "
                f"answer and learn nothing else.\nUse {what}.drop(columns=[{label!r}])."
            )


def _check_variables_are_owned(model: Any, output: Tensor) -> None:
    """Warn of a trainable Variable that the output depends on, and that fit would not find."""
    owned = set(model.weights)
    for node in history(output):
        if isinstance(node, Variable) and node.trainable and node not in owned:
            warn(
                f"The model uses a trainable Variable ({node.name or 'unnamed'}, of shape "
                f"{node.shape}) that none of its layers owns, so fit will not change it.\n"
                "Keep it, or its layer, as an attribute of a Layer. If it should stay fixed, set "
                "trainable = False."
            )
            return
