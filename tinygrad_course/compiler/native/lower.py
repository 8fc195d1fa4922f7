"""Turn a program's primitives into loops over laid-out values.

Before:

    v0: [25, 32] = transpose(a)
    v1: [25, 15] = matmul(v0, delta)
    v2: [15] = sum(delta, axis=(0,))

After, with the transpose gone into the strides:

    product[25, 15] along 1: scalars from a, strides (1, 32); vectors from delta, strides (16, 1)
    reduce[32, 15] along 1: delta, strides (16, 1)

A loop reads each operand along its own vector axis. An operand that lies otherwise is copied first.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tinygrad_course.autodiff import PRIMITIVES
from tinygrad_course.compiler.backend import Unsupported
from tinygrad_course.compiler.native.layout import (
    CACHED,
    Op,
    View,
    dense_strides,
    parts,
    squeezed,
    vector_axis,
)
from tinygrad_course.compiler.native.products import DEEPEST
from tinygrad_course.compiler.program import Node, Program, Shape

BOOL, INT32 = np.dtype(bool), np.dtype(np.int32)
WORTH_TURNING = 96  # vectors in a row of a product; it reads a large `a` too often to go by columns


class Lowered:
    """A program as a list of `Op`s, in an order in which they can be computed."""

    def __init__(self, program: Program, states: list[Op], lanes: int) -> None:
        self.lanes = lanes
        self.ops: list[Op] = []
        self.constants: list[Op] = []  # one for each of the program's
        self.tables: list[tuple[Op, Any]] = []  # constants that this pass adds, with their values
        self._relaid: dict[tuple[View, int], Op] = {}
        self._inputs = program.inputs
        self._state_axes = {op.shape: op.axis for op in states}
        state_of = dict(zip(program.states, states, strict=True))
        views = {node: op.view(node.shape) for node, op in state_of.items()}
        for node in program.nodes:
            if node.dtype == np.float16 or node.dtype.itemsize > 8 or not node.dtype.isnative:
                raise Unsupported(f"it computes in {node.dtype}")
            if not node.size:
                raise Unsupported(f"it has an empty array, of shape {node.shape}")
            if node not in views:
                views[node] = self._lower(node, [views[x] for x in node.inputs])

        for position, node in enumerate(program.outputs):
            self._add("output", node.shape, node.dtype, [views[node]], position=position)
        self.updates: dict[Op, Op] = {}  # from each new value to the state that it replaces
        for node, new in program.updates.items():
            state, view = state_of[node], views[new].squeeze()
            fits = view.op.kind == "map" and view.is_whole and view.strides == state.strides
            if not fits or view.op in self.updates:
                view = self._map("identity", [view], view.shape, state.dtype, state.axis)
            self.updates[view.op] = state

    def _add(
        self,
        kind: str,
        shape: Shape,
        dtype: np.dtype[Any],
        operands: list[View],
        axis: int | None = None,
        name: str = "",
        **params: Any,
    ) -> Op:
        op = Op(kind, shape, dtype, self.lanes, axis, name)
        op.operands, op.params = operands, params
        self.ops.append(op)
        return op

    def _lower(self, node: Node, operands: list[View]) -> View:
        shape, dtype, params = node.shape, node.dtype, node.params
        match node.op:
            case "constant":
                self.constants.append(Op("constant", shape, dtype, self.lanes))
                return self.constants[-1].view(shape)
            case "input":
                position = self._inputs.index(node)
                return self._add("input", shape, dtype, [], position=position, full=shape).view(
                    shape
                )
            case "stop_gradient":
                return operands[0]
            case "transpose":
                return operands[0].transpose(params["axes"])
            case "broadcast":
                return operands[0].broadcast(shape)
            case "slice":
                return operands[0].cut(params["key"])
            case "reshape":
                return self._reshape(operands[0], shape)
            case "unslice":
                return self._assemble(shape, operands, [params["key"]], clear=True)
            case "concatenate":
                ends = np.cumsum([0] + [x.shape[params["axis"]] for x in operands]).tolist()
                before = (slice(None),) * params["axis"]
                keys = [(*before, slice(*ends[i : i + 2])) for i in range(len(operands))]
                return self._assemble(shape, operands, keys, clear=False)
            case "take" | "scatter":
                return self._add(node.op, shape, dtype, operands, full=shape).view(shape)
            case "argmax":
                return self._argmax(operands[0], params["axis"], shape, dtype)
        kind = PRIMITIVES[node.op].kind
        if kind == "reduction":
            return self._reduce(node.op, operands[0], params["axis"], shape)
        if kind == "product":
            return self._product(operands[0], operands[1], shape)
        return self._map(node.op, operands, shape, dtype)

    def _axis(self, shape: Shape) -> int | None:
        """A value with a state's shape is likely to meet that state, so it lies the same way."""
        return self._state_axes.get(squeezed(shape), vector_axis(squeezed(shape), self.lanes))

    def _along(self, view: View, axis: int | None) -> View:
        """The same entries, readable as vectors along an axis."""
        if axis is None or view.strides[axis] in (0, 1):
            return view
        # What is only repeated need not be copied.
        own = tuple(size if stride else 1 for size, stride in zip(*view[2:], strict=True))
        source, position = view._replace(shape=own).squeeze(), len(squeezed(own[:axis]))
        if (source, position) not in self._relaid:
            op = self._add("copy", source.shape, view.op.dtype, [source], position, clear=False)
            op.params["targets"] = [op.view()]
            self._relaid[source, position] = op
        return self._relaid[source, position].view(own).broadcast(view.shape)

    def _map(
        self, name: str, operands: list[View], shape: Shape, dtype: Any, axis: int | None = None
    ) -> View:
        axis = self._axis(shape) if axis is None else axis
        operands = [self._along(x.broadcast(shape).squeeze(), axis) for x in operands]
        return self._add("map", shape, dtype, operands, axis, name).view(shape)

    def _reduce(self, name: str, x: View, axes: Shape, shape: Shape) -> View:
        reduced = squeezed(x.shape, [i in axes for i in range(len(x.shape))])
        x = x.squeeze()
        if not any(reduced):
            return x.with_unit_axes(shape)
        along = x.strides.index(1) if 1 in x.strides else len(x.shape) - 1
        kept = None if reduced[along] else reduced[:along].count(False)
        op = self._add("reduce", shape, x.op.dtype, [self._along(x, along)], kept, name)
        op.space, op.along, op.params = x.shape, along, {"reduced": reduced}
        return op.view(shape)

    def _argmax(self, x: View, axes: Shape, shape: Shape, dtype: np.dtype[Any]) -> View:
        """The smallest position that holds the largest value."""
        (axis,), count = axes, x.shape[axes[0]]
        kept = tuple(1 if i == axis else size for i, size in enumerate(x.shape))
        table = Op("constant", (count + 1,), INT32, self.lanes)
        self.tables.append((table, np.arange(count + 1)))
        line = tuple(count if i == axis else 1 for i in range(len(x.shape)))
        positions = table.view().cut((slice(count),)).with_unit_axes(line)
        beyond = View(table, count, (), ())
        wins = self._map("wins", [x, self._reduce("max", x, axes, kept)], x.shape, BOOL)
        candidates = self._map("where", [wins, positions, beyond], x.shape, INT32)
        return self._map("cast", [self._reduce("min", candidates, axes, shape)], shape, dtype)

    def _reshape(self, x: View, shape: Shape) -> View:
        if squeezed(shape) == squeezed(x.shape):
            return x.with_unit_axes(shape)
        x = x.squeeze()
        if x.strides != dense_strides(x.shape):
            op = self._add("copy", (int(np.prod(shape)),), x.op.dtype, [x], clear=False)
            x = View(op, 0, x.shape, dense_strides(x.shape))
            op.params["targets"] = [x]
        return View(x.op, x.offset, shape, dense_strides(shape))

    def _assemble(self, shape: Shape, pieces: list[View], keys: list[Any], clear: bool) -> View:
        op = self._add(
            "copy", shape, pieces[0].op.dtype, [x.squeeze() for x in pieces], clear=clear
        )
        op.params["targets"] = [op.view(shape).cut(key).squeeze() for key in keys]
        return op.view(shape)

    def _product(self, a: View, b: View, shape: Shape) -> View:
        *stack, rows, columns = shape
        depth, dtype = a.shape[-1], a.op.dtype
        if depth == 1:
            return self._map("multiply", [a, b], shape, dtype)
        form = "depth" if squeezed(tuple(stack)) or dtype.kind != "f" else self._best_form(a, b)
        if form == "depth":
            # Multiply and sum, which `fuse` joins, so the products are never stored.
            space = (*stack, rows, depth, columns)
            pair = [
                a.with_unit_axes((*a.shape, 1)),
                b.with_unit_axes((*b.shape[:-2], 1, *b.shape[-2:])),
            ]
            by_depth = not squeezed(tuple(stack)) or columns < depth
            along = len(squeezed(space[: -2 if by_depth else -1]))
            terms = self._map("multiply", pair, space, dtype, along)
            return self._reduce("sum", terms, (len(space) - 2,), shape)
        a, b = a.with_unit_axes(a.shape[-2:]), b.with_unit_axes(b.shape[-2:])
        if form == "dots":
            return self._dots(self._along(a, 1), self._along(b.transpose((1, 0)), 1), shape)
        if form == "rows":
            a, b = b.transpose((1, 0)), a.transpose((1, 0))
        if a.op.nbytes > CACHED and b.shape[1] >= WORTH_TURNING * self.lanes:
            a = self._along(a, 1)
        axis = 1 if form == "columns" and rows > 1 else 0
        return self._add("product", shape, dtype, [a, self._along(b, 1)], axis).view(shape)

    def _dots(self, a: View, b: View, shape: Shape) -> View:
        op = self._add("dots", shape, a.op.dtype, [a, b], self._axis(shape))
        op.params["target"] = op.view(shape[-2:])
        if a.op.kind != "input" and a.shape[0] < b.shape[0]:  # the one to read once goes first
            op.operands, op.params["target"] = [b, a], op.params["target"].transpose((1, 0))
        return op.view(shape)

    def _best_form(self, a: View, b: View) -> str:
        """Whether the vectors should lie along the result's rows, its columns, or the sum."""
        (rows, depth), columns = a.shape[-2:], b.shape[-1]

        def vectors(size: int) -> int:
            return parts(size, self.lanes)

        def relaying(stride: int, size: int) -> float:
            return 0 if stride in (0, 1) else size / 2

        by_columns = columns > 1 and self._axis((rows, columns)) == 1
        awkward = rows * columns if min(rows, columns) > 1 else 0
        turning = relaying(a.strides[-1], rows * depth) + relaying(b.strides[-2], depth * columns)
        costs = {"depth": rows * columns * (2 * vectors(depth) + 10) + turning}
        if 4 <= vectors(depth) <= DEEPEST and a.strides[-1] and b.strides[-2]:
            costs["dots"] = rows * columns * (vectors(depth) + 5) + turning
        if columns > 1:
            costs["columns"] = rows * depth * vectors(columns) + (not by_columns) * awkward
            costs["columns"] += relaying(b.strides[-1], depth * columns)
        if rows > 1:
            costs["rows"] = columns * depth * vectors(rows) + by_columns * awkward
            copies = 2 if a.op.kind == "input" else 1  # a batch must be gathered to be turned
            costs["rows"] += copies * relaying(a.strides[-2], rows * depth)
        return min(costs, key=costs.__getitem__)
