"""Threads that stay for a moment after a job, since waking one is quicker than starting one."""

from __future__ import annotations

import _thread
import os
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

Job = Callable[[], None]

LINGER = 0.05  # seconds

_inboxes: dict[int, SimpleQueue[Job]] = {}  # of the threads that are still there
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_inboxes.clear)


def offer(number: int, job: Job) -> None:
    """Give a job to the thread of this number. It may wake late or never: nothing waits for it.

    It may still be leaving its last job. Were we to wake another thread instead, that one would
    find the spare core taken, and be put on ours.
    """
    inbox = _inboxes.get(number)
    if inbox is None:
        inbox = SimpleQueue()
        _thread.start_new_thread(_work, (number, inbox))
    inbox.put(job)


def _work(number: int, inbox: SimpleQueue[Job]) -> None:
    _inboxes[number] = inbox
    with suppress(Empty):
        while True:
            inbox.get(timeout=LINGER)()
    _inboxes.pop(number, None)
