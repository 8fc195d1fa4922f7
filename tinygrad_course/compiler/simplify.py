"""Tidy a program while it is built: fold constants, share repeats, and drop what does nothing.

Before, the delta that a mean over 32 examples sends back through an exponential:

    v1 = exp(x0)
    v2 = divide(1.0, 32.0)
    v3 = broadcast(v2, shape=(32,))
    v4 = exp(x0)
    v5 = chain(v3, v4)

After:

    v1 = exp(x0)
    v2 = multiply(0.03125, v1)

No rule changes a result, not even by rounding.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinygrad_course.autodiff import PRIMITIVES
from tinygrad_course.compiler.program import Node, Shape


class Builder:
    """Makes the nodes of one program."""

    def __init__(self) -> None:
        self._made: dict[Any, Node] = {}

    def constant(self, value: Any, dtype: Any = None) -> Node:
        array = np.asarray(value, dtype)
        node = Node("constant", (), {}, array.shape, array.dtype, array)
        # Only single numbers are shared: comparing large arrays would cost more than it saves.
        return node if array.ndim else self._made.setdefault((array.dtype, array.tobytes()), node)

    def cast(self, x: Node, dtype: np.dtype[Any]) -> Node:
        return x if x.dtype == dtype else self.apply("cast", (x,), {"dtype": dtype}, x.shape, dtype)

    def reshape(self, x: Node, shape: Shape) -> Node:
        return self.apply("reshape", (x,), {"shape": shape}, shape, x.dtype)

    def broadcast(self, x: Node, shape: Shape) -> Node:
        return self.apply("broadcast", (x,), {"shape": shape}, shape, x.dtype)

    def apply(
        self,
        op: str,
        inputs: tuple[Node, ...],
        params: dict[str, Any],
        shape: Shape,
        dtype: np.dtype[Any],
    ) -> Node:
        """A node with the value of `op` on these inputs: an existing or simpler one if possible."""
        key = op, inputs, repr(params) if params else ""
        if key not in self._made:
            node = Node(op, inputs, params, shape, dtype)
            self._made[key] = self._folded(node) or self._simpler(node) or node
        return self._made[key]

    def _folded(self, node: Node) -> Node | None:
        if any(x.op != "constant" for x in node.inputs) or node.op == "broadcast":
            return None
        values = [x.value for x in node.inputs]
        with np.errstate(all="ignore"):
            return self.constant(PRIMITIVES[node.op].forward(*values, **node.params), node.dtype)

    def _simpler(self, node: Node) -> Node | None:
        kind = PRIMITIVES[node.op].kind
        if kind == "elementwise":
            return self._broadcast_last(node) or self._arithmetic(node)
        if kind == "reduction" and node.op != "argmax" and node.size == node.inputs[0].size:
            return self.reshape(node.inputs[0], node.shape) if node.size else None
        return self._movement(node) if kind == "movement" else None

    def _broadcast_last(self, node: Node) -> Node | None:
        """Work on the small value, and repeat it afterwards if that is still needed."""
        if all(x.op != "broadcast" for x in node.inputs):
            return None
        inputs = tuple(x.inputs[0] if x.op == "broadcast" else x for x in node.inputs)
        shape = np.broadcast_shapes(*[x.shape for x in inputs])
        return self.broadcast(
            self.apply(node.op, inputs, node.params, shape, node.dtype), node.shape
        )

    def _arithmetic(self, node: Node) -> Node | None:
        def instead(op: str, *inputs: Node) -> Node:
            return self.apply(op, inputs, {}, node.shape, node.dtype)

        first, last = node.inputs[0], node.inputs[-1]
        left, right = _number(first), _number(last)
        match node.op:
            case "identity":
                return first
            case "square":
                return instead("multiply", first, first)
            case "power" if right == 2:
                return instead("multiply", first, first)
            case "multiply" | "divide" | "power" if right == 1:
                return first
            case "multiply" if left == 1:
                return last
            case "divide" if right and abs(math.frexp(right)[0]) == 0.5 and 1e-9 < abs(right) < 1e9:
                # The reciprocal of a power of two is exact, and multiplying is quicker.
                return instead("multiply", first, self.constant(1 / right, node.dtype))
            case "chain" if left or (right is not None and math.isfinite(right)):
                return instead("multiply", first, last)  # zero cannot meet infinity here
        return None

    def _movement(self, node: Node) -> Node | None:
        x = node.inputs[0]
        if node.op in ("reshape", "broadcast") and x.shape == node.shape:
            return x
        if node.op == "reshape" and x.op == "reshape":
            return self.reshape(x.inputs[0], node.shape)
        if node.op in ("reshape", "transpose") and x.op == "broadcast" and x.inputs[0].size == 1:
            return self.broadcast(self.reshape(x.inputs[0], ()), node.shape)
        if node.op == "broadcast" and x.op == "broadcast":
            return self.broadcast(x.inputs[0], node.shape)
        if node.op == "broadcast" and x.size == node.size:
            return self.reshape(x, node.shape)
        return None


def _number(node: Node) -> float | None:
    """The value of a constant that is a single number."""
    return float(node.value) if node.op == "constant" and not node.shape else None
