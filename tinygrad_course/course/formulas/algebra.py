"""Just enough algebra to turn what the rules compute into what a teacher would write.

Run as they are, the rules for the logistic loss give

    -broadcast(1 / m) * y + broadcast(1 / m) * sigmoid(Z)

Here every product is taken apart into a `Term`, and every sum into a list of them. Ones vanish,
like terms merge, common factors come out, and that becomes `(sigmoid(Z) − y) / m`.
"""

from __future__ import annotations

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from tinygrad_course.course.formulas.expression import Formula, Shape, apply, constant, node, ones


class Term(NamedTuple):
    """top / bottom × the product of base ** power. Two numbers keep x / 3 from being 0.3333 x."""

    top: float = 1
    bottom: float = 1
    factors: tuple[tuple[Formula, int], ...] = ()

    def power_of(self, base: Formula) -> int:
        return sum(power for other, power in self.factors if other == base)

    def times(self, other: Term) -> Term:
        factors = [(base, power + other.power_of(base)) for base, power in self.factors]
        factors += [factor for factor in other.factors if not self.power_of(factor[0])]
        top, bottom = _cancel(self.top * other.top, self.bottom * other.bottom)
        return Term(top, bottom, tuple(factor for factor in factors if factor[1]))

    def inverse(self) -> Term:
        factors = tuple((base, -power) for base, power in self.factors)
        return Term(math.copysign(self.bottom, self.top), abs(self.top), factors)


def _cancel(top: float, bottom: float) -> tuple[float, float]:
    if float(top).is_integer() and float(bottom).is_integer() and bottom:
        divisor = math.gcd(int(top), int(bottom))
        return top / divisor, bottom / divisor
    return (top / bottom, 1) if bottom and (top / bottom).is_integer() else (top, bottom)


def _term(f: Formula) -> Term:
    match f.op, f.args:
        case "number", _:
            return Term(f.params["value"])
        case "ones", _:
            return Term()
        case "cast", [mask]:
            return _term(mask)
        case "negative", [x]:
            return Term(-1).times(_term(x))
        case "multiply", [a, b]:
            return _term(a).times(_term(b))
        case "divide", [a, b] if _term(b).top:
            return _term(a).times(_term(b).inverse())
        case "square", [x]:
            return Term(factors=((x, 2),))
        case "power", [x, n] if n.op == "number" and n.params["value"].is_integer():
            power = int(n.params["value"])
            if power in (0, 1):
                return _term(x) if power else Term()
            return Term(factors=((x, power),))
    return Term(factors=((f, 1),))


def _terms(f: Formula) -> list[Term]:
    if f.op in ("add", "subtract"):
        sign = Term(1 if f.op == "add" else -1)
        return _terms(f.args[0]) + [sign.times(term) for term in _terms(f.args[1])]
    return [_term(f)]


def _as_numbers(f: Formula) -> Formula:
    """NumPy will not negate a mask, and adds two with `or`."""
    return node("cast", (f,), f.shape, dtype=np.dtype(float)) if f.is_mask else f


def _product(term: Term, shape: Shape = ()) -> Formula:
    """Write a term out. If it has too few entries for `shape`, it is multiplied by ones."""
    top, bottom, factors = term if term.top else Term(0)
    covered = np.broadcast_shapes(*[base.shape for base, _ in factors])
    if np.broadcast_shapes(shape, covered) != covered:
        factors += ((ones(shape), 1),)
    above = [constant(abs(top))] * (abs(top) != 1)
    below = [constant(bottom)] * (bottom != 1)
    for base, power in sorted(factors, key=lambda factor: factor[0].is_mask):
        raised = base if abs(power) == 1 else apply("power", base, constant(abs(power)))
        (above if power > 0 else below).append(raised)
    first, *rest = above or [constant(1)]
    if top < 0 and first.op == "number":
        first = constant(-first.params["value"])
    elif top < 0:
        first = apply("negative", _as_numbers(first))
    result = _multiplied([first, *rest])
    return apply("divide", result, _multiplied(below)) if below else result


def _multiplied(factors: list[Formula]) -> Formula:
    return reduce(lambda a, b: apply("multiply", a, b), factors)


def _common(terms: list[Term]) -> Term:
    """What all the terms have in common."""
    first = terms[0]
    factors = []
    for base, _ in first.factors:
        powers = [term.power_of(base) for term in terms]
        if min(powers) > 0 or max(powers) < 0:
            factors.append((base, min(powers, key=abs)))
    same_top = 0 < abs(first.top) < math.inf and all(abs(t.top) == abs(first.top) for t in terms)
    same_bottom = all(term.bottom == first.bottom for term in terms)
    return Term(abs(first.top) if same_top else 1, first.bottom if same_bottom else 1, (*factors,))


def _sum(terms: list[Term], shape: Shape) -> Formula:
    merged: list[Term] = []
    for term in terms:
        for i, other in enumerate(merged):
            if not term.times(Term(factors=other.factors).inverse()).factors:
                top = other.top * term.bottom + term.top * other.bottom
                merged[i] = Term(*_cancel(top, other.bottom * term.bottom), other.factors)
                break
        else:
            merged.append(term)
    merged = [term for term in merged if term.top]
    if len(merged) < 2:
        return _product(merged[0] if merged else Term(0), shape)

    common = _common(merged)
    rest = [term.times(common.inverse()) for term in merged]
    rest.sort(key=lambda term: term.top < 0)  # a − y reads better than −y + a
    total = _product(rest[0])
    for term in rest[1:]:
        part = _product(term._replace(top=abs(term.top)))
        total = _as_numbers(total) if part.is_mask else total
        total = apply("subtract" if term.top < 0 else "add", total, part)
    return _product(common.times(Term(factors=((total, 1),))), shape)


