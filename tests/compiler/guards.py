"""Memory with an unreadable page on each side, so that a stray access kills the test run."""

import ctypes
import itertools
import mmap

import numpy as np

_turns = itertools.count()


def guarded_block(nbytes):
    """Bytes that touch the page after them, or, every other time, the page before them."""
    page = mmap.PAGESIZE
    inside = -(-max(nbytes, 1) // page) * page
    raw = np.frombuffer(mmap.mmap(-1, inside + 2 * page), np.uint8)
    for start in (0, page + inside):
        address = ctypes.c_void_p(raw.ctypes.data + start)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    start = page if next(_turns) % 2 else page + inside - nbytes
    return raw[start : start + nbytes]


def guarded(array):
    copy = guarded_block(array.nbytes).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
