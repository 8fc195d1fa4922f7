"""Matrix products whose vectors lie along the sum, so that a narrow result needs no padding.

Before, as in `products`, 25 columns take two vectors of 16, and 7 lanes in 32 do nothing:

    for k in range(400):
        total[row][vector] += a[row, k] * b[k, vector]

After, every lane works, and the lanes of each total are added up at the end:

    for k in range(0, 400, 16):
        total[row][column] += a[row, k : k + 16] * b[column, k : k + 16]
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from tinygrad_course.compiler.native.elementary import fma
from tinygrad_course.compiler.native.frame import KernelCode
from tinygrad_course.compiler.native.ir import Index, Value
from tinygrad_course.compiler.native.layout import Op, parts
from tinygrad_course.compiler.native.tiles import best_tiling


def write_dots(code: KernelCode, op: Op, registers: int) -> None:
    """The dot product of each row of `a` with each row of `b`. It reads `a` once, and `b` often."""
    (a, b), target = op.operands, op.params["target"]
    (rows, depth), columns, lanes = a.shape, b.shape[0], code.lanes
    tiling = best_tiling(rows, columns, parts(depth, lanes), registers, tallest=6)
    height, width, across = tiling.height, tiling.width, tiling.across

    def write_tile(number: Index) -> None:
        top, left, _, _ = tiling.tile(number, by_rows=True)
        starts = [code.address(a, [top + i, 0]) for i in range(height)]
        starts += [code.address(b, [left + j, 0]) for j in range(width)]
        # Each tile asks for its share of the rows that the tiles below will need.
        share = parts(height, across)
        below = [top + height + (number % across * share + i) % height for i in range(share)]
        soon = [code.address(a, [row, 0]) for row in below]

        def vectors(k: Index) -> list[Value]:
            return [code.load(code.offset(x, k, op.dtype), op.dtype, lanes) for x in starts]

        def add(terms: list[Value], totals: Sequence[Value]) -> list[Value]:
            pairs = itertools.product(terms[:height], terms[height:])
            return [fma(x, y, total) for (x, y), total in zip(pairs, totals, strict=True)]

        def add_terms(turn: Index, *totals: Value) -> list[Value]:
            for start in soon:
                code.prefetch(code.offset(start, turn * lanes, op.dtype))
            return add(vectors(turn * lanes), totals)

        zeros = [code.constant(0, op.dtype, lanes)] * (height * width)
        totals = code.loop(0, depth // lanes, add_terms, zeros)
        if depth % lanes:  # the last vector is moved back too: `a` may be the user's own array
            counted = code.lanes_below(-depth % lanes, lanes)
            totals = add([counted.select(0, x) for x in vectors(depth - lanes)], totals)
        for (i, j), total in zip(tiling.cells, _sum_of_each(totals), strict=True):
            code.store(code.address(target, [top + i, left + j]), total)

    code.outermost(tiling.tiles, write_tile)


def _sum_of_each(vectors: Sequence[Value]) -> list[Value]:
    """Adding neighbouring lanes makes one vector of two, so the sums share their additions."""
    count, lanes = len(vectors), vectors[0].lanes
    even, odd = range(0, 2 * lanes, 2), range(1, 2 * lanes, 2)
    for _ in range(lanes.bit_length() - 1):
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        vectors = [x.shuffle(even, y) + x.shuffle(odd, y) for x, y in pairs]
    return [vectors[i // lanes].shuffle([i % lanes]) for i in range(count)]
