"""Cut a recorded graph into stages, each of which computes z from earlier ones and then a = g(z).

The cuts are read from the scopes of the nodes, not from the model's list of layers. So nested
models, shared layers and a subclass's own `call` all come out alike.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tinygrad_course.autodiff import Scope, Tensor, history, logits_of, recording
from tinygrad_course.autodiff.backpropagation import propagate
from tinygrad_course.keras import layers

Array = NDArray[Any]

_ACTIVATION_LAYERS = (layers.Activation, layers.LeakyReLU, layers.ReLU, layers.Softmax)
_ACTIVATIONS = ("relu", "sigmoid", "softmax", "softplus", "tanh")


class Piece(NamedTuple):
    """The part of a graph that computes `result` from `leaves`."""

    result: Tensor
    nodes: list[Tensor]  # oldest first, without the leaves
    leaves: dict[Tensor, None]  # an ordered set: in a list, `in` would compare their values

    def pull_back(self, delta: Array) -> dict[Tensor, Array]:
        """Run the table of rules over this piece alone: the delta that each leaf gets from it."""
        if not self.nodes:
            return {self.result: delta}
        deltas = propagate(self.nodes, {*self.nodes, *self.leaves}, delta)
        return {leaf: deltas[leaf] for leaf in self.leaves if leaf in deltas}

    def in_steps(self) -> list[Piece]:
        """Smaller pieces, oldest first: cut where a value is used again, or a formula gets long."""
        uses = Counter(x for node in self.nodes for x in node.inputs if isinstance(x, Tensor))
        cuts, lengths = [], dict[Any, int]()
        for node in self.nodes[:-1]:
            length = 1 + sum(lengths.get(x, 0) for x in node.inputs)
            stands_alone = node.op and node.op.kind != "movement" and node.op.name != "sum"
            if stands_alone and node.dtype.kind == "f" and (length > 6 or uses[node] > 1):
                cuts.append(node)
            else:
                lengths[node] = length
        stops = {*cuts, *self.leaves}
        return [cut_out(result, stops) for result in (*cuts, self.result)] if self.nodes else []


def cut_out(result: Tensor, stops: Container[Tensor]) -> Piece:
    """The nodes behind `result`, back as far as any of `stops`."""
    found, seen = [result], {result}
    nodes, leaves = [], []
    for node in found:
        if node.op is None or (node in stops and node is not result):
            leaves.append(node)
            continue
        nodes.append(node)
        for x in node.inputs:
            if isinstance(x, Tensor) and x not in seen:
                seen.add(x)
                found.append(x)
    return Piece(result, sorted(nodes, key=attrgetter("birth")), dict.fromkeys(leaves))


def replay(
    nodes: Sequence[Tensor], changed: dict[Tensor, Tensor], dtype: str = "float64"
) -> dict[Tensor, Tensor]:
    """Compute some nodes again, in `dtype` and with some values changed: the copy of each."""
    copies = dict(changed)

    def copy_of(x: Any) -> Any:
        if isinstance(x, Tensor) and x not in copies:
            floats = x.dtype.kind == "f"
            copies[x] = Tensor(x, requires_grad=floats, dtype=dtype if floats else None)
        return copies[x] if isinstance(x, Tensor) else x

    with recording(True):
        for node in nodes:
            if node.op is not None and node.op.kind != "opaque":
                to_float = node.op.name == "cast" and node.dtype.kind == "f"
                params = {"dtype": np.dtype(dtype)} if to_float else node.params
                copies[node] = node.op(*map(copy_of, node.inputs), **params)
    return copies


class Stage:
    """An input of the model, or one call of a layer together with the activation after it."""

    def __init__(self, name: str, layer: Any, body: Piece, sources: list[Stage]) -> None:
        self.name, self.layer, self.body, self.sources = name, layer, body, sources
        self.z = self.a = body.result
        self.dense = _call_of(self.z)[0] == "affine" and bool(body.nodes)
        self.g: Piece | None = None  # None if a is z
        self.activation = "linear"
        self.users: list[Stage] = []
        self.number = 0  # of its Dense layer, or else of the last one before it
        self.suffix = ""  # tells apart the stages that have one number

    def activate(self, g: Piece, name: str) -> None:
        self.g, self.a, self.activation = g, g.result, name

    @property
    def is_input(self) -> bool:
        return self.layer is None

    @property
    def units(self) -> int:
        return math.prod(self.a.shape[1:])

    @property
    def kind(self) -> str:
        """What it does, in a word."""
        if self.is_input:
            return "Input"
        if hasattr(self.layer, "layers") or isinstance(self.layer, layers.Operation):
            # It is what a model does between its layers: one function, or several.
            functions = {_operation_name(node) for node in self.body.nodes}
            return functions.pop() if len(functions) == 1 else "Arithmetic"
        return type(self.layer).__name__

    def keeps_units_apart(self) -> bool:
        """Whether each z depends only on the unit in the same place of each source."""
        return all(_is_elementwise(node) for node in self.body.nodes)

    def slope(self) -> Array | None:
        """g′(z), or None if each a depends on several z, as in a softmax."""
        ones = np.ones(self.a.shape, self.a.dtype)
        if self.g is None:
            return ones
        if not all(_is_elementwise(node) for node in self.g.nodes):
            return None
        return self.g.pull_back(ones).get(self.z, 0 * ones)

    def __repr__(self) -> str:
        return f"<Stage {self.name!r}: {self.kind}, {self.units} units, {self.activation}>"


def find_stages(
    inputs: Sequence[Tensor], names: Sequence[str], outputs: Sequence[Tensor]
) -> list[Stage]:
    """The stages between the inputs and the outputs, each after those that feed it."""
    cuts = _find_cuts(inputs, outputs)
    pieces = [cut_out(cut, cuts) for cut in cuts if cut.op is not None]
    uses = Counter(leaf for piece in pieces for leaf in piece.leaves) + Counter(outputs)
    stages = [Stage(n, None, Piece(x, [], {}), []) for n, x in zip(names, inputs, strict=True)]
    giving = {stage.a: stage for stage in stages}
    for piece in pieces:
        sources = [giving[leaf] for leaf in piece.leaves if leaf in giving]
        layer = _call_of(piece.result)[1].owner
        activation = _as_activation(piece, layer) if len(sources) == 1 else None
        if activation and uses[sources[0].a] == 1:
            stage = sources[0]
            if stage.is_input or stage.g is not None:  # it has no z to offer: pass its a on as one
                stage = Stage(layer.name, layer, Piece(stage.a, [], {}), sources)
                stages.append(stage)
            stage.activate(piece, activation)
        else:
            stage = Stage(layer.name, layer, piece, sources)
            stages.append(stage)
        giving[stage.a] = stage
    for stage in stages:
        for source in stage.sources:
            source.users.append(stage)
    _number(stages)
    return stages


def _find_cuts(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> dict[Tensor, None]:
    """The values that depend on the data and pass from one call to another, oldest first."""
    from_data, cuts = set(inputs), {*inputs, *outputs}
    for node in chain.from_iterable(map(history, outputs)):
        for x in node.inputs:
            if isinstance(x, Tensor) and x in from_data:
                from_data.add(node)
                if x.op is not None and _call_of(x)[1] is not _call_of(node)[1]:
                    cuts.add(x)
    if not outputs or not from_data.issuperset(outputs):
        raise ValueError(
            "The model's output was not computed from its input, so there is no path to follow.\n"
            "In call(), use Tensor operations only: .numpy() and np.asarray leave the graph."
        )
    if logits := logits_of(outputs[0]):  # a cross-entropy starts from these
        cuts.add(logits[1])
    return dict.fromkeys(sorted(cuts, key=attrgetter("birth")))


def scopes_of(node: Tensor) -> Iterator[Scope]:
    """The scopes that a node was made in, innermost first."""
    scope = node.scope
    while scope is not None:
        yield scope
        scope = scope.parent


def _call_of(node: Tensor) -> tuple[str, Any]:
    """The scope of the layer, or half of a Dense layer, that made a node; and its label."""
    calls = [s for s in scopes_of(node) if s.label in ("layer", "affine", "activation")]
    whole = [call for call in calls if call.label == "activation"]  # even if g is itself a layer
    return next(((call.label, call) for call in whole + calls), ("", None))


def activation_name(layer: Any) -> str:
    function = getattr(layer, "activation", layer)
    name: str = getattr(function, "__name__", type(function).__name__)
    return "g" if name == "<lambda>" else name


def _as_activation(piece: Piece, layer: Any) -> str | None:
    """What to call this piece if it is an activation, else None."""
    if not any(leaf.shape == piece.result.shape for leaf in piece.leaves):
        return None
    if _call_of(piece.result)[0] == "activation" or isinstance(layer, _ACTIVATION_LAYERS):
        return activation_name(layer)
    name = _operation_name(piece.result)
    return name if len(piece.nodes) == 1 and name in _ACTIVATIONS else None


def _operation_name(node: Tensor) -> str:
    labels = [scope.label for scope in scopes_of(node)]
    functions = labels[: labels.index("layer")] if "layer" in labels else []
    return functions[-1] if functions else str(node.op)


def _is_elementwise(node: Tensor) -> bool:
    kind = node.op.kind if node.op else ""
    return kind == "elementwise" or (kind == "composed" and "axis" not in node.params)


def _number(stages: list[Stage]) -> None:
    """Count the Dense layers from 1. Stages that share a number get the letters a, b, …"""
    numbers: dict[Any, int] = {}
    groups: dict[tuple[bool, bool, int], list[Stage]] = {}
    for stage in stages:
        if stage.dense:
            stage.number = numbers.setdefault(stage.layer, len(numbers) + 1)
        else:
            stage.number = max((source.number for source in stage.sources), default=0)
        groups.setdefault((stage.is_input, stage.dense, stage.number), []).append(stage)
    for group in groups.values():
        if len(group) > 1:
            for place, stage in enumerate(group):
                stage.suffix = chr(ord("a") + place % 26) + str(place // 26 or "")
