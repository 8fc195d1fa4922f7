"""Take out of the loop over batches what no weight goes into, and what goes into no weight.

NumPy charges by the call, so small operations are nearly free when done for all steps at once.
Before:

    for x, y in batches:
        hot = y == classes
        ...
        losses.append(sum(hot * logs))

After, with one more axis in front, for the steps:

    hots = ys == classes
    for x, hot in zip(xs, hots):
        ...
        kept.append(logs)
    losses = sum(hots * kept, axis=(1, 2))
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from tinygrad_course.autodiff import PRIMITIVES
from tinygrad_course.compiler.program import Node, Program, needed_for

LARGEST = 1024  # entries; for more, keeping every step's array costs more than the call
STEPS = -1  # the length of the new axis, which differs from run to run


class Hoisted(NamedTuple):
    """Three programs, each of which takes the outputs of the one before."""

    before: Program
    loop: Program
    after: Program


def hoist(program: Program) -> Hoisted:
    early = set(program.inputs)
    for node in program.nodes:
        if _can_stack(node) and all(x in early or not x.varies for x in node.inputs):
            early.add(node)
    fixed = [node for node in program.nodes if not _can_stack(node)]
    staying = set(needed_for([*fixed, *program.updates.values()])) - early
    late = set(program.nodes) - early - staying

    # What the late nodes read, the loop must keep; what the loop reads, it must be given.
    kept = [x for x in [*_read_by(program, late), *program.outputs] if x not in late]
    kept = list(dict.fromkeys(kept))
    read = [*_read_by(program, staying), *kept, *program.updates.values()]
    given = list(dict.fromkeys([program.inputs[0], *(x for x in read if x in early)]))

    new = {x: Node("input", (), {}, x.shape, x.dtype) for x in given}
    for node in program.nodes:
        if node.inputs and node in staying:
            new[node] = node.applied_to(new.get(x, x) for x in node.inputs)
    updates = {state: new.get(x, x) for state, x in program.updates.items()}
    return Hoisted(
        _stacked(program, early, program.inputs, given),
        Program.of([new[x] for x in given], program.states, updates, [new.get(x, x) for x in kept]),
        _stacked(program, late, kept, program.outputs),
    )


def _can_stack(node: Node) -> bool:
    if not node.inputs or not node.varies:
        return False
    is_simple = node.op == "reshape" or PRIMITIVES[node.op].kind in ("elementwise", "reduction")
    return is_simple and all(0 < x.size <= LARGEST for x in (node, *node.inputs))


def _read_by(program: Program, readers: set[Node]) -> Iterable[Node]:
    return (x for node in program.nodes if node in readers for x in node.inputs if x.varies)


def _stacked(program: Program, part: set[Node], inputs: list[Node], outputs: list[Node]) -> Program:
    """A part of the program, for many steps at once."""
    new = {x: Node("input", (), {}, (STEPS, *x.shape), x.dtype) for x in inputs}

    def with_axes(x: Node, count: int) -> Node:
        """Broadcasting pads a shape on the left, where the steps now are. So we pad it."""
        if x not in new or len(x.shape) == count:
            return new.get(x, x)
        shape = (STEPS, *[1] * (count - len(x.shape)), *x.shape)
        return Node("reshape", (new[x],), {"shape": shape}, shape, x.dtype)

    for node in program.nodes:
        if node in part and node.inputs:
            shape, params = (STEPS, *node.shape), node.params
            if PRIMITIVES[node.op].kind == "elementwise":
                operands = tuple(with_axes(x, len(node.shape)) for x in node.inputs)
            elif node.op == "reshape":
                operands, params = (new[node.inputs[0]],), {"shape": shape}
            else:
                axes = tuple(axis + 1 for axis in params["axis"])
                operands, params = (new[node.inputs[0]],), params | {"axis": axes}
            new[node] = Node(node.op, operands, params, shape, node.dtype)
    return Program.of([new[x] for x in inputs], [], {}, [new[x] for x in outputs])
