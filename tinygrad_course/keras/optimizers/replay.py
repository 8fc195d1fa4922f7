"""Repeat an optimizer's update as generated NumPy, once a tape loop has shown that it will go on.

Adam is a dozen operations for each weight, and on a small network the Tensors round them cost more
than the arithmetic. The generated code does the same arithmetic, to the last bit.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from tinygrad_course.autodiff import Tensor, Variable, is_tracing
from tinygrad_course.autodiff.primitive import QUIET
from tinygrad_course.autodiff.tensor import wrap
from tinygrad_course.compiler import Fingerprint, Trace
from tinygrad_course.compiler.names import is_ours
from tinygrad_course.compiler.numpy_backend import function
from tinygrad_course.keras.component import Component

Pairs = Sequence[tuple[Any, Variable]]

WORTH_TRACING = 20  # like updates in a row; a trace costs about as much as these

_replays: weakref.WeakKeyDictionary[Component, _Replay] = weakref.WeakKeyDictionary()


def update(optimizer: Component, pairs: Pairs, eagerly: Callable[[Pairs], None]) -> None:
    """Have the effect of `eagerly(pairs)`."""
    plain = all(type(gradient) is Tensor for gradient, _ in pairs)
    if not plain or is_tracing() or not is_ours(type(optimizer).__module__):
        return eagerly(pairs)
    kind = Component.last_edit, [(id(v), g.shape, g.dtype) for g, v in pairs]
    replay = _replays.get(optimizer)
    if replay is None or replay.kind != kind:
        replay = _replays[optimizer] = _Replay(kind)
    replay.count += 1
    if replay.run is not None:
        replay.repeat(pairs)
    elif replay.count == WORTH_TRACING:
        replay.record(optimizer, pairs, eagerly)
    else:
        eagerly(pairs)


class _Replay:
    """The updates of one kind: of the same weights, with no setting edited in between."""

    def __init__(self, kind: Any) -> None:
        self.kind, self.count = kind, 0
        self.run: Callable[..., Any] | None = None

    def record(self, optimizer: Component, pairs: Pairs, eagerly: Callable[[Pairs], None]) -> None:
        found = Fingerprint([optimizer])
        if found.user_code:  # such as a schedule, which could read anything
            return eagerly(pairs)
        Component.watch(part for part in found.reached if isinstance(part, Component))

        def step(*gradients: Tensor) -> list[Tensor]:
            eagerly([(g, variable) for g, (_, variable) in zip(gradients, pairs, strict=True)])
            return []

        trace = Trace(step, [wrap(gradient._value) for gradient, _ in pairs])
        self.states = list(trace.before)
        variable_of = dict(zip(trace.program.states, self.states, strict=True))
        self.changed = [variable_of[state] for state in trace.program.updates]
        self.run = None if trace.obstacle else function(trace.program)

    def repeat(self, pairs: Pairs) -> None:
        assert self.run is not None
        gradients = [gradient._value for gradient, _ in pairs]
        states = [variable._value for variable in self.states]
        _, values = QUIET.copy().run(self.run, [gradients], *states)
        for variable, value in zip(self.changed, values, strict=True):
            variable._value = value if value.ndim else value[()]
