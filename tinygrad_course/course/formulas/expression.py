"""A formula is a tree: operations at the forks, symbols and numbers at the leaves."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tinygrad_course.autodiff import PRIMITIVES
from tinygrad_course.course.formulas import writing

Shape = tuple[int, ...]

MAX_SIZE = 2000
_TESTS = ("greater", "greater_equal", "equal", "bitwise_and", "bitwise_or", "invert")


class TooLong(ValueError):
    """A graph can share a part, but a formula must repeat it, so it can grow beyond all use."""


@dataclass(frozen=True)
class Formula:
    """`op` is the name of a primitive, or "symbol", "number", "ones" or a shorthand like "mean"."""

    op: str
    args: tuple[Formula, ...] = ()
    params: dict[str, Any] = field(default_factory=dict)
    shape: Shape = ()
    is_mask: bool = False  # whether it holds True and False
    value: Any = field(default=None, compare=False)  # of a symbol, where it is known
    size: int = field(default=1, compare=False)

    @property
    def text(self) -> str:
        """For people: `(sigmoid(Z2) − y) / m`."""
        return writing.Text().write(self)

    @property
    def worked(self) -> str:
        """The text, with its number in place of each symbol that stands for one: `3 × (−2)`."""
        return writing.Worked().write(self)

    @property
    def code(self) -> str:
        """For Python, given `np`, the symbols, `helpers` and `constants`."""
        return writing.Code().write(self)

    @property
    def helpers(self) -> dict[str, str]:
        """The source of each function that `code` calls and NumPy lacks."""
        return {f.op: writing.HELPERS[f.op] for f in self.parts() if f.op in writing.HELPERS}

    @property
    def constants(self) -> dict[str, Any]:
        """The arrays that had no name, under the names that they were given."""
        return {f.params["name"]: f.value for f in self.parts() if f.params.get("unnamed")}

    def parts(self) -> Iterator[Formula]:
        yield self
        for arg in self.args:
            yield from arg.parts()


def symbol(name: str, shape: Shape = (), value: Any = None, **flags: bool) -> Formula:
    is_mask = value is not None and np.asarray(value).dtype == bool
    return Formula("symbol", (), {"name": name, **flags}, shape, is_mask, value)


def constant(value: float) -> Formula:
    return Formula("number", params={"value": float(value)})


def ones(shape: Shape) -> Formula:
    return Formula("ones", shape=shape) if shape else constant(1)


def node(op: str, args: tuple[Formula, ...], shape: Shape, **params: Any) -> Formula:
    """An operation whose shape is known."""
    size = 1 + sum(arg.size for arg in args)
    if size > MAX_SIZE:
        raise TooLong(f"Written out, this formula would have over {MAX_SIZE} parts.")
    keeps_type = op in ("multiply", "reshape", "transpose", "slice")
    is_mask = op in _TESTS or (keeps_type and all(arg.is_mask for arg in args))
    return Formula(op, args, params, shape, is_mask, size=size)


def apply(op: str, *args: Formula, **params: Any) -> Formula:
    """A primitive of some formulas, just as it is."""
    shapes = [arg.shape for arg in args]
    if "shape" in params and op != "reshape":
        shape = params.pop("shape")
    elif op == "matmul":
        left, right = shapes
        shape = (*np.broadcast_shapes(left[:-2], right[:-2]), left[-2], right[-1])
    elif "keepdims" in params:
        sizes = [None if i in params["axis"] else n for i, n in enumerate(shapes[0])]
        shape = [1 if n is None else n for n in sizes if n is not None or params["keepdims"]]
    elif PRIMITIVES[op].kind == "movement":
        hollow = [np.broadcast_to(np.int8(0), shape) for shape in shapes]  # these take no memory
        shape = PRIMITIVES[op].forward(*hollow, **params).shape
        params.pop("shape", None)
    else:
        shape = np.broadcast_shapes(*shapes)
    return node(op, args, tuple(shape), **params)


def transposed(f: Formula, but: Collection[str] = ()) -> Formula:
    """The same formula, for a reader who sees every matrix transposed, `but` those named.

    >>> product = apply("matmul", symbol("X", (5, 2)), symbol("W", (2, 3)))
    >>> transposed(apply("sum", product, axis=(1,), keepdims=False)).text
    'sum(W @ X, axis=0)'
    """
    if any(len(part.shape) > 2 for part in f.parts()):  # images have no transposed form
        return f
    shape, params = f.shape[::-1], dict(f.params)
    if f.op == "symbol" and len(shape) == 2 and (params["name"] in but or params.get("unnamed")):
        return node("transpose", (f,), shape, axes=(1, 0))
    args = tuple(transposed(arg, but) for arg in f.args)
    if f.op == "transpose" and len(shape) == 2 and args[0].op == "transpose":
        return args[0].args[0]
    if f.op in ("matmul", "outer"):
        args = args[::-1]
    # A softmax is over the units, however they are laid out.
    if "axis" in params and not f.op.endswith("softmax") and len(args[0].shape) == 2:
        axes = np.atleast_1d(params["axis"]).tolist()
        params["axis"] = tuple(sorted(1 - axis for axis in axes))
    if "key" in params and len(f.shape if f.op == "unslice" else args[0].shape) == 2:
        params["key"] = (*params["key"], slice(None))[1::-1]
    return replace(f, args=args, params=params, shape=shape)
