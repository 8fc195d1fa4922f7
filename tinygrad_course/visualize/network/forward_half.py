"""The top of the neuron picture: z and a in each unit, and the weights on the edges."""

from __future__ import annotations

import math
from collections.abc import Iterable

from tinygrad_course.course.numbers import number
from tinygrad_course.course.remarks import about_mode
from tinygrad_course.course.stages import Stage
from tinygrad_course.course.typesetting import Phrase, Symbol, as_text, phrase, shortened
from tinygrad_course.course.units import Unit, Units
from tinygrad_course.visualize.network.canvas import Canvas, Point, stacked, typeset, width_of
from tinygrad_course.visualize.network.wiring import BIAS, LABEL_SIZE, Wire, Wiring
from tinygrad_course.visualize.picture import Step
from tinygrad_course.visualize.style import (
    ALARM,
    BLUE,
    BORDER,
    MUTED,
    PALE_BLUE,
    PAPER,
    cell,
    largest,
    table,
    text,
)

DIGITS = 3
BLOCKED = {"color": MUTED, "fillcolor": PAPER, "style": "rounded,filled,dashed"}
BROKEN = {"color": ALARM, "fillcolor": "white", "penwidth": 2.4}  # it holds NaN or infinity


def written(value: float) -> str:
    return number(value, DIGITS)


def thickness(size: float, scale: float, most: float) -> float:
    return 0.9 + (most - 0.9) * abs(size) / scale if math.isfinite(size) else 1.5


def section(canvas: Canvas, y: float, title: str, rule: Phrase, colour: str, width: float) -> float:
    """A numbered title, with the rule that the part below it follows. Gives where that ends."""
    canvas.write((0, y), [title], colour, 18, bold=True)
    start = max(150, min(width - width_of(rule, 15), 900) / 2)
    canvas.write((start, y), rule, colour, 15)
    return start + width_of(rule, 15)


class Half:
    """What the two halves draw alike. Each is the same wiring, moved down to `top`."""

    prefix: str  # of its ids
    canvas: Canvas
    units: Units
    wiring: Wiring
    top: float

    def id(self, unit: Unit) -> str:
        place = "bias" if unit.place == BIAS else unit.place + 1
        return f"{self.prefix}{self.units.run.stages.index(unit.stage)}_{place}"

    def at(self, point: Point) -> Point:
        return point[0], point[1] + self.top

    @property
    def bottom(self) -> float:
        return self.top + self.wiring.grid.height

    def card(self, unit: Unit, markup: str, look: dict[str, object]) -> str:
        if self.wiring.is_round(unit):
            look = {**look, "shape": "circle", "style": "filled"}
        at, size = self.at(self.wiring.centre(unit)), self.wiring.size(unit)
        return self.canvas.shape(self.id(unit), at, size, markup, **look)

    def headings(self) -> None:
        grid = self.wiring.grid
        for stage, slots in self.wiring.slots.items():
            heading, name = titles(self.units, stage)
            markup = stacked(text(heading, MUTED, 12.5), text(name, MUTED, 10))
            self.canvas.put(self.at(grid.title(stage)), markup)
            if more := self.wiring.left_out(stage):
                note = stacked(text("…", MUTED, 16), text(f"{more:,} more", MUTED))
                self.canvas.put(self.at(grid.centre(stage, len(slots))), note)

    def label(self, wire: Wire, colour: str, bold: bool = False) -> str:
        words = text(f" {wire.label} ", colour, LABEL_SIZE, bold)
        id = f"w_{self.id(wire.link.tail)}_{self.id(wire.link.head)}"
        markup = table([cell(words, bgcolor="white")], cellpadding=0)
        return self.canvas.put(self.at(wire.label_at), markup, id)

    def points(self, points: Iterable[Point]) -> list[Point]:
        return [self.at(point) for point in points]

    def value(self, unit: Unit) -> Phrase:
        if unit.place == BIAS:
            return ["+1"]
        a = unit.named(self.units.notation.a(unit.stage))
        return phrase("{} = {}", a, written(self.units.a(unit)))


def titles(units: Units, stage: Stage) -> tuple[str, str]:
    """A stage's heading, and under it the name that its layer was given."""
    frozen = " (frozen)" * units.run.is_frozen(stage)
    return shortened(units.notation.heading(stage)), shortened(stage.name) + frozen


