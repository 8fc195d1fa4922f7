"""Where the units of a network go: in columns from left to right, with no edge behind a card."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from tinygrad_course.visualize.network.canvas import Point

T = TypeVar("T", bound=Hashable)

_LANE = 18  # the room for an edge that passes a column by


class Block(NamedTuple):
    """The room that a stage needs."""

    slots: int
    pitch: float
    width: float
    gap: float  # before its column


class Grid(Generic[T]):
    """Each stage is a block of slots. An edge that skips a column gets a lane through it."""

    def __init__(
        self, sources: Mapping[T, Sequence[T]], blocks: Mapping[T, Block], heading: float
    ) -> None:
        self.blocks, self.heading = blocks, heading
        self.column, reach = _columns(sources)
        count = max(self.column.values()) + 1
        self._top: dict[tuple[T, int], float] = {}
        self._middle: dict[tuple[T, int], float] = {}
        self._alone: set[T] = set()
        self.left: list[float] = []
        self.right: list[float] = []
        self.height = 0.0
        for column in range(count):
            here = [stage for stage in sources if self.column[stage] == column]
            passing = [s for s in sources if self.column[s] < column < reach[s]]
            start = self.right[-1] + max(blocks[stage].gap for stage in here) if column else 0
            self.left.append(start)
            self.right.append(start + max(blocks[stage].width for stage in here))
            self._stack(column, here, passing, sources)
        self.width = self.right[-1]

    def _stack(
        self, column: int, here: list[T], passing: list[T], sources: Mapping[T, Sequence[T]]
    ) -> None:
        def level(stage: T) -> float:
            """Keeping level with what feeds it makes for few crossings."""
            before = sources[stage] if stage in here else [stage]
            levels = [self._middle[source, column - 1] for source in before]
            return sum(levels) / len(levels) if levels else math.inf

        order = sorted([*here, *passing], key=level)
        if len(order) == 1:
            self._alone.add(order[0])
        titles = [self.heading * (stage in here) for stage in order]
        sizes = [
            self.blocks[s].slots * (self.blocks[s].pitch if s in here else _LANE) for s in order
        ]
        height = sum(titles) + sum(sizes) + 14 * (len(order) - 1)
        y, self.height = -height / 2, max(self.height, height)
        for stage, title, size in zip(order, titles, sizes, strict=True):
            self._top[stage, column], self._middle[stage, column] = y + title, y + title + size / 2
            y += title + size + 14

    def centre(self, stage: T, slot: int) -> Point:
        column = self.column[stage]
        y = self._top[stage, column] + (slot + 0.5) * self.blocks[stage].pitch + self.height / 2
        return (self.left[column] + self.right[column]) / 2, y

    def title(self, stage: T) -> Point:
        """Where a stage's heading goes: in the top row, unless it shares its column."""
        top = self._top[stage, self.column[stage]] + self.height / 2
        return self.centre(stage, 0)[0], (
            self.heading if stage in self._alone else top
        ) - self.heading / 2

    def lane(self, stage: T, slot: int, user: T) -> list[Point]:
        """The points by which an edge passes the columns between two stages."""
        points = []
        for column in range(self.column[stage] + 1, self.column[user]):
            y = self._top[stage, column] + (slot + 0.5) * _LANE + self.height / 2
            points += [(self.left[column] - 10, y), (self.right[column] + 10, y)]
        return points


def _columns(sources: Mapping[T, Sequence[T]]) -> tuple[dict[T, int], dict[T, int]]:
    """Each stage's column, just before its first user's; and the column of its last user."""
    users: dict[T, list[T]] = {stage: [] for stage in sources}
    for stage, before in sources.items():
        for source in before:
            users[source].append(stage)
    column: dict[T, int] = {}
    for stage in reversed(list(sources)):
        column[stage] = min((column[user] for user in users[stage]), default=1) - 1
    first = min(column.values())
    column = {stage: place - first for stage, place in column.items()}
    return column, {s: max((column[user] for user in users[s]), default=0) for s in sources}
