"""A model with no data: its layers as the lecture draws them, with shapes and parameter counts."""

from __future__ import annotations

import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from tinygrad_course.course.notation import Notation
from tinygrad_course.course.recording import Forward
from tinygrad_course.course.stages import Stage, activation_name
from tinygrad_course.course.typesetting import shortened
from tinygrad_course.keras import Sequential, layers
from tinygrad_course.visualize.network.canvas import Canvas, stacked, width_of
from tinygrad_course.visualize.network.grid import Block, Grid
from tinygrad_course.visualize.picture import Picture, Step
from tinygrad_course.visualize.style import (
    BLUE,
    BORDER,
    INK,
    MID_BLUE,
    MUTED,
    PALE_BLUE,
    PAPER,
    text,
)

_RADIUS, _PITCH, _MOST_PARTS = 11, 30, 200


class Part(NamedTuple):
    """One use of a layer. `units` is None if it will be known only once the model is built."""

    lines: list[str]
    units: int | None
    sources: list[int]
    wiring: str  # "all" to all, "each" to its like, or "end to end"
    trained: bool


def _parameters(count: int, remark: str = "") -> str:
    return f"{count:,} parameter{'s' * (count != 1)}{remark}" if count else ""


def _parts_of_built(model: Any, notation: Notation) -> list[Part]:
    """Run the model on zeros, in training so that Dropout shows, and read off its stages."""
    shapes = [[2 if size is None else size for size in shape] for shape in model.input_shapes]
    zeros = [
        np.zeros(shape, dtype) for shape, dtype in zip(shapes, model.input_dtypes, strict=True)
    ]
    run = Forward(model, zeros, training=True)
    places = {stage: place for place, stage in enumerate(run.stages)}
    parts, seen = [], set[Any]()
    for stage in run.stages:
        own = [] if stage.is_input or hasattr(stage.layer, "layers") else stage.layer.own_weights
        weights = {*run.weights_of(stage), *own}
        remark = ", shared" if weights & seen else ", frozen" * run.is_frozen(stage)
        seen |= weights
        heading, _, activation = notation.heading(stage).partition(" · ")
        what = f"{stage.kind} · {activation}" if stage.dense else activation
        shape = str((None, *stage.a.shape[1:]))
        lines = [
            heading,
            what,
            stage.name,
            shape,
            _parameters(sum(w.size for w in weights), remark),
        ]
        sources = [places[source] for source in stage.sources]
        parts.append(Part(lines, stage.units, sources, _wiring(stage), bool(weights & run.trained)))
    return parts


def _wiring(stage: Stage) -> str:
    if stage.keeps_units_apart() or isinstance(stage.layer, layers.BatchNormalization):
        return "each"
    moves = all(node.op and node.op.kind == "movement" for node in stage.body.nodes)
    return "end to end" if moves and sum(s.units for s in stage.sources) == stage.units else "all"


def _parts_of_unbuilt(model: Any) -> list[Part]:
    """What a Sequential's list of layers tells. Building it would use up random numbers."""
    if not isinstance(model, Sequential) or not model.layers:
        raise ValueError(
            f"{model} has no structure to draw until it has layers and has seen some data.\n"
            "Write draw(model, x), or call it on some data first."
        )
    parts = [Part(["Input", "size not known yet"], None, [], "all", False)]
    for layer in model.sublayers():
        if not isinstance(layer, (Sequential, layers.InputLayer)):
            heading, units = type(layer).__name__, getattr(layer, "units", None)
            what = activation_name(layer) if hasattr(layer, "activation") else ""
            lines = [heading, what, layer.name, f"(None, {units})" if units else ""]
            parts.append(Part(lines, units, [len(parts) - 1], "all", bool(units)))
    return parts


def draw_structure(model: Any, notation: Notation) -> Picture:
    built = model.input_shapes is not None
    parts = _parts_of_built(model, notation) if built else _parts_of_unbuilt(model)
    total = f" · {_parameters(model.count_params()) or 'no parameters'}" if built else ""
    if len(parts) > _MOST_PARTS:
        total += f" · the first {_MOST_PARTS} of {len(parts):,} layers"
        parts = parts[:_MOST_PARTS]
    most = int(np.clip(math.sqrt(1500 / len(parts)), 1, 10))  # fewer circles in a deeper model
    shown = [_circles(part.units, most) for part in parts]
    blocks = {}
    for place, part in enumerate(parts):
        width = max(width_of(shortened(line), 12) for line in part.lines) * 1.05
        blocks[place] = Block(len(shown[place]), _PITCH, width, 60 if len(parts) < 9 else 16)
    grid = Grid({place: part.sources for place, part in enumerate(parts)}, blocks, heading=84)

    canvas, steps = Canvas(), []
    canvas.write((0, -26), [shortened(model.name) + total], INK, 16, bold=True)
    for place, part in enumerate(parts):
        heading, *rest = map(shortened, filter(None, part.lines))
        padded = [*rest, *[""] * (4 - len(rest))]  # so that the headings line up
        markup = stacked(text(heading, BLUE, 12, True), *(text(line, MUTED, 11) for line in padded))
        card, drawn = canvas.put(grid.title(place), markup, f"layer{place}"), []
        for slot, unit in enumerate(shown[place]):
            id, at = f"u{place}_{slot}", grid.centre(place, slot)
            colours = (BLUE, PALE_BLUE) if part.trained else (MUTED, PAPER)
            look = {
                "shape": "circle",
                "style": "filled",
                "color": colours[0],
                "fillcolor": colours[1],
            }
            if unit is None:
                drawn.append(canvas.put(at, text("…", MUTED, 14), id))
            else:
                drawn.append(canvas.shape(id, at, (2 * _RADIUS, 2 * _RADIUS), **look))
        drawn += _connect(canvas, grid, parts, shown, place)
        facts = " · ".join(rest)
        steps.append(
            Step(card, "forward", heading, facts, [f"layer{s}" for s in part.sources], extras=drawn)
        )
    return Picture(canvas.dot.source, steps, model.name)


def _circles(units: int | None, most: int) -> list[int | None]:
    """The units to draw, with None where some are left out."""
    if units is not None and units <= most:
        return list(range(units))
    first = max(most - 2, 1) if units else min(most, 2)
    return [*range(first), None, *([(units or 4) - 1] if most > 2 else [])]


def _connect(
    canvas: Canvas, grid: Grid[int], parts: list[Part], shown: list[list[int | None]], place: int
) -> list[str]:
    part, edges, offset = parts[place], [], 0
    for source in part.sources:
        for (i, tail), (j, head) in product(enumerate(shown[source]), enumerate(shown[place])):
            if tail is None or head is None:
                continue
            if part.wiring == "all" or tail + offset == head:
                (x0, y0), (x1, y1) = grid.centre(source, i), grid.centre(place, j)
                path = [(x0 + _RADIUS, y0), *grid.lane(source, i, place), (x1 - _RADIUS, y1)]
                colour = MID_BLUE if part.trained else BORDER
                edges.append(
                    canvas.line(f"u{source}_{i}", f"u{place}_{j}", path, colour, arrow=False)
                )
        offset += (parts[source].units or 0) * (part.wiring == "end to end")
    return edges
