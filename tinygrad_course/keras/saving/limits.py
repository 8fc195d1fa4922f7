"""How much a file may ask for. A model file can come from anyone, and it is small to send."""

from __future__ import annotations

import json
from typing import Any

FILE_BYTES = 2**31  # a whole file, and each part of it once unpacked
TEXT_BYTES = 2**24  # the description of a model
NESTING = 100  # levels of JSON or of HDF5 groups; a model inside a model takes three or four
ENTRIES = 100_000  # arrays and groups in an HDF5 file; and connections between layers
CALLS = 10_000  # layer calls, counting those of an inner model again at each use of it
NUMBERS = 2**26  # that all of those calls compute, for a batch of three examples
EXPANSION = 100  # how many times larger a zipped part may be than it was packed


class FileError(ValueError):
    """Why a model cannot be saved or loaded. The caller adds the file's name."""


def check(what: str, found: int, limit: int) -> None:
    """Refuse `found` of `what` if that is over the limit.

    >>> check("layer calls", 20_000, CALLS)  # doctest: +IGNORE_EXCEPTION_DETAIL
    Traceback (most recent call last):
    FileError: It has 20,000 layer calls, over the limit of 10,000.
    """
    if found > limit:
        raise FileError(f"It has {found:,} {what}, over the limit of {limit:,}.")


def parse_json(text: str | bytes) -> Any:
    """The value in `text`, if it is small and shallow enough to walk by recursion."""
    check("bytes of description", len(text), TEXT_BYTES)
    try:
        value = json.loads(text)
    except RecursionError:
        raise FileError(f"Its description is nested over the limit of {NESTING} levels.") from None
    level, depth = [value], 0
    while level := [each for each in level if isinstance(each, (dict, list))]:
        depth += 1
        check("levels of nesting", depth, NESTING)
        level = [x for each in level for x in (each.values() if isinstance(each, dict) else each)]
    return value
