"""Gradient checking: compare backpropagation with the slope between two nearby points."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tinygrad_course.autodiff.mode import no_grad
from tinygrad_course.autodiff.tensor import Tensor, as_tensor
from tinygrad_course.autodiff.transforms import grad, map_arrays

ROWS_SHOWN = 40


class GradientCheck(NamedTuple):
    """Both gradients, unrolled. It is true if they agree, and prints as two columns."""

    numerical: Any
    analytical: Any
    relative_difference: float
    ok: bool

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        # Of a long gradient, the entries that differ most are the ones worth seeing.
        gaps = np.nan_to_num(np.abs(self.numerical - self.analytical), nan=np.inf)
        rows = np.sort(np.argsort(-gaps, kind="stable")[:ROWS_SHOWN])
        lines = [f"{'entry':>7} {'numerical':>16} {'backpropagation':>16}"]
        lines += [f"{i:7} {self.numerical[i]:16.8g} {self.analytical[i]:16.8g}" for i in rows]
        if len(gaps) > len(rows):
            lines.append(f"(the {len(rows)} that differ most, of {len(gaps):,})")
        verdict = "they agree" if self.ok else "they DO NOT agree"
        return "\n".join(
            [*lines, f"Relative difference: {self.relative_difference:.2g}; {verdict}."]
        )


def gradcheck(
    f: Callable[..., Any],
    *args: Any,
    epsilon: float = 1e-5,
    tolerance: float = 1e-6,
    verbose: bool = True,
) -> GradientCheck:
    """Check the gradient of `f` by all its arguments against (f(x + ε) − f(x − ε)) / 2ε.

    The check runs in float64. A result of several numbers is mixed into one with unequal weights,
    since a plain sum hides mistakes: the outputs of a softmax always add up to 1.

    >>> check = gradcheck(lambda w: (w**3).sum(), [1.0, 2.0])  # doctest: +ELLIPSIS
      entry        numerical  backpropagation
          0                3                3
          1               12               12
    Relative difference: ...; they agree.
    >>> check.ok
    True
    """
    arrays: list[Any] = []

    def copy(argument: Any) -> Any:
        arrays.append(np.array(argument, dtype=np.float64))
        return arrays[-1]

    point = [map_arrays(copy, argument) for argument in args]
    if not sum(array.size for array in arrays):
        raise ValueError("gradcheck needs a point to check at: write gradcheck(f, x).")

    def mixed(*arguments: Any) -> Tensor:
        result = as_tensor(f(*arguments))
        if result.size == 1:
            return result
        return (result * np.random.default_rng(0).uniform(0.5, 1.5, result.shape)).sum()

    def value() -> float:
        return float(mixed(*[map_arrays(Tensor, argument) for argument in point]))

    def slope(array: Any, entry: tuple[int, ...], step: float) -> float:
        original = array[entry]
        array[entry] = original + step
        above = value()
        array[entry] = original - step
        below = value()
        array[entry] = original
        return (above - below) / (2 * step)

    entries = [(array, entry) for array in arrays for entry in np.ndindex(array.shape)]
    with no_grad(), np.errstate(all="ignore"):
        pieces: list[Any] = []
        map_arrays(pieces.append, grad(mixed, range(len(point)))(*point))
        analytical = np.concatenate([np.ravel(piece.numpy()) for piece in pieces])
        numerical = np.array([slope(*entry, epsilon) for entry in entries])
        gaps, sizes = np.abs(numerical - analytical), np.abs(numerical + analytical)
        difference = float(np.linalg.norm(gaps) / np.linalg.norm(sizes)) if gaps.any() else 0.0

        # Each entry is judged alone, or a large one would hide a mistake in a small one. It may be
        # off by the tolerance, and by the method's own error: rounding, and the curve of f, which
        # shows in how far the slope moves when the step is doubled.
        rounding = 4 * np.finfo(np.float64).eps * abs(value()) / epsilon + epsilon**2
        excess = gaps - tolerance * (sizes + sizes.max() / 100) - rounding
        ok = bool(np.isfinite(excess).all()) and all(
            excess[i] <= abs(slope(*entries[i], 2 * epsilon) - numerical[i])
            for i in np.flatnonzero(excess > 0)
        )
    check = GradientCheck(numerical, analytical, difference, ok)
    if verbose:
        print(check)
    return check
