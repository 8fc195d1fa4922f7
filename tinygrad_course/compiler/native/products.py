"""Matrix products, one tile of the result at a time.

A tile is a few rows by a few vectors, held in registers while the sum runs:

    for k in range(depth):
        for row in tile:
            for vector in tile:
                total[row][vector] += a[row, k] * b[k, vector]

Each number that is loaded is used several times, so arithmetic sets the pace and memory does not.
`a` is read one number at a time, by any strides, which makes its transpose free.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from tinygrad_course.compiler.native.elementary import fma
from tinygrad_course.compiler.native.finish import Finisher
from tinygrad_course.compiler.native.frame import KernelCode
from tinygrad_course.compiler.native.fuse import Kernel
from tinygrad_course.compiler.native.ir import Index, Value
from tinygrad_course.compiler.native.layout import CACHED, LINE, parts
from tinygrad_course.compiler.native.tiles import Tile, best_tiling

Totals = Sequence[Value]
Turn = Callable[[Value], None]

DEEPEST = 1024  # a longer sum is made in parts, which keeps its rounding error small
WORTH_LAGGING = range(12, 257)  # depths at which a sum and an update take comparable times
LOOK_AHEAD = 16  # examples are asked for this far on in the order, at most


def write_product(code: KernelCode, kernel: Kernel, registers: int) -> None:
    product = _Product(code, kernel, registers)
    code.outermost(product.tiling.tiles, product.write_tile)
    if product.lags:
        _, stop = code.span(product.tiling.tiles)
        product.finisher.whole_tile(product.tile(code.index(stop - 1)))


class _Product:
    def __init__(self, code: KernelCode, kernel: Kernel, registers: int) -> None:
        self.code, self.kernel = code, kernel
        self.op = op = next(op for op in kernel if op.kind == "product")
        self.a, self.b = op.operands
        rows, self.depth = self.a.shape
        vectors = parts(self.b.shape[1], code.lanes)
        # Rows that are read where the user keeps them need an address register each.
        tallest = 8 if self.a.op.kind == "rows" and self.a.strides[1] == 1 else 12
        row_cost = 1 / 4 if self.a.op.nbytes > CACHED else 1 / 16
        # Whether each tile's maps wait for the next tile's sum, which needs a turn for each cell.
        self.lags = any(op.name == "sqrt" for op in kernel) and self.depth in WORTH_LAGGING
        self.lags &= rows * vectors > 2 * registers and registers > 16  # the maps need some too
        if self.lags:
            registers = min(registers, self.depth + 2)
        self.tiling = tiling = best_tiling(rows, vectors, self.depth, registers, tallest, row_cost)
        self.height, self.width = tiling.height, tiling.width
        self.finisher = Finisher(code, kernel, op, tiling)
        self.zeros = [code.constant(0, op.dtype, code.lanes)] * len(tiling.cells)

    def tile(self, number: Index) -> Tile:
        # Going down a column of tiles keeps their part of b in the cache. But threads take tiles
        # by ranges of numbers, and should each own whole rows of the weights that they write.
        writes_state = any(op.place and op.place[0] == "state" for op in self.kernel)
        return self.tiling.tile(number, by_rows=writes_state and self.b.op.nbytes <= CACHED)

    def write_tile(self, number: Index) -> None:
        code, finisher, tile = self.code, self.finisher, self.tile(number)
        finisher.prefetch(tile)
        meanwhile = self._finishing_the_tile_before(code.index(number)) if self.lags else None
        totals = self._in_parts(
            0, self.depth, DEEPEST, self.zeros, partial(self._add_part, tile, meanwhile)
        )
        if len(self.kernel) == 1:
            for cell, total in zip(self.tiling.cells, totals, strict=True):
                code.store(code.address(self.op.view(), finisher.position(tile, *cell)), total)
            return
        finisher.keep(totals)
        if not self.lags:
            finisher.whole_tile(tile)

    def _finishing_the_tile_before(self, number: Value) -> Turn:
        before, is_first = (
            self.tile(number - 1),
            number.equals(self.code.span(self.tiling.tiles)[0]),
        )
        waiting = is_first.select(0, number.like(len(self.zeros)))

        def turn(k: Value) -> None:
            with self.code.when(k < waiting):
                self.finisher.one_cell(before, k)

        return turn

    def _in_parts(
        self, start: Index, stop: Index, size: int, totals: Totals, part: Callable[..., Totals]
    ) -> Totals:
        """`totals = part(first, last, totals)` for each stretch of at most `size` terms."""
        if self.depth <= size:
            return part(start, stop, totals)

        def turn(first: Value, *totals: Value) -> tuple[Value, Totals]:
            last = (first + size).at_most(stop) if self.depth % size else first + size
            return last < stop, [last, *part(first, last, totals)]

        return self.code.repeat(turn, [self.code.index(start), *totals])[1:]

    def _add_part(
        self, tile: Tile, meanwhile: Turn | None, start: Index, stop: Index, before: Totals
    ) -> Totals:
        code, a, dtype = self.code, self.a, self.op.dtype
        numbers_at, vectors_at = self._left_operand(tile.top), self._right_operand(tile.left)
        is_far = a.op.nbytes > CACHED or (a.op.kind == "rows" and a.strides[1] == 1)
        per_line = LINE // dtype.itemsize

        def add_terms(k: Index, *totals: Value) -> Totals:
            if meanwhile:
                meanwhile(code.index(k))
            right = vectors_at(k)
            addresses, following = numbers_at(k), []
            if is_far and a.strides[0] == 1:
                code.prefetch(code.offset(addresses[-1], per_line, dtype))  # for the tiles below
            for i, address in enumerate(addresses):
                number = code.load(address, dtype).splat(code.lanes)
                following += [
                    fma(number, x, totals[i * self.width + j]) for j, x in enumerate(right)
                ]
            return following

        def one_line(first: Index, last: Index, totals: Totals) -> Totals:
            for i in range(self.height):
                code.prefetch(code.address(a, [tile.top + self.height + i, first]))
            return code.loop(first, last, add_terms, totals)

        if is_far and a.strides[1] == 1:
            sums = self._in_parts(start, stop, per_line, self.zeros, one_line)
        else:
            sums = code.loop(start, stop, add_terms, self.zeros)
        return sums if before is self.zeros else [x + y for x, y in zip(before, sums, strict=True)]

    def _left_operand(self, top: Index) -> Callable[[Index], list[str]]:
        """Given k, the address of a[row, k] for each row of the tile."""
        code, a, dtype = self.code, self.a, self.op.dtype
        if a.op.kind == "rows" and a.strides[1] == 1:
            starts = [code.address(a, [top + i, 0]) for i in range(self.height)]
            return lambda k: [code.offset(start, k, dtype) for start in starts]

        def addresses(k: Index) -> list[str]:
            first = code.address(a, [top, k])
            return [code.offset(first, i * a.strides[0], dtype) for i in range(self.height)]

        return addresses

    def _right_operand(self, left: Index) -> Callable[[Index], list[Value]]:
        """Given k, each vector of b[k] that the tile needs."""
        code, b, dtype = self.code, self.b, self.op.dtype
        column = left * code.lanes
        corner = None if b.op.kind == "rows" else code.address(b, [0, column])

        def vectors(k: Index) -> list[Value]:
            if corner is not None:
                start = code.offset(corner, k * b.strides[0], dtype)
            else:
                start = code.address(b, [k, column])
                if b.op.nbytes > CACHED:  # the processor cannot guess which example comes next
                    soon = code.address(b, [k + LOOK_AHEAD, column])
                    for entry in range(0, self.width * code.lanes + 1, LINE // dtype.itemsize):
                        code.prefetch(code.offset(soon, entry, dtype))
            if not b.strides[1]:
                return [code.load(start, dtype).splat(code.lanes)] * self.width
            addresses = [code.offset(start, j * code.lanes, dtype) for j in range(self.width)]
            return [code.load(address, dtype, code.lanes) for address in addresses]

        return vectors
