"""The block of memory in which machine code keeps the states, from step to step."""

from __future__ import annotations

from typing import Any

import numpy as np

from tinygrad_course.autodiff import Variable
from tinygrad_course.compiler.backend import Array, Memory
from tinygrad_course.compiler.native.layout import LINE, Op, squeezed, state_axis
from tinygrad_course.compiler.native.target import Target, host
from tinygrad_course.compiler.program import Program, Shape

OVERHANG = 2 * LINE  # a vector that starts at a block's last entry reads this far beyond it


def new_block(nbytes: int) -> Array:
    """Zeroed bytes that start on a cache line."""
    raw = np.zeros(nbytes + LINE, np.uint8)
    start = -raw.ctypes.data % LINE
    return raw[start : start + nbytes]


def line_up(ops: list[Op], block: str) -> int:
    """Place the ops one after another, and return the bytes that they take."""
    size = 0
    for op in ops:
        op.place, size = (block, size), size + op.nbytes
    return size


def window(block: Array, op: Op, shape: Shape) -> Array:
    """An op's part of a block, as a NumPy array."""
    assert op.place is not None
    strides = [stride * op.dtype.itemsize for stride in op.view(shape).strides]
    return np.ndarray(shape, op.dtype, block.data, op.place[1], strides)


class StateLayout:
    """Where the states lie. It depends on them alone, so every batch size can share it."""

    def __init__(self, program: Program, target: Target) -> None:
        floats = [state for state in program.states if state.dtype.kind == "f"]
        main = max(floats, key=lambda state: state.size).dtype.itemsize if floats else 4
        self.lanes = target.vector_bytes // max(main, 4)
        self.ops = [
            Op("state", x.shape, x.dtype, self.lanes, state_axis(squeezed(x.shape), self.lanes))
            for x in program.states
        ]
        self.changes = [state in program.updates for state in program.states]

        # Those that change come first, by dtype, so that one sweep can save or check them.
        changing = [op for op, changes in zip(self.ops, self.changes, strict=True) if changes]
        changing.sort(key=lambda op: op.dtype.str)
        self.changing_bytes = sum(op.nbytes for op in changing)
        self.nbytes = line_up(list(dict.fromkeys([*changing, *self.ops])), "state")
        self.changing_floats: list[tuple[np.dtype[Any], int, int]] = []
        for dtype in map(np.dtype, ("f4", "f8")):
            if starts := [op.place[1] for op in changing if op.dtype == dtype and op.place]:
                size = sum(op.nbytes for op in changing if op.dtype == dtype)
                self.changing_floats.append((dtype, starts[0], starts[0] + size))


class NativeMemory(Memory):
    """Holds the Variables' values, padded for vectors, until somebody else needs to see them."""

    def __init__(self, program: Program, variables: list[Variable]) -> None:
        super().__init__(variables)
        self.target = host()
        self.layout = layout = StateLayout(program, self.target)
        self.block = new_block(layout.nbytes + OVERHANG)
        self.is_ahead = False  # of the Variables
        self._windows = [
            window(self.block, op, v.shape) for op, v in zip(layout.ops, variables, strict=True)
        ]
        self._seen: list[Any] = [None] * len(variables)  # the array that each Variable last held
        self._changing = self.block[: layout.changing_bytes]
        self._snapshots = [np.empty_like(self._changing) for _ in range(2)]
        self._next = 0

    def load(self) -> bool:
        replaced = False
        for i, variable in enumerate(self.variables):
            if variable._value is not self._seen[i]:
                self._windows[i][...] = self._seen[i] = variable._value
                replaced = replaced or self.layout.changes[i]
        return replaced

    def store(self) -> None:
        if not self.is_ahead:
            return
        for i, changes in enumerate(self.layout.changes):
            if changes:
                current = self._windows[i]
                self.variables[i]._value = self._seen[i] = (
                    current.copy() if current.ndim else current[()]
                )
        self.is_ahead = False

    def save(self) -> int:
        snapshot, self._next = self._next, 1 - self._next
        self._snapshots[snapshot][:] = self._changing
        return snapshot

    def restore(self, snapshot: int) -> None:
        self._changing[:] = self._snapshots[snapshot]
        self._next, self.is_ahead = snapshot, True
