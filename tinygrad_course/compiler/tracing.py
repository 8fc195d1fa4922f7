"""Call a function on real Tensors, and write down every primitive that it applies."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tinygrad_course.autodiff import Primitive, Tensor, Variable, as_tensor, generator, recording
from tinygrad_course.autodiff.mode import mode
from tinygrad_course.autodiff.randomness import seeded
from tinygrad_course.autodiff.tensor import births
from tinygrad_course.compiler.program import Node, Program
from tinygrad_course.compiler.simplify import Builder

Step = Callable[..., Sequence[Any]]

_COMPARISONS = ("greater", "greater_equal", "equal")


class Trace:
    """One real call of `step`, and the program that would repeat it on other inputs.

    >>> w = Variable(1.0)
    >>> def step(x):
    ...     w.assign_sub(0.5 * x.sum())
    ...     return [w * w]
    >>> print(Trace(step, [Tensor([1.0, 2.0])]).program)
    x0: float64[2]
    s0: float64[]
    v0: float64[] = sum(x0, axis=(0,), keepdims=False)
    c0: float64[]
    v1: float64[] = multiply(c0, v0)
    v2: float64[] = subtract(s0, v1)
    v3: float64[] = multiply(v2, v2)
    s0 <- v2
    return v3
    """

    def __init__(self, step: Step, batch: Sequence[Tensor]) -> None:
        self.obstacle: str | None = None  # why the program would not be the same as the function
        self.before: dict[Variable, Any] = {}  # the Variable of each state, and its first value
        self._start = next(births)
        self._build = Builder()
        self._states: dict[Variable, Node] = {}
        self._nodes: dict[Tensor, Node] = {}
        self._past: dict[tuple[Any, int], tuple[Any, Node]] = {}

        inputs = [Node("input", (), {}, x.shape, x.dtype) for x in batch]
        self._nodes.update(zip(batch, inputs, strict=True))
        outer, mode.tracer = mode.tracer, self
        try:
            with self._noticing_draws():
                self.results = [as_tensor(result) for result in step(*batch)]
        finally:
            mode.tracer = outer

        outputs = [self._node(result) for result in self.results]
        latest = {state: self._nodes[variable] for variable, state in self._states.items()}
        updates = {state: new for state, new in latest.items() if new is not state}
        self.program = Program.of(inputs, list(latest), updates, outputs)

    @contextmanager
    def _noticing_draws(self) -> Iterator[None]:
        """Lend the step a copy of our generator, which no other thread can move meanwhile."""
        before = generator().bit_generator.state
        with seeded(0):
            generator().bit_generator.state = before
            yield
            after = generator().bit_generator.state
        if after != before:
            generator().bit_generator.state = after
            self.obstacle = "it draws random numbers"

    def undo(self) -> None:
        """Take back the call's assignments, and no others: another thread may be training."""
        for variable, _ in self._past:
            variable._value = self.before[variable]

    def _node(self, tensor: Tensor) -> Node:
        if tensor in self._nodes:
            return self._nodes[tensor]
        if isinstance(tensor, Variable):
            if tensor.birth > self._start:
                self.obstacle = "it makes a new Variable at each call"
            node = self._states[tensor] = Node("state", (), {}, tensor.shape, tensor.dtype)
            self.before[tensor] = tensor._value
        else:
            if tensor.op is not None and tensor.birth < self._start:
                self.obstacle = "it uses a Tensor that was computed from weights before the step"
            node = self._build.constant(tensor._value)
        self._nodes[tensor] = node
        return node

    # The four things that a tracer is told.

    def applied(
        self, op: Primitive, inputs: tuple[Any, ...], params: dict[str, Any], result: Tensor
    ) -> None:
        if op.kind == "composed":
            with recording(False):
                self._nodes[result] = self._node(op.forward(*inputs, **params))
            return
        # NumPy's promotion becomes explicit casts, so that no back end has to know its rules.
        nodes = tuple(
            self._build.cast(self._node(x), dtype)
            if isinstance(x, Tensor)
            else self._build.constant(x, dtype)
            for x, dtype in zip(inputs, _input_dtypes(op.name, inputs, result), strict=True)
        )
        params = {**params, "shape": result.shape} if op.name == "reshape" else params
        self._nodes[result] = self._build.apply(op.name, nodes, params, result.shape, result.dtype)

    def assigned(self, variable: Variable, value: Tensor) -> None:
        # The old array is kept, so that no other object can be given its id.
        self._past[variable, id(variable._value)] = variable._value, self._node(variable)
        self._nodes[variable] = self._node(value)

    def recalled(self, tensor: Tensor, value: Any, stand_in: Tensor) -> None:
        if (tensor, id(value)) in self._past:
            self._nodes[stand_in] = self._past[tensor, id(value)][1]

    def read(self, tensor: Tensor) -> None:
        if self._node(tensor).varies:
            self.obstacle = (
                "it reads a Tensor's value from Python: by .numpy(), float(), if, print, "
                "a boolean mask or a NumPy function that has no rule"
            )


def _input_dtypes(op: str, inputs: tuple[Any, ...], result: Tensor) -> list[np.dtype[Any]]:
    if op in _COMPARISONS:
        common = np.result_type(*[x.dtype if isinstance(x, Tensor) else x for x in inputs])
        # A Python integer may be too large for the other side's dtype.
        return [common if common.kind == "f" else np.dtype(np.int64)] * 2
    if op == "where":
        return [np.dtype(bool), result.dtype, result.dtype]
    if op in ("cast", "noise", "argmax", "take", "scatter"):
        return [x.dtype for x in inputs]
    return [result.dtype] * len(inputs)
