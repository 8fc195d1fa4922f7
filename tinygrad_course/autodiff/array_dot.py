"""Catch `X.dot(w)`, where X is an array and w a Tensor.

`X @ w` and `np.dot(X, w)` ask the Tensor what to do. The method does not: it takes w's numbers and
returns a plain array. If w also reaches the cost another way, as through a penalty, its gradient
would then be quietly wrong. So the call is noted, and a gradient that needed it is refused.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Iterable
from types import FrameType
from typing import TYPE_CHECKING, NamedTuple

import tinygrad_course.autodiff as ad

if TYPE_CHECKING:
    from tinygrad_course.autodiff.tensor import Tensor

MOST_NOTED = 100


class _Call(NamedTuple):
    when: int
    line: int
    # Of all that the Tensor came from: `X.dot(w.T)` cuts off w too. Numbers keep no arrays alive.
    births: set[int]


class _Seen(threading.local):
    def __init__(self) -> None:
        self.request: tuple[int, int] | None = None
        self.calls: deque[_Call] = deque(maxlen=MOST_NOTED)


_seen = _Seen()


def note_request(tensor: Tensor, caller: FrameType, has_dtype: bool, now: int) -> None:
    """`.dot` asks for the numbers twice from one place: first to learn the dtype, then with it."""
    if "dot" in caller.f_code.co_names:
        request = id(tensor), caller.f_lasti
        is_spent = tensor.op is not None and tensor._grad is not None  # it has had its delta
        if has_dtype and request == _seen.request and not is_spent:
            births = {node.birth for node in ad.history(tensor)}
            _seen.calls.append(_Call(now, caller.f_lineno, births))
        _seen.request = None if has_dtype else request


def refuse_if_dotted(sources: Iterable[Tensor], since: int, until: int) -> None:
    """Raise if a `.dot` between these two births has cut off one of the sources."""
    if not _seen.calls:
        return
    by_birth = {source.birth: source for source in sources}
    # Each call is judged once, so that a program runs again as soon as it is mended.
    calls = [call for call in _seen.calls if not call.births.isdisjoint(by_birth)]
    for call in calls:
        _seen.calls.remove(call)
    for when, line, births in calls:
        if since < when < until:
            source = by_birth[min(births.intersection(by_birth))]
            raise TypeError(
                f"An array's .dot(...), in line {line}, gives plain numbers, so no delta can flow "
                f"back through it to {source.name or 'the weights'}.\nWrite X @ w for X.dot(w). "
                "If you only look at the result, write X.dot(w.numpy())."
            )
