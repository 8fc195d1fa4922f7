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
from collections.abc import Sequence

from tinygrad_course.compiler.native.elementary import fma
from tinygrad_course.compiler.native.frame import KernelCode
from tinygrad_course.compiler.native.fuse import Kernel
from tinygrad_course.compiler.native.ir import Index, Value
from tinygrad_course.compiler.native.loops import Body

DEEPEST = 1024  # a longer sum is made in parts, which keeps its rounding error small


def _parts(total: int, part: int) -> int:
    return -(-total // part)


def tile_shape(rows: int, vectors: int, depth: int, registers: int) -> tuple[int, int]:
    """The rows and vectors of the tile that finishes soonest."""
    if rows * vectors * depth < 2000:
        registers = min(registers, 12)  # a larger tile would only take longer to compile

    def half_cycles(tile: tuple[int, int]) -> float:
        height, width = tile
        # Two multiplications or two loads start in a cycle, and each sum waits four for the last.
        turn = max(height * width, height + width, 8) + (height + width) / 4
        return (
            _parts(rows, height) * _parts(vectors, width) * (depth * turn + 3 * height * width + 20)
        )

    shapes = itertools.product(range(1, min(rows, 12) + 1), range(1, min(vectors, 8) + 1))
    return min((t for t in shapes if t[0] * t[1] + t[1] + 1 <= registers), key=half_cycles)


def write_product(code: KernelCode, kernel: Kernel, registers: int) -> None:
    op = next(op for op in kernel if op.kind == "product")
    (a, b), dtype, lanes = op.operands, op.dtype, code.lanes
    (rows, depth), vectors = a.shape, _parts(b.shape[1], lanes)
    height, width = tile_shape(rows, vectors, depth, registers)
    cells = list(itertools.product(range(height), range(width)))
    tile = code.stack(dtype, height * width * lanes)

    def position(row: Index, vector: Index) -> list[Index]:
        at = [row, vector * lanes] if rows > 1 else [vector * lanes]
        return at[::-1] if op.axis == 0 else at

    def cell(row: Index, vector: Index) -> str:
        return code.offset(tile, (row * width + vector) * lanes, dtype)

    def sums(top: Index, left: Index, start: Index, stop: Index) -> Sequence[Value]:
        a_tile, b_tile = code.address(a, [top]), code.address(b, [0, left * lanes])

        def add_terms(k: Index, *totals: Value) -> list[Value]:
            a_k = code.offset(a_tile, k * a.strides[1], dtype)
            b_k = code.offset(b_tile, k * b.strides[0], dtype)
            if b.strides[1]:
                right = [
                    code.load(code.offset(b_k, j * lanes, dtype), dtype, lanes)
                    for j in range(width)
                ]
            else:
                right = [code.load(b_k, dtype).splat(lanes)] * width
            following = []
            for i in range(height):
                number = code.load(code.offset(a_k, i * a.strides[0], dtype), dtype).splat(lanes)
                following += [fma(number, right[j], totals[i * width + j]) for j in range(width)]
            return following

        return code.loop(start, stop, add_terms, [code.constant(0, dtype, lanes)] * len(cells))

    def long_sums(top: Index, left: Index) -> Sequence[Value]:
        def add_part(part: Value, *totals: Value) -> list[Value]:
            start = part * DEEPEST
            more = sums(top, left, start, (start + DEEPEST).at_most(depth))
            return [total + extra for total, extra in zip(totals, more, strict=True)]

        zeros = [code.constant(0, dtype, lanes)] * len(cells)
        return code.loop(0, _parts(depth, DEEPEST), add_part, zeros)

    def one_tile(number: Index) -> None:
        # The last tile is moved back to fit, and then overlaps its neighbour.
        down = _parts(rows, height)
        row, vector = number % down * height, number // down * width
        top, left = _moved_back(row, rows, height), _moved_back(vector, vectors, width)
        totals = sums(top, left, 0, depth) if depth <= DEEPEST else long_sums(top, left)
        if len(kernel) == 1:
            for (i, j), total in zip(cells, totals, strict=True):
                code.store(code.address(op.view(), position(top + i, left + j)), total)
            return
        # The maps are written once, in a loop over the part of the tile that is new.
        for (i, j), total in zip(cells, totals, strict=True):
            code.store(cell(i, j), total)
        body = Body(code, kernel)

        def finish(i: Index, j: Index) -> None:
            body.write(position(top + i, left + j), {op: code.load(cell(i, j), dtype, lanes)})

        first_row = 0 if top is row else row - top
        first_vector = 0 if left is vector else vector - left
        code.loop(
            first_row, height, lambda i: code.loop(first_vector, width, lambda j: finish(i, j))
        )

    code.outermost(_parts(rows, height) * _parts(vectors, width), one_tile)


def _moved_back(start: Index, total: int, size: int) -> Index:
    if total % size == 0 or isinstance(start, int):
        return start
    return start.at_most(total - size)
