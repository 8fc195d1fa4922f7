"""Kernels that go entry by entry: maps, and maps that end in a reduction."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from tinygrad_course.compiler.native.elementwise import ELEMENTWISE, REDUCTIONS, neutral
from tinygrad_course.compiler.native.frame import KernelCode
from tinygrad_course.compiler.native.fuse import Kernel
from tinygrad_course.compiler.native.ir import Index, Value
from tinygrad_course.compiler.native.layout import Op, View, parts

LONG_CHAINS = {"exp", "log", "log1p", "tanh", "noise"}
LONG_SUM = 4096  # with more terms than this, float32 would lose digits that NumPy keeps


class Body:
    """The maps of a kernel, ready to be written out for a few vectors: a divisor of `vectors`."""

    def __init__(self, code: KernelCode, kernel: Kernel, vectors: int = 0) -> None:
        self.code = code
        self.maps = [op for op in kernel if op.kind == "map"]
        self.space, self.along = kernel[-1].space, kernel[-1].along
        self.lanes = self.abreast = 1
        if self.along is not None:
            # A long chain of operations keeps the processor busy only if several run abreast.
            if any(op.name in LONG_CHAINS for op in self.maps) and math.prod(self.space) > 1000:
                row = parts(self.space[self.along], code.lanes)
                self.abreast = math.gcd(4, row, vectors)
            self.lanes = code.lanes * self.abreast
        # Single numbers are the same in every turn, so they are read before the loop.
        self._fixed: dict[View, Value] = {}
        for view in (view for op in self.maps for view in op.operands):
            if not any(view.strides) and view.op not in kernel and view not in self._fixed:
                self._fixed[view] = self._load(view, ())

    def counts(self) -> list[int]:
        """How many turns the loop over each axis takes."""
        return [
            parts(size, self.lanes) if axis == self.along else size
            for axis, size in enumerate(self.space)
        ]

    def position(self, turns: dict[int, Index]) -> list[Index]:
        return [turns[i] * self.lanes if i == self.along else turns[i] for i in sorted(turns)]

    def write(self, at: Sequence[Index], values: dict[Op, Value]) -> dict[Op, Value]:
        """Compute every map at one position, adding to `values`, and store those with a place."""
        loaded = dict(self._fixed)
        for op in self.maps:
            for view in op.operands:
                if view.op not in values and view not in loaded:
                    loaded[view] = self._load(view, at)
            operands = [values.get(view.op) or loaded[view] for view in op.operands]
            values[op] = ELEMENTWISE[op.name](*operands).cast(op.dtype)
        # After all the loads, since a state may be written over while its old value is read.
        for op, value in values.items():
            if op.place is not None:
                # A state's padding stays zero, or it would be trained like any weight.
                kept = self.without_padding(value, at, 0) if op.place[0] == "state" else value
                self.code.store(self.code.address(op.view(), at), kept)
        return values

    def without_padding(self, value: Value, at: Sequence[Index], filler: float) -> Value:
        if self.along is None or self.space[self.along] % self.lanes == 0:
            return value
        left = self.space[self.along] - at[self.along]
        return self.code.lanes_below(left, self.lanes).select(value, filler)

    def read(self, view: View, at: Sequence[Index], values: dict[Op, Value]) -> Value:
        return values.get(view.op) or self._load(view, at)

    def _load(self, view: View, at: Sequence[Index]) -> Value:
        address = self.code.address(view, at)
        if self.along is not None and view.strides[self.along]:
            return self.code.load(address, view.op.dtype, self.lanes)
        return self.code.load(address, view.op.dtype).splat(self.lanes)

    def inner_last(self, axes: Sequence[int]) -> list[int]:
        """The axes in the order that walks through memory."""
        return sorted(axes, key=lambda axis: axis == self.along)


def write_map(code: KernelCode, kernel: Kernel) -> None:
    body = Body(code, kernel)
    axes, counts = body.inner_last(range(len(body.space))), body.counts()

    def one_vector(turns: list[Index]) -> None:
        body.write(body.position(dict(zip(axes, turns, strict=True))), {})

    code.nest([counts[axis] for axis in axes], one_vector, outermost=True)


def write_reduction(code: KernelCode, kernel: Kernel) -> None:
    body, op = Body(code, kernel), kernel[-1]
    reduced, counts, combine = op.params["reduced"], body.counts(), REDUCTIONS[op.name]
    kept = body.inner_last([axis for axis, gone in enumerate(reduced) if not gone])
    inner = body.inner_last([axis for axis, gone in enumerate(reduced) if gone])
    sums_lanes = body.along in inner
    is_long = op.name == "sum" and math.prod(counts[axis] for axis in inner) > LONG_SUM
    dtype = np.dtype(np.float64) if is_long and op.dtype.kind == "f" else op.dtype
    nothing = neutral(op.name, dtype)

    def accumulate(turns: dict[int, Index], total: Value) -> Value:
        if len(turns) < len(counts):
            axis = inner[len(turns) - len(kept)]
            return code.loop(
                0, counts[axis], lambda i, total: [accumulate({**turns, axis: i}, total)], [total]
            )[0]
        at = body.position(turns)
        term = body.read(op.operands[0], at, body.write(at, {})).cast(dtype)
        term = body.without_padding(term, at, nothing) if sums_lanes else term
        return term if total is start and is_single else combine(total, term)

    def one_result(turns: list[Index]) -> None:
        outer = dict(zip(kept, turns, strict=True))
        total = accumulate(outer, start)
        total = across_lanes(total, combine) if sums_lanes else total
        code.store(code.address(op.view(), body.position(outer)), total.cast(op.dtype))

    start = code.constant(nothing, dtype, body.lanes)
    is_single = all(counts[axis] == 1 for axis in inner)
    code.nest([counts[axis] for axis in kept], one_result, outermost=True)


def across_lanes(vector: Value, combine: Callable[[Value, Value], Value]) -> Value:
    """Reduce a vector to one number, by folding it in half again and again."""
    while vector.lanes > 1:
        half = vector.lanes // 2
        vector = combine(vector.shuffle(range(half)), vector.shuffle(range(half, vector.lanes)))
    return vector
