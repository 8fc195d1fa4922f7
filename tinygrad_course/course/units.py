"""One example's way through the network, unit by unit, with the arithmetic written out."""

from __future__ import annotations

import math
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from tinygrad_course.course.equations import Equations
from tinygrad_course.course.formulas import Formula, TooLong, entry
from tinygrad_course.course.notation import Notation
from tinygrad_course.course.numbers import factor, number
from tinygrad_course.course.recording import Backward, Forward
from tinygrad_course.course.stages import Stage
from tinygrad_course.course.typesetting import Phrase, Symbol, phrase
from tinygrad_course.keras.layers import Dropout, Embedding

MOST_UNITS = 10  # of a wider stage, the first few stand for the rest


def units_shown(stage: Stage, most: int) -> int:
    return stage.units if stage.units <= most else min(most, 5)


class Unit(NamedTuple):
    stage: Stage
    place: int  # from 0; the course counts from 1

    def named(self, name: Symbol) -> Symbol:
        return name.of(self.place + 1)


class Link(NamedTuple):
    """`weight` is ∂z/∂a, of the head's z by the tail's a. Between Dense layers, that is w."""

    tail: Unit
    head: Unit
    weight: float


class Units:
    """The values of one example, and the links between its units."""

    def __init__(
        self,
        run: Forward,
        notation: Notation,
        example: int,
        digits: int = 4,
        most: int = MOST_UNITS,
    ) -> None:
        self.run, self.notation, self.example, self.digits = run, notation, example, digits
        self.of = {s: [Unit(s, i) for i in range(units_shown(s, most))] for s in run.stages}
        self.into: dict[Unit, list[Link]] = {u: [] for units in self.of.values() for u in units}
        self.out_of: dict[Unit, list[Link]] = {unit: [] for unit in self.into}
        for stage in run.stages:
            self._link(stage)

    @np.errstate(all="ignore")
    def _link(self, stage: Stage) -> None:
        heads = self.of[stage]
        matrices = self.run.links(stage, self.example, [head.place for head in heads])
        for source, matrix in zip(stage.sources, matrices, strict=True):
            # A slope that is zero just now, as under Dropout, still belongs to a link.
            one_to_one = source.units == stage.units and stage.keeps_units_apart()
            looked_up = isinstance(stage.layer, Embedding)  # an index has no slope at all
            for tail, head in product(self.of[source], heads):
                weight = float(matrix[tail.place, head.place])
                in_line = head.place * source.units // stage.units == tail.place
                always = stage.dense and stage.z.ndim == 2
                if weight or always or (in_line and (one_to_one or looked_up)):
                    self.into[head].append(Link(tail, head, weight))
                    self.out_of[tail].append(self.into[head][-1])

    def _pick(self, values: object, unit: Unit) -> float:
        return float(self.run.rows(values)[self.example, unit.place])

    def z(self, unit: Unit) -> float:
        return self._pick(unit.stage.z, unit)

    def a(self, unit: Unit) -> float:
        return self._pick(unit.stage.a, unit)

    def bias(self, unit: Unit) -> float | None:
        bias = unit.stage.layer.bias if unit.stage.dense else None
        return None if bias is None else float(self.run.weights[bias][unit.place % bias.size])

    def slope(self, unit: Unit) -> float | None:
        slopes = self.run.slopes[unit.stage]
        return None if slopes is None else self._pick(slopes, unit)

    def is_blocked(self, unit: Unit) -> bool:
        return self.slope(unit) == 0

    def is_dropped(self, unit: Unit) -> bool:
        passes = any(link.weight for link in self.into[unit])
        return isinstance(unit.stage.layer, Dropout) and not passes

    def forward(self, unit: Unit) -> Phrase:
        """z = 0.5 × 1 + 0.2 × 2 + (−0.1) = 0.8, and then a."""
        stage, write = unit.stage, self._write
        z, a = unit.named(self.notation.z(stage)), unit.named(self.notation.a(stage))
        line = phrase("{} = {}", z, write(self.z(unit)))
        if stage.dense:
            pairs = [(link.weight, self.a(link.tail)) for link in self.into[unit]]
            total = self._sum(pairs, self.z(unit), self.bias(unit))
            line = phrase("{} = {} = {}", z, total, write(self.z(unit)))
        if stage.g is None:
            return line
        argument = write(self.z(unit)) if self.slope(unit) is not None else self.notation.z(stage)
        return phrase(
            "{};   {} = {}({}) = {}", line, a, stage.activation, argument, write(self.a(unit))
        )

    def _write(self, value: float) -> str:
        return number(value, self.digits)

    def _sum(
        self, pairs: list[tuple[float, float]], total: float, plus: float | None = None
    ) -> str:
        """A sum of products. Whatever they leave of the true total is shown as one more term."""
        terms = [f"{factor(w, self.digits)} × {factor(x, self.digits)}" for w, x in pairs]
        values = [w * x for w, x in pairs]
        if plus is not None:
            terms, values = [*terms, factor(plus, self.digits)], [*values, plus]
        rest, others = total - sum(values), "the units not shown"
        if all(len(units) == stage.units for stage, units in self.of.items()):
            others = "elsewhere"  # other examples in the batch, or a penalty on activations
        if abs(rest) > 1e-4 * sum(map(abs, values)):
            terms.append(f"{factor(rest, self.digits)} from {others}")
        return " + ".join(terms) or "0"


