"""Write a program out as Python that calls NumPy, with no Tensors and no graph.

def run(batches, s0, s1):
    outputs = []
    for x0, x1 in batches:
        v0 = x0.dot(s0)
        v0 += s1
        ...
        outputs.append((v9,))
        s0, s1 = v20, v21
    return outputs, (s0, s1)
"""

from __future__ import annotations

import functools
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

import numpy as np

from tinygrad_course.autodiff import PRIMITIVES
from tinygrad_course.autodiff.primitive import QUIET
from tinygrad_course.compiler.backend import CHUNK_BYTES, Array, Memory, Order, Rows, steps_per_call
from tinygrad_course.compiler.hoist import hoist
from tinygrad_course.compiler.program import Node, Program
from tinygrad_course.compiler.unroll import unroll

_OPERATORS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "power": "**",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "matmul": "@",
}
_value_of = operator.attrgetter("_value")
_CAREFUL = {"chain": "multiply", "chain_matmul": "matmul"}  # each, and its plain twin
_MAY_BE_A_VIEW = {"reshape", "transpose", "slice", "take", "stop_gradient"}
_FUNCTIONS = {f"{name}_": primitive.forward for name, primitive in PRIMITIVES.items()}


def source(program: Program, careful: bool = True) -> str:
    """The Python text of `run`. Unless careful, it lets zero times infinity be NaN."""
    names = program.names()
    uses = Counter(x for node in program.nodes for x in node.inputs)
    uses.update([*program.outputs, *program.updates.values()])
    viewed = {node.inputs[0] for node in program.nodes if node.op in _MAY_BE_A_VIEW}

    def is_spent(x: Node, node: Node) -> bool:
        """Whether `node` may write its result over `x`, and save making an array."""
        own_array = x.inputs and x.op not in _MAY_BE_A_VIEW and x not in viewed
        return bool(own_array and uses[x] == 1 and x.shape == node.shape and node.size > 1)

    body = []
    for node in program.nodes:
        if not node.inputs:
            continue
        op = node.op if careful else _CAREFUL.get(node.op, node.op)
        inputs = node.inputs
        if op in ("add", "multiply") and not is_spent(inputs[0], node):
            inputs = inputs[::-1] if is_spent(inputs[1], node) else inputs
        arguments = [names[x] for x in inputs]
        if op == "stop_gradient":
            names[node] = arguments[0]
        elif op in ("add", "subtract", "multiply", "divide") and is_spent(inputs[0], node):
            names[node] = arguments[0]
            body.append(f"{arguments[0]} {_OPERATORS[op]}= {arguments[1]}")
        else:
            body.append(f"{names[node]} = {_expression(op, node, arguments)}")
        uses.subtract(inputs)

    def listed(nodes: Any) -> str:
        return "(" + "".join(f"{names[node]}, " for node in nodes).removesuffix(" ") + ")"

    body.append(f"outputs.append({listed(program.outputs)})")
    if program.updates:
        body.append(f"{listed(program.updates)} = {listed(program.updates.values())}")
    return "\n".join(
        [
            f"def run(batches, {', '.join(names[state] for state in program.states)}):",
            "    outputs = []",
            f"    for {listed(program.inputs)} in batches:",
            *(f"        {line}" for line in body),
            f"    return outputs, {listed(program.updates)}",
        ]
    )


def _expression(op: str, node: Node, arguments: list[str]) -> str:
    x, params = arguments[0], node.params
    if op == "matmul" and len(node.shape) == 2:
        return f"{x}.dot({arguments[1]})"  # the same as @, and quicker to start
    if op in _OPERATORS:
        return f" {_OPERATORS[op]} ".join(arguments)
    match op:
        case "negative":
            return f"-{x}"
        case "cast" if not node.shape and node.dtype.kind == "f":
            return f"np.{node.dtype.type.__name__}({x})"
        case "cast":
            return f"{x}.astype(np.{node.dtype.type.__name__})"
        case "reshape":
            return f"{x}.reshape({node.shape})"
        case "transpose":
            return f"{x}.T" if params["axes"] == (1, 0) else f"{x}.transpose({params['axes']})"
        case "slice" if params["key"]:
            return f"{x}[{', '.join(map(_slice_text, params['key']))}]"
    settings = [f"{key}={value!r}" for key, value in params.items()]
    return f"{op}_({', '.join(arguments + settings)})"


