"""The usual slips in hand-written backpropagation, and the gradient that each one gives."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tinygrad_course import autodiff as ops
from tinygrad_course.autodiff import Tensor, Variable
from tinygrad_course.course.recording import Backward
from tinygrad_course.course.stages import Array, Stage, replay
from tinygrad_course.keras import losses


class Slip(NamedTuple):
    name: str
    advice: str


TRANSPOSED = Slip(
    "a transposed matrix", "dW has a row per input and a column per unit: A.T @ dZ, not dZ.T @ A."
)


def slips(run: Backward, weight: Variable) -> Iterator[tuple[Slip, Array]]:
    """Each slip that could be made with this weight, and the gradient that would come of it."""
    data, penalty = run.delta(weight) / run.divisor, run.penalty_gradient(weight)
    for slip, factor in _factors(run):
        yield slip, factor * data + penalty
        if penalty.any() and factor in (-1, run.m):  # these two may take the penalty with them
            yield slip, factor * (data + penalty)
    for slip, wrong_penalty in _penalties(run, weight, penalty):
        yield slip, data + wrong_penalty
    stages = [stage for stage in run.stages if weight in stage.body.leaves]
    for slip, wrong_delta in _DELTAS.items():
        shares = []
        for stage in stages:
            if (delta := wrong_delta(run, stage)) is not None:
                shares.append(stage.body.pull_back(delta.astype(stage.z.dtype)).get(weight, 0))
        if shares and len(shares) == len(stages):
            yield slip, sum(shares) / run.divisor + penalty


def _factors(run: Backward) -> Iterator[tuple[Slip, float]]:
    m, outputs = run.m, run.output.shape[-1] if run.output.ndim > 1 else 1
    yield Slip("the wrong sign", "Is it y − a in place of a − y? Descent does the subtracting."), -1
    if run.averaged and m > 1:
        yield Slip("1/m forgotten", f"J is a mean: divide the sum by m = {m}."), m
    if m > 1:
        times = "once" if run.averaged else "never, as this loss is a sum"
        yield Slip("1/m once too often", f"Divide by m = {m} {times}."), 1 / m
    means = (losses.BinaryCrossentropy, losses.MeanSquaredError, losses.MeanAbsoluteError)
    if outputs > 1 and isinstance(run.loss, (*means, losses.Huber)):
        advice = f"This loss averages over the outputs, so divide δ by {outputs}."
        yield Slip("the mean over outputs forgotten", advice), outputs
    if isinstance(run.loss, losses.MeanSquaredError):
        advice = "This loss has no ½ in front, so the slope of (a − y)² is 2(a − y)."
        yield Slip("the 2 of the square forgotten", advice), 1 / 2


def _penalties(run: Backward, weight: Variable, penalty: Array) -> Iterator[tuple[Slip, Array]]:
    if penalty.any():
        yield Slip("the penalty left out", "J includes it, so add its derivative."), 0 * penalty
        halves = "The slope of l2 · Σw² is 2 · l2 · w; of λ/(2m) · Σw² it is (λ/m) · w."
        yield Slip("the penalty doubled", f"Add it once. {halves}"), 2 * penalty
        yield Slip("the penalty halved", halves), penalty / 2
        if run.m > 1:
            advice = "Add a regularizer's slope after dividing by m, not before."
            yield Slip("the penalty divided by m", advice), penalty / run.m
        return
    layer = run.owner_of(weight)
    regularizer = getattr(layer, "kernel_regularizer", None)
    if regularizer is not None and weight is getattr(layer, "bias", None):
        slope = ops.grad(regularizer)(run.weights[weight]).numpy()
        yield Slip("the penalty put on the bias", "Only the weights are regularized."), slope


def _without_slope(run: Backward, stage: Stage) -> Array | None:
    return None if stage.g is None or run.bypasses(stage) else run.delta(stage.a)


def _with_slope_again(run: Backward, stage: Stage) -> Array | None:
    slope = None if stage.g is None else stage.slope()
    return None if slope is None else run.delta(stage.z) * slope


def _with_slope_at_a(run: Backward, stage: Stage) -> Array | None:
    if stage.g is None or run.bypasses(stage):
        return None
    z = Tensor(stage.a, requires_grad=True)
    (delta,) = ops.gradients(replay(stage.g.nodes, {stage.z: z})[stage.a], [z], run.delta(stage.a))
    return None if delta is None else np.asarray(delta)


def _through_untransposed(run: Backward, stage: Stage) -> Array | None:
    if len(stage.users) != 1 or not (user := stage.users[0]).dense or user.a.shape != stage.a.shape:
        return None
    arriving: Array = run.delta(user.z) @ run.weights[user.layer.kernel]
    return arriving if stage.g is None else stage.g.pull_back(arriving).get(stage.z)


_DELTAS: dict[Slip, Callable[[Backward, Stage], Array | None]] = {
    Slip("g′ forgotten", "Multiply what arrives from the next layer by g′(z)."): _without_slope,
    Slip(
        "g′ once too often", "Use it once; under a cross-entropy, a − y has it in already."
    ): _with_slope_again,
    Slip("g′ taken at a", "It is g′(z), of the value before the activation."): _with_slope_at_a,
    Slip(
        "a transposed matrix on the way back", "δ comes back through the next layer as dZ @ W.T."
    ): _through_untransposed,
}
