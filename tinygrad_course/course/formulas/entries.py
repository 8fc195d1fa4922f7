"""One entry of a formula of arrays, as plain arithmetic: the way to check a matrix by hand."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from functools import reduce

import numpy as np

from tinygrad_course.autodiff import PRIMITIVES
from tinygrad_course.course.formulas.expression import (
    Formula,
    TooLong,
    apply,
    constant,
    node,
    symbol,
)

Index = tuple[int, ...]

MOST_TERMS = 8


def entry(f: Formula, index: Index) -> Formula | None:
    """The formula of `f[index]`, in numbers. None if it is too long, or a value is not known.

    >>> X, W = symbol("X", (1, 2), np.array([[1, 2]])), symbol("W", (2, 1), np.array([[3], [-4]]))
    >>> entry(apply("matmul", X, W), (0, 0)).worked
    '1 × 3 + 2 × (−4)'
    """
    try:
        return _at(f, index)
    except TooLong:
        return None


def _total(terms: Iterator[Formula], count: int) -> Formula:
    """The sum of `count` terms. Of a long sum, the first few stand for the rest."""
    shown = list(itertools.islice(terms, count if count <= MOST_TERMS else 3))
    if len(shown) < count:
        shown.append(symbol(f"… {count - len(shown):,} more"))
    return reduce(lambda a, b: apply("add", a, b), shown or [constant(0)])


def _at(f: Formula, index: Index) -> Formula:
    own = index[len(index) - len(f.shape) :]
    index = tuple(0 if size == 1 else i for i, size in zip(own, f.shape, strict=True))  # broadcast
    match f.op, f.args:
        case "number", _:
            return f
        case "ones", _:
            return constant(1)
        case "symbol", _ if f.value is not None:
            return constant(np.asarray(f.value)[index])
        case "softmax" | "log_softmax", [z] if z.op == "symbol" and z.value is not None:
            return constant(PRIMITIVES[f.op].forward(z.value, **f.params)[index])
        case "cast", [x]:
            return apply("multiply", constant(1), _at(x, index))  # a mask, as a number
        case "transpose", [x]:
            return _at(x, tuple(index[f.params["axes"].index(i)] for i in range(len(index))))
        case "reshape", [x]:
            position = np.ravel_multi_index(index, f.shape) if index else 0
            return _at(x, tuple(map(int, np.unravel_index(position, x.shape))))
        case "outer", [a, b]:
            return apply("multiply", _at(a, index[:1]), _at(b, index[1:]))
        case "matmul", [a, b] if len(a.shape) <= 2 and len(b.shape) <= 2:
            row, column = index[: len(a.shape) - 1], index[len(a.shape) - 1 :]
            pairs = ((_at(a, (*row, k)), _at(b, (k, *column))) for k in range(a.shape[-1]))
            return _total((apply("multiply", *pair) for pair in pairs), a.shape[-1])
        case "sum" | "mean", [x]:
            axes, keeps = f.params["axis"], f.params["keepdims"]
            kept = [i for axis, i in enumerate(index) if not (keeps and axis in axes)]
            spans = [range(n) if axis in axes else [kept.pop(0)] for axis, n in enumerate(x.shape)]
            count = math.prod(map(len, spans))
            total = _total((_at(x, place) for place in itertools.product(*spans)), count)
            shared = f.op == "mean" and count != 1
            return apply("divide", total, constant(count)) if shared else total
        case op, args if op in PRIMITIVES and PRIMITIVES[op].kind in ("elementwise", "composed"):
            if "axis" not in f.params:
                return node(op, tuple(_at(x, index) for x in args), (), **f.params)
    raise TooLong
