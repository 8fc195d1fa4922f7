"""Compile a program, or find it compiled, and run it on many batches in one call."""

from __future__ import annotations

import math
import threading
import time
from collections import OrderedDict
from typing import Any

import numpy as np

from tinygrad_course.compiler.backend import CHUNK_BYTES, Array, Order, Rows
from tinygrad_course.compiler.native import memory as blocks
from tinygrad_course.compiler.native.codegen import Module, write_module
from tinygrad_course.compiler.native.frame import SLOTS
from tinygrad_course.compiler.native.memory import OVERHANG, NativeMemory, window
from tinygrad_course.compiler.native.products import LOOK_AHEAD
from tinygrad_course.compiler.native.race import Race
from tinygrad_course.compiler.native.screen import screened
from tinygrad_course.compiler.native.target import Library
from tinygrad_course.compiler.native.team import available_threads, team
from tinygrad_course.compiler.program import Program

CYCLES_PER_CALL = 250_000_000  # a few hundredths of a second, for the sake of Ctrl-C
WORTH_A_THREAD = 400_000  # cycles in one call
WORTH_A_SHARE = 50_000  # cycles in one step, for each thread that takes part in it
WORTH_A_TASK = 240_000  # cycles in one step, for each task that a thread gets of a kernel
MOST_TASKS = 8
MOST_ROWS = 1 << 17
MOST_KEPT = 32  # compiled programs

_SCRATCH, _FAULT, _INPUTS = SLOTS.index("scratch"), SLOTS.index("fault"), len(SLOTS)
_kept: OrderedDict[Any, tuple[Module, Library]] = OrderedDict()
_compiling = threading.Lock()


def _compiled(program: Program, memory: NativeMemory) -> tuple[Module, Library]:
    """Constants are data, not code, so a sweep over λ or the learning rate compiles once."""
    key = str(program), memory.target
    with _compiling:
        if key not in _kept:
            module = write_module(program, memory.layout, memory.target)
            _kept[key] = module._replace(text=""), Library(module.text, memory.target)
            if len(_kept) > MOST_KEPT:
                _kept.popitem(last=False)
        _kept.move_to_end(key)
        return _kept[key]


def _array(shape: tuple[int, ...], dtype: Any) -> Array:
    block = blocks.new_block(math.prod(shape) * np.dtype(dtype).itemsize)
    return np.ndarray(shape, dtype, block.data)