class ForwardHalf(Half):
    prefix = "f"

    def __init__(self, canvas: Canvas, units: Units) -> None:
        self.canvas, self.units = canvas, units
        run = units.run
        self.notes = [f"The example in row {units.example}, of a batch of {run.m:,}."] * (run.m > 1)
        self.notes += [as_text(words) for words in about_mode(run)]
        self.top = 22 + 18 * len(self.notes)
        widths = {stage: self._card_width(stage) for stage in run.stages}
        names = {s: max(width_of(line, 12.5) for line in titles(units, s)) for s in run.stages}
        self.wiring = Wiring(units, widths, names)

    def _card_width(self, stage: Stage) -> float:
        widest = max(width_of(self.value(unit), 13) for unit in self.units.of[stage])
        if stage.is_input:
            return max(54, widest + 8)
        delta = phrase("{} = −0.000", self.units.notation.delta(stage).of(10))
        return max(116, widest + 22, width_of(delta, 13) + 26)

    def draw(self) -> list[Step]:
        rule = self.units.notation.forward_rule()
        section(self.canvas, 0, "1  Forward", rule, BLUE, self.wiring.grid.width)
        for place, note in enumerate(self.notes):
            self.canvas.write((0, 26 + 18 * place), [note], MUTED, 11.5)
        self.headings()
        labels = self._edges()
        steps = []
        for stage, slots in self.wiring.slots.items():
            for unit in slots:
                self._card(unit)
                if not stage.is_input and unit.place != BIAS:
                    steps.append(self._step(unit, labels.get(unit, [])))
        return steps

    def _edges(self) -> dict[Unit, list[str]]:
        """Each edge is as thick as what it carries, w × a. Gives the labels into each unit."""
        wires = self.wiring.wires
        inputs = [1 if w.link.tail.place == BIAS else self.units.a(w.link.tail) for w in wires]
        carried = [wire.link.weight * a for wire, a in zip(wires, inputs, strict=True)]
        labels: dict[Unit, list[str]] = {}
        for wire, size in zip(wires, carried, strict=True):
            tail, head, weight = wire.link
            colour = BORDER if size == 0 else BLUE if math.isfinite(size) else ALARM
            among = [
                c for w, c in zip(wires, carried, strict=True) if w.link.head.stage is head.stage
            ]
            width = thickness(size, largest(among), 2.8) if head.stage.dense else 1.2
            path = self.points(wire.points)
            self.canvas.line(self.id(tail), self.id(head), path, colour, width, dashed=size == 0)
            if head.stage.dense:
                ink = MUTED if size == 0 else BLUE if math.isfinite(weight) else ALARM
                labels.setdefault(head, []).append(self.label(wire, ink))
        return labels

    def _card(self, unit: Unit) -> None:
        look: dict[str, object] = {"color": BLUE, "fillcolor": PALE_BLUE}
        units, stage = self.units, unit.stage
        if stage.is_input or unit.place == BIAS:
            self.card(unit, typeset(self.value(unit), BLUE, 12.5), look)
            return
        ink, lines = BLUE, []
        if not (math.isfinite(units.z(unit)) and math.isfinite(units.a(unit))):
            ink, look = ALARM, dict(BROKEN)
        elif units.is_dropped(unit) or (units.is_blocked(unit) and units.a(unit) == 0):
            ink, look = MUTED, dict(BLOCKED)
        if (bias := units.bias(unit)) is not None and not units.notation.has_bias_units:
            lines.append(text(f"b = {written(bias)}", MUTED, 10))
        if units.is_dropped(unit):
            lines.append(text("dropped", MUTED, 11))
        if stage.dense or stage.g:
            z = phrase("{} = {}", unit.named(units.notation.z(stage)), written(units.z(unit)))
            lines.append(typeset(z, MUTED, 12))
        self.card(unit, stacked(*lines, typeset(self.value(unit), ink, 13, bold=True)), look)

    def _step(self, unit: Unit, labels: list[str]) -> Step:
        notation, stage = self.units.notation, unit.stage
        names: list[Symbol] = list(dict.fromkeys([notation.z(stage), notation.a(stage)]))
        what = " and ".join(str(unit.named(name)) for name in names)
        how = "weigh the inputs and add the bias" if stage.dense else stage.kind
        title = f"{what}: {how}" + f", then apply {stage.activation}" * bool(stage.g)
        feeds = [self.id(link.tail) for link in self.wiring.links if link.head == unit]
        arithmetic = as_text(self.units.forward(unit))
        return Step(self.id(unit), "forward", title, arithmetic, feeds, extras=labels)
