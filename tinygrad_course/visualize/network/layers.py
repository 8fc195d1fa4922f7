"""The layer picture: a row per layer, values flowing down the left and deltas up the right."""

from __future__ import annotations

import math

import numpy as np

from tinygrad_course.course.health import delta_size, flat_share, flow_of_deltas, typical_size
from tinygrad_course.course.notation import Notation
from tinygrad_course.course.numbers import number
from tinygrad_course.course.recording import Backward, Forward
from tinygrad_course.course.remarks import about_mode
from tinygrad_course.course.stages import Array, Stage
from tinygrad_course.course.typesetting import Phrase, as_text, phrase, shortened
from tinygrad_course.course.units import UnitDeltas, Units
from tinygrad_course.visualize.network.canvas import (
    Canvas,
    in_the_middle,
    stacked,
    typeset,
    width_of,
)
from tinygrad_course.visualize.picture import Picture, Step
from tinygrad_course.visualize.style import (
    ALARM,
    BLUE,
    DARK_ORANGE,
    INK,
    MID_ORANGE,
    MUTED,
    ORANGE,
    PALE_BLUE,
    PALE_ORANGE,
    SLATE,
    cell,
    heat_map,
    table,
    text,
)

_CELLS = 5400  # in all the heat maps together: this keeps the file under a megabyte
_MOST_WITH_MAPS, _MOST_ROWS = 36, 120
_MAP, _CHART, _GAP = 100, 270, 44  # widths


def _shape(sizes: tuple[int, ...]) -> str:
    return " × ".join(f"{size:,}" for size in sizes) or "1"


def _ink(value: float, colour: str) -> str:
    return colour if math.isfinite(value) else ALARM


def _row(*parts: tuple[str, float]) -> str:
    """Pieces of markup side by side, each with its width."""
    return table(
        [[cell(in_the_middle(markup), width=round(width)) for markup, width in parts]],
        cellpadding=0,
    )


def _in_reading_order(stages: list[Stage]) -> list[Stage]:
    """Each input goes just above the first stage that uses it."""
    order = [stage for stage in stages if stage.is_input and not stage.users]
    for stage in stages:
        if not stage.is_input:
            order += [*(source for source in stage.sources if source.is_input), stage]
    return list(dict.fromkeys(order))


