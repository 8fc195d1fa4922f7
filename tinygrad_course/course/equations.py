"""The formula for each step of a recorded pass, from its graph and the table of rules."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from tinygrad_course.autodiff import Tensor
from tinygrad_course.course.formulas import Formula, Reader, symbol
from tinygrad_course.course.formulas.algebra import simplified
from tinygrad_course.course.notation import Notation
from tinygrad_course.course.recording import Backward
from tinygrad_course.course.stages import Piece, Stage
from tinygrad_course.course.typesetting import Phrase, Symbol
from tinygrad_course.keras.losses import SparseCategoricalCrossentropy


class Equations:
    """Formulas in a teacher's names: X, Y, W1, b1, Z1, A1, and dZ1 for the delta of Z1."""

    def __init__(self, run: Backward, notation: Notation) -> None:
        self.run = run
        self.names: dict[Tensor, str] = {}
        self.symbols: dict[str, Symbol] = {}  # how each name is typeset
        for stage in run.stages:
            self._name_stage(stage, notation)
        for weight in run.weights:
            self._name_weight(weight, "")
        self._name(run.y, "Y", Symbol("y"))
        if run.sample_weight is not None:
            self._name(run.sample_weight, "sample_weight", Symbol("s"))
        self.one_hot = self._find_one_hot()
        if self.one_hot is not None:
            self._name(self.one_hot, "Y_hot", Symbol("y"))
        self.reader = Reader(self.names, run.m)

    def _name(self, tensor: Tensor, name: str, shown: Symbol, delta: Symbol | None = None) -> None:
        if tensor not in self.names:
            while name in self.symbols:
                name += "_"
            self.names[tensor], self.symbols[name] = name, shown
            self.symbols[f"d{name}"] = delta or shown._replace(letter=f"∂L/∂{shown.letter}")

    def _name_stage(self, stage: Stage, notation: Notation) -> None:
        tag = f"{stage.number}{stage.suffix}"
        if stage.is_input:
            self._name(stage.a, f"X{stage.suffix}", notation.a(stage))
            return
        z, a = "ZA" if stage.dense else "UH" if stage.g else "HH"
        self._name(stage.z, z + tag, notation.z(stage), notation.delta(stage))
        self._name(stage.a, a + tag, notation.a(stage))
        if stage.dense:
            self._name(stage.layer.kernel, f"W{stage.number}", notation.weights(stage))
            if stage.layer.bias is not None:
                self._name(stage.layer.bias, f"b{stage.number}", notation.bias(stage))
        for weight in self.run.weights_of(stage):
            self._name_weight(weight, tag)

    def _name_weight(self, weight: Tensor, tag: str) -> None:
        stem = re.sub(r"\W|^\d", "_", weight.name or "weight", flags=re.ASCII)
        self._name(weight, f"{stem}_{tag}", Symbol(weight.name or "weight"))

    def _find_one_hot(self) -> Tensor | None:
        """Where a sparse cross-entropy turns class numbers into rows such as [0, 0, 1]."""
        if not isinstance(self.run.loss, SparseCategoricalCrossentropy):
            return None
        return next((node for node in self.run.head.nodes if str(node.op) == "equal"), None)

    def value(self, tensor: Tensor) -> Formula:
        return self.reader.definition(tensor)

    def through(self, piece: Piece, leaf: Tensor) -> Formula:
        """The share of a leaf's delta that comes back through one piece of the graph."""
        seed = f"d{self.names[piece.result]}"
        return self.reader.derivative(piece.result, leaf, seed, piece.nodes)

    def from_cost(self, leaf: Tensor) -> Formula:
        """The share of a leaf's delta that comes straight from each example's loss."""
        head = self.run.head
        share = self.reader.derivative(head.result, leaf, None, head.nodes)
        m = symbol("m", (), self.run.m)
        return simplified("multiply", share, m) if self.run.averaged else share

    def shares(self, tensor: Tensor) -> list[Formula]:
        """The terms that add up to a delta: one for each use of the value."""
        pieces = [stage.body for stage in self.run.stages if stage.body.nodes]
        pieces += [s.g for s in self.run.stages if s.g and not self.run.bypasses(s)]
        found = [self.through(piece, tensor) for piece in pieces if tensor in piece.leaves]
        return found + ([self.from_cost(tensor)] if tensor in self.run.head.leaves else [])

    def slope(self, stage: Stage) -> Formula | None:
        """g′, if g works on each unit alone."""
        if stage.g is None or self.run.slopes[stage] is None:
            return None
        return self.reader.derivative(stage.a, stage.z, None, stage.g.nodes)

    def output_delta(self) -> Formula | None:
        """δ of the last stage, from the loss in one go: a − y, for the usual pairs."""
        last, head = self.run.stages[-1], self.run.head
        nodes = (last.g.nodes if last.g else []) + head.nodes
        if not {last.z, last.a} & set(head.leaves):
            return None
        delta = self.reader.derivative(head.result, last.z, None, nodes)
        m = symbol("m", (), self.run.m)
        return simplified("multiply", delta, m) if self.run.averaged else delta

    def penalty_slope(self, weight: Tensor) -> list[Formula]:
        terms = [term for term in self.run.on_weights if weight in self.run.penalised(term)]
        return [self.reader.derivative(term, weight) for term in terms]

    def typeset(self, formula: Formula | str, plain: bool = False) -> Phrase:
        """A formula with symbols in place of names. `plain` leaves out their layers' numbers."""
        pieces: Phrase = []
        for word in re.split(
            r"(\w+)", formula if isinstance(formula, str) else formula.text, flags=re.ASCII
        ):
            shown = self.symbols.get(word)
            if shown is not None:
                pieces.append(shown.letter if plain else shown)
            elif word:
                pieces.append(word)
        return pieces

    def given(self) -> dict[str, Any]:
        """Copies of the data and the weights, by name."""
        run = self.run
        data = [*run.inputs, run.y, *([] if run.sample_weight is None else [run.sample_weight])]
        arrays = {**{x: x._value for x in data}, **run.weights}
        return {self.names[tensor]: np.array(value) for tensor, value in arrays.items()}