class UnitDeltas(Units):
    """The same, with the way back."""

    run: Backward

    @cached_property
    def equations(self) -> Equations:
        return Equations(self.run, self.notation)

    def delta(self, unit: Unit) -> float:
        return self._pick(self.run.delta(unit.stage.z), unit)

    def arriving(self, unit: Unit) -> float:
        """∂L/∂a: the sum that comes back to a unit, before its g′."""
        return self._pick(self.run.delta(unit.stage.a), unit)

    @cached_property
    def output_rule(self) -> Formula | None:
        try:
            return self.equations.output_delta()
        except (TooLong, RecursionError):
            return None

    def backward(self, unit: Unit) -> Phrase:
        """δ = 1 × [0.9 × (−1.21) + 0.5 × 0.81] = −0.68."""
        stage, result = unit.stage, self._write(self.delta(unit))
        delta = unit.named(self.notation.delta(stage))
        if not stage.users:
            rule = self.output_rule and entry(self.output_rule, self._index(unit))
            return phrase("{} = {}{}", delta, f"{rule.worked} = " if rule else "", result)
        pairs = [(link.weight, self.delta(link.head)) for link in self.out_of[unit]]
        total, slope = self._sum(pairs, self.arriving(unit)), self.slope(unit)
        if stage.g is None:
            return phrase("{} = {} = {}", delta, total, result)
        if slope is None:
            template = "∂L/∂{} = {} = {};   back through {}, {} = {}"
            a, arriving = unit.named(self.notation.a(stage)), self._write(self.arriving(unit))
            return phrase(template, a, total, arriving, stage.activation, delta, result)
        return phrase("{} = {} × [ {} ] = {}", delta, factor(slope, self.digits), total, result)

    def _index(self, unit: Unit) -> tuple[int, ...]:
        place = self.example * unit.stage.units + unit.place
        return tuple(map(int, np.unravel_index(place, unit.stage.z.shape)))

    def worth_working(self) -> Unit:
        """The unit that shows the rule best: hidden, not blocked, and hearing from several."""

        def merit(unit: Unit) -> tuple[bool, ...]:
            delta, stage = self.delta(unit), unit.stage
            heard = sum(bool(link.weight * self.delta(link.head)) for link in self.out_of[unit])
            hidden = stage.dense and bool(stage.users)
            finite = math.isfinite(delta + self.arriving(unit))
            return finite, hidden, delta != 0, heard > 1, heard > 0

        candidates = [unit for unit in self.into if not unit.stage.is_input]
        return max(candidates or self.into, key=merit)
