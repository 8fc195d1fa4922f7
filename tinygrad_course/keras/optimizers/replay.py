"""Repeat an optimizer's update as generated NumPy, once a tape loop has shown that it will go on.

Adam is a dozen operations for each weight, and on a small network the Tensors round them cost more
than the arithmetic. The generated code does the same arithmetic, to the last bit.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tinygrad_course.autodiff import Tensor, Variable, is_tracing
from tinygrad_course.autodiff.primitive import QUIET
from tinygrad_course.autodiff.tensor import wrap
from tinygrad_course.compiler import Fingerprint, Trace
from tinygrad_course.compiler.names import is_ours
from tinygrad_course.compiler.numpy_backend import function

Pairs = Sequence[tuple[Any, Variable]]

WORTH_TRACING = 20  # like updates in a row; a trace costs about as much as these

_replays: weakref.WeakKeyDictionary[Any, _Replay] = weakref.WeakKeyDictionary()
_allowed = ContextVar("replays_allowed", default=True)


@contextmanager
def switched_off() -> Iterator[None]:
    """For `fit`, which has back ends of its own, and promises that an eager step is just that."""
    token = _allowed.set(False)
    try:
        yield
    finally:
        _allowed.reset(token)


def update(optimizer: Any, pairs: Pairs, eagerly: Callable[[Pairs], None]) -> None:
    """Have the effect of `eagerly(pairs)`."""
    plain = is_ours(type(optimizer).__module__) and all(type(g) is Tensor for g, _ in pairs)
    if not plain or is_tracing() or not _allowed.get():
        return eagerly(pairs)
    frozen = _what_a_trace_freezes(optimizer, pairs)
    key = list(map(id, frozen)), [(gradient.shape, gradient.dtype) for gradient, _ in pairs]
    replay = _replays.get(optimizer)
    if replay is None or replay.key != key:
        replay = _replays[optimizer] = _Replay(key, frozen)
    replay.count += 1
    if replay.run is not None:
        replay.repeat(pairs)
    elif replay.count == WORTH_TRACING and not Fingerprint([optimizer]).user_code:
        replay.record(pairs, eagerly)
    else:
        eagerly(pairs)


def _what_a_trace_freezes(optimizer: Any, pairs: Pairs) -> list[object]:
    settings = [*vars(optimizer).values(), *getattr(optimizer.schedule, "__dict__", {}).values()]
    variables = [variable for _, variable in pairs]
    return [type(optimizer).update_step, *settings, *optimizer.state.values(), *variables]


class _Replay:
    """A run of updates of the same weights, with the same settings."""

    def __init__(self, key: object, frozen: list[object]) -> None:
        self.key, self.count = key, 0
        self.frozen = frozen  # kept, so that no other object can be given one of their ids
        self.run: Callable[..., Any] | None = None
        self.read: list[Variable] = []
        self.changed: list[Variable] = []

    def record(self, pairs: Pairs, eagerly: Callable[[Pairs], None]) -> None:
        def step(*gradients: Tensor) -> list[Tensor]:
            eagerly([(g, variable) for g, (_, variable) in zip(gradients, pairs, strict=True)])
            return []

        trace = Trace(step, [wrap(gradient._value) for gradient, _ in pairs])
        self.read = list(trace.before)
        variable_of = dict(zip(trace.program.states, self.read, strict=True))
        self.changed = [variable_of[state] for state in trace.program.updates]
        self.run = None if trace.obstacle else function(trace.program)

    def repeat(self, pairs: Pairs) -> None:
        assert self.run is not None
        gradients = [gradient._value for gradient, _ in pairs]
        states = [variable._value for variable in self.read]
        _, values = QUIET.copy().run(self.run, [gradients], *states)
        for variable, value in zip(self.changed, values, strict=True):
            variable._value = value if value.ndim else value[()]
