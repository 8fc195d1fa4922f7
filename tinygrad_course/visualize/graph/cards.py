"""Groups the operations of a graph into cards that are few enough to read."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from tinygrad_course.autodiff import Scope, Tensor, history
from tinygrad_course.course.formulas import origin_of

_NOISE = ("transpose", "reshape", "cast", "identity", "broadcast")
_ARITHMETIC = {"add", "subtract", "multiply", "divide", "negative"}


@dataclass(eq=False)
class Card:
    """A leaf, the result of a few operations, or (with no tensor) the part that is left out."""

    tensor: Tensor | None
    value: Any = None
    operations: list[Tensor] = field(default_factory=list)  # oldest first, ending with `tensor`
    inputs: list[Tensor] = field(default_factory=list)
    sources: list[Card] = field(default_factory=list)  # the cards that hold those inputs
    scope: Scope | None = None  # the layer, loss or function that the operations make up
    id: str = ""

    @property
    def is_weight(self) -> bool:
        return self.tensor is not None and self.tensor.requires_grad and not self.operations


def op_name(node: Tensor) -> str:
    return node.op.name if node.op else ""


def scopes_around(scope: Scope | None) -> Iterator[Scope]:
    while scope is not None:
        yield scope
        scope = scope.parent


class Graph:
    """The history of a result, and the `cards` that show it, inputs first."""

    def __init__(self, result: Tensor, named: Collection[Tensor], steps: int, fold: bool) -> None:
        self.result, self.named, self.fold = result, named, fold
        self.hidden_leaves = 0
        self.nodes = history(result)
        self.operations = [node for node in self.nodes if node.op is not None]
        self._recorded = set(self.nodes)
        self._inputs = {node: self._inputs_of(node) for node in self.operations}
        self.users: dict[Tensor, list[Tensor]] = defaultdict(list)
        for node, inputs in self._inputs.items():
            for x in inputs:
                self.users[x].append(node)

        # A model, or a Dense layer, is not one step: it holds several.
        scopes = {node.scope for node in self.operations}
        parts = {s for x in scopes for s in scopes_around(x) if s.label in ("layer", "affine")}
        holders = {s for part in parts for s in scopes_around(part.parent)}

        @cache
        def step_of(scope: Scope | None) -> Scope | None:
            inside = [s for s in scopes_around(scope) if s not in holders]
            return inside[-1] if inside else None

        self.step_of = step_of
        ends = [node for node in self.operations if not fold or self._ends_a_card(node)]
        self.cards = self._deal(self._merged(ends, steps) if fold else ends, steps)
        for position, card in enumerate(self.cards):
            card.id = f"card{position}"

    def _is_named(self, x: Tensor) -> bool:
        return x.name is not None or x in self.named

    def _inputs_of(self, node: Tensor) -> list[Tensor]:
        """The inputs worth showing. Plain numbers, and masks like z > 0, go into the formulas."""
        found = []
        for x in node.inputs:
            if not isinstance(x, Tensor):
                continue
            if x.requires_grad or self._is_named(x):
                found.append(x)
            elif (origin := origin_of(x)) is not None and all(map(self._is_shown, origin.inputs)):
                found += self._inputs_of(origin)
            elif x.shape and not (self.fold and _is_a_safeguard(node)):
                found.append(x)
        return found if len(found) < 2 else list(dict.fromkeys(found))

    def _is_shown(self, x: Any) -> bool:
        if not isinstance(x, Tensor):
            return True
        return x in self._recorded if x.op else self._is_named(x) or x.requires_grad or not x.shape

    def _ends_a_card(self, node: Tensor) -> bool:
        if node is self.result or self._is_named(node):
            return True
        users = self.users[node]
        if node.scope is not None and (step := self.step_of(node.scope)) is not None:
            return any(self.step_of(user.scope) is not step for user in users)
        name = op_name(node)
        if name in _NOISE or (name == "add" and type(node.inputs[0]) is int and not node.inputs[0]):
            return False
        if len(users) > 1 or self.step_of(users[0].scope) is not None:
            return True
        user, others = users[0], [x for x in self._inputs[users[0]] if x is not node]
        if name in ("power", "square"):  # ½ d² is one thought
            return bool(others) or op_name(user) not in ("multiply", "divide")
        if name == "matmul":  # and so is X @ W + b
            return op_name(user) != "add" or any(x.op for x in others)
        return True

    def _merged(self, ends: list[Tensor], steps: int) -> list[Tensor]:
        """If there are somewhat too many cards, let longer formulas take in the nameless ones."""
        for only_arithmetic in (True, False):  # w1 · x1 + w2 · x2 + b first, then tanh of it
            if not steps < len(ends) <= 8 * steps:
                break
            kept = set(ends)
            for node in ends[:-1]:
                users = self.users[node]
                in_a_layer = any(s.owner is not None for s in scopes_around(node.scope))
                fits = not only_arithmetic or {op_name(node), op_name(users[0])} <= _ARITHMETIC
                if fits and len(users) == 1 and not self._is_named(node) and not in_a_layer:
                    kept.remove(node)
                    if len(self._card(users[:1], kept).operations) > 8:
                        kept.add(node)
            if len(kept) <= steps:
                return [node for node in ends if node in kept]
        return ends

    def _card(self, results: Iterable[Tensor], ends: Collection[Tensor]) -> Card:
        """The operations that lead to some results from leaves and from other cards."""
        operations = list(results)
        inputs: list[Tensor] = []
        seen = set(operations)
        for node in operations:
            for x in self._inputs[node]:
                if x not in seen:
                    seen.add(x)
                    (inputs if x.op is None or x in ends else operations).append(x)
        last = operations[0]
        step = self.step_of(last.scope) if self.fold else None
        operations.sort(key=lambda node: node.birth)
        inputs = list(dict.fromkeys(self._in_order(operations, set(inputs))))
        return Card(last, last._value, operations, inputs, scope=step)

    def _in_order(self, operations: list[Tensor], inputs: set[Tensor]) -> Iterator[Tensor]:
        return (x for node in operations for x in self._inputs[node] if x in inputs)

    def _leaf(self, x: Tensor) -> Card:
        """A Variable may have been assigned to since: show the value that the graph saw."""
        for user in self.users[x][:1]:
            for given, value in zip(user.inputs, user.values, strict=True):
                if given is x:
                    return Card(x, value)
        return Card(x, x._value)

    def _deal(self, ends: list[Tensor], steps: int) -> list[Card]:
        """Make the cards. Of too many, keep the first and the last, with one card for the rest."""
        if not ends:
            return [self._leaf(self.result)]
        stops, most_leaves = set(ends), steps + 6
        first, last = (0, len(ends)) if len(ends) <= steps else (steps // 4, max(steps // 3, 1))
        head = [self._card([node], stops) for node in ends[:first]]
        tail = [self._card([node], stops) for node in ends[-last:]]
        if len(_leaves(head)) > most_leaves:
            head = []
        hidden = ends[len(head) : -last]
        gap = self._card(hidden, stops) if hidden else Card(None)
        gap.tensor = gap.value = gap.scope = None

        weights = [x for x in _leaves([gap]) if x.requires_grad]
        wanted = _leaves(head + tail)
        wanted = list(dict.fromkeys([*wanted, *weights]))[: max(len(wanted), 6)]
        if len(wanted) > most_leaves:
            wanted = wanted[: max(len(_leaves(head)), 6)]
        leaves = [self._leaf(x) for x in wanted]
        self.hidden_leaves = len(_leaves([*head, gap, *tail])) - len(leaves)
        cards = [*leaves, *head, *[gap] * bool(hidden or self.hidden_leaves), *tail]

        holder = {card.tensor: card for card in cards}
        for card in cards:
            sources = dict.fromkeys(holder.get(x, gap) for x in card.inputs)
            card.sources = [source for source in sources if source is not card]
        return cards

    def left_out(self, gap: Card) -> list[str]:
        """What the gap stands for, in a few lines."""
        counts = Counter(map(op_name, gap.operations))
        lines = [f"{count:,} × {name}" for name, count in counts.most_common(4)]
        if len(counts) > 4:
            lines[3] = f"{sum(n for _, n in counts.most_common()[3:]):,} others"
        if self.hidden_leaves:
            lines.append(f"{self.hidden_leaves:,} of the inputs")
        return lines


def _is_a_safeguard(node: Tensor) -> bool:
    """logaddexp stacks its inputs with a mask, to avoid overflow. The mask changes no result."""
    return node.scope is not None and node.scope.label == "logaddexp"


def _leaves(cards: Iterable[Card]) -> list[Tensor]:
    return list(dict.fromkeys(x for card in cards for x in card.inputs if x.op is None))
