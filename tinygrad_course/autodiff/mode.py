"""What the current thread is doing: recording a graph or not, inside which scope, traced or not."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from tinygrad_course.autodiff.primitive import Primitive
    from tinygrad_course.autodiff.tensor import Tensor, Variable


class Tracer(Protocol):
    """Hears of everything that happens to Tensors, whether or not it is differentiated."""

    def applied(
        self, op: Primitive, inputs: tuple[Any, ...], params: dict[str, Any], result: Tensor
    ) -> None: ...

    def assigned(self, variable: Variable, value: Tensor) -> None: ...

    def recalled(self, tensor: Tensor, value: Any, stand_in: Tensor) -> None: ...

    def read(self, tensor: Tensor) -> None: ...


class _Mode(threading.local):
    recording = True
    differentiating = 0  # how many tapes and calls of `grad` are open
    escaped: set[Tensor] | None = None  # within `grad`: what NumPy or `math` made a plain number
    generator: Any = None  # within `seeded`: this thread's own source of random numbers
    scope: Scope | None = None
    tracer: Tracer | None = None


mode = _Mode()


class recording:
    """Switch the recording of graphs on or off for a block."""

    __slots__ = ("before", "on")

    def __init__(self, on: bool) -> None:
        self.on = on

    def __enter__(self) -> None:
        self.before, mode.recording = mode.recording, self.on

    def __exit__(self, *error: object) -> None:
        mode.recording = self.before


@contextmanager
def no_grad() -> Iterator[None]:
    """Compute values only: no graph is recorded. Works as a decorator too.

    >>> import tinygrad_course as tg
    >>> w = tg.Variable(3.0)
    >>> with tg.no_grad():
    ...     (w * w).requires_grad
    False
    """
    with recording(False):
        yield


def is_tracing() -> bool:
    """Whether the running code is being traced, so that it must not look at values."""
    return mode.tracer is not None


class Scope:
    """Tags the nodes made inside a `with` block, so that a picture can show them as one step."""

    __slots__ = ("label", "owner", "parent")

    def __init__(self, label: str, owner: Any = None) -> None:
        self.label = label
        self.owner = owner
        self.parent = mode.scope

    def __enter__(self) -> Scope:
        mode.scope = self
        return self

    def __exit__(self, *error: object) -> None:
        mode.scope = self.parent


scope = Scope
