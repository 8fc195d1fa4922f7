"""Gather operations into kernels: loops that keep the values in between in registers.

Before, five passes over memory:

    dW = matmul(a.T, delta)
    v1 = multiply(momentum, m)
    v2 = multiply(rate, dW)
    v3 = subtract(v1, v2)
    v4 = add(W, v3)

After, one kernel, which updates each tile of W as soon as it has that tile of dW:

    for each tile: dW, v1, v2, v3, v4

A kernel is some maps, with a matrix product before them or a reduction after them.
"""

from __future__ import annotations

from collections import defaultdict

from tinygrad_course.compiler.native.layout import Op, View

Kernel = list[Op]


def fuse(ops: list[Op]) -> list[Kernel]:
    """The kernels, in order. Each op runs as late as it can, with the first that needs it."""
    kernels: list[Kernel] = []  # from last to first, and so are the ops in each
    uses: dict[Op, list[tuple[int, Op, View]]] = defaultdict(list)
    for op in reversed(ops):
        position = max((position for position, _, _ in uses[op]), default=None)
        if position is None or not _can_join(op, kernels[position], position, uses[op]):
            position = len(kernels)
            kernels.append([])
        kernels[position].append(op)
        for view in op.operands:
            uses[view.op].append((position, op, view))
    return [kernel[::-1] for kernel in reversed(kernels)]


def _can_join(op: Op, kernel: Kernel, position: int, uses: list[tuple[int, Op, View]]) -> bool:
    if op.kind == "product":
        fits = all(member.kind == "map" for member in kernel)
    else:
        fits = op.kind == "map"
    return fits and all(
        reads_in_step(user, view) for where, user, view in uses if where == position
    )


def reads_in_step(user: Op, view: View) -> bool:
    """Whether `user` needs each entry of an operand only in the iteration of the same position."""
    return user.kind in ("map", "reduce") and view.is_whole and user.along == view.op.axis
