"""The geometry that both halves of the neuron picture share: cards, edges and their labels."""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

from tinygrad_course.course.numbers import number
from tinygrad_course.course.stages import Stage
from tinygrad_course.course.units import Link, Unit, Units
from tinygrad_course.visualize.network.canvas import Point, width_of
from tinygrad_course.visualize.network.grid import Block, Grid

BIAS = -1  # the place of a bias unit
CARD_HEIGHT, LABEL_SIZE, HEADING = 62, 11, 38
_ROW, _FAN = 17, 22  # from one label to the next, and from a card to its labels


class Wire(NamedTuple):
    link: Link
    points: list[Point]
    label: str
    label_at: Point


class Wiring:
    """Places for one half of the picture, whose top left corner is (0, 0)."""

    def __init__(self, units: Units, widths: dict[Stage, float], names: dict[Stage, float]) -> None:
        """`widths` is that of each stage's cards, and `names` of its heading."""
        self.units, self.widths = units, widths
        stages = units.run.stages
        self.links = [link for links in units.into.values() for link in self._with_bias(links)]
        self.slots = {stage: list(units.of[stage]) for stage in stages}
        for bias_unit in dict.fromkeys(link.tail for link in self.links if link.tail.place == BIAS):
            self.slots[bias_unit.stage].insert(0, bias_unit)
        blocks = {stage: self._block(stage, names[stage]) for stage in stages}
        self.grid = Grid({stage: stage.sources for stage in stages}, blocks, HEADING)
        self.wires = self._wires()

    def _with_bias(self, links: list[Link]) -> list[Link]:
        bias = self.units.bias(links[0].head) if links else None
        if bias is None or not self.units.notation.has_bias_units:
            return links
        return [Link(Unit(links[0].tail.stage, BIAS), links[0].head, bias), *links]

    def left_out(self, stage: Stage) -> int:
        return stage.units - len(self.units.of[stage])

    def _block(self, stage: Stage, heading_width: float) -> Block:
        links = sum(link.head.stage is stage for link in self.links)
        fans = Counter(link.tail for link in self.links if link.tail.stage is stage)
        slots = len(self.slots[stage]) + bool(self.left_out(stage))
        pitch = max(
            CARD_HEIGHT + 26,
            self.size(Unit(stage, 0))[1] + 16,
            _ROW * max([0, *fans.values()]) + 18,
        )
        gap = _FAN + max([0, *map(self._label_width, stage.sources)]) + 64 + 5.5 * links
        return Block(slots, pitch, max(self.widths[stage], heading_width - 70), gap)

    def is_round(self, unit: Unit) -> bool:
        return unit.place == BIAS or (unit.stage.is_input and self.widths[unit.stage] < 90)

    def size(self, unit: Unit) -> Point:
        width = 44 if unit.place == BIAS else self.widths[unit.stage]
        return width, width if self.is_round(unit) else CARD_HEIGHT

    def centre(self, unit: Unit) -> Point:
        return self.grid.centre(unit.stage, self.slots[unit.stage].index(unit))

    def port(self, unit: Unit, side: int, down: float = 0) -> Point:
        """A point on the left (−1) or right (1) of a card, some way below its middle."""
        (x, y), width = self.centre(unit), self.size(unit)[0]
        across = math.sqrt((width / 2) ** 2 - down**2) if self.is_round(unit) else width / 2
        return x + side * (across + 1), y + down

    def _label(self, link: Link) -> str:
        return f"× {number(link.weight, self.units.digits)}"

    def _label_width(self, stage: Stage) -> float:
        labels = [self._label(link) for link in self.links if link.tail.stage is stage]
        return max((width_of(label, LABEL_SIZE) for label in labels), default=0) + 14

    def _wires(self) -> list[Wire]:
        """Each edge starts level, in a row of its own, so that its label can be no other's."""
        routes = {}
        for link in self.links:
            slot = self.slots[link.tail.stage].index(link.tail)
            lane = self.grid.lane(link.tail.stage, slot, link.head.stage)
            routes[link[:2]] = [*lane, self.centre(link.head)]
        label_at = {}
        for tail in dict.fromkeys(tail for tail, _ in routes):
            own = sorted((p for p in routes if p[0] == tail), key=lambda p: routes[p][0][1])
            start = self.grid.right[self.grid.column[tail.stage]] + _FAN
            end = start + self._label_width(tail.stage)
            for place, pair in enumerate(own):
                down = (place - (len(own) - 1) / 2) * _ROW
                y = self.centre(tail)[1] + down
                squeeze = min(1, 0.74 * self.size(tail)[1] / (len(own) * _ROW))
                routes[pair][:0] = [self.port(tail, 1, down * squeeze), (start, y), (end, y)]
                label_at[pair] = ((start + end) / 2, y)
        for head in dict.fromkeys(head for _, head in routes):
            own = sorted((p for p in routes if p[1] == head), key=lambda p: routes[p][-2][1])
            for place, pair in enumerate(own):
                down = ((place + 0.5) / len(own) - 0.5) * 0.74 * CARD_HEIGHT
                routes[pair][-1] = self.port(head, -1, down)
        return [Wire(k, routes[k[:2]], self._label(k), label_at[k[:2]]) for k in self.links]
