"""What the cards say: the formula of each value, and the rule and arithmetic of each delta."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tinygrad_course.autodiff import Tensor
from tinygrad_course.autodiff.backpropagation import propagate
from tinygrad_course.course.formulas import Formula, Reader, TooLong, entry, symbol
from tinygrad_course.course.formulas.expression import apply
from tinygrad_course.course.numbers import factor, number
from tinygrad_course.visualize.graph.cards import Card, Graph, op_name
from tinygrad_course.visualize.graph.names import Names

MOST_OPERATIONS = 60  # no formula is written for more
MOST_TERMS = 6
# The longest formula worth reading for each kind of step. Any other, such as std, goes by its name.
_LONGEST = {
    **dict.fromkeys(["", "affine", "mean", "matmul", "index"], 70),
    **dict.fromkeys(["activation", "layer", "penalty"], 40),
}


class Caption(NamedTuple):
    heading: str
    rule: str = ""
    arithmetic: str = ""  # the rule with the numbers put in: for an array, at its largest entry


class Captions:
    """The words and the numbers of a graph's cards. No `.grad` is read or changed."""

    def __init__(self, graph: Graph, names: Names) -> None:
        self.graph, self.names = graph, names
        self.examples = self._count_examples()
        self.reader = Reader(names.of, self.examples)
        self.deltas: dict[Tensor, Any] = {}
        self.obstacle = ""
        self._uses = Counter(x for card in graph.cards for x in card.inputs)
        result = graph.result
        if opaque := [x for x in graph.operations if x.op and x.op.kind == "opaque"]:
            self.obstacle = f"No deltas: {op_name(opaque[0])} has no derivative rule."
        elif not result.requires_grad:
            self.obstacle = "No graph was recorded: it needs an input with requires_grad=True."
        else:
            wanted = {node for node in graph.nodes if node.requires_grad}
            self.deltas = propagate(graph.nodes, wanted, np.ones_like(result._value)[()])

    def _count_examples(self) -> int | None:
        for card in reversed(self.graph.cards):
            if card.scope and card.scope.label in ("loss", "affine"):
                return next((x.shape[0] for x in card.inputs if x.ndim > 1), None)
        return None

    def title(self) -> str:
        graph, layers = self.graph, list(self.names.layers)
        if layers:
            widths = [layers[0].kernel.shape[0], *(layer.units for layer in layers)]
            in_a_row = [layer.kernel.shape[0] for layer in layers] == widths[:-1]
            network = f"{len(layers)} Dense layers"
            if in_a_row and len(layers) <= 6:
                network = f"a {'-'.join(map(str, widths))} network"
            m = (
                f", m = {self.examples:,} example{'s' * (self.examples != 1)}"
                if self.examples
                else ""
            )
            return f"Backpropagation through {network}{m}"
        name = self.names.of[graph.result]
        if not graph.operations:
            return name
        if len(graph.operations) <= MOST_OPERATIONS and all(
            c.tensor is not None for c in graph.cards
        ):
            leaves = Reader({x: n for x, n in self.names.of.items() if x.op is None})
            whole = _written(lambda: leaves.definition(graph.result))
            if whole and len(whole.text) <= 70:
                return f"{name} = {whole.text}"
        return f"Backpropagation through {len(graph.operations):,} operations"

    def _definition(self, card: Card) -> Formula | None:
        if len(card.operations) > MOST_OPERATIONS or len(card.inputs) > MOST_OPERATIONS:
            return None
        return _written(lambda: self.reader.definition(card.operations[-1]))

    def _as_a_call(self, card: Card) -> str:
        inputs = [self.names.of[x] for x in sorted(card.inputs, key=lambda x: x.op is None)]
        if len(inputs) > 4:
            inputs = [*inputs[:2], f"and {len(inputs) - 2:,} more"]
        return f"{_function_name(card)}({', '.join(inputs)})"

    def value(self, card: Card, x: Tensor) -> Caption:
        name = self.names.of[x]
        if not card.operations:
            return Caption(name)
        f = self._definition(card)
        step = card.scope.label if card.scope else ""
        kind = str(card.scope.owner.name) if card.scope and step in ("loss", "layer") else ""
        arithmetic = _worked(f, card.value)
        if f is None or len(f.text) > _LONGEST.get(step, 0):
            return Caption(f"{name} = {self._as_a_call(card)}", kind * (step == "loss"), arithmetic)
        return Caption(f"{name} = {f.text}", kind, arithmetic)

    def share(self, user: Card, x: Tensor, seed: Any = None) -> Any:
        """What a card hands back to one of its inputs, or None if no delta goes that way."""
        if user.tensor not in self.deltas or x not in self.deltas:
            return None
        if seed is None and self._uses[x] == 1:
            return self.deltas[x]
        seed = self.deltas[user.operations[-1]] if seed is None else seed
        return propagate(user.operations, {x, *user.operations}, seed).get(x)

    def delta(self, x: Tensor, users: list[Card]) -> Caption:
        heading = self.names.derivative(x)
        if x in self.names.deltas:
            heading = f"{self.names.deltas[x]} = {heading}"
        if x is self.graph.result:
            return Caption(heading, "start here")
        shown = [user for user in users if user.tensor is not None]
        if len(shown) > MOST_TERMS:
            return Caption(heading, f"= the sum of {len(shown)} arrows")
        pairs = [self._term(user, x) for user in shown]
        terms, numbers = [term for term, _ in pairs], [product for _, product in pairs]
        if len(shown) < len(users):
            terms.append("from the part left out")
            numbers.append("")
        arithmetic = _added(numbers) if all(numbers) else ""
        return Caption(heading, f"= {_added(terms)}", arithmetic)

    def _term(self, user: Card, x: Tensor) -> tuple[str, str]:
        """One term of the chain rule, in symbols and in numbers."""
        result = user.operations[-1]
        delta, scalars = self.names.delta(result), not x.shape and not result.shape
        seed = symbol(delta, result.shape, self.deltas[result])
        first = None if scalars or result is self.graph.result else seed
        f = None
        if self._definition(user) is not None:
            f = _written(lambda: self.reader.derivative(result, x, first, user.operations))
        if f is not None and len(f.text) > 90:
            f = None
        if not scalars:
            words = f.text if f else f"{delta} taken back through {_function_name(user)}"
            return words, _worked(f, self.deltas[x])
        slope = f or symbol(f"∂{self.names.of[result]}/∂{self.names.of[x]}")
        product = apply("multiply", seed, slope)
        local = self.share(user, x, result.dtype.type(1))
        return product.text, f"{number(self.deltas[result])} × {factor(local)}"


def largest_entry(value: Any) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(np.argmax(np.abs(value)), np.shape(value))))


def _worked(f: Formula | None, value: Any) -> str:
    numbers = entry(f, largest_entry(value)) if f and np.size(value) else None
    return numbers.worked if numbers and len(numbers.worked) <= 160 else ""


def _written(write: Callable[[], Formula]) -> Formula | None:
    try:
        return write()
    except (TooLong, RecursionError):  # a mask may have a long history of its own
        return None


def _function_name(card: Card) -> str:
    if card.scope is None:
        return op_name(card.operations[-1])
    if card.scope.label == "activation":
        return str(getattr(card.scope.owner.activation, "__name__", "g")).replace("<lambda>", "g")
    return str(card.scope.owner.name if card.scope.label == "layer" else card.scope.label)


def _added(terms: list[str]) -> str:
    rest = [f" − {term[1:]}" if term.startswith("−") else f" + {term}" for term in terms[1:]]
    return terms[0] + "".join(rest)
