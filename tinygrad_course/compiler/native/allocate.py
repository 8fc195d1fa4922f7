"""Decide which values go to memory, and where.

Before, each value has a place of its own, and the new weights are copied over the old at the end:

    z = x @ W + b;  a = relu(z);  ...;  W2 = W - step;  W <- W2

After, `x @ W` never leaves the registers, the memory of z is used again once z is dead, and W2 is
written straight over W, since nothing reads the old W later.
"""

from __future__ import annotations

from collections import defaultdict

from tinygrad_course.compiler.native.fuse import Kernel, reads_in_step
from tinygrad_course.compiler.native.layout import Op


def allocate(kernels: list[Kernel], updates: dict[Op, Op], lanes: int) -> int:
    """Give a `place` to each op that needs one, and return the bytes of scratch that they take."""
    _update_in_place(kernels, updates, lanes)
    last_use = {
        view.op: i for i, kernel in enumerate(kernels) for op in kernel for view in op.operands
    }
    size = 0
    free: dict[int, list[int]] = defaultdict(list)  # offsets, by the size of the gap
    dying: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for i, kernel in enumerate(kernels):
        for op in kernel:
            if op.place is not None or last_use.get(op, i) == i:
                continue
            if not free[op.nbytes]:
                free[op.nbytes].append(size)
                size += op.nbytes
            op.place = "scratch", free[op.nbytes].pop()
            dying[last_use[op]].append((op.nbytes, op.place[1]))
        for nbytes, offset in dying.pop(i, []):
            free[nbytes].append(offset)
    return size


def _update_in_place(kernels: list[Kernel], updates: dict[Op, Op], lanes: int) -> None:
    made_in = {op: i for i, kernel in enumerate(kernels) for op in kernel}
    free_from: dict[Op, int] = {}  # the first kernel that may write over each value
    for i, kernel in enumerate(kernels):
        for op in kernel:
            for view in op.operands:
                safe = i if reads_in_step(op, view) else i + 1
                free_from[view.op] = max(free_from.get(view.op, 0), safe)
    for new, state in updates.items():
        if made_in[new] >= free_from.get(state, 0):
            new.place = state.place
        else:
            copy = Op("map", state.shape, state.dtype, lanes, state.axis, "identity")
            copy.operands, copy.place = [new.view()], state.place
            kernels.append([copy])
