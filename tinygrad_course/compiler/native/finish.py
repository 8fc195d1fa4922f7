"""Apply the maps that follow a product to each of its tiles, while the tile is in the cache.

Square roots and divisions have a slow unit of their own, which is idle while a tile is summed.
Before, with an update such as Adam's, the two take turns:

    for tile in tiles:
        for k in range(depth): add a term to each of the tile's totals
        for cell in tile: update(cell)

After, they work side by side:

    for tile in tiles:
        for k in range(depth):
            update(cell k of the tile before)
            add a term to each of the tile's totals
    for cell in the last tile: update(cell)
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from tinygrad_course.compiler.native.frame import KernelCode
from tinygrad_course.compiler.native.fuse import Kernel
from tinygrad_course.compiler.native.ir import Index, Value
from tinygrad_course.compiler.native.layout import CACHED, Op
from tinygrad_course.compiler.native.loops import Body
from tinygrad_course.compiler.native.tiles import Tile, Tiling


class Finisher:
    """The maps of a product's kernel. A cell is one vector of a tile."""

    def __init__(self, code: KernelCode, kernel: Kernel, product: Op, tiling: Tiling) -> None:
        self.code, self.kernel, self.product, self.tiling = code, kernel, product, tiling
        self._kept = code.stack(product.dtype, tiling.height * tiling.width * code.lanes)

    def position(self, tile: Tile, i: Index, j: Index) -> list[Index]:
        """Where a cell is in the result."""
        at = [tile.top + i, (tile.left + j) * self.code.lanes]
        at = at if self.tiling.rows > 1 else at[1:]
        return at[::-1] if self.product.axis == 0 else at

    def prefetch(self, tile: Tile) -> None:
        """Ask for what the maps will read and write, so that it arrives while the sum runs."""
        maps = [op for op in self.kernel if op.kind == "map"]
        views = [view for op in maps for view in op.operands if view.op not in self.kernel]
        views += [op.view() for op in self.kernel if op.place and op.place[0] != "state"]
        far = [view for view in dict.fromkeys(views) if view.op.nbytes > CACHED // 2]

        def ask(cell: list[Index]) -> None:
            for view in far:
                self.code.prefetch(self.code.address(view, self.position(tile, *cell)))

        if far:
            self.code.nest([self.tiling.height, self.tiling.width], ask)

    def keep(self, totals: Sequence[Value]) -> None:
        """Move a tile out of the registers, so that its maps are written once, in a loop."""
        for cell, total in enumerate(totals):
            self.code.store(self._address(cell), total)

    def whole_tile(self, tile: Tile) -> None:
        code, width = self.code, self.tiling.width
        body = Body(code, self.kernel, math.gcd(width, self.tiling.columns))

        def row(i: Index) -> None:
            first, stop = tile.old_columns // body.abreast, width // body.abreast
            code.loop(first, stop, lambda turn: self._apply(body, tile, i, turn * body.abreast))

        code.loop(tile.old_rows, self.tiling.height, row)

    def one_cell(self, tile: Tile, cell: Value) -> None:
        i, j = cell // self.tiling.width, cell % self.tiling.width
        with self.code.when((i >= tile.old_rows) & (j >= tile.old_columns)):
            self._apply(Body(self.code, self.kernel, 1), tile, i, j)

    def _apply(self, body: Body, tile: Tile, i: Index, j: Index) -> None:
        address = self._address(i * self.tiling.width + j)
        total = self.code.load(address, self.product.dtype, body.lanes)
        body.write(self.position(tile, i, j), {self.product: total})

    def _address(self, cell: Index) -> str:
        return self.code.offset(self._kept, cell * self.code.lanes, self.product.dtype)
