"""A follower is used again while it lingers, and then leaves."""

import threading
import time
from queue import SimpleQueue

import pytest

pytest.importorskip("llvmlite")

from tinygrad_course.compiler.native import workers


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_one_thread_does_jobs_in_a_row_and_then_leaves(monkeypatch):
    wait_until(lambda: not workers._inboxes)  # other tests may have left some
    monkeypatch.setattr(workers, "LINGER", 1)
    threads, may_end = SimpleQueue(), threading.Event()

    def job():
        threads.put(threading.get_native_id())
        may_end.wait(30)

    workers.offer(1, job)
    first = threads.get(timeout=30)
    workers.offer(1, job)  # the first job has not ended yet
    may_end.set()
    assert threads.get(timeout=30) == first != threading.get_native_id()
    wait_until(lambda: not workers._inboxes)