def _split(f: Formula) -> tuple[Term, Formula]:
    """A formula as the single numbers that scale it, and the array that they scale."""
    top, bottom, factors = _term(f)
    scale = Term(top, bottom, tuple(factor for factor in factors if not factor[0].shape))
    return scale, _product(Term(factors=tuple(x for x in factors if x[0].shape)), f.shape)


def simplified(op: str, *args: Formula, **params: Any) -> Formula:
    """A primitive of some formulas, in its simplest form."""
    f = apply(op, *args, **params)
    match op, args:
        case "identity" | "cast", [x]:
            return x
        case "multiply" | "divide" | "negative" | "power", _:
            return _product(_term(f), f.shape)
        case "add" | "subtract", _:
            return _sum(_terms(f), f.shape)
        case "broadcast", [x]:
            return _product(_term(x), f.shape)
        case "where", [condition, a, b]:
            return _choice(condition, a, b, f.shape)
        case "exp", [x] if x.op == "log_softmax":
            return apply("softmax", *x.args, **x.params)
        case "sum" | "reshape" | "transpose" | "matmul", _:
            # These are linear, so single numbers can be taken outside.
            scales, arrays = zip(*map(_split, args), strict=True)
            inner = tidied(apply(op, *arrays, **params))
            return _product(reduce(Term.times, scales).times(_term(inner)), f.shape)
    return f


def _choice(condition: Formula, a: Formula, b: Formula, shape: Shape) -> Formula:
    if not _term(b).top:
        return _product(_term(a).times(_term(condition)), shape)
    if not _term(a).top:
        return _product(_term(b).times(_term(apply("invert", condition))), shape)
    common = _common([_term(a), _term(b)])
    a, b = (_product(_term(x).times(common.inverse())) for x in (a, b))
    return _product(common.times(_term(apply("where", condition, a, b))), shape)


def tidied(f: Formula) -> Formula:
    """Without the movements that cancel out, or that only serve to multiply a vector."""
    x = f.args[0]
    match f.op, x.op:
        case "reshape" | "transpose", _ if x == ones(x.shape):
            return ones(f.shape)
        case "reshape", _ if f.shape == x.shape:
            return x
        case "reshape", "reshape":
            return _reshaped(x.args[0], f.shape)
        case "reshape", "matmul" if (product := _of_vectors(x)).shape == f.shape:
            return product
        case "reshape", "sum" if f.shape == (kept := _keeping_axes(x)).shape:
            return kept
        case "transpose", "transpose" if _undoes(f.params["axes"], x.params["axes"]):
            return x.args[0]
        case "transpose", "reshape" if len(f.shape) == 2 and 1 in f.shape:
            return _reshaped(x.args[0], f.shape) if f.params["axes"] == (1, 0) else x
        case "matmul", _ if len(f.shape) == 2 and x.shape[1] == 1:
            return _column_times_row(f)
        case "sum", _ if not f.params["axis"]:
            return x
        case "sum", "ones":
            return _product(Term(math.prod(x.shape[i] for i in f.params["axis"])), f.shape)
        case "sum", "symbol" if _is_distribution(x, f.params["axis"]):
            return ones(f.shape)
    return f


def _reshaped(x: Formula, shape: Shape) -> Formula:
    return tidied(apply("reshape", x, shape=shape))


def _keeping_axes(total: Formula) -> Formula:
    return apply("sum", total.args[0], axis=total.params["axis"], keepdims=True)


def _undoes(second: Shape, first: Shape) -> bool:
    return [first[i] for i in second] == sorted(first)


def _vector_in(f: Formula, axis: int) -> Formula | None:
    """The vector that `f` is, stood up as a row (axis 0 has size 1) or a column (axis 1)."""
    if f.op in ("reshape", "ones") and len(f.shape) == 2 and f.shape[axis] == 1:
        inner = f.args[0] if f.args else ones((f.shape[1 - axis],))
        return inner if len(inner.shape) == 1 else None
    return None


def _of_vectors(product: Formula) -> Formula:
    a, b = product.args
    if len(a.shape) != 2 or len(b.shape) != 2:
        return product
    a, b = _vector_in(a, 0) or a, _vector_in(b, 1) or b
    return node("matmul", (a, b), a.shape[:-1] + b.shape[1:])


def _column_times_row(product: Formula) -> Formula:
    a, b = product.args
    if ones((1, 1)) in (a, b):
        return b if a == ones((1, 1)) else a
    column, row = _vector_in(a, 1), _vector_in(b, 0)
    return node("outer", (column, row), product.shape) if column and row else product


def _is_distribution(x: Formula, axes: Shape) -> bool:
    """Whether x is given data that adds up to 1 in each row, as one-hot labels do."""
    given = x.params.get("given") and axes == (len(x.shape) - 1,) and len(x.shape) > 1
    return bool(given and x.shape[-1] > 1 and np.allclose(np.sum(x.value, -1), 1, 0, 1e-6))
