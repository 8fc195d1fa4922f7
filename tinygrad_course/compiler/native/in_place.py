"""Leave a batch where it is, if only matrix products read it.

Before, each step starts by copying its examples:

    x = input[32, 400]                   gathered from the user's array
    z = product(x, W)
    dW = product(x.T, delta)

After, both products look up each example's address, and its wait for memory hides behind their
arithmetic. No core writes the batch, so none has to fetch it from another.
"""

from __future__ import annotations

from tinygrad_course.compiler.native.layout import Op

WIDEST_RESULT = 256  # a wider product reads the batch so often that a tidy copy pays
ALIASING = 2048  # bytes; rows that are a multiple of this apart compete for the same cache sets


def read_in_place(ops: list[Op], lanes: int) -> list[Op]:
    """The ops without those inputs, which become of the kind "rows"."""
    for batch in ops:
        if batch.kind != "input" or len(batch.params["full"]) != 2 or batch.axis != 1:
            continue
        uses = [(op, i) for op in ops for i, view in enumerate(op.operands) if view.op is batch]
        if all(op.kind in ("product", "dots") and _can_look_up(op, i, lanes) for op, i in uses):
            batch.kind = "rows"
    return [op for op in ops if op.kind != "rows"]


def _can_look_up(product: Op, position: int, lanes: int) -> bool:
    left, right = product.operands
    view = product.operands[position]
    if product.kind == "dots":
        return view.is_whole
    features = view.op.shape[1]
    is_spread = features * view.op.dtype.itemsize % ALIASING != 0
    if position == 0:  # it is read a number at a time, so never past the end of the user's array
        fits = view.is_whole or (view.transpose((1, 0)).is_whole and is_spread)
        return fits and right.shape[1] <= WIDEST_RESULT
    fits = view.is_whole and is_spread and features % lanes == 0  # it is read in whole vectors
    return fits and left.shape[0] <= WIDEST_RESULT
