"""Make many passes over a few rows in one call of a machine.

An epoch of a small network on 200 rows takes a few microseconds, and the Python round it takes
ten times that. So the orders of many passes are laid end to end, as if they were one long pass.
"""

from __future__ import annotations

from tinygrad_course.compiler.backend import Array, Machine, Rows
from tinygrad_course.compiler.stepper import Chunk, Stepper


class Passes:
    """Passes over these rows, on the machines that the stepper has made so far."""

    def __init__(self, stepper: Stepper, rows: Rows, batch_size: int) -> None:
        self.stepper, self.rows = stepper, rows
        size = min(batch_size, rows.count)
        self.batches, rest = divmod(rows.count, size)
        self.sizes = [size, rest] if rest else [size]
        self.steps = self.batches + bool(rest)  # in one pass
        self.machine = self._machine()
        self.most = 0 if self.machine is None else self.machine.most_steps // self.steps

    def _machine(self) -> Machine | None:
        full, *short = [self.stepper.machine_for(self.rows, size) for size in self.sizes]
        if full is None or not short:
            return full
        if full.backend != "native":
            return None
        from tinygrad_course.compiler.native import Relay

        return Relay.of(full, short[0], self.rows, self.batches)

    def run(self, order: Array) -> list[Chunk] | None:
        """For each size of batch, the outputs, with a row for each of up to `most` passes.

        None means that a step went wrong, and that nothing was changed: `Stepper.run` will find it.
        """
        assert self.machine is not None
        passes = len(order) // self.rows.count
        outputs = self.stepper.attempt(self.machine, self.rows, order, 0, passes * self.steps)
        if outputs is None:
            return None
        outputs = [output.reshape(passes, -1) for output in outputs]
        each = len(outputs) // len(self.sizes)
        return [(size, outputs[i * each : (i + 1) * each]) for i, size in enumerate(self.sizes)]
