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

import itertools
import math
from collections.abc import Callable, Sequence

from tinygrad_course.compiler.native.elementary import fma
from tinygrad_course.compiler.native.frame import KernelCode
from tinygrad_course.compiler.native.fuse import Kernel
from tinygrad_course.compiler.native.ir import Index, Value
from tinygrad_course.compiler.native.layout import LINE, parts
from tinygrad_course.compiler.native.loops import Body
from tinygrad_course.compiler.native.tiles import moved_back, tile_shape

Totals = Sequence[Value]

CACHED = 1 << 19  # bytes; a larger operand is not in the core's own cache, and is asked for early
DEEPEST = 1024  # a longer sum is made in parts, which keeps its rounding error small
LOOK_AHEAD = 16  # examples are asked for this far on in the order, at most


def write_product(code: KernelCode, kernel: Kernel, registers: int) -> None:
    product = _Product(code, kernel, registers)
    code.outermost(product.tiles_down * product.tiles_across, product.write_tile)


class _Product:
    def __init__(self, code: KernelCode, kernel: Kernel, registers: int) -> None:
        self.code, self.kernel = code, kernel
        self.op = op = next(op for op in kernel if op.kind == "product")
        self.a, self.b = op.operands
        self.rows, self.depth = self.a.shape
        self.vectors = parts(self.b.shape[1], code.lanes)
        # Rows that are read where the user keeps them need an address register each.
        tallest = 8 if self.a.op.kind == "rows" and self.a.strides[1] == 1 else 12
        self.height, self.width = tile_shape(
            self.rows, self.vectors, self.depth, registers, tallest
        )
        self.tiles_down = parts(self.rows, self.height)
        self.tiles_across = parts(self.vectors, self.width)
        self.cells = list(itertools.product(range(self.height), range(self.width)))
        self.zeros = [code.constant(0, op.dtype, code.lanes)] * len(self.cells)

    def write_tile(self, number: Index) -> None:
        # Going down a column of tiles keeps their part of b in the cache. But threads take tiles
        # by ranges of numbers, and should each own whole rows of the weights that they write.
        writes_state = any(op.place and op.place[0] == "state" for op in self.kernel)
        if writes_state and self.b.op.nbytes <= CACHED:
            down, across = number // self.tiles_across, number % self.tiles_across
        else:
            down, across = number % self.tiles_down, number // self.tiles_down
        row, vector = down * self.height, across * self.width
        top = moved_back(row, self.rows, self.height)
        left = moved_back(vector, self.vectors, self.width)
        self._prefetch_for_maps(top, left)
        totals = self._in_parts(
            0, self.depth, DEEPEST, self.zeros, lambda *span: self._add_part(top, left, *span)
        )
        if len(self.kernel) == 1:
            for (i, j), total in zip(self.cells, totals, strict=True):
                at = self._position(top + i, left + j)
                self.code.store(self.code.address(self.op.view(), at), total)
        else:
            overlap = 0 if top is row else row - top, 0 if left is vector else vector - left
            self._write_maps(top, left, overlap, totals)

    def _position(self, row: Index, vector: Index) -> list[Index]:
        at = [row, vector * self.code.lanes] if self.rows > 1 else [vector * self.code.lanes]
        return at[::-1] if self.op.axis == 0 else at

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
        self, top: Index, left: Index, start: Index, stop: Index, before: Totals
    ) -> Totals:
        code, a, dtype = self.code, self.a, self.op.dtype
        numbers_at, vectors_at = self._left_operand(top), self._right_operand(left)
        is_far = a.op.nbytes > CACHED or (a.op.kind == "rows" and a.strides[1] == 1)
        per_line = LINE // dtype.itemsize

        def add_terms(k: Index, *totals: Value) -> Totals:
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
                code.prefetch(code.address(a, [top + self.height + i, first]))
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
            else:  # the processor cannot guess which example comes next
                start, soon = (code.address(b, [k + ahead, column]) for ahead in (0, LOOK_AHEAD))
                for entry in range(0, self.width * code.lanes + 1, LINE // dtype.itemsize):
                    code.prefetch(code.offset(soon, entry, dtype))
            if not b.strides[1]:
                return [code.load(start, dtype).splat(code.lanes)] * self.width
            addresses = [code.offset(start, j * code.lanes, dtype) for j in range(self.width)]
            return [code.load(address, dtype, code.lanes) for address in addresses]

        return vectors

    def _prefetch_for_maps(self, top: Index, left: Index) -> None:
        """Ask for what the maps will read and write, so that it arrives while the sum runs."""
        maps = [op for op in self.kernel if op.kind == "map"]
        views = [view for op in maps for view in op.operands if view.op not in self.kernel]
        views += [op.view() for op in self.kernel if op.place and op.place[0] != "state"]
        far = [view for view in dict.fromkeys(views) if view.op.nbytes > CACHED // 2]

        def ask(turns: list[Index]) -> None:
            for view in far:
                self.code.prefetch(
                    self.code.address(view, self._position(top + turns[0], left + turns[1]))
                )

        if far:
            self.code.nest([self.height, self.width], ask)

    def _write_maps(
        self, top: Index, left: Index, overlap: tuple[Index, Index], totals: Totals
    ) -> None:
        """The maps are written once, in a loop over the part of the tile that is new."""
        code, dtype = self.code, self.op.dtype
        tile = code.stack(dtype, len(self.cells) * code.lanes)

        def cell(row: Index, vector: Index) -> str:
            return code.offset(tile, (row * self.width + vector) * code.lanes, dtype)

        for (i, j), total in zip(self.cells, totals, strict=True):
            code.store(cell(i, j), total)
        body = Body(code, self.kernel, math.gcd(self.width, self.vectors))

        def finish(i: Index, turn: Index) -> None:
            j = turn * body.abreast
            body.write(
                self._position(top + i, left + j),
                {self.op: code.load(cell(i, j), dtype, body.lanes)},
            )

        first, turns = overlap[1] // body.abreast, self.width // body.abreast
        code.loop(
            overlap[0], self.height, lambda i: code.loop(first, turns, lambda j: finish(i, j))
        )