class _LayerPicture:
    def __init__(self, run: Forward, notation: Notation) -> None:
        self.run, self.notation, self.canvas = run, notation, Canvas()
        count = len(run.stages)
        kept = np.unique(np.linspace(0, count - 1, min(count, _MOST_ROWS)).round().astype(int))
        order = _in_reading_order(run.stages)
        self.rows = {order[index]: row for row, index in enumerate(kept)}
        self.maps = count <= _MOST_WITH_MAPS
        self.height = 22 if not self.maps else 60 if count <= 10 else 46
        self.pitch = self.height + (22 if count <= 10 else 14)
        side = math.sqrt(_CELLS / (3 * count))
        self.cells = (min(int(side * 0.55), 12), min(int(side * 1.8), 25))
        self.names = max(width_of(line, 12.5) for s in self.rows for line in self._titles(s)) + 24
        self.forward_width = self.names + 120 + _MAP * self.maps
        self.backward_width = 80 + _MAP if self.maps else 104
        self.backward_left = self.forward_width + _GAP + 12
        self.steps: list[Step] = []
        kind = UnitDeltas if isinstance(run, Backward) else Units
        self.units = kind(run, notation, example=0, digits=3, most=3) if self.maps else None

    def y(self, stage: Stage) -> float:
        return 48 + self.height / 2 + self.pitch * self.rows[stage]

    def _titles(self, stage: Stage) -> list[str]:
        name = shortened(stage.name) + " (frozen)" * self.run.is_frozen(stage)
        shape = _shape(stage.a.shape)
        if not self.maps:
            return [f"{self.notation.heading(stage)} · {shape}"]
        facts = f"{name} · {shape}" if name else shape
        return [shortened(self.notation.heading(stage)), facts]

    def _map(self, values: Array, colour: str) -> list[tuple[str, float]]:
        if not self.maps:
            return []
        return [(heat_map(values, colour, _MAP, self.height - 10, self.cells), _MAP + 2)]

    def _step(self, card: str, stage: Stage, facts: str, backward: bool) -> Step:
        """What the player says of a row: its size, and the arithmetic of one of its units."""
        title = f"{self.notation.heading(stage)}: {facts}"
        step = Step(card, "backward" if backward else "forward", title)
        if (units := self.units) is None or not units.of[stage]:
            return step
        if backward and isinstance(units, UnitDeltas):
            worked = units.backward(max(units.of[stage], key=lambda u: abs(units.delta(u))))
        else:
            worked = units.forward(max(units.of[stage], key=lambda u: abs(units.a(u))))
        return step._replace(arithmetic="First example: " * (self.run.m > 1) + as_text(worked))

    def _column(self, left: float, title: str, note: str, colour: str) -> None:
        self.canvas.write((left, 0), [title], colour, 16, bold=True)
        self.canvas.write((left, 20), [note], MUTED, 11)

    def _link(self, prefix: str, stage: Stage, left: float, width: float) -> list[str]:
        """Join a card to those of its sources: straight to a neighbour, else round the side."""
        row, half, feeds = self.rows[stage], self.height / 2, []
        sources = [self.rows[source] for source in stage.sources if source in self.rows]
        skipped = len(sources) < len(stage.sources)
        for other in sources or [row - 1] * skipped:
            y, above = self.y(stage), self.y(stage) - (row - other) * self.pitch
            path = [(left + width / 2, above + half), (left + width / 2, y - half)]
            if other != row - 1:
                side = left - 14 - 7 * (other % 4)
                path = [(left, above + half / 3), (side, above + half / 3)]
                path += [(side, y - half / 3), (left, y - half / 3)]
            ends = [f"{prefix}{other}", f"{prefix}{row}"]
            if prefix == "f":
                self.canvas.line(ends[0], ends[1], path, BLUE, 1.6, dashed=skipped)
            elif not list(self.rows)[other].is_input:
                self.canvas.line(ends[1], ends[0], path[::-1], ORANGE, 1.6, dashed=skipped)
            feeds.append(ends[0])
        return feeds

    def forward(self) -> None:
        note = "a has a row per example and a column per unit"
        self._column(0, "1  Forward", note, BLUE)
        for stage, row in self.rows.items():
            heading, *rest = self._titles(stage)
            name = stacked(
                text(heading, BLUE, 12.5, self.maps), *(text(t, MUTED, 11) for t in rest)
            )
            values, health = self.run.rows(stage.a), ""
            size = typical_size(values)
            if not math.isfinite(size):
                health = "NaN or ∞"
            elif flat := flat_share(self.run, stage):
                health = f"{flat.share:.0%} {flat.word}"
            alarming = not math.isfinite(size) or bool(health and flat and flat.share > 0.9)
            lines = [text(health, ALARM if alarming else INK, 11.5, alarming)] * bool(health)
            if self.maps or not health:
                lines.insert(0, text(f"size {number(size, 2)}", _ink(size, MUTED), 11))
            markup = _row((name, self.names), *self._map(values, BLUE), (stacked(*lines), 110))
            at, card = (self.forward_width / 2, self.y(stage)), (self.forward_width, self.height)
            self.canvas.shape(
                f"f{row}", at, card, markup, color=_ink(size, BLUE), fillcolor=PALE_BLUE
            )
            feeds = self._link("f", stage, 0, self.forward_width)
            if not stage.is_input:
                a = self.notation.a(stage)
                facts = f"{a} is {_shape(stage.a.shape)}, of size {number(size, 3)}. {health}"
                step = self._step(f"f{row}", stage, facts.strip(), backward=False)
                self.steps.append(step._replace(feeds=feeds))

    def backward(self, run: Backward) -> None:
        left, width = self.backward_left, self.backward_width
        self._column(left, "2  Backward", "δ = ∂L/∂z", ORANGE)
        self._cost(run)
        stages = [stage for stage in reversed(self.rows) if not stage.is_input]
        sizes = {stage: delta_size(run, stage) for stage in stages}
        bars = self._chart(sizes, left + width + 26)
        gradients_left = left + width + 26 + _CHART + 60
        self._column(gradients_left, "3  Gradients", "of the weights", INK)
        for stage in stages:
            row, delta = self.rows[stage], self.notation.delta(stage)
            name = typeset([delta], DARK_ORANGE, 13 if stage.dense and self.maps else 10.5, True)
            markup = _row((name, 60), *self._map(run.rows(run.delta(stage.z)), ORANGE))
            look = {"color": _ink(sizes[stage], ORANGE), "fillcolor": PALE_ORANGE}
            at = (left + width / 2, self.y(stage))
            self.canvas.shape(f"b{row}", at, (width, self.height), markup, **look)
            self._link("b", stage, left, width)
            feeds = [f"b{self.rows[user]}" for user in stage.users if user in self.rows]
            facts = f"{delta} is {_shape(stage.z.shape)}, of size {number(sizes[stage], 3)}"
            extras = bars[stage] + self._gradient(run, stage, gradients_left)
            step = self._step(f"b{row}", stage, facts, backward=True)
            feeds = feeds if stage.users else ["cost"]
            self.steps.append(step._replace(feeds=feeds, extras=extras))

    def _cost(self, run: Backward) -> None:
        last, total = run.stages[-1], f"J = {number(float(run.cost))}"
        row, bottom = self.rows[last], self.y(last) + self.height / 2
        name = shortened(run.loss.name) + " + penalty" * bool(run.penalties)
        start, end = self.forward_width / 2, self.backward_left + self.backward_width / 2
        width, y = min(max(width_of(name, 11) + 20, 110), end - start - 30), bottom + 44
        x, fill = (start + end) / 2, _ink(float(run.cost), SLATE)
        markup = stacked(text(name, "#dfe5eb", 11), text(total, "white", 15, True))
        self.canvas.shape("cost", (x, y), (width, 46), markup, color=fill, fillcolor=fill)
        self.canvas.line(
            f"f{row}", "cost", [(start, bottom), (start, y), (x - width / 2, y)], BLUE, 1.6
        )
        self.canvas.line(
            "cost", f"b{row}", [(x + width / 2, y), (end, y), (end, bottom)], ORANGE, 1.6
        )
        self.steps.append(Step("cost", "forward", f"J: the cost, by {name}", total, [f"f{row}"]))

    def _chart(self, sizes: dict[Stage, float], left: float) -> dict[Stage, list[str]]:
        """A bar for each layer, on a scale of powers of ten. Gives the ids of each bar's parts."""
        self._column(left, "Size of δ", "on a log scale", ORANGE)
        powers = [math.log10(size) for size in sizes.values() if 0 < size < math.inf] or [0]
        high = math.ceil(max(powers))
        low = min(math.floor(min(powers) - 0.3), high - 5)  # so that a healthy flow looks level
        top, bottom = 46, self.y(self.run.stages[-1]) + self.height / 2
        for power in range(high, low - 1, -math.ceil((high - low) / 6)):
            x = left + _CHART * (power - low) / (high - low)
            label = text(
                number(10.0**power) if abs(power) < 3 else f"1e{power}".replace("-", "−"), MUTED, 10
            )
            ends = [self.canvas.put((x, y), label) for y in (top - 8, bottom + 8)]
            self.canvas.line(ends[0], ends[1], [(x, top), (x, bottom)], "#e3e7eb", 0.8, arrow=False)
        bars = {}
        for stage, size in sizes.items():
            y, id = self.y(stage), f"size{self.rows[stage]}"
            length = _CHART * (math.log10(size) - low) / (high - low) if 0 < size < math.inf else 0
            words = number(size, 2) + ": no delta gets here" * (size == 0)
            at = (left + length + 6 + width_of(words, 11) / 2, y)
            bars[stage] = [self.canvas.put(at, text(words, _ink(size, DARK_ORANGE), 11), id)]
            if length:
                fill = ORANGE if stage.dense else MID_ORANGE
                look = {"style": "filled", "color": fill, "fillcolor": fill}
                at, bar = (left + length / 2, y), (length, self.height * 0.42)
                bars[stage].append(self.canvas.shape(f"bar{self.rows[stage]}", at, bar, **look))
        return bars

    def _gradient(self, run: Backward, stage: Stage, left: float) -> list[str]:
        weights = [weight for weight in run.weights_of(stage) if weight.trainable]
        if not weights:
            return []
        gradient, name = run.gradient(weights[0]), phrase("∂J/∂{}", weights[0].name or "weight")
        if stage.dense:
            name = phrase("∂J/∂{}", self.notation.weights(stage))
            thetas = self.notation.has_bias_units
            gradient = (
                run.as_theta(run.gradient, stage.layer)
                if thetas
                else run.gradient(stage.layer.kernel)
            )
        size = typical_size(gradient)
        facts = text(f"{_shape(gradient.shape)} · size {number(size, 2)}", _ink(size, MUTED), 11)
        words = stacked(typeset(name, INK, 12.5, True), facts) if self.maps else facts
        parts = [*self._map(gradient, ORANGE), (words, 150)]
        at = (left + sum(width for _, width in parts) / 2, self.y(stage))
        return [self.canvas.put(at, _row(*parts), f"gradient{self.rows[stage]}")]

    def notes(self) -> None:
        run = self.run
        y = self.y(run.stages[-1]) + self.height / 2 + (94 if isinstance(run, Backward) else 26)
        lines: list[Phrase] = [*about_mode(run)]
        if isinstance(run, Backward) and (flow := flow_of_deltas(run, self.notation)):
            self.canvas.write((0, -38), [flow], DARK_ORANGE, 14, bold=True)
        if len(self.rows) < len(run.stages):
            lines.append(
                [f"Only {len(self.rows)} of the {len(run.stages):,} rows are shown, evenly spaced."]
            )
        if self.maps:
            lines.append(
                ["Each heat map has its own scale: colour is positive, grey negative, white zero."]
            )
            lines.append(["A cell that stands for several entries shows the largest."])
        else:
            lines.append(["With so many layers, the heat maps are left out."])
        off = "Dead: g′ = 0 for every example" if run.m > 1 else "Blocked: g′ = 0"
        lines.append([f"Size is the root mean square. {off}. Saturated: g′ < 0.02."])
        for place, line in enumerate(lines):
            self.canvas.write((0, y + 16 * place), line, MUTED, 11)


def draw_layers(run: Forward, notation: Notation) -> Picture:
    picture = _LayerPicture(run, notation)
    picture.forward()
    if isinstance(run, Backward):
        picture.backward(run)
    picture.notes()
    return Picture(picture.canvas.dot.source, picture.steps, run.model.name)
