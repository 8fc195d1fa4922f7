"""The neuron picture: the forward pass above, its mirror image of deltas below, then gradients."""

from __future__ import annotations

from tinygrad_course.course.notation import Notation
from tinygrad_course.course.recording import Backward, Forward
from tinygrad_course.course.units import MOST_UNITS, UnitDeltas, Units, units_shown
from tinygrad_course.visualize.network.backward_half import BackwardHalf
from tinygrad_course.visualize.network.canvas import Canvas
from tinygrad_course.visualize.network.forward_half import DIGITS, ForwardHalf
from tinygrad_course.visualize.network.gradient_tables import GradientTables
from tinygrad_course.visualize.picture import Picture


def _count_links(run: Forward, most: int) -> list[int]:
    """For each stage, about how many edges come into it."""
    counts = []
    for stage in run.stages:
        tails, heads = sum(units_shown(s, most) for s in stage.sources), units_shown(stage, most)
        apart = stage.keeps_units_apart() or not run.weights_of(stage)
        counts.append(max(tails, heads) if apart else tails * heads)
    return counts


def is_small(run: Forward) -> bool:
    """Whether every unit and weight can be drawn, and still be read."""
    links = _count_links(run, MOST_UNITS)
    narrow = all(stage.units <= MOST_UNITS for stage in run.stages)
    return narrow and max(links) <= 64 and sum(links) <= 200 and len(run.stages) <= 12


def _most_units(run: Forward) -> int:
    """How many units of a layer there is room for, in a picture of under a megabyte."""
    for most in range(MOST_UNITS, 0, -1):
        units = sum(units_shown(stage, most) for stage in run.stages)
        if 2.4 * sum(_count_links(run, most)) + 3.5 * units + 8 * len(run.stages) < 900:  # in kB
            return most
    raise ValueError(
        f"This model has {len(run.stages) - 1} layers, too many to draw neuron by neuron.\n"
        'Draw it with view="layers".'
    )


def draw_neurons(run: Forward, notation: Notation, example: int, quiz: bool) -> Picture:
    canvas = Canvas()
    kind = UnitDeltas if isinstance(run, Backward) else Units
    units = kind(run, notation, example, DIGITS, _most_units(run))
    forward = ForwardHalf(canvas, units)
    steps = forward.draw()
    if isinstance(units, UnitDeltas):
        backward = BackwardHalf(canvas, units, forward, quiz)
        steps += backward.draw()
        steps += GradientTables(canvas, units, backward, quiz).draw()
    return Picture(canvas.dot.source, steps, run.model.name, quiz)
