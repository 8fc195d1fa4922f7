"""How a kernel finds its memory: through the frame, a table of addresses that Python fills in."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_course.compiler.native.ir import INT64, Code, Index, Value
from tinygrad_course.compiler.native.layout import Op, View

# The inputs follow these, and then the outputs.
SLOTS = ("state", "scratch", "constants", "order", "team", "first task", "fault")
SIGNATURE = "(ptr %frame, i64 %step, i64 %from, i64 %to)"


class KernelCode(Code):
    """A function that does the units `from` to `to` of some work, for one step."""

    def __init__(self, name: str, declarations: set[str], lanes: int, header: str = "") -> None:
        super().__init__(header or f"internal void @{name}{SIGNATURE}", declarations)
        self.lanes = lanes
        self.step = Value(self, "%step", INT64)
        self.is_shared = False  # whether several threads each do a part
        self.units = 1
        self._pointers: dict[str | int, str] = {}

    def slot(self, slot: str | int) -> str:
        """The address of one of the frame's entries."""
        position = SLOTS.index(slot) if isinstance(slot, str) else len(SLOTS) + slot
        return self.name(f"getelementptr i64, ptr %frame, i64 {position}", pure=False, first=True)

    def pointer(self, slot: str | int) -> str:
        """The address that one of the frame's entries holds."""
        if slot not in self._pointers:
            self._pointers[slot] = self.name(f"load ptr, ptr {self.slot(slot)}", first=True)
        return self._pointers[slot]

    def stack(self, dtype: np.dtype[Any], count: int) -> str:
        return self.name(f"alloca i8, i64 {count * dtype.itemsize}, align 64", False, True)

    def address(self, view: View, indices: Sequence[Index] = ()) -> str:
        """Where an entry of a view is. Axes after those given are at 0."""
        dtype = view.op.dtype
        if view.op.kind == "rows":
            example, feature = indices if view.strides[1] == 1 else indices[::-1]
            return self.offset(self.example(view.op, example), feature, dtype)
        assert view.op.place is not None
        block, start = view.op.place
        pointer = self.offset(self.pointer(block), flat(indices, view.strides), dtype)
        return self.offset(pointer, start // dtype.itemsize + view.offset, dtype)

    def example(self, op: Op, position: Index) -> str:
        """Where the user's array holds the example at this position of the batch."""
        size, *row_shape = op.params["full"]
        row = self.load(
            self.offset(self.pointer("order"), self.step * size + position, INT64), INT64
        )
        return self.offset(
            self.pointer(op.params["position"]), row * math.prod(row_shape), op.dtype
        )

    def span(self, count: int) -> tuple[Index, Index]:
        """The first of so many units that this call does, and the one after its last."""
        if self.is_shared:
            return Value(self, "%from", INT64), Value(self, "%to", INT64)
        return 0, count

    def outermost(self, count: int, body: Callable[[Index], None]) -> None:
        """The loop whose turns may be shared between threads."""
        self.units = count
        self.loop(*self.span(count), body)

    def nest(
        self, counts: Sequence[int], body: Callable[[list[Index]], None], outermost: bool = False
    ) -> None:
        """Loops inside loops, with `body` given their indices."""

        def descend(indices: list[Index]) -> None:
            if len(indices) == len(counts):
                body(indices)
            elif outermost and len(indices) == first:
                self.outermost(counts[first], lambda i: descend([*indices, i]))
            else:
                self.loop(0, counts[len(indices)], lambda i: descend([*indices, i]))

        first = next((i for i, count in enumerate(counts) if count > 1), None)
        descend([])

    def lanes_below(self, limit: Index, count: int) -> Value:
        """True in the lanes whose number is less than `limit`."""
        numbers = ", ".join(f"i32 {lane}" for lane in range(count))
        lanes = Value(self, f"<{numbers}>", np.dtype(np.int32), count)
        if isinstance(limit, int):
            return lanes < min(limit, count)
        return lanes < limit.cast(np.int32).splat(count)


def flat(indices: Sequence[Index], strides: Sequence[int]) -> Index:
    total: Index = 0
    for index, stride in zip(indices, strides, strict=False):
        if stride:
            total = total + index * stride
    return total
