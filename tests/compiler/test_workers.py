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
    wait_until(lambda: not workers._idle)  # other tests may have left some
    threads = SimpleQueue()
    for linger in (30, 30, 0.2):
        monkeypatch.setattr(workers, "LINGER", linger)
        workers.start(lambda: threads.put(threading.get_native_id()))
        wait_until(lambda: workers._idle)
    (only,) = {threads.get(timeout=30) for _ in range(3)}
    assert only != threading.get_native_id()
    wait_until(lambda: not workers._idle)
