"""Gives every card a name: the user's, the course's (W1, Z1, A1), or else a free letter."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tinygrad_course.autodiff import Scope, Tensor
from tinygrad_course.keras.layers import Dense
from tinygrad_course.visualize.graph.cards import Card, Graph, scopes_around


def dense_layers(graph: Graph) -> dict[Any, int]:
    """The number of each Dense layer, in the order in which they ran."""
    scopes = dict.fromkeys(node.scope for node in graph.operations)
    layers = [s.owner for x in scopes for s in scopes_around(x) if s.label == "affine"]
    dense = dict.fromkeys(layer for layer in layers if isinstance(layer, Dense))
    return {layer: number for number, layer in enumerate(dense, 1)}


class Names:
    """`of` has each Tensor's name; `deltas` has the short name, such as δ1, of some deltas."""

    def __init__(self, graph: Graph, variables: Mapping[Tensor, str]) -> None:
        self.of: dict[Tensor, str] = {}
        self.deltas: dict[Tensor, str] = {}
        self.layers = dense_layers(graph)
        self._taken: set[str] = set()
        self._graph = graph

        cards = [card for card in graph.cards if card.tensor is not None]
        shown = [card.tensor for card in cards if card.tensor is not None]
        tensors = sorted({*shown, *(x for c in cards for x in c.inputs)}, key=lambda x: x.birth)
        weights = {
            weight: f"{letter}{number}"
            for layer, number in self.layers.items()
            for letter, weight in (("W", layer.kernel), ("b", layer.bias))
            if weight is not None
        }
        for x in tensors:
            if x.name and x not in weights:
                self._give(x, str(x.name))
        self._give(graph.result, "J" if graph.operations else None)
        for x in tensors:
            self._give(x, weights.get(x) or self._in_a_network(x))
        for x in tensors:
            self._give(x, variables.get(x))
        for card in cards:
            self._by_use(card)
        self._taken.update(variables.values())  # a letter must not pass for another of the user's
        letters = {kind: self._free(kind) for kind in ("w", "W", "x", "X", "a", "A")}
        for x in tensors:
            if x not in self.of:
                kind = "a" if x.op else "w" if x.requires_grad else "x"
                self._give(x, next(letters[kind.upper() if x.ndim > 1 else kind]))

    def _give(self, x: Tensor, name: str | None) -> None:
        """Name `x`, unless it has a name. A second Z1, from a layer used twice, becomes Z1′."""
        if name is None or x in self.of:
            return
        counted = (f"{name} ({n})" for n in itertools.count(len(self._taken)))
        choices = itertools.chain([name, name + "′", name + "″"], counted)
        self.of[x] = next(choice for choice in choices if choice not in self._taken)
        self._taken.add(self.of[x])
        if name.startswith("Z") and name == self._in_a_network(x):
            self.deltas[x] = "δ" + self.of[x][1:]

    def _free(self, kind: str) -> Iterator[str]:
        letters = "acdefghkpqrstuv" if kind in "aA" else kind
        letters = letters.upper() if kind.isupper() else letters
        names = itertools.chain(letters, (f"{kind}{n}" for n in itertools.count(2)))
        return (name for name in names if name not in self._taken)

    def _step_ended_by(self, x: Tensor) -> Scope | None:
        graph = self._graph
        step = graph.step_of(x.scope) if x.op else None
        return None if {graph.step_of(user.scope) for user in graph.users[x]} == {step} else step

    def _in_a_network(self, x: Tensor) -> str | None:
        step = self._step_ended_by(x)
        if step is None:
            return None
        if step.label in ("affine", "activation") and step.owner in self.layers:
            return f"{'Z' if step.label == 'affine' else 'A'}{self.layers[step.owner]}"
        return {"loss": "L", "penalty": "R"}.get(step.label)

    def _by_use(self, card: Card) -> None:
        """Name the data that goes into a network, a loss or an index."""
        step = self._graph.step_of(card.operations[-1].scope) if card.operations else None
        part = step.label if step else ""
        data = [x for x in card.inputs if x.op is None and not x.requires_grad]
        if part == "loss" and data:
            y = max(data, key=lambda x: x.size)  # the others may be sample weights
            self._give(y, "y")
            for x in data:
                if x.dtype.kind == "f" and np.array_equal(x._value, 1.0 - y._value):
                    self._give(x, f"(1 − {self.of[y]})")
        for x in data:
            self._give(x, "mask" if x.dtype == bool else {"affine": "X", "index": "i"}.get(part))

    def delta(self, x: Tensor) -> str:
        return self.deltas.get(x) or self.derivative(x)

    def derivative(self, x: Tensor) -> str:
        return f"∂{self.of[self._graph.result]}/∂{self.of[x]}"
