"""Keeping the last rows back for validation, as Keras does."""

from __future__ import annotations

import math

import numpy as np

from tinygrad_course.keras.checks.examples import Examples
from tinygrad_course.keras.checks.weights import classes_of, no_weight_error
from tinygrad_course.keras.component import warn
from tinygrad_course.keras.losses.labels import found


def split_validation(examples: Examples, fraction: float) -> tuple[Examples, Examples]:
    """The examples to train on, and the last `fraction` of them to validate on."""
    if isinstance(fraction, (str, tuple, list)) or not 0 < fraction < 1:
        raise ValueError(
            f"validation_split is {fraction!r:.40}, but it must be a share between 0 and 1.\n"
            "Use 0.2 to keep back a fifth of the rows, or pass validation_data=(X_val, y_val)."
        )
    rows = len(examples.targets)
    cut = math.floor(rows * (1.0 - fraction))
    if not 0 < cut < rows:
        raise ValueError(
            f"validation_split={fraction} of {rows} rows leaves {cut} to train on and "
            f"{rows - cut} to validate on.\nUse more rows, or leave validation_split out."
        )
    if examples.weights is not None and not examples.weights[:cut].any():
        raise no_weight_error("Every example that is left to train on")
    _warn_if_sorted(examples, cut)
    return examples.rows(slice(cut)), examples.rows(slice(cut, None))


def _warn_if_sorted(examples: Examples, cut: int) -> None:
    classes = classes_of(examples.targets)
    if classes is None:
        return
    # In shuffled rows, neighbours differ about as often as two rows drawn at random do.
    changes = np.count_nonzero(classes[1:] != classes[:-1])
    if changes > len(classes) / 2:
        return
    kinds, numbers, counts = np.unique(classes, return_inverse=True, return_counts=True)
    by_chance = len(classes) * (1 - np.sum((counts / len(classes)) ** 2))
    grouped = changes == len(kinds) - 1 and _chance_of_grouping(counts.tolist()) < 0.01
    if not (grouped or changes < by_chance / 4 - 2):
        return
    kept = np.bincount(numbers[cut:], minlength=len(kinds))
    difference = np.abs(kept / kept.sum() - (counts - kept) / cut).sum() / 2
    if grouped or difference > 0.25:
        warn(
            "The rows are sorted by class, and validation_split takes the last ones before any "
            f"shuffling: it validates on the classes {found(classes[cut:])} and trains on "
            f"{found(classes[:cut])}.\nShuffle first: order = np.random.permutation(len(y)); "
            "X, y = X[order], y[order]"
        )


def _chance_of_grouping(counts: list[int]) -> float:
    """The chance that a shuffle leaves each class in one piece.

    >>> round(_chance_of_grouping([2, 2]), 3)  # AABB and BBAA, of 6 orders
    0.333
    """
    ways = sum(math.lgamma(count + 1) for count in [len(counts), *counts])
    return math.exp(ways - math.lgamma(sum(counts) + 1))