class NativeMachine:
    """Runs a program as machine code."""

    backend = "native"

    def __init__(self, program: Program, memory: NativeMemory, size: int) -> None:
        self.memory, self.size = memory, size
        with_screen = screened(program)
        self._screens = with_screen is not None
        program = with_screen or program
        self._module, self._library = module, _ = _compiled(program, memory)
        self._changes_state = bool(program.updates)
        self._row_bytes = [x.nbytes // size for x in program.inputs]
        output_bytes = sum(x.nbytes for x in program.outputs)
        limits = (
            CYCLES_PER_CALL // module.cycles,
            CHUNK_BYTES // (output_bytes + 1),
            MOST_ROWS // size,
        )
        self.most_steps = max(1, min(limits))

        self._constants = blocks.new_block(module.constant_bytes + OVERHANG)
        values = [node.value for node in program.constants]
        for op, value in [*zip(module.constants, values, strict=True), *module.tables]:
            window(self._constants, op, value.shape)[...] = value
        self._outputs = [_array((self.most_steps, *x.shape), x.dtype) for x in program.outputs]
        self._order = _array(((self.most_steps + 1) * size + LOOK_AHEAD,), np.int64)
        self._rows_in_turn = 0  # how much of the order is 0, 1, 2, ...
        self._scratches = [blocks.new_block(module.scratch_bytes + OVERHANG)]
        places = memory.block, self._scratches[0], self._constants, self._order
        addresses = [array.ctypes.data for array in places]
        addresses += [0] * (_INPUTS - len(places) + len(self._row_bytes))
        self._frame = np.array(addresses + [x.ctypes.data for x in self._outputs], np.int64)
        self._frame_address = self._frame.ctypes.data
        self._race = Race()

    def _frame_for(self, thread: int) -> Array:
        # Threads that share a step share its scratch. Those that take whole steps need one each.
        frame = self._frame.copy()
        if not self._changes_state:
            if thread == len(self._scratches):
                self._scratches.append(blocks.new_block(len(self._scratches[0])))
            frame[_SCRATCH] = self._scratches[thread].ctypes.data
        return frame

    def run(self, rows: Rows, order: Order, start: int, steps: int) -> list[Array] | None:
        stop = start + steps * self.size
        if not 0 <= start < stop <= (rows.count if order is None else len(order)):
            raise ValueError(f"Cannot take {steps} steps from row {start} of {rows.count}.")
        if rows.addresses is None:
            return self._run_on_copies(rows, order, start, steps)
        if not self._screens:
            rows.search()
        self.aim(rows, range(start, stop) if order is None else order[start:stop])
        if (threads := self.threads(steps)) == 1:
            self.advance(0, steps)
        else:
            as_team, began = self._race.wants_team(steps, threads), time.perf_counter()
            if as_team:
                self._advance_as_team(steps, threads)
            else:
                self.advance(0, steps)
            self._race.record(as_team, steps, time.perf_counter() - began)
        outputs = self.outputs(steps)
        if outputs and self._screens:
            *outputs, screen = outputs
            if not np.isfinite(screen).all():
                rows.search()  # if it finds nothing, the weights are the cause
        return outputs

    def threads(self, steps: int) -> int:
        """How many a call of so many steps can keep busy."""
        threads = self._module.shared_cycles * steps // WORTH_A_THREAD
        if self._changes_state:
            threads = min(threads, self._module.shared_cycles // WORTH_A_SHARE)
        return min(threads, available_threads()) if threads > 1 else 1

    def aim(self, rows: Rows, picked: Array | range) -> None:
        """Say which rows the coming steps will take."""
        addresses, count = rows.addresses, len(picked)
        if addresses is None or count > self.most_steps * self.size:
            raise ValueError(f"Cannot read these {count} rows in one call.")
        if isinstance(picked, range):
            addresses = [a + picked[0] * n for a, n in zip(addresses, self._row_bytes, strict=True)]
            if self._rows_in_turn < count:
                self._order[:count], self._rows_in_turn = np.arange(count), count
        else:
            self._order[:count], self._rows_in_turn = picked, 0
        self._frame[_FAULT : _INPUTS + len(addresses)] = [0, *addresses]
        self.memory.is_ahead = self._changes_state

    def advance(self, first: int, stop: int) -> None:
        """Take some of those steps."""
        self._library.run(self._frame_address, first, stop)

    def outputs(self, steps: int) -> list[Array] | None:
        """What the steps gave, or None if they went wrong."""
        if self._frame[_FAULT]:
            return None
        if self._changes_state and not self._library.is_finite(self._frame_address, steps):
            return None
        return [output[:steps] for output in self._outputs]

    def _advance_as_team(self, steps: int, threads: int) -> None:
        # New frames each time, since a follower from the last call may only now be waking.
        frames = [self._frame, *map(self._frame_for, range(1, threads))]
        # Smaller tasks even out cores of unequal speed, but each one costs a hand-over.
        each = self._module.shared_cycles // WORTH_A_TASK if self._changes_state else MOST_TASKS
        tasks = threads * max(1, min(each, MOST_TASKS))
        with team(frames, tasks, self._library.follow):
            self.advance(0, steps)
        self._frame[_FAULT] = any(frame[_FAULT] for frame in frames)

    def _run_on_copies(
        self, rows: Rows, order: Order, start: int, steps: int
    ) -> list[Array] | None:
        """For a large strided array: copy a few batches at a time, never all of it."""
        at_a_time = max(1, CHUNK_BYTES // (self.size * sum(self._row_bytes)))
        parts = []
        for done in range(0, steps, at_a_time):
            first, now = start + done * self.size, min(at_a_time, steps - done)
            outputs = self.run(Rows(rows.take(order, first, first + now * self.size)), None, 0, now)
            if outputs is None:
                return None
            parts.append([output.copy() for output in outputs])
        return [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]
