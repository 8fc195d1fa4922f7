"""Cut a product's result into tiles: parts that are small enough to be held in registers."""

from __future__ import annotations

import itertools

from tinygrad_course.compiler.native.ir import Index
from tinygrad_course.compiler.native.layout import parts


def tile_shape(
    rows: int, vectors: int, depth: int, registers: int, tallest: int
) -> tuple[int, int]:
    """The rows and vectors of the tile that finishes soonest."""
    if rows * vectors * depth < 2000:
        registers = min(registers, 12)  # a larger tile would only take longer to compile

    def half_cycles(tile: tuple[int, int]) -> float:
        height, width = tile
        # Two multiplications or two loads start in a cycle, and each sum waits four for the last.
        turn = max(height * width, height + width, 8) + (height + width) / 4
        return (
            parts(rows, height) * parts(vectors, width) * (depth * turn + 3 * height * width + 20)
        )

    shapes = itertools.product(range(1, min(rows, tallest) + 1), range(1, min(vectors, 8) + 1))
    return min((t for t in shapes if t[0] * t[1] + t[1] + 1 <= registers), key=half_cycles)


def moved_back(start: Index, total: int, size: int) -> Index:
    """The last tile is moved back to fit, and then overlaps its neighbour."""
    if total % size == 0 or isinstance(start, int):
        return start
    return start.at_most(total - size)