def _slice_text(part: slice) -> str:
    ends = ("" if end is None else str(end) for end in (part.start, part.stop, part.step))
    return ":".join(ends).removesuffix(":")


@functools.lru_cache(maxsize=64)
def _compiled(text: str) -> CodeType:
    return compile(text, "<a step, as NumPy>", "exec")


def function(program: Program, careful: bool = True) -> Callable[..., Any]:
    """The `run` that `source` writes."""
    names = program.names()
    # A number is quickest as an array with no axes beside arrays, and as a scalar elsewhere.
    beside_arrays = {x for node in program.nodes if node.shape for x in node.inputs}
    constants = {
        names[node]: node.value if node in beside_arrays else node.value[()]
        for node in program.constants
    }
    namespace: dict[str, Any] = {"np": np, **_FUNCTIONS, **constants}
    exec(_compiled(source(program, careful)), namespace)
    run: Callable[..., Any] = namespace.pop("run")
    return run


class NumpyMachine:
    """Runs a program as generated Python."""

    backend = "numpy"

    def __init__(self, program: Program, memory: Memory, size: int) -> None:
        self.memory, self.size = memory, size
        variable_of = dict(zip(program.states, memory.variables, strict=True))
        self.program, members = unroll(program) if program.updates else (program, None)
        groups = members or [[state] for state in program.states]
        self.groups = [[variable_of[state] for state in group] for group in groups]
        group_of = dict(zip(self.program.states, self.groups, strict=True))
        self.changed = [group_of[state] for state in self.program.updates]
        stacked = set(program.inputs)  # the values that are held for all of a call's steps at once
        self._before = self._after = None
        if program.updates:
            before, self.program, after = hoist(self.program)
            self._before, self._after = function(before), function(after)
            stacked = {*before.inputs, *before.nodes, *after.nodes}
        step_bytes = sum(abs(x.nbytes) for x in stacked)  # `hoist` gives the steps' axis as -1
        self.most_steps = max(1, min(steps_per_call(program, 300), CHUNK_BYTES // (step_bytes + 1)))
        # A NaN that the plain products make by mistake would reach a state, and be noticed there.
        self._write(careful=not program.updates)

    def _write(self, careful: bool) -> None:
        self.careful, self._run = careful, function(self.program, careful)

    def run_once(self, batch: Sequence[Array]) -> Sequence[Array]:
        """The outputs for one batch, of a program that changes no state."""
        states = map(_value_of, self.memory.variables)
        outputs: Sequence[Array] = QUIET.copy().run(self._run, [batch], *states)[0][0]
        return outputs

    @np.errstate(all="ignore")
    def run(self, rows: Rows, order: Order, start: int, steps: int) -> list[Array] | None:
        taken = rows.take(order, start, start + steps * self.size)
        batches = [array.reshape(steps, self.size, *array.shape[1:]) for array in taken]
        if self._before:
            (batches,), _ = self._before([batches])
        states = [
            group[0]._value if len(group) == 1 else np.concatenate([v._value for v in group], None)
            for group in self.groups
        ]
        try:
            per_step, new_states = self._run(zip(*batches, strict=True), *states)
        except IndexError:
            return None
        outputs = [np.array(output) for output in zip(*per_step, strict=True)]
        if self._after:
            (outputs,), _ = self._after([outputs])
        if new_states and not all(np.isfinite(x).all() for x in (*outputs[:1], *new_states)):
            if self.careful:
                return None
            self._write(careful=True)
            return self.run(rows, order, start, steps)
        for group, value in zip(self.changed, new_states, strict=True):
            if len(group) == 1:
                group[0]._value = value if value.ndim else value[()]
                continue
            position = 0
            for variable in group:
                old = variable._value
                variable._value = value[position : position + old.size].reshape(old.shape)
                position += old.size
        return outputs
