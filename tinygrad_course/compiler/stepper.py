"""Run a step over batches on the fastest back end that gives what eager calls would give."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from tinygrad_course.autodiff import Tensor, Variable
from tinygrad_course.autodiff.mode import mode
from tinygrad_course.compiler.backend import (
    Array,
    Eager,
    Machine,
    Memory,
    Order,
    Rows,
    Unsupported,
    as_one_step,
    signature,
)
from tinygrad_course.compiler.numpy_backend import NumpyMachine
from tinygrad_course.compiler.tracing import Step, Trace
from tinygrad_course.compiler.user_code import Fingerprint

OLDEST_LLVMLITE = 0, 45
MOST_MACHINES = 40  # one per batch size: enough for every remainder of the usual batch

Chunk = tuple[int, list[Array]]  # the size of some batches, and their outputs

_is_trainable = operator.attrgetter("requires_grad")


class NotFinite(ArithmeticError):
    """A step made its first output, or a Variable, NaN or infinite. It has been undone."""


class _BadOutput(NotFinite):
    """It was the output, so the fault lies with the weights that the step began from."""


class _Done(NamedTuple):
    """Steps that went well, with what it takes to run them again."""

    machine: Machine
    snapshot: Any
    rows: Rows
    order: Order
    start: int
    steps: int


class Stepper:
    """Runs `step(*batch)`, which returns a list of Tensors and may assign to Variables.

    Args:
        step: The function.
        found: The Variables and the users' code that it can reach.
        wanted: "eager", "numpy", "native" (or an error), or "auto".
        trains: Whether to stop, with `NotFinite`, when the numbers do not stay finite.

    A back end may keep the Variables' values to itself between calls of `run`. Call `store` before
    anything else looks at them.
    """

    def __init__(self, step: Step, found: Fingerprint, wanted: str, trains: bool) -> None:
        self.step, self.wanted, self.trains = step, wanted, trains
        self.user_code = found.user_code
        self.variables = found.variables
        self.obstacle: str | None = None  # why the step must run eagerly
        self.backend = wanted if wanted != "auto" else "native" if has_llvm() else "numpy"
        self.replays = 0  # steps that a back end could not vouch for, and eager calls made
        self._eager_memory = Memory(self.variables, self.variables if trains else [])
        self._memory = self._eager_memory
        self._last: _Done | None = None
        self._forget()

    def _forget(self) -> None:
        self._machines: dict[Any, Machine] = {}
        self._memories: dict[Any, Any] = {}
        self._trainable = list(map(_is_trainable, self.variables))
        self._fingerprint = Fingerprint(self.user_code).values if self.user_code else []

    def refresh(self) -> None:
        """Trace again if anything that the trace took for fixed has been changed since."""
        if self._trainable != list(map(_is_trainable, self.variables)) or (
            self.user_code
            and not self.obstacle
            and Fingerprint(self.user_code).values != self._fingerprint
        ):
            self.store()
            self._forget()

    def store(self) -> None:
        self._memory.store()

    def release(self) -> None:
        """Store, and let go of the data."""
        self._last = None
        self._memory.store()

    def run(
        self, rows: Rows, order: Order, start: int, stop: int, batch_size: int, light: bool = False
    ) -> Iterator[Chunk]:
        """Step through the positions from `start` to `stop`, a chunk of batches at a time.

        Each chunk gives the size of its batches, and the outputs with a row per step. Those are
        valid until the next chunk. `light` says that so little work is not worth machine code.
        """
        cautious_until = 0
        while start < stop:
            size = min(batch_size, stop - start)
            key = size, rows.signature, light and self.wanted == "auto"
            machine = self._machines.get(key)
            if machine is None:
                machine, outputs = self._prepare(key, rows, order, start)
                if outputs is not None:
                    start += size
                    yield size, outputs
                    continue
            steps = 1 if start < cautious_until else min((stop - start) // size, machine.most_steps)
            outputs = self.attempt(machine, rows, order, start, steps)
            if outputs is None and steps > 1:
                cautious_until = start + steps * size  # find the step that failed
                continue
            if outputs is None:
                # The referee: it raises the real error, or shows that the step was fine after all.
                self.replays += 1
                eager = Eager(self.step, size, self._eager_memory)
                outputs = self.attempt(eager, rows, order, start, 1)
                assert outputs is not None
            start += steps * size
            yield size, outputs

    def machine_for(self, rows: Rows, size: int) -> Machine | None:
        """The machine that `run` has made for batches of this size, if it has met any."""
        return self._machines.get((size, rows.signature, False))

    def shortcut(self, batch: Sequence[Array]) -> Sequence[Array] | None:
        """The outputs for one light batch, if one like it has been run and no state changes.

        For a single row, the bookkeeping of `run` would take longer than the arithmetic.
        """
        machine = self._machines.get((len(batch[0]), signature(batch), self.wanted == "auto"))
        if isinstance(machine, NumpyMachine) and not machine.changed:
            return machine.run_once(batch)
        return None

    def attempt(
        self, machine: Machine, rows: Rows, order: Order, start: int, steps: int
    ) -> list[Array] | None:
        """The outputs of some steps; or None, with nothing changed, if one of them went wrong."""
        memory = self._use(machine.memory)
        if isinstance(machine, Eager):
            with self._all_or_nothing() as snapshot:
                results = machine.run(rows, order, start, steps)
                self._check(results, snapshot)
            self._remember(_Done(machine, snapshot, rows, order, start, steps))
            return results
        snapshot = memory.save()
        try:
            if (outputs := machine.run(rows, order, start, steps)) is not None:
                self._remember(_Done(machine, snapshot, rows, order, start, steps))
                return outputs
        except BaseException:
            memory.restore(snapshot)
            raise
        memory.restore(snapshot)
        return None

    def _remember(self, done: _Done) -> None:
        if self.trains:
            self._last = done

    def take_back(self, order: Array) -> None:
        """Undo the latest call of a machine, if it was given this very order."""
        if self._last is not None and self._last.order is order:
            self._last.machine.memory.restore(self._last.snapshot)

    def _use(self, memory: Memory) -> Memory:
        if memory is not self._memory:
            self._memory.store()
            self._memory = memory
        if memory.load():
            self._last = None
        return memory

    @contextmanager
    def _all_or_nothing(self) -> Iterator[Any]:
        """Round an eager step: if it is cut short, the Variables get back their old values."""
        before, mode_before = self._eager_memory.save(), dict(vars(mode))
        try:
            with np.errstate(all="ignore"):
                yield before
        except BaseException as error:
            self._eager_memory.restore(before)
            vars(mode).clear()  # Ctrl-C can strike on the way out of a block such as no_grad
            vars(mode).update(mode_before)
            if isinstance(error, _BadOutput):
                self._undo_last_step()
            raise

    def _check(self, outputs: list[Array], before: list[Any]) -> None:
        if self.trains and not np.isfinite(outputs[0]).all():
            raise _BadOutput
        if self.trains and any(map(_spoilt, self.variables, before)):
            raise NotFinite

    def _undo_last_step(self) -> None:
        """Weights that give no finite loss are of no use, however finite they are themselves."""
        if self._last is not None:
            machine, snapshot, rows, order, start, steps = self._last
            self._memory = machine.memory
            machine.memory.restore(snapshot)
            if steps > 1:
                machine.run(rows, order, start, steps - 1)
            self.release()

    def _prepare(
        self, key: Any, rows: Rows, order: Order, start: int
    ) -> tuple[Machine, list[Array] | None]:
        """Make the machine for one kind of batch. If a step was taken on the way, its outputs too.

        Code with side effects must be called exactly once per batch, so its trace counts as a step.
        """
        size, _, light = key
        if len(self._machines) > MOST_MACHINES:
            self._machines.clear()
        self._use(self._eager_memory)
        machine: Machine = Eager(self.step, size, self._eager_memory)
        outputs = None
        if self.wanted != "eager" and not self.obstacle:
            batch = rows.batch(order, start, size)
            with self._all_or_nothing() as before:
                trace = Trace(self.step, batch)
                outputs = as_one_step(trace.results)
                self._check(outputs, before)
                self.obstacle = trace.obstacle or self._side_effects()
                if not self.obstacle:
                    trace.undo()
                    self.obstacle = self._second_opinion(trace, batch)
                    outputs = None
                if self.obstacle and self.wanted == "native":
                    raise _not_native(self.obstacle)
            if outputs is not None:
                self._last = _Done(machine, before, rows, order, start, 1)
            elif not self.obstacle:
                machine = self._compile(trace, size, light)
        elif self.obstacle and self.wanted == "native":
            raise _not_native(self.obstacle)
        self._machines[key] = machine
        if not light:
            self.backend = machine.backend
        return machine, outputs

    def _side_effects(self) -> str | None:
        if not self.user_code:
            return None
        after = Fingerprint(self.user_code)
        if after.values != self._fingerprint:
            return after.unknown or "it changes a Python value, such as a counter, at each call"
        return after.unknown

    def _second_opinion(self, first: Trace, batch: list[Tensor]) -> str | None:
        """Catch what no fingerprint shows: the same call must give the same program again."""
        if not self.user_code:
            return None
        second = Trace(self.step, batch)
        second.undo()
        return None if second.program.same_as(first.program) else "it differs from call to call"

    def _compile(self, trace: Trace, size: int, light: bool) -> Machine:
        variables = list(trace.before)
        changed = [state in trace.program.updates for state in trace.program.states]
        if self.wanted != "numpy" and not light:
            try:
                if not has_llvm():
                    raise Unsupported("it needs a recent llvmlite (pip install -U llvmlite)")
                from tinygrad_course.compiler.native import NativeMachine, NativeMemory

                key = *map(id, variables), *changed
                memory = self._memories.get(key) or NativeMemory(trace.program, variables)
                self._memories[key] = memory
                return NativeMachine(trace.program, memory, size)
            except Unsupported as why:
                if self.wanted == "native":
                    raise _not_native(str(why)) from None
        changing = list(itertools.compress(variables, changed))
        return NumpyMachine(trace.program, Memory(variables, changing), size)


@functools.cache
def has_llvm() -> bool:
    """Whether llvmlite is installed, and new enough: numba often brings an older one with it."""
    try:
        import llvmlite
    except ImportError:
        return False
    return tuple(map(int, llvmlite.__version__.split(".")[:2])) >= OLDEST_LLVMLITE


def _not_native(reason: str) -> Unsupported:
    return Unsupported(
        f"jit_compile=True, but the step cannot run as machine code: {reason}.\n"
        'With jit_compile="auto" it runs in the fastest way that gives the right result.'
    )


def _spoilt(variable: Variable, before: Any) -> bool:
    now = variable._value
    return now is not before and not np.isfinite(now).all() and bool(np.isfinite(before).all())
