"""Reaching the values inside nested lists, tuples and dicts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_NESTS = (list, tuple, dict)


def find(kind: type[T], nest: Any) -> list[T]:
    """Every value of one class in `nest`, in order.

    >>> find(int, [1, "a", {"b": (2, 3)}])
    [1, 2, 3]
    """
    if isinstance(nest, kind):
        return [nest]
    found: list[T] = []
    if isinstance(nest, _NESTS):
        for item in nest.values() if isinstance(nest, dict) else nest:
            if isinstance(item, kind):
                found.append(item)
            elif isinstance(item, _NESTS) and item:
                found += find(kind, item)
    return found


def replace(kind: type[T], function: Callable[[T], Any], nest: Any) -> Any:
    """A copy of `nest` with `function` applied to every value of one class.

    >>> replace(int, str, [1, {"b": (2, None)}])
    ['1', {'b': ('2', None)}]
    """
    if isinstance(nest, kind):
        return function(nest)
    if type(nest) in (list, tuple):
        return type(nest)([replace(kind, function, item) for item in nest])
    if isinstance(nest, dict):
        return {key: replace(kind, function, item) for key, item in nest.items()}
    return nest
