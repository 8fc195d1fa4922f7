"""Run many short passes over the data in one go, although each ends with a smaller batch.

Before, for 400 rows in batches of 32, Python's bookkeeping comes twice in each pass:

    snapshot, 12 steps of 32, check;  snapshot, 1 step of 16, check;  snapshot, 12 steps ...

After, each machine is told all of its rows at the start, and the two only take turns:

    snapshot, 12 steps of 32, 1 step of 16, 12 steps of 32, 1 step of 16, ..., check
"""

from __future__ import annotations

from tinygrad_course.compiler.backend import Array, Machine, Order, Rows
from tinygrad_course.compiler.native.layout import parts
from tinygrad_course.compiler.native.machine import NativeMachine


class Relay:
    """A machine whose order is several passes, end to end. It gives the outputs of both others."""

    backend = "native"

    def __init__(self, full: NativeMachine, short: NativeMachine, batches: int) -> None:
        self.full, self.short, self.memory = full, short, full.memory
        self.batches = batches  # the full ones in a pass
        self.most_steps = min(full.most_steps // batches, short.most_steps) * (batches + 1)

    @staticmethod
    def of(full: Machine, short: Machine | None, rows: Rows, batches: int) -> Relay | None:
        """A relay of the two, if they share their states and a pass is too short for a team."""
        if not (isinstance(full, NativeMachine) and isinstance(short, NativeMachine)):
            return None
        fits = full.memory is short.memory and rows.addresses and full.threads(batches) == 1
        return Relay(full, short, batches) if fits else None

    def run(self, rows: Rows, order: Order, start: int, steps: int) -> list[Array] | None:
        assert order is not None
        full, short, batches = self.full, self.short, self.batches
        passes = order[start:].reshape(-1, rows.count)
        full.aim(rows, passes[:, : -short.size].ravel())
        short.aim(rows, passes[:, -short.size :].ravel())
        short_steps = steps // (batches + 1)
        full_steps = steps - short_steps
        for turn in range(parts(full_steps, batches)):
            full.advance(turn * batches, min((turn + 1) * batches, full_steps))
            if turn < short_steps:
                short.advance(turn, turn + 1)
        first, last = full.outputs(full_steps), short.outputs(len(passes))
        return None if first is None or last is None else first + last
