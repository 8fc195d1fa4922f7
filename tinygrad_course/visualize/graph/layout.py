"""Places the cards and routes the arrows, so that the lower half mirrors the upper one.

A card's column is its distance from the result. The longest path runs straight along the mirror
line, and side branches are stacked beyond it. An arrow that skips columns gets a lane of its own
through them, so no arrow ever crosses a card. Heights are measured away from the mirror line.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from tinygrad_course.visualize.graph.cards import Card

GUTTER, GAP, MARGIN, ARROWHEAD = 54, 20, 26, 8

Point = tuple[float, float]
Arrow = tuple[Card, Card]  # from a source to its user


class Slot(NamedTuple):
    """A card in its own column, or the lane that carries its value through a later one."""

    card: Card
    column: int


class Plan:
    """What both halves share: the columns, and the order in which rows are stacked."""

    def __init__(self, cards: Sequence[Card], widths: Mapping[Card, float]) -> None:
        self.column = dict.fromkeys(cards, 0)  # counted leftwards from the result
        for card in reversed(cards):
            for source in card.sources:
                self.column[source] = max(self.column[source], self.column[card] + 1)
        self._depth: dict[Card, int] = {}
        for card in cards:
            self._depth[card] = 1 + max((self._depth[s] for s in card.sources), default=0)

        self.width = [0.0] * (max(self.column.values()) + 1)
        for card, column in self.column.items():
            self.width[column] = max(self.width[column], widths[card])
        self.left = [sum(w + GUTTER for w in self.width[i + 1 :]) for i in range(len(self.width))]
        self.rows: list[list[Slot]] = []
        self._placed: set[Slot] = set()
        self._add_row(self.home(cards[-1]))

    def home(self, card: Card) -> Slot:
        return Slot(card, self.column[card])

    def centre(self, card: Card) -> float:
        return self.left[self.column[card]] + self.width[self.column[card]] / 2

    def lanes(self, source: Card, user: Card) -> list[Slot]:
        """The slots that an arrow passes through, from left to right."""
        return [Slot(source, i) for i in range(self.column[source] - 1, self.column[user], -1)]

    def _waiting(self, slot: Slot) -> list[Slot]:
        """The unplaced slots that feed this one, the one that best continues its row first."""
        cards = slot.card.sources if slot == self.home(slot.card) else [slot.card]
        slots = [Slot(card, slot.column + 1) for card in cards]
        slots.sort(key=lambda s: (s != self.home(s.card), -self._depth[s.card], s.card.is_weight))
        return [s for s in slots if s not in self._placed]

    def _add_row(self, start: Slot) -> None:
        row = [start]
        while waiting := self._waiting(row[-1]):
            row.append(waiting[0])
        self._placed.update(row)
        self.rows.append(row)
        for slot in reversed(row):  # branches that join early lie nearest, so that none cross
            while waiting := self._waiting(slot):
                self._add_row(waiting[0])


class Half:
    """One side of the mirror: the height of each of its cards, and the path of each arrow."""

    def __init__(self, plan: Plan, heights: Mapping[Card, float], arrows: Sequence[Arrow]) -> None:
        self.plan, self.arrows = plan, arrows
        self.size = {plan.home(card): height for card, height in heights.items()}
        self.size |= {lane: 0.0 for arrow in arrows for lane in plan.lanes(*arrow)}
        self.y: dict[Slot, float] = {}
        skyline = [float(MARGIN)] * len(plan.width)
        for whole_row in plan.rows:
            row = [slot for slot in whole_row if slot in self.size]
            y = max((skyline[slot.column] + self.size[slot] / 2 for slot in row), default=0)
            y = max(y, min(self.y.values(), default=0))  # no nearer than the longest path
            for slot in row:
                self.y[slot] = y
                skyline[slot.column] = y + self.size[slot] / 2 + GAP
        self.extent = max(skyline) - GAP

    def near_edge(self, card: Card) -> float:
        return self.y[self.plan.home(card)] - self.size[self.plan.home(card)] / 2

    def faces_the_mirror(self, card: Card) -> bool:
        slot = self.plan.home(card)
        return all(y >= self.y[slot] for other, y in self.y.items() if other.column == slot.column)

    def _last_stop(self, source: Card, user: Card) -> Slot:
        return Slot(source, self.plan.column[user] + 1)

    def _comes_over_the_top(self, source: Card, user: Card) -> bool:
        home, y = self.plan.home(user), self.y[self._last_stop(source, user)]
        in_the_way = (
            self.y[home] < other_y and other_y - self.size[other] / 2 < y + GAP / 2
            for other, other_y in self.y.items()
            if other.column == home.column
        )
        return y > self.y[home] + self.size[home] / 2 + GAP / 2 and not any(in_the_way)

    def _entrance(self, source: Card, user: Card) -> tuple[Point, bool]:
        """Where an arrow meets its user, and whether that is on top. No two share a place."""
        home, on_top = self.plan.home(user), self._comes_over_the_top(source, user)
        left, y, height = self.plan.left[home.column], self.y[home], self.size[home]
        rivals = [
            s for s, u in self.arrows if u is user and self._comes_over_the_top(s, u) == on_top
        ]
        rivals.sort(key=lambda s: self.y[self._last_stop(s, user)])
        place = rivals.index(source)
        if on_top:
            share = (place + 1) / (len(rivals) + 1)
            return (left + self.plan.width[home.column] * share, y + height / 2), True
        level = [i for i, s in enumerate(rivals) if self.y[self._last_stop(s, user)] == y]
        middle = level[0] if level else (len(rivals) - 1) / 2
        spacing = min(14, (height / 2 - 6) / max(middle, len(rivals) - 1 - middle, 1))
        return (left, y + (place - middle) * spacing), False

    def path(self, source: Card, user: Card) -> list[Point]:
        """Bézier control points from the source to the user. The ends are straight, for a head."""
        plan = self.plan
        x, y = (
            plan.left[plan.column[source]] + plan.width[plan.column[source]],
            self.y[plan.home(source)],
        )
        stops = [(x, y), (x + ARROWHEAD, y)]
        for lane in plan.lanes(source, user):
            left = plan.left[lane.column]
            stops += [(left + 6, self.y[lane]), (left + plan.width[lane.column] - 6, self.y[lane])]
        (x, y), on_top = self._entrance(source, user)
        if not on_top:
            stops += [(x - ARROWHEAD, y), (x, y)]
        points = [stops[0]]
        for (x0, y0), (x1, y1) in pairwise(stops):
            points += [((x0 + x1) / 2, y0), ((x0 + x1) / 2, y1), (x1, y1)]
        if on_top:
            x0, y0 = stops[-1]
            above = y + ARROWHEAD
            points += [(x0 + 0.7 * (x - x0), y0), (x, y0 - 0.3 * (y0 - above)), (x, above)]
            points += [(x, above), (x, y), (x, y)]
        return points
