"""How far a right gradient may be from ours, through round-off alone.

No fixed tolerance would do: in float32, a − y keeps only a digit or two when a is nearly y. So we
measure what float32 loses in this very computation.
"""

from __future__ import annotations

import numpy as np

from tinygrad_course import autodiff as ops
from tinygrad_course.autodiff import Tensor, Variable
from tinygrad_course.course.recording import Backward
from tinygrad_course.course.stages import Array, replay

Arrays = dict[Variable, Array]


def allowances(run: Backward, given: dict[Variable, Array | None], share: float | None) -> Arrays:
    """The error allowed in each row of each gradient: round-off, and `share` of the row's size."""
    arrays = [*run.weights.values(), *(array for array in given.values() if array is not None)]
    in_float32 = any(array.dtype.kind == "f" and array.itemsize < 8 for array in arrays)
    if share is None:
        share = 1e-5 if in_float32 else 1e-6
    # The errors of a sum of m terms add up as the steps of a random walk do.
    per_term = (4 + run.m**0.5 / 4) * np.finfo(np.float32).eps if in_float32 else 1e-12
    lost = _usually_lost(run) if in_float32 else {}
    found = {}
    for weight in given:
        allowed = share * np.abs(run.gradient(weight)) + per_term * _size_of_terms(run, weight)
        # Each row of a kernel is scaled by its own feature, so each has its own allowance.
        found[weight] = np.atleast_1d(allowed + 4 * lost.get(weight, 0)).max(-1, keepdims=True)
    return found


def _usually_lost(run: Backward) -> Arrays:
    """One run can be lucky, so we also try weights nearby, and leave out the worst of those."""
    random = np.random.default_rng(0)
    weights = {w: values for w, values in run.weights.items() if w.dtype.kind == "f"}
    here = _lost(run, weights)
    nearby = [
        _lost(run, {w: x * random.uniform(0.99, 1.01, x.shape) for w, x in weights.items()})
        for _ in range(6)
    ]
    return {w: np.maximum(here[w], np.sort([x[w] for x in nearby], axis=0)[-2]) for w in here}


def _lost(run: Backward, weights: Arrays) -> Arrays:
    """The gap between the gradients in float32 and in float64, at these weights."""
    both = []
    for dtype in ("float32", "float64"):
        copies: dict[Tensor, Tensor] = {
            weight: Tensor(x, requires_grad=True, dtype=dtype) for weight, x in weights.items()
        }
        cost = replay(ops.history(run.cost), copies, dtype)[run.cost]
        both.append(ops.gradients(cost, list(copies.values())))
    return {
        weight: np.nan_to_num(np.abs(rough.numpy() - exact.numpy()), posinf=0)
        for weight, rough, exact in zip(weights, *both, strict=True)
        if rough is not None and exact is not None
    }


def _size_of_terms(run: Backward, weight: Variable) -> Array:
    """The gradient with no term cancelling another. Round-off is in proportion to this."""
    size = np.abs(run.gradient(weight)) + np.abs(run.penalty_gradient(weight))
    for stage in run.dense:
        if weight in stage.body.leaves:
            delta = np.abs(run.delta(stage.z)).reshape(-1, stage.z.shape[-1])
            a = np.abs(stage.sources[0].a.numpy()).reshape(len(delta), -1)
            terms = a.T @ delta if weight is stage.layer.kernel else delta.sum(axis=0)
            size = np.maximum(size, terms / run.divisor)
    return np.asarray(size)
