"""How values lie in memory, and the operations that the native passes work on.

Each value has one axis along which it is contiguous and padded to whole vectors, so that no loop
needs a scalar tail. With 16 lanes, a (32, 25) value has strides (32, 1). A (32, 3) value would
waste most of each vector that way, so it lies with the batch along the vector: strides (1, 32).

Axes of size 1 are dropped. Transposes, slices and broadcasts cost nothing: each is only a `View`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tinygrad_course.compiler.program import Shape

LINE = 64  # bytes in a cache line
CACHED = 1 << 19  # bytes; a larger value is not in the core's own cache, and is asked for early


def parts(size: int, unit: int) -> int:
    return -(-size // unit)


def round_up(size: int, unit: int) -> int:
    return parts(size, unit) * unit


def squeezed(shape: Shape, items: Any = None) -> Shape:
    """The sizes, or the given items, of the axes that are longer than 1."""
    return tuple(item for size, item in zip(shape, items or shape, strict=True) if size != 1)


def dense_strides(shape: Shape) -> Shape:
    """The strides of an ordinary NumPy array, in entries."""
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step if size != 1 else 0)
        step *= size
    return tuple(reversed(strides))


def vector_axis(shape: Shape, lanes: int) -> int | None:
    """The last axis, unless another would fill the vectors 1.5 times as well."""
    if not shape:
        return None
    fill = [size / round_up(size, lanes) for size in shape]
    best = max(reversed(range(len(shape))), key=fill.__getitem__)
    return best if fill[best] >= 1.5 * fill[-1] else len(shape) - 1


def state_axis(shape: Shape, lanes: int) -> int | None:
    """A tall matrix lies by columns, if that saves more padding than its `dots` would cost."""
    if len(shape) == 2:
        rows, columns = shape
        adding_up = 3  # the cost of summing the lanes of a dot product, in vectors
        if columns * (parts(rows, lanes) + adding_up) < rows * parts(columns, lanes):
            return 0
    return vector_axis(shape, lanes)


class Op:
    """One value, with the way it is computed and the way it is laid out.

    Its kind is one of: state, constant, input, rows, output, map (entry by entry), reduce,
    product, dots, copy, take and scatter. It is computed by looping over `space`, in vectors along
    the axis `along`.
    """

    def __init__(
        self,
        kind: str,
        shape: Shape,
        dtype: np.dtype[Any],
        lanes: int,
        axis: int | None = None,
        name: str = "",
    ) -> None:
        self.kind, self.name, self.dtype = kind, name, dtype
        self.shape = self.space = squeezed(shape)
        self.axis = self.along = vector_axis(self.shape, lanes) if axis is None else axis
        self.operands: list[View] = []
        self.params: dict[str, Any] = {}
        self.place: tuple[str, int] | None = None  # a block of memory, and a byte offset into it

        strides, count = [1] * len(self.shape), 1
        if self.axis is not None:
            count = round_up(self.shape[self.axis], lanes)
            if len(self.shape) > 1 and count * dtype.itemsize % (8 * LINE) == 0:
                count += LINE // dtype.itemsize  # or all the rows would share a few cache sets
        for i in reversed(range(len(self.shape))):
            if i != self.axis:
                strides[i], count = count, count * self.shape[i]
        self.strides: Shape = tuple(strides)
        self.nbytes = round_up(count * dtype.itemsize, LINE)

    def view(self, shape: Shape | None = None) -> View:
        """All of this value, with axes of size 1 wherever `shape` has them."""
        return View(self, 0, self.shape, self.strides).with_unit_axes(shape or self.shape)


class View(NamedTuple):
    """Entry (i, j) is at `offset + i·strides[0] + j·strides[1]` in the op's memory."""

    op: Op
    offset: int
    shape: Shape
    strides: Shape

    @property
    def is_whole(self) -> bool:
        """Whether each entry is read by the very loop iteration that would compute it."""
        return self[1:] == (0, self.op.shape, self.op.strides)

    def squeeze(self) -> View:
        return View(self.op, self.offset, squeezed(self.shape), squeezed(self.shape, self.strides))

    def with_unit_axes(self, shape: Shape) -> View:
        strides = iter(self.squeeze().strides)
        return View(
            self.op, self.offset, shape, tuple(0 if n == 1 else next(strides) for n in shape)
        )

    def broadcast(self, shape: Shape) -> View:
        own = [0 if size == 1 else stride for size, stride in zip(*self[2:], strict=True)]
        return View(self.op, self.offset, shape, (0,) * (len(shape) - len(own)) + tuple(own))

    def transpose(self, axes: Shape) -> View:
        shape, strides = (tuple(items[i] for i in axes) for items in self[2:])
        return View(self.op, self.offset, shape, strides)

    def cut(self, key: tuple[slice, ...]) -> View:
        offset, shape, strides = self.offset, list(self.shape), list(self.strides)
        for i, part in enumerate(key):
            kept = range(shape[i])[part]
            offset += kept.start * strides[i]
            shape[i], strides[i] = len(kept), strides[i] * kept.step
        return View(self.op, offset, tuple(shape), tuple(strides))
