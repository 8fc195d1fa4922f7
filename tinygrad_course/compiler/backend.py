"""What a back end must provide, and the simplest one: plain eager calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tinygrad_course.autodiff import Tensor, Variable, as_tensor
from tinygrad_course.autodiff.tensor import wrap
from tinygrad_course.compiler.program import Program
from tinygrad_course.compiler.tracing import Step

Array = NDArray[Any]
Order = Array | None  # which row comes at each position; None for their own order

CHUNK_BYTES = 1 << 22  # the most data that a back end copies at a time


class Unsupported(ValueError):
    """This back end cannot run that program. The message says why."""


def signature(arrays: Sequence[Array]) -> tuple[Any, ...]:
    """What a compiled step takes for granted about its data, the batch size aside."""
    return tuple([(array.shape[1:], array.dtype) for array in arrays])


class Rows:
    """Arrays with one row per example. A batch is the same rows of each.

    Arrays that may hold NaN or infinity come with `search`, which raises an error if they do. It
    takes a pass over them, so it is left out for as long as each batch proves finite.
    """

    def __init__(self, arrays: Sequence[Array], search: Callable[[], object] | None = None) -> None:
        # A DataFrame's values lie column by column. If they are few, one copy beats one per epoch.
        self.arrays = [
            np.asarray(a, order="C") if a.nbytes < 8 * CHUNK_BYTES else a for a in arrays
        ]
        self.count = len(arrays[0])
        self.signature = signature(arrays)
        self._search = search

    def search(self) -> None:
        """Make the search, unless it has been made."""
        if self._search is not None:
            self._search()
            self._search = None

    def take(self, order: Order, start: int, stop: int) -> list[Array]:
        """A copy of the rows at these positions."""
        taken = self._copy(order, start, stop)
        if self._search and not all(np.isfinite(array).all() for array in taken):
            self.search()
        return taken

    def _copy(self, order: Order, start: int, stop: int) -> list[Array]:
        if order is None:
            return [np.array(array[start:stop], order="C") for array in self.arrays]
        rows = order[start:stop]
        # `take` is the quicker, but would first copy the whole of a strided array.
        return [
            array.take(rows, 0) if array.flags.c_contiguous else np.ascontiguousarray(array[rows])
            for array in self.arrays
        ]

    def batch(self, order: Order, start: int, size: int) -> list[Tensor]:
        return [wrap(array) for array in self.take(order, start, start + size)]

    @cached_property
    def addresses(self) -> list[int] | None:
        """Where each array starts, if machine code can read them all in place."""
        if all(array.flags.c_contiguous and array.flags.aligned for array in self.arrays):
            return [array.ctypes.data for array in self.arrays]
        return None


class Memory:
    """Where a back end keeps its states. Here, that is in the Variables themselves."""

    def __init__(self, variables: list[Variable], changing: Sequence[Variable] = ()) -> None:
        self.variables = variables
        self.changing = changing  # only these are ever put back: another thread may own the rest

    def load(self) -> bool:
        """Take up values assigned to the Variables. True if the step's own work was replaced."""
        return False

    def store(self) -> None:
        """Bring the Variables up to date."""

    def save(self) -> Any:
        """A snapshot for `restore`. Only the latest two need to stay valid."""
        return [variable._value for variable in self.changing]

    def restore(self, snapshot: Any) -> None:
        for variable, value in zip(self.changing, snapshot, strict=True):
            variable._value = value


class Machine(Protocol):
    """A step, ready to run on batches of one size."""

    backend: str
    most_steps: int  # per call of `run`: few enough for Ctrl-C and the progress bar to be prompt

    @property
    def memory(self) -> Memory: ...

    def run(self, rows: Rows, order: Order, start: int, steps: int) -> list[Array] | None:
        """Run on consecutive batches, and give each output with one row per step.

        None means that an index was out of range, or that a step which changes states left one of
        them, or its first output, not finite. The memory must then be restored.
        """


class Eager:
    """Calls the step itself. What this does is the definition of right."""

    backend = "eager"
    most_steps = 1

    def __init__(self, step: Step, size: int, memory: Memory) -> None:
        self.step, self.size, self.memory = step, size, memory

    def run(self, rows: Rows, order: Order, start: int, steps: int) -> list[Array]:
        return as_one_step(self.step(*rows.batch(order, start, self.size)))


def as_one_step(results: Sequence[Any]) -> list[Array]:
    return [as_tensor(result)._value[None] for result in results]


def steps_per_call(program: Program, fixed_cost: float) -> int:
    """About 20 ms of steps, given a back end's cost in nanoseconds for starting an operation."""
    nanoseconds = program.multiplications / 50
    nanoseconds += sum(fixed_cost + node.size / 20 for node in program.nodes)
    output_bytes = sum(node.nbytes for node in program.outputs)
    return max(1, min(int(2e7 / (nanoseconds + 1)), CHUNK_BYTES // (output_bytes + 1)))
