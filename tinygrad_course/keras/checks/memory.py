"""Refusing an array that cannot fit, before the system ends the program for it."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from typing import Any

_SMALL = 1 << 26  # always worth trying, so that everyday sizes cost no question to the system


def check_memory(what: str, nbytes: int) -> None:
    """Raise MemoryError if `what` needs more bytes than this computer has."""
    if nbytes > _SMALL and nbytes > (limit := memory_limit()):
        raise MemoryError(
            f"{what} would need {nbytes / 1e9:,.1f} GB of memory, but this computer has "
            f"{limit / 1e9:,.1f} GB.\nUse fewer units, a smaller batch_size or fewer rows."
        )


@functools.cache
def memory_limit() -> float:
    """The computer's memory in bytes, or its container's share if that is less."""
    if not hasattr(os, "sysconf"):
        return float("inf")  # Windows promises no memory that it lacks: NumPy's own error is prompt
    limit = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    try:
        with open("/sys/fs/cgroup/memory.max", encoding="ascii") as file:
            return min(limit, int(file.read()))
    except (OSError, ValueError):  # not in a container, or in one without a limit
        return limit


def check_batch_fits(model: Any, arrays: Sequence[Any], batch_size: int) -> None:
    """Refuse a batch whose rows, with each layer's z, a and delta, could not be held at once."""
    size = min(batch_size, len(arrays[0]))
    if size > 256:  # a smaller one takes less than the weights, which have been checked
        numbers = 3 * sum(getattr(layer, "units", 0) for layer in model.sublayers())
        row_bytes = sum(array[:1].nbytes for array in arrays) + numbers * model.dtype.itemsize
        check_memory(f"A batch of {size:,} rows (try a smaller batch_size)", size * row_bytes)
