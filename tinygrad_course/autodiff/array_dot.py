"""Catch `X.dot(w)`, where X is an array and w a Tensor.

`X @ w` and `np.dot(X, w)` ask the Tensor what to do. The method does not: it takes w's numbers and
returns a plain array. If w also reaches the cost another way, as through a penalty, its gradient
would then be quietly wrong. So the call is noted, and a gradient that needed it is refused.
"""

from __future__ import annotations

import threading
from collections.abc import Container
from types import FrameType
from typing import Any


class _Seen(threading.local):
    request: tuple[int, int] | None = None
    dotted: tuple[Any, int] | None = None  # the latest Tensor given to `.dot`, and when


_seen = _Seen()


def note_request(tensor: Any, caller: FrameType, has_dtype: bool, now: int) -> None:
    """`.dot` asks for the numbers twice from one place: first to learn the dtype, then with it."""
    if "dot" in caller.f_code.co_names:
        request = id(tensor), caller.f_lasti
        if has_dtype and request == _seen.request:
            _seen.dotted = tensor, now
        _seen.request = None if has_dtype else request


def refuse_if_dotted(wanted: Container[Any], since: int, until: int) -> None:
    """Raise if a wanted Tensor was given to `.dot` between these two births."""
    if _seen.dotted is not None and _seen.dotted[0] in wanted:
        (tensor, when), _seen.dotted = _seen.dotted, None
        if since < when < until:
            raise TypeError(
                f"X.dot({tensor.name or 'w'}), with an array X, gives plain numbers, so no delta "
                "can flow back through it.\nWrite X @ w for X.dot(w). To take the value out on "
                "purpose, use w.numpy()."
            )
