"""A traced step, as a flat list of primitives in which each name is assigned once.

One step of gradient descent on the squares of w·x:

    x0: float64[3]
    s0: float64[3]
    v0: float64[3] = multiply(s0, x0)
    ...
    s0 <- v6
    return v2

An x is an input, a c a constant and an s a state: a Variable, which lasts from step to step.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]

_PREFIXES = {"input": "x", "state": "s", "constant": "c"}
_numbers = itertools.count()


class Node:
    """One value of a program: an input, a state, a constant, or a primitive applied to others."""

    __slots__ = ("dtype", "inputs", "number", "op", "params", "shape", "value", "varies")

    def __init__(
        self,
        op: str,
        inputs: tuple[Node, ...],
        params: dict[str, Any],
        shape: Shape,
        dtype: np.dtype[Any],
        value: Any = None,
    ) -> None:
        self.op, self.inputs, self.params = op, inputs, params
        self.shape, self.dtype, self.value = shape, dtype, value
        self.varies: bool = op in ("input", "state") or any(x.varies for x in inputs)
        self.number = next(_numbers)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def applied_to(self, inputs: Iterable[Node]) -> Node:
        """The same operation on other inputs, of the same shapes."""
        return Node(self.op, tuple(inputs), self.params, self.shape, self.dtype)


class Program(NamedTuple):
    nodes: list[Node]  # in an order in which they can be computed
    inputs: list[Node]
    states: list[Node]
    updates: dict[Node, Node]  # for each state that changes, its value in the next step
    outputs: list[Node]

    @classmethod
    def of(
        cls, inputs: list[Node], states: list[Node], updates: dict[Node, Node], outputs: list[Node]
    ) -> Program:
        """The program that computes these updates and outputs, and nothing else."""
        return cls(needed_for([*outputs, *updates.values()]), inputs, states, updates, outputs)

    @property
    def constants(self) -> list[Node]:
        return [node for node in self.nodes if node.op == "constant"]

    @property
    def multiplications(self) -> int:
        """How many its matrix products do in one step."""
        products = (node for node in self.nodes if node.op.endswith("matmul"))
        return sum(node.size * node.inputs[0].shape[-1] for node in products)

    def names(self) -> dict[Node, str]:
        counts = {prefix: itertools.count() for prefix in "xscv"}
        names = {}
        for node in dict.fromkeys([*self.inputs, *self.states, *self.nodes]):
            prefix = _PREFIXES.get(node.op, "v")
            names[node] = f"{prefix}{next(counts[prefix])}"
        return names

    def same_as(self, other: Program) -> bool:
        """Whether the two have the same structure and the same constants."""
        return str(self) == str(other) and all(
            ours.value.tobytes() == theirs.value.tobytes()
            for ours, theirs in zip(self.constants, other.constants, strict=True)
        )

    def __str__(self) -> str:
        """The structure, without the values of the constants. Compiled code is cached by it."""
        names = self.names()
        lines = []
        for node, name in names.items():
            line = f"{name}: {node.dtype.type.__name__}{list(node.shape)}"
            if node.op not in _PREFIXES:
                settings = [f"{key}={value}" for key, value in node.params.items()]
                line += f" = {node.op}({', '.join([names[x] for x in node.inputs] + settings)})"
            lines.append(line)
        lines += [f"{names[state]} <- {names[new]}" for state, new in self.updates.items()]
        return "\n".join([*lines, f"return {', '.join(names[x] for x in self.outputs)}"])


def needed_for(results: Iterable[Node]) -> list[Node]:
    """The results and all that they depend on, oldest first."""
    nodes = list(dict.fromkeys(results))
    seen = set(nodes)
    for node in nodes:
        for x in node.inputs:
            if x not in seen:
                seen.add(x)
                nodes.append(x)
    return sorted(nodes, key=lambda node: node.number)
