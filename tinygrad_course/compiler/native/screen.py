"""Let a prediction look for NaN and infinity in its data, without a pass of its own over them.

If one entry of a row is not finite, then no entry of that row's product is: even ∞ · 0 is NaN. The
product is the smaller array, and is in the cache already. Before:

    v0: [32, 25] = matmul(x0, s0)
    ...
    return v7

After, with one more output, which is finite only if all of x0 is:

    v8 = sum(v0)
    return v7, v8
"""

from __future__ import annotations

from tinygrad_course.compiler.program import Node, Program


def screened(program: Program) -> Program | None:
    """The program with that output, if it changes no state and its one input has such a product."""
    if program.updates or len(program.inputs) != 1:
        return None
    (x,) = program.inputs
    for node in program.nodes:
        if node.op == "matmul" and node.inputs[0] is x and node.size < x.size:
            params = {"axis": tuple(range(len(node.shape))), "keepdims": False}
            total = Node("sum", (node,), params, (), node.dtype)
            return Program.of(program.inputs, program.states, {}, [*program.outputs, total])
    return None
