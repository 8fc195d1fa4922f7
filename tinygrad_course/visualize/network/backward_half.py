"""The middle of the neuron picture: the cost, and each unit's delta under its value."""

from __future__ import annotations

import math

from tinygrad_course.course.stages import Stage
from tinygrad_course.course.typesetting import Phrase, as_text, phrase
from tinygrad_course.course.units import Unit, UnitDeltas
from tinygrad_course.visualize.network.canvas import Canvas, stacked, typeset, width_of
from tinygrad_course.visualize.network.forward_half import (
    BLOCKED,
    BROKEN,
    ForwardHalf,
    Half,
    section,
    thickness,
    written,
)
from tinygrad_course.visualize.network.wiring import BIAS
from tinygrad_course.visualize.picture import Step
from tinygrad_course.visualize.style import (
    ALARM,
    BLUE,
    BORDER,
    DARK_ORANGE,
    MID_ORANGE,
    MUTED,
    ORANGE,
    PALE_ORANGE,
    SLATE,
    blank,
    cell,
    largest,
    shade,
    table,
    text,
)

COST = "cost"


class BackwardHalf(Half):
    prefix = "b"
    units: UnitDeltas

    def __init__(self, canvas: Canvas, units: UnitDeltas, forward: ForwardHalf, quiz: bool) -> None:
        self.canvas, self.units, self.forward, self.quiz = canvas, units, forward, quiz
        self.run, self.wiring = units.run, forward.wiring
        self.top = forward.bottom + 52
        self.end = self.bottom  # of all that it draws
        self.worked = None if quiz else units.worth_working()
        self.scale = largest([units.delta(u) for u in units.into if not u.stage.is_input])

    def draw(self) -> list[Step]:
        rule = self.units.notation.backward_rule()
        width = self.wiring.grid.width
        rule_end = section(self.canvas, self.top - 22, "2  Backward", rule, ORANGE, width)
        self.headings()
        steps, labels = [self._cost(max(width + 40, rule_end + 10))], self._edges()
        for stage in reversed(self.run.stages):
            for unit in self.wiring.slots[stage]:
                if stage.is_input or unit.place == BIAS:
                    look: dict[str, object] = {"color": BORDER, "fillcolor": "white"}
                    self.card(unit, typeset(self.value(unit), MUTED, 12.5), look)
                else:
                    self._card(unit)
                    extras = labels.get(unit, []) + (
                        [self._worked(unit)] if unit == self.worked else []
                    )
                    steps.append(self._step(unit, extras))
        self._rules()
        return steps

    def _cost(self, left: float) -> Step:
        run, last = self.run, self.run.stages[-1]
        y = [written(value) for value in run.rows(run.y)[self.units.example]]
        targets = y[0] if len(y) == 1 else f"[{', '.join(y[:10] + ['…'] * (len(y) > 10))}]"
        lines = [f"y = {targets}"]
        if self.units.equations.one_hot is not None and len(y) == 1:
            lines[0] += f" (unit {int(run.rows(run.y)[self.units.example, 0]) + 1})"
        if run.m > 1 or run.on_weights:
            lines.append(f"L = {written(run.own_loss(self.units.example))}")
        if run.m > 1:
            lines.append(
                f"{'mean' if run.averaged else 'sum'} of {run.m:,}: {written(float(run.data_cost))}"
            )
        if run.on_weights:
            lines.append(f"penalty = {written(sum(map(float, run.on_weights)))}")
        total = f"J = {written(float(run.cost))}"
        width = max(width_of(total, 15, bold=True), *map(width_of, lines)) + 24
        height = 36 + 15 * len(lines)
        x, middle = left + width / 2, self.top - 12
        markup = stacked(*(text(line, "#dfe5eb") for line in lines), text(total, "white", 15, True))
        fill = SLATE if math.isfinite(float(run.cost)) else ALARM
        self.canvas.shape(COST, (x, middle), (width, height), markup, color=fill, fillcolor=fill)

        for unit in self.units.of[last]:
            port = self.wiring.port(unit, 1)
            above, below = self.forward.at(port), self.at(port)
            path = [above, (x, above[1]), (x, middle - height / 2)]
            self.canvas.line(self.forward.id(unit), COST, path, BLUE, 1.6)
            path = [(x, middle + height / 2), (x, below[1]), below]
            self.canvas.line(
                COST, self.id(unit), path, ORANGE, self._thickness(self.units.delta(unit))
            )
        feeds = [self.forward.id(unit) for unit in self.units.of[last]]
        return Step(
            COST, "forward", f"J: the cost, by {run.loss.name}", ";   ".join([*lines, total]), feeds
        )

    def _thickness(self, carried: float, scale: float | None = None) -> float:
        return 1.5 if self.quiz else thickness(carried, scale or self.scale, 4)

    def _edges(self) -> dict[Unit, list[str]]:
        """Each edge is as thick as what it carries, w × δ. Gives the labels into each unit."""
        wires = [wire for wire in self.wiring.wires if wire.link.tail.place != BIAS]
        carried = [wire.link.weight * self.units.delta(wire.link.head) for wire in wires]
        scale = largest(
            [c for w, c in zip(wires, carried, strict=True) if not w.link.tail.stage.is_input]
        )
        labels: dict[Unit, list[str]] = {}
        for wire, size in zip(wires, carried, strict=True):
            tail, head, _ = wire.link
            ends = self.id(head), self.id(tail), self.points(reversed(wire.points))
            if tail.stage.is_input:  # nothing there is trained, so no delta is needed
                self.canvas.line(*ends, "#dde1e6", arrow=False)
                continue
            nothing = size == 0 and not self.quiz
            colour = BORDER if nothing else ORANGE if math.isfinite(size) else ALARM
            self.canvas.line(*ends, colour, self._thickness(size, scale), dashed=nothing)
            label = self.label(wire, MUTED if nothing else ORANGE, bold=tail == self.worked)
            labels.setdefault(tail, []).append(label)
        return labels

    def _output_rule(self) -> str:
        return as_text(self.units.equations.briefly(lambda: self.units.output_rule, plain=True))

    def _reason(self, unit: Unit) -> str:
        """The small print in a card: what its δ is made of."""
        stage, slope = unit.stage, self.units.slope(unit)
        if not stage.users:
            rule = self._output_rule()
            return rule if width_of(rule, 11) < self.wiring.widths[stage] - 8 else "from the loss"
        if slope is None:
            return f"through {stage.activation}"[:20]
        if stage.g is None and not stage.dense:
            return ""
        return "g′ = 0: blocked" if slope == 0 else f"g′ = {written(slope)}"

    def _card(self, unit: Unit) -> None:
        delta, name = self.units.delta(unit), unit.named(self.units.notation.delta(unit.stage))
        strength = 0.3 if self.quiz else 0.2 + 0.7 * abs(delta) / self.scale
        ink = DARK_ORANGE
        if not math.isfinite(delta):
            ink, look = ALARM, dict(BROKEN)
        elif self.units.is_blocked(unit) and (unit.stage.users or delta == 0):
            ink, look = MUTED, dict(BLOCKED)
        else:
            look = {"color": ORANGE, "fillcolor": shade(MID_ORANGE, strength)}
        if unit == self.worked:
            look["penwidth"] = 3
        if self.quiz:
            line = table([[cell(typeset(phrase("{} = ", name), ink, 13, True)), blank()]])
        else:
            line = typeset(phrase("{} = {}", name, written(delta)), ink, 13, bold=True)
        reason = self._reason(unit)
        self.card(unit, stacked(line, reason and text(reason, ink, 11)), look)

    def _worked(self, unit: Unit) -> str:
        line = phrase("Worked:  {}", self.units.backward(unit))
        width = width_of(line, 13) + 20
        x = max(self.wiring.centre(unit)[0], width / 2)
        held = cell(typeset(line, DARK_ORANGE, 13), width=round(width))
        markup = table([held], cellpadding=6, bgcolor=PALE_ORANGE)
        self.end += 44
        return self.canvas.put((x, self.end - 24), markup, "worked")

    def _rules(self) -> None:
        """Under the cards, the formulas behind their small print."""
        found = [self._slope_rule(stage) for stage in self.run.stages if stage.users]
        notes = list(dict.fromkeys(filter(None, found)))
        if rule := self._output_rule():
            last = self.run.stages[-1]
            cancels = ": g′ cancels against the slope of the loss" * self.run.bypasses(last)
            rule += ", with y one-hot" * (self.units.equations.one_hot is not None)
            notes.append(f"At the output, δ = {rule}{cancels}.")
        for note in notes:
            self.end += 18
            self.canvas.write((0, self.end - 8), [note], MUTED, 11.5)
        for line in filter(None, map(self._definition, self.run.stages)):
            self.end += 22
            self.canvas.write((0, self.end - 10), line, MUTED, 11.5)

    def _definition(self, stage: Stage) -> Phrase:
        """What a stage computes, if it is no Dense layer. Its edges show this formula's slopes."""
        if stage.dense or not stage.body.nodes:
            return []
        equations, z = self.units.equations, self.units.notation.z(stage)
        rule = equations.briefly(lambda: [equations.value(stage.z)])
        return phrase("{}:  {} = {}", stage.kind, z, rule) if rule else []

    def _slope_rule(self, stage: Stage) -> str:
        equations = self.units.equations
        g, slope = stage.g, self.run.slopes[stage]
        if g is None:
            return ""
        words = as_text(
            equations.briefly(
                lambda: equations.slope(stage) or [equations.through(g, stage.z)], plain=True
            )
        )
        return f"For {stage.activation}, {'δ' if slope is None else 'g′'} = {words}." * bool(words)

    def _step(self, unit: Unit, extras: list[str]) -> Step:
        stage, links = unit.stage, self.units.out_of[unit]
        how = "add up weight × δ over the units that it feeds"
        if not stage.users:
            how = self._output_rule() or "the slope of the loss"
        elif stage.g:
            how += f", then go back through {stage.activation}"
        title = f"{unit.named(self.units.notation.delta(stage))}: {how}"
        feeds = [self.id(link.head) for link in links] if stage.users else [COST]
        answer = [self.units.delta(unit)] * self.quiz
        return Step(
            self.id(unit),
            "backward",
            title,
            as_text(self.units.backward(unit)),
            feeds,
            answer,
            extras,
        )
