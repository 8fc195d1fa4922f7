"""A model whose layers form one chain."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from tinygrad_course.keras.layers import Input, InputLayer, Layer, Symbolic
from tinygrad_course.keras.models.graph import Graph
from tinygrad_course.keras.models.model import Model, duplicate_name


class Sequential(Model):
    """Each layer feeds the next. Without an Input, the weights are made at the first call.

    >>> from tinygrad_course.keras.layers import Dense
    >>> model = Sequential([Input((400,)), Dense(25, activation="relu"), Dense(10)])
    >>> model.count_params()
    10285
    """

    _takes_one_input = True

    def __init__(
        self,
        layers: Iterable[Layer | Symbolic] | None = None,
        name: str | None = None,
        *misplaced: Any,
        **kwargs: Any,
    ) -> None:
        if misplaced or isinstance(layers, (Layer, Symbolic)):
            raise TypeError(
                "Sequential takes its layers in one list, and any other setting by name:\n"
                'Sequential([Dense(3), Dense(1)], name="my_model")'
            )
        super().__init__(name=name, **kwargs)
        if type(self).__init__ is Sequential.__init__:
            self._given_a_graph = True
            del self._recipe  # the layers are in `_chain`, and their list may have been a generator
        self._chain: list[Layer] = []
        self._by_name: dict[str, Layer] = {}
        for layer in layers or ():
            self.add(layer)

    def add(self, layer: Layer | Symbolic) -> None:
        """Put a layer at the end."""
        if isinstance(layer, Symbolic) and isinstance(layer.call.layer, InputLayer):
            layer = layer.call.layer
        if not isinstance(layer, Layer):
            raise _not_a_layer(layer)
        if isinstance(layer, InputLayer):
            if self._chain or self.graph:
                raise ValueError("An Input must come first in a Sequential, and there is only one.")
            self._connect(layer.output, [])
            return
        if self._by_name.get(layer.name, layer) is not layer:
            raise duplicate_name(layer.name)
        if self.graph is not None:
            self._extend(self.graph, [layer])
        elif not self._chain and (start := _declared_input(layer)) is not None:
            self._connect(start, [layer])
        self._chain.append(layer)
        self._by_name[layer.name] = layer
        if not self.trainable:
            layer.trainable = False
        self._chain = self._chain  # setting an attribute marks the model as edited

    def pop(self) -> Layer:
        """Remove the last layer, and return it."""
        if not self._chain:
            raise ValueError(f"{self} has no layer to remove.")
        *self._chain, last = self._chain
        self._by_name = {layer.name: layer for layer in self._chain}
        if self.graph is not None:
            self._adopt(Graph(self.graph.input, self.graph.calls[-1].inputs[0]))
        return last

    def build(self, input_shape: Any) -> None:
        if not isinstance(input_shape, tuple) or not self._chain:
            raise ValueError(f"{self} needs one input and some layers: model.add(Dense(1))")
        if len(input_shape) < 2:  # the first layer says whether it can do without features
            self._chain[0].build(input_shape)
        start = Input(input_shape[1:], dtype=self._chain[0].dtype)
        self._connect(start, self._chain)

    def call(self, inputs: Any) -> Any:
        for layer in self._chain:
            inputs = layer(inputs)
        return inputs

    def _connect(self, start: Symbolic, layers: list[Layer]) -> None:
        self._extend(Graph(start, start), layers)

    def _extend(self, graph: Graph, layers: list[Layer]) -> None:
        for layer in layers:
            output = layer(graph.output)
            if not isinstance(output, Symbolic):
                raise ValueError(
                    f"{layer} has several outputs, so it needs Model(inputs, outputs)."
                )
            graph.append(output)
        self._adopt(graph)

    def _children(self) -> Sequence[Any]:
        return self._held(Layer)

    def _listed_layers(self) -> list[Any]:
        return list(self._chain)

    def get_config(self) -> dict[str, Any]:
        if not self._given_a_graph:
            return super().get_config()
        start = [self.graph.input.call.layer] if self.graph else []
        return self._config_with() | {"layers": start + self._chain}


def _declared_input(layer: Layer) -> Symbolic | None:
    """The Input that a first layer's `input_shape`, or a first model's own input, stands for."""
    if isinstance(layer, Model) and layer.graph and len(layer.inputs) == 1:
        return Input(batch_shape=layer.inputs[0].shape, dtype=layer.inputs[0].dtype)
    return None if layer.declared_shape is None else Input(layer.declared_shape, dtype=layer.dtype)


def _not_a_layer(thing: object) -> TypeError:
    if isinstance(thing, type):
        fix = f"Add the brackets: {thing.__name__}(...)"
    elif isinstance(thing, str) or callable(thing):
        fix = "Put an activation in Activation(...), and any other function in Lambda(...)."
    elif isinstance(thing, (list, tuple)):
        fix = "Remove the extra brackets, or a comma after the layer."
    else:
        fix = "Give the layer itself, such as Dense(3), not the result of calling it."
    return TypeError(f"A Sequential is made of layers, but it was given {thing!r}.\n{fix}")
