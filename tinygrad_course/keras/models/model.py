"""A layer made of layers, which can be trained and saved."""

from __future__ import annotations

import functools
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from tinygrad_course.autodiff import Tensor, reshape
from tinygrad_course.keras.checks import read_inputs
from tinygrad_course.keras.component import lookup
from tinygrad_course.keras.layers import InputLayer, Layer, Symbolic, TensorShape
from tinygrad_course.keras.layers.arguments import fits, refuse_unsupported
from tinygrad_course.keras.layers.nesting import find, replace
from tinygrad_course.keras.models.graph import Graph
from tinygrad_course.keras.models.summary import summarize
from tinygrad_course.keras.training import Trainer

FilePath = str | os.PathLike[str]
M = TypeVar("M", bound="Model")
L = TypeVar("L", bound=Layer)


class Model(Trainer, Layer):
    """`Model(inputs, outputs)` is the layers between symbolic tensors. Or subclass it, with `call`.

    >>> from tinygrad_course.keras.layers import Add, Dense, Input
    >>> x = Input((3,))
    >>> model = Model(x, Add()([x, Dense(3, activation="relu")(x)]))
    >>> model([[1.0, 2.0, 3.0]]).shape
    (1, 3)
    """

    _always_converts = True
    _given_a_graph = False  # by the user, rather than by the constructor of a subclass
    graph: Graph | None = None  # None for a subclass, and for a Sequential that is not built
    _input_shapes: list[TensorShape] | None = None
    _input_dtypes: list[np.dtype[Any]] | None = None

    def __init__(
        self, inputs: Any = None, outputs: Any = None, name: str | None = None, **kwargs: Any
    ) -> None:
        refuse_unsupported(self, kwargs, "weights")
        super().__init__(name=name, **kwargs)
        if inputs is None and outputs is None:
            return
        if find(Symbolic, (self._recipe.args, self._recipe.keywords)):
            self._given_a_graph = True
            del self._recipe  # or pickle would follow its tensors down the whole chain of layers
        for what, nest in (("inputs", inputs), ("outputs", outputs)):
            if not find(Symbolic, nest) or len(find(Symbolic, nest)) < _length(nest):
                raise TypeError(
                    f"A Model's {what} must be symbolic tensors, but they are {nest!r}.\n"
                    "Write x = Input(shape); y = Dense(1)(x); Model(x, y). "
                    "For a list of layers, use Sequential(layers)."
                )
        graph = Graph(_unwrapped(inputs), _unwrapped(outputs))
        for name, count in Counter(layer.name for layer in graph.layers).items():
            if count > 1:
                raise duplicate_name(name)
        self._adopt(graph)
        if not self.trainable:
            self.trainable = False

    def _adopt(self, graph: Graph) -> None:
        self.graph, self.built = graph, True
        self.build_shape = replace(Symbolic, lambda tensor: tensor.shape, graph.input)
        self._input_shapes = self._shapes_from_build()
        self._input_dtypes = [tensor.dtype for tensor in graph.inputs]
        if graph.outputs[0].dtype.kind == "f":
            self.dtype = graph.outputs[0].dtype

    def __str__(self) -> str:
        return f"Model {self.name!r}"

    def _convert(self, inputs: Any) -> Any:
        is_array = isinstance(inputs, (Tensor, np.ndarray))
        if is_array and self.graph is not None and len(self.graph.inputs) == 1:
            return self._convert_one(inputs, self.graph.inputs[0])
        if not is_array and _holds_tables(inputs):
            arrays = read_inputs(self, inputs)  # which matches the columns by name
            inputs = arrays if len(arrays) > 1 else arrays[0]
        if self.graph is None:
            return super()._convert(inputs)
        wanted = self.graph.inputs
        if isinstance(inputs, Mapping):
            keyed = self.graph.input if isinstance(self.graph.input, dict) else None
            names = list(keyed or [tensor.name for tensor in wanted])
            if set(inputs) != set(names):
                raise ValueError(f"{self} has the inputs {names}, but was given {list(inputs)}.")
            inputs = [inputs[name] for name in names]
        elif not isinstance(inputs, (list, tuple)) or (len(wanted) == 1 and _is_data(inputs)):
            inputs = [inputs]
        if len(inputs) != len(wanted):
            raise ValueError(
                f"{self} takes {len(wanted)} input(s), of shapes {self.input_shapes}, "
                f"but was given {len(inputs)}.\nGive a list with one array for each input."
            )
        converted = [self._convert_one(x, tensor) for x, tensor in zip(inputs, wanted, strict=True)]
        return converted if len(wanted) > 1 else converted[0]

    def _convert_one(self, x: Any, wanted: Symbolic) -> Any:
        if isinstance(x, Symbolic):
            return x
        x = self._as_tensor(x, "biuf", wanted.dtype)
        # One feature may come as a column or as a flat array.
        match x.shape, wanted.shape:
            case [_], [_, 1]:
                return reshape(x, (-1, 1))
            case [_, 1], [_]:
                return reshape(x, (-1,))
        return x

    def check_input(self, shape: Any) -> None:
        if self.graph is None:
            return
        inputs = self.graph.inputs
        if type(shape) is tuple and len(inputs) == 1 and shape[1:] == inputs[0].shape[1:]:
            return  # the usual case, kept quick
        shapes = list(shape.values()) if isinstance(shape, dict) else shape
        shapes = shapes if isinstance(shapes, list) else [shapes]
        for found, wanted in zip(shapes, inputs, strict=True):
            if found[1:] != wanted.shape[1:] and not fits(found[1:], wanted.shape[1:]):
                fix = "Give it one row per example, with the features that it was built for."
                if fits(found, wanted.shape[1:]):
                    fix = "Make one example into a batch of one: x[np.newaxis]"
                elif found[::-1][1:] == wanted.shape[1:]:
                    fix = "If each column is an example, transpose the data: X.T"
                raise ValueError(
                    f"{self} takes inputs of shape {wanted.shape} at {wanted.name!r}, "
                    f"but was given shape {found}.\n{fix}"
                )

    def call(self, inputs: Any) -> Any:
        if self.graph is None:
            return super().call(inputs)
        return self.graph.run(inputs if isinstance(inputs, list) else [inputs])

    def _children(self) -> Sequence[Any]:
        return [*(self.graph.layers if self.graph else ()), *super()._children()]

    @property
    def layers(self) -> list[Any]:
        """The layers directly inside this model. A Sequential leaves out its Input."""
        return self._listed_layers()

    @layers.setter
    def layers(self, value: object) -> None:
        raise AttributeError("Every model has its own `layers`. Use another name: self.stack = ...")

    def _listed_layers(self) -> list[Any]:
        return list(dict.fromkeys(self._children()))

    def get_layer(self, name: str | None = None, index: int | None = None) -> Any:
        """One of `layers`, by name or by position."""
        layers = self.layers
        if isinstance(name, str) and index is None:
            return lookup("layer", name, {layer.name: layer for layer in layers})
        if name is not None or index is None:
            raise TypeError('Write get_layer("name") or get_layer(index=0).')
        if not -len(layers) <= index < len(layers):
            raise ValueError(f"{self} has {len(layers)} layers, so there is none at index {index}.")
        return layers[index]

    @property
    def input(self) -> Any:
        """The symbolic input, or the list of them."""
        return self.graph.input if self.graph else super().input

    @property
    def output(self) -> Any:
        """The symbolic output, or the list of them."""
        return self.graph.output if self.graph else super().output

    @property
    def inputs(self) -> list[Symbolic]:
        """The symbolic inputs, always as a list. Without a graph it is empty."""
        return list(self.graph.inputs) if self.graph else []

    @property
    def outputs(self) -> list[Symbolic]:
        """The symbolic outputs, always as a list. Without a graph it is empty."""
        return self.graph.outputs if self.graph else []

    @property
    def input_shapes(self) -> list[TensorShape] | None:
        """The shape of each input, with None for the examples; None until the model is built."""
        return self._input_shapes or self._shapes_from_build()

    def _shapes_from_build(self) -> list[TensorShape] | None:
        return [TensorShape((None, *s[1:])) for s in find(TensorShape, self.build_shape)] or None

    @property
    def input_dtypes(self) -> list[np.dtype[Any]] | None:
        """The dtype of each input; None until the model is built."""
        return self._input_dtypes or [self.dtype for _ in self.input_shapes or ()] or None

    def summary(
        self,
        *,
        print_fn: Callable[[str], object] | None = None,
        expand_nested: bool = False,
        show_trainable: bool = False,
    ) -> None:
        """Print a table of the layers, their output shapes and their numbers of parameters."""
        for line in summarize(self, expand_nested, show_trainable):
            (print_fn or print)(line)

    def save(
        self, filepath: FilePath, overwrite: bool = True, include_optimizer: bool = True
    ) -> None:
        """Write the model to a `.keras` or `.h5` file. See `keras.saving.save_model`."""
        from tinygrad_course.keras import saving

        saving.save_model(self, filepath, overwrite, include_optimizer)

    def save_weights(self, filepath: FilePath, overwrite: bool = True) -> None:
        """Write the weights to a `.weights.h5` file."""
        from tinygrad_course.keras import saving

        saving.save_weights(self, filepath, overwrite)

    def load_weights(self, filepath: FilePath, skip_mismatch: bool = False) -> None:
        """Read the weights from a file saved from a model of the same structure."""
        from tinygrad_course.keras import saving

        saving.load_weights(self, filepath, skip_mismatch)

    def get_config(self) -> dict[str, Any]:
        if self.graph is None or not self._given_a_graph:
            return super().get_config()
        return self._config_with() | {"inputs": self.graph.input, "outputs": self.graph.output}

    @classmethod
    def from_config(cls: type[M], config: Mapping[str, Any]) -> M:
        """A model of the structure that `config` describes, made of new layers."""
        fresh = functools.cache(unbuilt_copy)  # a layer that is used twice stays one layer
        if not find(Symbolic, config.get("inputs")):
            return cls(**replace(Layer, fresh, dict(config)))
        graph = Graph(config["inputs"], config["outputs"])
        inputs = replace(Symbolic, _fresh_input, graph.input)
        outputs = graph.run(find(Symbolic, inputs), swap=fresh)
        return cls(**{**config, "inputs": inputs, "outputs": outputs})


def unbuilt_copy(layer: L) -> L:
    """A new layer with the same settings."""
    return type(layer).from_config(layer.get_config())


def duplicate_name(name: str) -> ValueError:
    """The error for two layers of one name in a model."""
    return ValueError(
        f"Two layers of the model are called {name!r}, so get_layer could not tell them apart.\n"
        "Give each its own name, or leave name= out."
    )


def _fresh_input(tensor: Symbolic) -> Any:
    return InputLayer(batch_shape=tensor.shape, dtype=tensor.dtype, name=tensor.name).output


def _holds_tables(inputs: Any) -> bool:
    parts = inputs if isinstance(inputs, (list, tuple)) else [inputs]
    return any(hasattr(part, "columns") for part in parts) and not find(Tensor, inputs)


def _length(nest: Any) -> int:
    return len(nest) if isinstance(nest, (list, tuple, dict)) else 1


def _unwrapped(nest: Any) -> Any:
    if isinstance(nest, (list, tuple)):
        return nest[0] if len(nest) == 1 else list(nest)
    return nest


def _is_data(items: Sequence[Any]) -> bool:
    """Whether a list is an array written out, rather than a list of arrays."""
    return not any(getattr(item, "shape", ()) for item in items)
