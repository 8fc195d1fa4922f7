"""The formula for each step of a recorded pass, from its graph and the table of rules."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_course.autodiff import Tensor
from tinygrad_course.course.formulas import Formula, Reader, TooLong, symbol
from tinygrad_course.course.formulas.expression import node, transposed
from tinygrad_course.course.notation import Notation
from tinygrad_course.course.recording import Backward
from tinygrad_course.course.stages import Piece, Stage
from tinygrad_course.course.typesetting import Phrase, Symbol
from tinygrad_course.keras.layers import Dropout
from tinygrad_course.keras.losses import SparseCategoricalCrossentropy

_LONGEST = 140  # characters of a formula that is shown


class _Reader(Reader):
    """Writes a loss's two means as one."""

    def definition(self, tensor: Tensor) -> Formula:
        f = super().definition(tensor)
        if f.op == "mean" and not f.shape and f.args[0].op == "mean":  # outputs, then examples
            (entries,) = f.args[0].args
            return node("mean", (entries,), (), axis=(*range(len(entries.shape)),), keepdims=False)
        return f


class Equations:
    """Formulas in a teacher's names: X, Y, W1, b1, Z1, A1, and dZ1 for the delta of Z1.

    With `in_steps`, a long formula is split, and the values on the way are called T1, T2, …
    """

    def __init__(self, run: Backward, notation: Notation, in_steps: bool = False) -> None:
        self.run, self.notation = run, notation
        self.pieces: dict[Stage, list[Piece]] = {}
        self.names: dict[Tensor, str] = {}
        self.symbols: dict[str, Symbol] = {}  # how each name is typeset
        self.columns: dict[str, str] = {}  # and the part of Θ that it is
        for stage in run.stages:
            self._name_stage(stage, notation)
            whole = [piece for piece in (stage.body, stage.g) if piece and piece.nodes]
            self.pieces[stage] = [p for w in whole for p in w.in_steps()] if in_steps else whole
        unnamed = [
            p.result for ps in self.pieces.values() for p in ps if p.result not in self.names
        ]
        for place, value in enumerate(unnamed, start=1):
            self._name(value, f"T{place}", Symbol("t").of(place))
        for weight in run.weights:
            self._name_weight(weight, "")
        self._name(run.y, "Y", Symbol("y"))
        if run.sample_weight is not None:
            self._name(run.sample_weight, "sample_weight", Symbol("s"))
        self.one_hot = self._find_one_hot()
        if self.one_hot is not None:
            self._name(self.one_hot, "Y_hot", Symbol("y"))
        self.reader = _Reader(self.names, run.m)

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
            W, b = f"W{stage.number}", f"b{stage.number}"
            self.columns[W], self.columns[b] = notation.columns
            self._name(stage.layer.kernel, W, notation.weights(stage))
            if stage.layer.bias is not None:
                self._name(stage.layer.bias, b, notation.bias(stage))
        for weight in self.run.weights_of(stage):
            self._name_weight(weight, tag)
        if isinstance(stage.layer, Dropout):
            for mask in (leaf for leaf in stage.body.leaves if leaf.dtype == bool):
                self._name(mask, f"kept_{tag}", Symbol("kept"))

    def _name_weight(self, weight: Tensor, tag: str) -> None:
        stem = re.sub(r"\W|^\d", "_", weight.name or "weight", flags=re.ASCII)
        self._name(weight, f"{stem}_{tag}", Symbol(weight.name or "weight"))

    def _find_one_hot(self) -> Tensor | None:
        """Where a sparse cross-entropy turns class numbers into rows such as [0, 0, 1]."""
        if not isinstance(self.run.loss, SparseCategoricalCrossentropy):
            return None
        return next((x for x in self.run.head.nodes if str(x.op) == "equal"), None)

    def value(self, tensor: Tensor) -> Formula:
        return self.reader.definition(tensor)

    def through(self, piece: Piece, leaf: Tensor) -> Formula:
        """The share of a leaf's delta that comes back through one piece of the graph."""
        seed = f"d{self.names[piece.result]}"
        return self.reader.derivative(piece.result, leaf, seed, piece.nodes)

    def from_cost(self, leaf: Tensor) -> Formula:
        """The share of a leaf's delta that comes straight from each example's loss."""
        return self._own_loss_by(leaf, self.run.head.nodes)

    def _own_loss_by(self, value: Tensor, through: list[Tensor]) -> Formula:
        """Starting from m, not 1, undoes the mean over the examples."""
        seed = symbol("m", (), self.run.m) if self.run.averaged else None
        return self.reader.derivative(self.run.data_cost, value, seed, through)

    def shares(self, tensor: Tensor) -> list[Formula]:
        """The terms that add up to a delta: one for each use of the value."""
        found = [
            self.through(piece, tensor)
            for stage, pieces in self.pieces.items()
            for piece in pieces
            if tensor in piece.leaves and not (piece.result is stage.a and self.run.bypasses(stage))
        ]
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
        return self._own_loss_by(last.z, nodes)

    def penalty_slope(self, weight: Tensor) -> list[Formula]:
        terms = [term for term in self.run.on_weights if weight in self.run.penalised(term)]
        return [self.reader.derivative(term, weight) for term in terms]

    def briefly(
        self, derive: Callable[[], Formula | list[Formula] | None], plain: bool = False
    ) -> Phrase:
        """A formula or a sum of them, typeset; or nothing, if it is too long to be of any use."""
        try:
            found = derive()
        except (TooLong, RecursionError):
            return []
        terms = found if isinstance(found, list) else [found] if found else []
        if self.notation.has_bias_units:
            weights = {self.names[weight] for weight in self.run.weights}
            terms = [transposed(t, weights - {*self.columns}) for t in terms]
        words = " + ".join(f"(1 if {t.text}, else 0)" if t.is_mask else t.text for t in terms)
        return self.typeset(words, plain) if len(words) <= _LONGEST else []

    def typeset(self, words: str, plain: bool = False) -> Phrase:
        """A formula with symbols in place of names. `plain` writes it for one unit, bare."""
        pieces: Phrase = []
        words = re.sub(r"\.T\b", "ᵀ", words).replace(" @ ", " ")
        for word in re.split(r"(\w+ᵀ?)", words, flags=re.ASCII):
            name = word.removesuffix("ᵀ")
            if (shown := self.symbols.get(name)) is None:
                pieces.append(word.replace(" * ", " · ") if plain else word)
            elif plain or self.columns.get(name):
                after = self.columns.get(name, "") + word.removeprefix(name)
                pieces += [shown.letter if plain else shown, after]
            else:
                pieces.append(shown if word == name else shown.T)
        return [piece for piece in pieces if piece]

    def given(self) -> dict[str, Any]:
        """Copies of the data, the weights and any Dropout masks, by name."""
        leaves = [*self.run.inputs, self.run.y, *(x for x in self.names if x.op is None)]
        return {self.names[x]: np.array(self.run.weights.get(x, x._value)) for x in leaves}
