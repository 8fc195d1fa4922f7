"""Share a kernel between cores, without ever waiting for a thread that has not started.

The leader posts a job, cut into tasks. Each thread claims its own task first, which keeps the same
data in the same cache from step to step, and then any that is still unclaimed. On a busy machine
the leader simply does them all. Tasks write to separate entries, so who does one changes no result.
"""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tinygrad_course.compiler.native import workers
from tinygrad_course.compiler.native.frame import SLOTS, KernelCode
from tinygrad_course.compiler.native.ir import INT64, Code, Index, Value

# The board that the threads watch. Each task then has a claimed and a finished number of its own.
JOB, KERNEL, STEP, UNITS, TASKS, GIVE_WAY = range(6)
SPACING = 16  # entries between two tasks' numbers: they must not share a cache line
DISMISSED = -1
PATIENCE = 20_000  # looks at the board before a waiting thread offers its core to others
MOST_THREADS = 8


def available_threads() -> int:
    """The cores that we may use. Process pools say so in OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores or 1, MOST_THREADS, int(limit) if limit.isdigit() else MOST_THREADS))


@functools.cache
def _give_way() -> int:
    """The address of the system's function that lets another thread run."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@contextmanager
def team(frames: Sequence[Any], tasks: int, follow: Callable[[int], None]) -> Iterator[None]:
    """For the length of a block, have a thread run `follow` on each frame after the first."""
    board = np.zeros(SPACING * (tasks + 1), np.int64)
    board[TASKS], board[GIVE_WAY] = tasks, _give_way()

    def follower(frame: Any, board: Any) -> None:  # the arguments keep both alive while it runs
        follow(frame.ctypes.data)

    try:
        for number, frame in enumerate(frames):
            frame[SLOTS.index("team")] = board.ctypes.data
            frame[SLOTS.index("first task")] = number * tasks // len(frames)
            if number:
                workers.offer(number, functools.partial(follower, frame, board))
        yield
    finally:
        board[JOB] = DISMISSED
        frames[0][SLOTS.index("team")] = 0


class _Board:
    def __init__(self, code: KernelCode) -> None:
        self.code, self.start = code, code.pointer("team")

    def at(self, position: Index) -> str:
        return self.code.offset(self.start, position, INT64)

    def read(self, position: Index) -> Value:
        text = f"load atomic i64, ptr {self.at(position)} acquire, align 8"
        return self.code.value(text, INT64, pure=False)

    def write(self, position: Index, value: Value) -> None:
        self.code.lines.append(f"store atomic {value}, ptr {self.at(position)} release, align 8")

    def wait(self, position: Index, is_still: Callable[[Value], Value]) -> Value:
        def look(count: Value, _: Value) -> tuple[Value, list[Value]]:
            with self.code.when(count > PATIENCE):
                _call(self.code, self.read(GIVE_WAY))
            seen = self.read(position)
            return is_still(seen), [count + 1, seen]

        return self.code.repeat(look, [self.code.constant(0)] * 2)[1]

    def work(self, job: Value) -> None:
        """Do every task of this job that can be claimed."""
        code, tasks = self.code, self.read(TASKS)
        first = code.load(code.slot("first task"), INT64)

        def try_one(turn: Value) -> None:
            task = (first + turn) % tasks
            claim = (task + 1) * SPACING
            with code.when(self.read(claim) < job):
                text = f"atomicrmw max ptr {self.at(claim)}, {job} acq_rel"
                # Whoever raises the number has the task. The job cannot change until it is done.
                with code.when(code.value(text, INT64, pure=False) < job):
                    units = self.read(UNITS)
                    start, stop = units * task // tasks, units * (task + 1) // tasks
                    with code.when(start < stop):
                        _call(code, self.read(KERNEL), "ptr %frame", self.read(STEP), start, stop)
                    self.write(claim + 1, job)

        code.loop(0, tasks, try_one)


def _call(code: Code, address: Value, *arguments: object) -> None:
    function = code.name(f"inttoptr {address} to ptr")
    code.lines.append(f"call void {function}({', '.join(map(str, arguments))})")


def write_share(declarations: set[str]) -> str:
    """`share(frame, kernel, step, units)` returns when all of the kernel's units are done."""
    header = "internal void @share(ptr %frame, ptr %kernel, i64 %step, i64 %units)"
    code = KernelCode("share", declarations, 1, header)
    board, units = _Board(code), Value(code, "%units", INT64)
    kernel = code.value("ptrtoint ptr %kernel to i64", INT64)
    alone = code.load(code.slot("team"), INT64).equals(0)
    with code.when(alone):
        _call(code, kernel, "ptr %frame", code.step, "i64 0", units)
    with code.when(~alone):
        job = board.read(JOB) + 1
        for position, value in ((KERNEL, kernel), (STEP, code.step), (UNITS, units), (JOB, job)):
            board.write(position, value)
        board.work(job)

        def wait_for(task: Value) -> None:
            board.wait((task + 1) * SPACING + 1, lambda finished: finished < job)

        code.loop(0, board.read(TASKS), wait_for)
    return code.text()


def write_following(code: KernelCode) -> None:
    """Work on each job that is posted, until dismissed."""
    board = _Board(code)

    def next_job(last: Value) -> tuple[Value, list[Value]]:
        job = board.wait(JOB, last.equals)
        board.work(job)
        return job.differs(DISMISSED), [job]

    code.repeat(next_job, [code.constant(0)])
