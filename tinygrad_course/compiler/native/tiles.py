"""Cut a product's result into tiles: parts that are small enough to be held in registers."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from tinygrad_course.compiler.native.ir import Index
from tinygrad_course.compiler.native.layout import parts


class Tile(NamedTuple):
    """The last tile is moved back to fit, so its first rows or columns may be another's too."""

    top: Index
    left: Index
    old_rows: Index
    old_columns: Index


class Tiling(NamedTuple):
    """A grid of totals, each of which needs a register, in tiles of `height` by `width`."""

    rows: int
    columns: int
    height: int
    width: int

    @property
    def down(self) -> int:
        return parts(self.rows, self.height)

    @property
    def across(self) -> int:
        return parts(self.columns, self.width)

    @property
    def tiles(self) -> int:
        return self.down * self.across

    @property
    def cells(self) -> list[tuple[int, int]]:
        return list(itertools.product(range(self.height), range(self.width)))

    def tile(self, number: Index, by_rows: bool) -> Tile:
        if by_rows:
            down, across = number // self.across, number % self.across
        else:
            down, across = number % self.down, number // self.down
        top, old_rows = _moved_back(down * self.height, self.rows, self.height)
        left, old_columns = _moved_back(across * self.width, self.columns, self.width)
        return Tile(top, left, old_rows, old_columns)


def best_tiling(
    rows: int, columns: int, depth: int, registers: int, tallest: int, row_cost: float = 0.25
) -> Tiling:
    """The tiling that finishes soonest. `row_cost` is the wait for a row's operand in each turn."""
    if rows * columns * depth < 2000:
        registers = min(registers, 12)  # a larger tile would only take longer to compile

    def half_cycles(tiling: Tiling) -> float:
        height, width = tiling.height, tiling.width
        # Two multiplications or two loads start in a cycle, and each sum waits four for the last.
        turn = max(height * width, height + width, 8) + height * row_cost + width / 4
        return tiling.tiles * (depth * turn + 3 * height * width + 20)

    shapes = itertools.product(range(1, min(rows, tallest) + 1), range(1, min(columns, 8) + 1))
    fitting = [Tiling(rows, columns, h, w) for h, w in shapes if h * w + w + 1 <= registers]
    return min(fitting, key=half_cycles)


def _moved_back(start: Index, total: int, size: int) -> tuple[Index, Index]:
    if total % size == 0 or isinstance(start, int):
        return start, 0
    moved = start.at_most(total - size)
    return moved, start - moved
