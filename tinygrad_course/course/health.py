"""Signs of a network that will not learn: flat units, and deltas that vanish or explode."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tinygrad_course.course.notation import Notation
from tinygrad_course.course.numbers import number
from tinygrad_course.course.recording import Backward, Forward
from tinygrad_course.course.stages import Array, Stage

FLAT = 0.02  # a sigmoid is this flat beyond about 0.02 and 0.98, and tanh beyond ±0.99
_FAR = 1000  # how unlike the output's the first layer's δ must be to call it a problem


class Flat(NamedTuple):
    share: float
    word: str


@np.errstate(all="ignore")
def typical_size(values: Array) -> float:
    """The root mean square, even of numbers whose squares are too small or large to hold."""
    largest = float(np.abs(values).max(initial=0))
    if not 0 < largest < math.inf:
        return largest
    return largest * math.sqrt(np.square(values / largest).mean(dtype=np.float64))


def delta_size(run: Backward, stage: Stage) -> float:
    return typical_size(run.delta(stage.z))


def flat_share(run: Forward, stage: Stage) -> Flat | None:
    """The share of a stage's units that pass little or no delta; None if g has no flat part."""
    slopes = None if stage.g is None else run.slopes[stage]
    if stage.g is None or slopes is None:
        return None
    if any(str(node.op) in ("sigmoid", "tanh", "exp", "softplus") for node in stage.g.nodes):
        return Flat(float(np.mean(np.abs(slopes) < FLAT)), "saturated")
    # One example cannot show that a unit is dead, only that it is off for now.
    return Flat(float(np.mean(~slopes.any(axis=0))), "dead" if run.m > 1 else "blocked")


def flow_of_deltas(run: Backward, notation: Notation) -> str:
    """A sentence on what happens to δ between the last Dense layer and the first."""
    paths: dict[Stage, list[Stage]] = {}  # the way to each stage through the most Dense layers
    for stage in run.stages:
        before = max((paths[source] for source in stage.sources), key=len, default=[])
        paths[stage] = [*before, stage] if stage.dense else before
    path = paths[run.stages[-1]]
    if len(path) < 2:
        return ""
    sizes = [delta_size(run, stage) for stage in path]
    first, last = sizes[0], sizes[-1]
    if not all(map(math.isfinite, sizes)):
        return "The deltas are not finite. Follow the pink to the first layer with NaN or ∞."
    if last == 0:
        return "The output's δ is zero, so there is nothing to pass back."
    if first == 0:
        stage = next(s for s, size in zip(path[::-1], sizes[::-1], strict=True) if size == 0)
        return f"No delta reaches {notation.heading(stage).split(' · ')[0].lower()}."
    ratio = first / last
    verdict = (
        "Vanishing gradient: the"
        if ratio < 1 / _FAR
        else "Exploding gradient: the"
        if ratio > _FAR
        else "The"
    )
    step = number(ratio ** (1 / (len(sizes) - 1)), 2)
    return f"{verdict} first layer's δ is {number(ratio, 2)} × the last's (× {step} per layer)."
