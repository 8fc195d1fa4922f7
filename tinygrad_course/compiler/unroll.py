"""Update all the weights as one flat vector: the course's "unrolling".

An optimizer does the same few operations on each weight array, and NumPy charges by the call.
Before:

    s0 <- subtract(s0, multiply(rate, dW))
    s1 <- subtract(s1, multiply(rate, db))

After, with s0 and s1 now views of s:

    s <- subtract(s, multiply(rate, concatenate(dW, db)))
"""

from __future__ import annotations

import functools
from collections import defaultdict
from typing import Any

from tinygrad_course.autodiff import PRIMITIVES
from tinygrad_course.compiler.program import Node, Program
from tinygrad_course.compiler.simplify import Builder

LARGEST = 1 << 15  # above this, the calls cost less than the copy, and the vector leaves the cache
DEEPEST = 40  # no update rule is longer, and the recursion below stays shallow


def unroll(program: Program) -> tuple[Program, list[list[Node]]]:
    """The new program, and for each of its states the old states that it holds, end to end."""
    groups = _alike(program)
    build = Builder()
    flat = {
        group: Node("state", (), {}, (sum(state.size for state in group),), group[0].dtype)
        for group in groups
    }
    new: dict[Node, Node] = {}
    for group, vector in flat.items():
        start = 0
        for state in group:
            key = (slice(start, start + state.size),)
            piece = build.apply("slice", (vector,), {"key": key}, (state.size,), state.dtype)
            new[state] = build.reshape(piece, state.shape)
            start += state.size
    for node in program.nodes:
        if node.inputs:
            new[node] = node.applied_to(new[x] for x in node.inputs)
        new.setdefault(node, node)

    @functools.cache
    def joined(nodes: tuple[Node, ...]) -> Node:
        """The nodes, one from each update, as one vector."""
        first, shape = nodes[0], (sum(node.size for node in nodes),)
        if nodes in flat:
            return flat[nodes]
        if not first.shape:
            return new[first]
        if _is_step_of_rule(first):
            inputs = tuple(map(joined, zip(*[node.inputs for node in nodes], strict=True)))
            return Node(first.op, inputs, first.params, shape, first.dtype)
        parts = tuple(new[node] for node in nodes)
        return Node("concatenate", parts, {"axis": None}, shape, first.dtype)

    grouped = {state for group in groups for state in group}
    alone = [state for state in program.states if state not in grouped]
    updates = {state: new[program.updates[state]] for state in alone if state in program.updates}
    for group, vector in flat.items():
        updates[vector] = joined(tuple(program.updates[state] for state in group))
    outputs = [new[output] for output in program.outputs]
    unrolled = Program.of(program.inputs, [*alone, *flat.values()], updates, outputs)
    return unrolled, [[state] for state in alone] + [list(group) for group in groups]


def _is_step_of_rule(node: Node) -> bool:
    # An optimizer's rule starts at stop_gradient: what comes before differs from weight to weight.
    return (
        bool(node.inputs)
        and node.op != "stop_gradient"
        and PRIMITIVES[node.op].kind == "elementwise"
        and all(x.shape in ((), node.shape) for x in node.inputs)
    )


def _alike(program: Program) -> list[tuple[Node, ...]]:
    """Groups of states whose updates differ only in the arrays that they are applied to."""
    numbered: dict[Any, int] = {}

    @functools.cache
    def rule(node: Node, depth: int) -> int:
        if not node.shape or depth > DEEPEST:
            description: Any = node
        elif _is_step_of_rule(node):
            description = node.op, node.dtype, *[rule(x, depth + 1) for x in node.inputs]
        else:
            description = node.op == "state", node.dtype
        return numbered.setdefault(description, len(numbered))

    groups = defaultdict(list)
    for state, update in program.updates.items():
        if state.shape and state.size <= LARGEST and _is_step_of_rule(update):
            groups[rule(update, 0)].append(state)
    return [tuple(group) for group in groups.values() if len(group) > 1]
