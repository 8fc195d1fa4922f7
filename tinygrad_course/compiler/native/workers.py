"""Threads that stay for a moment after a job, since waking one is quicker than starting one."""

from __future__ import annotations

import _thread
import os
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

Job = Callable[[], None]

LINGER = 0.05  # seconds

_idle: list[SimpleQueue[Job]] = []  # the inbox of each thread that is waiting
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def start(job: Job) -> None:
    """Offer a job to another thread. It may wake late or never, and nothing here waits for it."""
    try:
        _idle.pop().put(job)
    except IndexError:
        inbox: SimpleQueue[Job] = SimpleQueue()
        inbox.put(job)
        _thread.start_new_thread(_work, (inbox,))


def _work(inbox: SimpleQueue[Job]) -> None:
    with suppress(Empty):
        while True:
            inbox.get(timeout=LINGER)()
            _idle.append(inbox)
    with suppress(ValueError):  # it has been picked at the last moment
        _idle.remove(inbox)
