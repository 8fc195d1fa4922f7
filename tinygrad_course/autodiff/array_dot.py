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
from typing import TYPE_CHECKING

import tinygrad_course.autodiff as ad

if TYPE_CHECKING:
    from tinygrad_course.autodiff.tensor import Tensor

MOST_NOTED = 100


class _Seen(threading.local):
    def __init__(self) -> None:
        self.request: tuple[int, int] | None = None
        # For each of the latest calls: when it was, and the births of all that its Tensor came
        # from. `X.dot(w.T)` cuts off w too. Births, unlike the nodes, keep no arrays alive.
        self.calls: deque[tuple[int, set[int]]] = deque(maxlen=MOST_NOTED)


_seen = _Seen()


def note_request(tensor: Tensor, caller: FrameType, has_dtype: bool, now: int) -> None:
    """`.dot` asks for the numbers twice from one place: first to learn the dtype, then with it."""
    if "dot" in caller.f_code.co_names:
        request = id(tensor), caller.f_lasti
        if has_dtype and request == _seen.request:
            _seen.calls.append((now, {node.birth for node in ad.history(tensor)}))
        _seen.request = None if has_dtype else request


def refuse_if_dotted(sources: Iterable[Tensor], since: int, until: int) -> None:
    """Raise if a `.dot` between these two births has cut off one of the sources."""
    if not _seen.calls:
        return
    by_birth = {source.birth: source for source in sources}
    # Each call is judged once, so that a program runs again as soon as it is mended.
    calls = [call for call in _seen.calls if not call[1].isdisjoint(by_birth)]
    for call in calls:
        _seen.calls.remove(call)
    for when, births in calls:
        if since < when < until:
            source = by_birth[min(births.intersection(by_birth))]
            raise TypeError(
                "X.dot(w), with an array X, gives plain numbers, so no delta can flow back through "
                f"it to {source.name or 'w'}.\nWrite X @ w for X.dot(w). To take the value out on "
                "purpose, use w.numpy()."
            )
