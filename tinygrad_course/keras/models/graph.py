"""The layer calls of a Sequential or functional model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tinygrad_course.autodiff import Tensor
from tinygrad_course.autodiff.operators import Operators
from tinygrad_course.keras.layers import Call, InputLayer, Layer, Symbolic
from tinygrad_course.keras.layers.nesting import find, replace


class Graph:
    """The calls that lead from `input` to `output`, each after those that feed it.

    `input` and `output` are a symbolic tensor, or a list or dict of them; `inputs` and `outputs`
    are always flat lists. `calls` leaves out the calls that give the inputs.

    >>> from tinygrad_course.keras.layers import Dense, Input
    >>> x = Input((2,))
    >>> graph = Graph(x, Dense(1, name="out")(Dense(3, name="hidden")(x)))
    >>> [(call.layer.name, call.outputs[0].shape) for call in graph.calls]
    [('hidden', (None, 3)), ('out', (None, 1))]
    """

    def __init__(self, input: Any, output: Any) -> None:
        # First, so that pickle meets the calls in order and need not recurse down the chain.
        self.calls: list[Call] = []
        self.input, self.output = input, output
        self.inputs = find(Symbolic, input)
        if len({tensor.key for tensor in self.inputs}) < len(self.inputs):
            raise ValueError("The model lists one input twice. Make an Input for each array.")
        _, self.calls = self._walk()
        self._layers: list[Layer] | None = None

    @property
    def outputs(self) -> list[Symbolic]:
        """The model's outputs, in a flat list."""
        return find(Symbolic, self.output)

    def append(self, output: Symbolic) -> None:
        """Make the graph one call longer: `output` is that of a layer called on our output."""
        self.calls.append(output.call)
        self.output, self._layers = output, None

    def _walk(self) -> tuple[list[Call], list[Call]]:
        """Search back from the outputs: the calls in the order met, and in the order finished."""
        starts = {tensor.key for tensor in self.inputs}
        met: dict[Call, None] = {}
        finished: list[Call] = []
        waiting = [(tensor, False) for tensor in reversed(self.outputs)]
        while waiting:
            tensor, is_finished = waiting.pop()
            call = tensor.call
            if is_finished:
                finished.append(call)
            elif tensor.key in starts:
                met.setdefault(call)
            elif isinstance(call.layer, InputLayer):
                raise ValueError(
                    f"The output depends on the input {tensor.name!r}, of shape {tensor.shape}, "
                    "which is not among the model's inputs.\nList them all: Model([a, b], output)"
                )
            elif call not in met:
                met[call] = None
                waiting.append((tensor, True))
                waiting.extend((source, False) for source in reversed(call.inputs))
        for tensor in self.inputs:
            if tensor.call not in met:
                raise ValueError(
                    f"The output does not depend on the input {tensor.name!r}, of shape "
                    f"{tensor.shape}.\nCheck that each layer is called on the right tensor, and "
                    "that the variable holding the Input was not reused for a layer's output."
                )
        return list(met), finished

    @property
    def layers(self) -> list[Layer]:
        """Each layer once, the farthest from the output first: the order of Keras's weights."""
        if self._layers is None:
            depth: dict[Call | Layer, int] = {}
            for call in reversed(self.calls):
                here = depth[call.layer] = max(depth.get(call, 0), depth.get(call.layer, 0))
                for source in call.inputs:
                    depth[source.call] = max(depth.get(source.call, 0), here + 1)
            for start in (tensor.call for tensor in self.inputs):
                if isinstance(start.layer, InputLayer):
                    depth[start.layer] = depth.get(start, 0)
            met = dict.fromkeys(call.layer for call in self._walk()[0] if call.layer in depth)
            self._layers = sorted(met, key=lambda layer: -depth[layer])
        return self._layers

    def run(self, inputs: list[Any], swap: Callable[[Layer], Layer] | None = None) -> Any:
        """Make the calls on real or symbolic `inputs`, with `swap(layer)` for each layer."""
        values = {tensor.key: value for tensor, value in zip(self.inputs, inputs, strict=True)}

        def value_of(tensor: Symbolic) -> Any:
            return values[tensor.call, tensor.index]

        for call in self.calls:
            layer = call.layer if swap is None else swap(call.layer)
            if len(call.args) == 1 and type(x := call.args[0]) is Symbolic and not call.kwargs:
                result = layer(values[x.call, x.index])  # the usual case, kept quick
            else:
                args, kwargs = replace(Symbolic, value_of, (call.args, call.kwargs))
                result = layer(*args, **kwargs)
            found = [result] if type(result) is Tensor else find(Operators, result)
            for index, value in enumerate(found):
                values[call, index] = value
        return replace(Symbolic, value_of, self.output)
