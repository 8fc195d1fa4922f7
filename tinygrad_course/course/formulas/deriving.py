"""From a recorded graph to formulas: for its values, and by the table of rules for its deltas."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tinygrad_course.autodiff import Deferred, Primitive, Tensor, history, primitives
from tinygrad_course.autodiff.backpropagation import unbroadcast
from tinygrad_course.autodiff.tensor import wrap
from tinygrad_course.course.formulas.algebra import simplified, tidied
from tinygrad_course.course.formulas.expression import Formula, apply, constant, node, ones, symbol


class _Symbolic(Deferred):
    """Passes for an array inside a derivative rule, and writes down what the rule does to it."""

    def __init__(self, formula: Formula, reader: Reader) -> None:
        self.formula, self.reader = formula, reader

    @property
    def shape(self) -> tuple[int, ...]:
        return self.formula.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(float)

    def defer(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if not isinstance(function, Primitive):  # such as reshape: go on to the primitives inside
            return function.__wrapped__(*args, **kwargs)  # type: ignore[attr-defined]
        parts = [x.formula if isinstance(x, _Symbolic) else constant(x) for x in args]
        result = simplified(_plain(function).name, *parts, **kwargs)
        return _Symbolic(self.reader.by_name(result), self.reader)


class Reader:
    """Reads formulas off a graph, in terms of the Tensors that have names.

    Given the number of `examples`, a mean over them divides by the symbol m.
    """

    def __init__(self, names: Mapping[Tensor, str], examples: int | None = None) -> None:
        self.names, self.examples = names, examples
        self._read: dict[Tensor, Formula] = {}
        self._unnamed = 0
        self._activations: list[tuple[Formula, Formula]] = []
        for tensor in names:
            if tensor.op and tensor.op.name in ("sigmoid", "softmax") and tensor.inputs[0] in names:
                self._activations.append((self.definition(tensor), self.of(tensor)))

    def by_name(self, f: Formula) -> Formula:
        """A2 in place of sigmoid(Z2), if that has been computed and named."""
        return next((name for written, name in self._activations if written == f), f)

    def of(self, x: Any, seen: Any = None) -> Formula:
        """A Tensor's symbol if it has a name, else its definition. `seen` is an earlier value."""
        if not isinstance(x, Tensor):
            return constant(x)
        value = x._value if seen is None else seen
        if x in self.names:
            return symbol(self.names[x], x.shape, value, given=not x.requires_grad)
        if x not in self._read:
            if x.op is not None:
                self._read[x] = self.definition(x)
            elif (origin := origin_of(x)) is not None and all(map(self._is_known, origin.inputs)):
                self._read[x] = self.definition(origin)
            elif not x.shape and not x.requires_grad and x.dtype != bool:
                self._read[x] = constant(value)
            else:
                self._unnamed += 1
                flags = {"unnamed": True, "given": not x.requires_grad}
                self._read[x] = symbol(f"c{self._unnamed}", x.shape, value, **flags)
        return self._read[x]

    def _is_known(self, x: Any) -> bool:
        return not isinstance(x, Tensor) or x in self.names or x.op is not None or not x.shape

    def _inputs(self, tensor: Tensor) -> list[Formula]:
        inputs = [self.of(x, seen) for x, seen in zip(tensor.inputs, tensor.values, strict=True)]
        is_mean = str(tensor.op) == "mean"
        if is_mean and 0 in tensor.params["axis"] and tensor.inputs[0].shape[0] == self.examples:
            others = constant(tensor.inputs[1] / self.examples)
            inputs[1] = simplified("multiply", others, symbol("m", (), self.examples))
        return inputs

    def definition(self, tensor: Tensor) -> Formula:
        """How a Tensor was computed, in the order in which it was typed."""
        if tensor.op is None:
            return self.of(tensor)
        op, inputs = _plain(tensor.op).name, self._inputs(tensor)
        first = inputs[0]
        if op in ("identity", "cast", "stop_gradient"):
            return first
        if tensor.op.kind == "opaque":
            return node(op, (*inputs,), tensor.shape)
        if op == "mean":
            return apply(op, first, **tensor.params)
        if tensor.scope and tensor.scope.label == "index" and tensor.scope.owner is not None:
            whole = first if op == "slice" else first.args[0]
            return node("slice", (whole,), tensor.shape, key=tensor.scope.owner)
        if op == "add" and first == constant(0):  # as Python's sum() starts
            return inputs[1]
        written = apply(op, *inputs, **tensor.params)
        return tidied(written) if op in ("reshape", "transpose") else written

    def derivative(
        self,
        output: Tensor,
        source: Tensor,
        seed: str | Formula | None = None,
        through: Sequence[Tensor] | None = None,
    ) -> Formula:
        """Backpropagation on symbols, along the paths `through` some nodes, or along all."""
        nodes = history(output, source.birth) if through is None else through
        wanted = {source}
        for tensor in nodes:
            if not wanted.isdisjoint(tensor.inputs):
                wanted.add(tensor)
        first = symbol(seed, output.shape) if isinstance(seed, str) else seed or ones(output.shape)
        deltas: dict[Tensor, Any] = {output: _Symbolic(first, self)}
        for tensor in reversed(nodes):
            if tensor.op is None or tensor is source or tensor not in deltas:
                continue
            out, *inputs = (_Symbolic(f, self) for f in (self.of(tensor), *self._inputs(tensor)))
            rules = _plain(tensor.op).rules
            for position, x in enumerate(tensor.inputs):
                if x in wanted and (rule := rules[position]) is not None:
                    share = unbroadcast(rule(deltas[tensor], out, *inputs, **tensor.params), x)
                    deltas[x] = deltas[x] + share if x in deltas else share
        if source not in deltas:
            return simplified("broadcast", constant(0), shape=source.shape)
        result: Formula = deltas[source].formula
        return result


def origin_of(tensor: Tensor) -> Tensor | None:
    """For a constant such as `z > 0` or `1 - y`, a stand-in node that says how it was made."""
    if not hasattr(tensor, "_origin"):
        return None
    origin = wrap(tensor._value)
    origin.op, origin.inputs, origin.values, origin.params = tensor._origin
    return origin


def _plain(op: Primitive) -> Primitive:
    """The chain rule's products take special care over NaN, which a formula need not show."""
    return {"chain": primitives.multiply, "chain_matmul": primitives.matmul}.get(op.name, op)


def formula(tensor: Tensor, names: Mapping[Tensor, str], examples: int | None = None) -> Formula:
    """How a Tensor was computed from the named ones.

    >>> X, W = Tensor([[1.0, 2.0]]), Tensor([[3.0], [4.0]], requires_grad=True)
    >>> formula((X @ W - 1).mean(), {X: "X", W: "W"}).code
    '(X @ W - 1).mean()'
    """
    return Reader(names, examples).definition(tensor)


def derivative(
    output: Tensor,
    source: Tensor,
    names: Mapping[Tensor, str],
    seed: str | None = None,
    examples: int | None = None,
) -> Formula:
    """The delta of `source`, if the delta of `output` is called `seed`, or else is all ones.

    >>> X, W = Tensor([[1.0, 2.0]]), Tensor([[3.0], [4.0]], requires_grad=True)
    >>> derivative(X @ W, W, {X: "X", W: "W"}, seed="dZ").code
    'X.T @ dZ'
    """
    return Reader(names, examples).derivative(output, source, seed)
