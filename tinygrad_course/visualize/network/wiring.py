"""The geometry that both halves of the neuron picture share: cards, edges and their labels."""

from __future__ import annotations

import math
from typing import NamedTuple

from tinygrad_course.course.numbers import number
from tinygrad_course.course.stages import Stage
from tinygrad_course.course.units import Link, Unit, Units
from tinygrad_course.visualize.network.canvas import Point, width_of
from tinygrad_course.visualize.network.grid import Block, Grid, place_labels

BIAS = -1  # the place of a bias unit
CARD_HEIGHT, LABEL_SIZE, HEADING = 62, 11, 38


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
        slots = len(self.slots[stage]) + bool(self.left_out(stage))
        pitch = max(CARD_HEIGHT + 26, self.size(Unit(stage, 0))[1] + 16)
        gap = 130 + 6 * links if stage.dense else 110 + 3 * links
        return Block(slots, pitch, max(self.widths[stage], heading_width - 70), gap)

    def is_round(self, unit: Unit) -> bool:
        return unit.place == BIAS or (unit.stage.is_input and self.widths[unit.stage] < 90)

    def size(self, unit: Unit) -> Point:
        width = 44 if unit.place == BIAS else self.widths[unit.stage]
        return width, width if self.is_round(unit) else CARD_HEIGHT

    def centre(self, unit: Unit) -> Point:
        return self.grid.centre(unit.stage, self.slots[unit.stage].index(unit))

    def port(self, unit: Unit, side: int, share: float = 0.5) -> Point:
        """A point on the left (−1) or right (1) of a card, a share of the way down."""
        (x, y), (width, height) = self.centre(unit), self.size(unit)
        down = (share - 0.5) * height * 0.74
        across = math.sqrt((width / 2) ** 2 - down**2) if self.is_round(unit) else width / 2
        return x + side * (across + 1), y + down

    def _wires(self) -> list[Wire]:
        routes = {}
        for link in self.links:
            slot = self.slots[link.tail.stage].index(link.tail)
            lane = self.grid.lane(link.tail.stage, slot, link.head.stage)
            routes[link[:2]] = [self.centre(link.tail), *lane, self.centre(link.head)]
        # The edges of a card are spread over its side, in the order in which they fan out.
        for end, neighbour, side in ((0, 1, 1), (-1, -2, -1)):
            for unit in {pair[end] for pair in routes}:
                own = [route for pair, route in routes.items() if pair[end] == unit]
                own.sort(key=lambda route: route[neighbour][1])
                for place, route in enumerate(own):
                    route[end] = self.port(unit, side, (place + 0.5) / len(own))
        labels = [f"× {number(link.weight, self.units.digits)}" for link in self.links]
        last_legs = [(route[-2], route[-1]) for route in routes.values()]
        places = place_labels(last_legs, [width_of(label, LABEL_SIZE) for label in labels])
        return [
            Wire(*parts) for parts in zip(self.links, routes.values(), labels, places, strict=True)
        ]
