"""Which labels each cross-entropy can learn from. `output` is always the output's shape."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_course.keras.losses.base import check_same_shape

_ROUND_OFF = 1e-6
_FEW = 128  # labels; an eager loss checks each batch, and for so few a set is quicker than NumPy
_RENUMBER = "y = np.unique(y, return_inverse=True)[1]"


def found(labels: NDArray[Any]) -> str:
    """The different labels, shortened if they are many.

    >>> found(np.array([1, -1, 1])), found(np.arange(1, 101))
    ('-1, 1', '1, 2, 3, ..., 99, 100')
    """
    values = np.unique(labels)
    if len(values) <= 12:
        return ", ".join(f"{value:g}" for value in values)
    return f"{found(values[:3])}, ..., {found(values[-2:])}"


def are_whole(labels: NDArray[Any]) -> bool:
    """Whether there is no fraction among the labels."""
    return labels.dtype.kind != "f" or not np.count_nonzero(labels != np.floor(labels))


def are_zeros_and_ones(labels: NDArray[Any]) -> bool:
    """Whether every label is a plain no or yes."""
    return bool(((labels == 0) | (labels == 1)).all())


def are_distributions(labels: NDArray[Any]) -> bool:
    """Whether each row shares a probability of 1 among its classes, as a one-hot row does."""
    return labels.ndim > 1 and labels.shape[-1] > 1 and not _improper_rows(labels).any()


def _improper_rows(labels: NDArray[Any]) -> NDArray[np.bool_]:
    # Probabilities that were typed by hand, such as three of 0.33, are near enough.
    improper: NDArray[np.bool_] = ~(np.abs(np.einsum("...k->...", labels) - 1) <= 0.02)
    return improper | (labels < 0).any(axis=-1) if labels.min(initial=0) < 0 else improper


def one_per_example(labels: tuple[int, ...], output: tuple[int, ...]) -> bool:
    """Whether labels of this shape give one number for each row of the output."""
    return labels in (output[:-1], (*output[:-1], 1))


def check_binary(labels: NDArray[Any], output: tuple[int, ...]) -> None:
    """Binary labels are 0 or 1, or a probability between them."""
    if len(output) > 1 and output[-1] > 1 and one_per_example(labels.shape, output):
        raise ValueError(
            f"y has one label per example ({found(labels)}), but the output has {output[-1]} "
            "units, and binary cross-entropy needs a 0 or 1 for each unit.\n"
            'For two classes, end with Dense(1). For more, use loss="sparse_categorical_'
            'crossentropy".'
        )
    check_same_shape(labels.shape, output)
    if labels.min(initial=0) >= -_ROUND_OFF and labels.max(initial=0) <= 1 + _ROUND_OFF:
        return
    values = np.unique(labels)
    if len(values) <= 2:
        fix = f"Convert them: y = (y == {values[-1]:g})"
    elif are_whole(values):
        fix = (
            f"For {len(values)} classes, end with Dense({len(values)}) and use "
            "SparseCategoricalCrossentropy(from_logits=True)."
        )
    else:
        fix = 'To predict a number, use loss="mse".'
    raise ValueError(
        f"y holds the labels {found(values)}, but binary cross-entropy needs 0 and 1.\n"
        f"With any others, the loss falls without end and means nothing.\n{fix}"
    )


def check_one_hot(labels: NDArray[Any], output: tuple[int, ...]) -> None:
    """One-hot labels have the output's shape, and each row adds up to 1."""
    _check_several_units(output)
    if labels.shape != output and one_per_example(labels.shape, output):
        raise ValueError(
            f"y has one label per example ({found(labels)}), but categorical cross-entropy "
            "needs one-hot rows such as [0, 1, 0].\n"
            'Use SparseCategoricalCrossentropy, or loss="sparse_categorical_crossentropy".'
        )
    check_same_shape(labels.shape, output)
    rows = labels.reshape(-1, output[-1])
    improper = _improper_rows(rows)
    if improper.any():
        row = int(improper.argmax())
        raise ValueError(
            f"Row {row} of y holds {found(rows[row])} and adds up to {rows[row].sum():g}, but "
            "categorical cross-entropy needs one-hot rows, or probabilities that add up to 1.\n"
            "If an example can have several classes or none, use sigmoid outputs with "
            'loss="binary_crossentropy".'
        )


def check_class_numbers(labels: NDArray[Any], output: tuple[int, ...]) -> None:
    """Sparse labels are whole numbers from 0 to one less than the number of units."""
    _check_several_units(output)
    units = output[-1]
    if not one_per_example(labels.shape, output):
        one_hot = labels.shape == output or are_distributions(labels)
        raise ValueError(
            f"y has shape {labels.shape}, but sparse cross-entropy needs one class number per "
            f"example: shape {output[:-1]}.\n"
            + (
                'For one-hot rows use CategoricalCrossentropy, or loss="categorical_crossentropy".'
                if one_hot
                else "Pass one column of labels, with a row for each row of the output."
            )
        )
    if labels.size <= _FEW and set(labels.ravel().tolist()).issubset(range(units)):
        return
    if not are_whole(labels):
        raise ValueError(
            f"y holds the labels {found(labels)}, but sparse cross-entropy needs whole class "
            f"numbers, from 0 to {units - 1}.\n"
            'Do not scale the labels. To predict a number, use Dense(1) and loss="mse".'
        )
    if np.count_nonzero((labels < 0) | (labels >= units)):
        raise ValueError(
            f"y holds the labels {found(labels)}, but the output has {units} units, which stand "
            f"for the classes 0 to {units - 1}.\n{_renumbering(np.unique(labels), units)}"
        )


def _renumbering(values: NDArray[Any], units: int) -> str:
    if len(values) > units:
        wider = f"Give the last layer one unit for each class: Dense({len(values)})"
        in_order = values[0] == 0 and values[-1] == len(values) - 1
        return f"{wider}." if in_order else f"{wider}, and number them from 0: {_RENUMBER}"
    if values[0] >= 1 and values[-1] == units:
        digit_zero = " (or y = y % 10, if 10 stands for the digit 0)" if units == 10 else ""
        return f"Count from 0: y = y - 1{digit_zero}"
    return f"Number the classes from 0: {_RENUMBER}"


def _check_several_units(output: tuple[int, ...]) -> None:
    if not output or output[-1] == 1:
        raise ValueError(
            "The output has 1 unit, but categorical cross-entropy chooses among one unit per "
            "class: with only one, the loss is always 0.\n"
            'For two classes, use Dense(1, activation="sigmoid") and loss="binary_crossentropy". '
            "For K classes, end with Dense(K)."
        )
