"""A model's structure as the JSON in Keras's `config.json`."""

from __future__ import annotations

import inspect
from collections import Counter
from typing import Any

import numpy as np

from tinygrad_course.autodiff import Tensor, Variable
from tinygrad_course.keras import activations
from tinygrad_course.keras.component import Component
from tinygrad_course.keras.layers import Call, InputLayer, Lambda, Layer, Operation, Symbolic
from tinygrad_course.keras.layers.nesting import replace
from tinygrad_course.keras.models import Graph, Model, Sequential
from tinygrad_course.keras.saving import catalog, operations
from tinygrad_course.keras.saving.limits import FileError

Json = dict[str, Any]

# Two keys of ours, which Keras passes over.
AS_GIVEN = "as_given"  # a call's keyword arguments are the user's; Keras records defaults too
TUPLES = "tuples"  # the arguments of a user's class that were tuples, and became lists in JSON


def is_sequential(kind: type) -> bool:
    """Whether a class is made from a list of layers, and not by a constructor of its own."""
    return inspect.getattr_static(kind, "__init__") is Sequential.__init__


def is_functional(layer: object) -> bool:
    """Whether this is a `Model(inputs, outputs)`."""
    plain = inspect.getattr_static(type(layer), "__init__") is Model.__init__
    return plain and getattr(layer, "graph", None) is not None


class Describer:
    """Turns objects into JSON. `custom` gathers the user's classes and functions, by name."""

    def __init__(self) -> None:
        self.custom: dict[str, Any] = {}
        self._entries: dict[Layer, list[Json]] = {}
        self._places: dict[Call, tuple[str, int]] = {}  # of the graph being described

    def model(self, model: Model, with_training: bool) -> Json:
        """The whole description: the layers, and what was given to `compile`."""
        entry = self.part(model)
        if with_training and model.compile_config is not None:
            given = model.compile_config
            metrics = zip(given["metrics"], model.metrics, strict=True)
            entry["compile_config"] = {
                "optimizer": self.part(model.optimizer),
                "loss": self.value(model.loss, "loss"),
                "metrics": [
                    each if isinstance(each, str) else self.value(each, f"metric {made.name!r}")
                    for each, made in metrics
                ],
                "run_eagerly": bool(given["run_eagerly"]),
            }
        for number, uses in enumerate(self._entries.values(), start=1):
            for use in uses if len(uses) > 1 else ():
                use["shared_object_id"] = number
        return entry

    def part(self, part: Any) -> Json:
        """A layer, loss, optimizer or the like, as its class and its constructor's arguments."""
        module, name, registered = self._address(type(part))
        entry: Json = {"module": module, "class_name": name, "registered_name": registered}
        if is_functional(part):
            entry["config"] = {"name": part.name, "trainable": part.trainable}
            entry["config"] |= self._graph(part.graph)
        else:
            entry |= self._arguments(part, is_ours=module is not None)
        if isinstance(part, Layer) and not isinstance(part, InputLayer):
            self._entries.setdefault(part, []).append(entry)
            if part.build_shape is not None:
                entry["build_config"] = {"input_shape": self.value(part.build_shape, "shape")}
        return entry

    def _arguments(self, part: Any, is_ours: bool) -> Json:
        config = _config_of(part)
        if type(part) is Lambda and not part.arguments:
            config["function"] = activations.get(part.function)  # tf.nn.relu is saved as "relu"
        owner = str(part) if isinstance(part, Layer) else type(part).__name__
        written = {key: self.value(value, f"{key} of {owner}") for key, value in config.items()}
        tuples = [key for key, value in config.items() if isinstance(value, tuple)]
        return (
            {"config": written, TUPLES: tuples} if tuples and not is_ours else {"config": written}
        )

    def value(self, value: Any, what: str) -> Any:
        """Any value as JSON. `what` names it in an error."""
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, (bool, int, float, str)):
            return value
        if isinstance(value, (list, tuple, range)):
            return [self.value(item, what) for item in value]
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {key: self.value(item, what) for key, item in value.items()}
        if isinstance(value, Variable):
            raise FileError(
                f"The {what} is a Variable, which would be loaded as a constant.\n"
                "Make it inside a Layer of your own, with self.add_weight."
            )
        if isinstance(value, (np.ndarray, Tensor)):
            return _tagged("__numpy__", value=value.tolist(), dtype=value.dtype.name)
        if isinstance(value, Symbolic) and value.call in self._places:
            place = [*self._places[value.call], value.index]
            known = {"shape": list(value.shape), "dtype": value.dtype.name}
            return _tagged("__keras_tensor__", **known, keras_history=place)
        if isinstance(value, slice):
            start, stop, step = self.value([value.start, value.stop, value.step], what)
            return _tagged("__slice__", start=start, stop=stop, step=step)
        if value is Ellipsis:
            return _tagged("__ellipsis__")
        if isinstance(value, np.dtype):
            return value.name
        return self._object(value, what)

    def _object(self, value: Any, what: str) -> Json:
        if isinstance(value, Component) or hasattr(type(value), "get_config"):
            return self.part(value)
        name = getattr(value, "__name__", "")
        if not (callable(value) and name.isidentifier()) or inspect.ismethod(value):
            found = "a lambda" if name == "<lambda>" else f"of type {type(value).__name__}"
            fix = "Write it with def, and give it to load_model in custom_objects."
            raise FileError(
                f"The {what} is {found}, which could not be loaded again: a file holds no code.\n"
                f"{fix if callable(value) else 'Use numbers, text, lists and arrays instead.'}"
            )
        module, name, registered = self._address(value)
        entry = {"module": module, "class_name": "function", "config": name}
        return entry | {"registered_name": registered or name}

    def _address(self, thing: Any) -> tuple[str | None, str, str | None]:
        """The module, name and registered name. A user's own things have no module."""
        if address := catalog.address(thing):
            return *address, "Functional" if thing is Model else None
        name = catalog.registered_name(thing) or thing.__name__
        if self.custom.setdefault(name, thing) is not thing:
            raise FileError(
                f"It uses two different things called {name!r}, and a file holds only names.\n"
                "Rename one, or build the model again if a cell has redefined it."
            )
        return None, thing.__name__ if isinstance(thing, type) else name, name

    def _graph(self, graph: Graph) -> Json:
        uses: Counter[Layer] = Counter()
        places = {}
        for call in [*(tensor.call for tensor in graph.inputs), *graph.calls]:
            places[call] = (call.layer.name, uses[call.layer])
            uses[call.layer] += 1
        starts = {tensor.call.layer: _start(tensor) for tensor in graph.inputs}
        entries = {
            layer: self.part(starts.get(layer, layer))
            for layer in dict.fromkeys([*graph.layers, *starts])
            if layer in starts or not isinstance(layer, Operation)
        }
        outer, self._places = self._places, places
        for call in graph.calls:
            if isinstance(call.layer, Operation):
                entries[call.layer] = self._operation(call.layer, call)
            else:
                node = self._node(call.layer, call.args, call.kwargs)
                entries[call.layer].setdefault("inbound_nodes", []).append(node)
        self._places = outer
        for layer, entry in entries.items():
            entry["name"] = layer.name
            entry.setdefault("inbound_nodes", [])

        def end(tensor: Symbolic) -> list[Any]:
            name, use = places[tensor.call]
            # Here, and only here, Keras counts the uses of a functional model from 1.
            return [name, use + is_functional(tensor.call.layer), tensor.index]

        return {
            "layers": [entries[layer] for layer in dict.fromkeys([*graph.layers, *starts])],
            "input_layers": replace(Symbolic, end, graph.input),
            "output_layers": replace(Symbolic, end, graph.output),
        }

    def _operation(self, layer: Operation, call: Call) -> Json:
        translated = operations.to_keras(layer.function, call.args, call.kwargs)
        if translated is None:
            package = (getattr(layer.function, "__module__", None) or "numpy").split(".")[0]
            if package in ("tinygrad_course", "numpy"):
                raise FileError(
                    f"Keras's files have no place for the function in {layer.name!r}.\n"
                    "Move it into a function of your own, and apply that with Lambda(function)."
                )
            return self.part(layer) | {"inbound_nodes": [self._node(layer, call.args, call.kwargs)]}
        known, operands, config = translated
        return {
            "module": known.module,
            "class_name": known.name,
            "registered_name": known.name,
            "config": {"name": layer.name, **self.value(config, f"setting of {layer.name!r}")},
            "inbound_nodes": [self._node(layer, operands, {})],
        }

    def _node(self, layer: Layer, args: Any, kwargs: Any) -> Any:
        # As an array, a NumPy number keeps its dtype, which decides that of the result.
        number: Any = np.generic
        node = replace(number, np.asarray, {"args": args, "kwargs": kwargs})
        if kwargs:
            node[AS_GIVEN] = True
        return self.value(node, f"argument of {layer.name!r}")


def _tagged(tag: str, /, **config: Any) -> Json:
    return {"class_name": tag, "config": config}


def _start(tensor: Symbolic) -> InputLayer:
    """The Input for a tensor that a model starts from, which may be the middle of another."""
    return InputLayer(batch_shape=tensor.shape, dtype=tensor.dtype, name=tensor.name)


def own_names(kind: type) -> set[str]:
    """The names that the user's classes define, among `kind` and its bases."""
    return {
        name
        for base in kind.__mro__[:-1]
        if not base.__module__.startswith("tinygrad_course.")
        for name in vars(base)
    }


def _config_of(part: Any) -> Json:
    config, own = dict(part.get_config()), own_names(type(part))
    if "__init__" not in own:
        return config
    if isinstance(part, Model):
        # Its constructor makes the layers, so it is saved as its arguments.
        theirs = config if "get_config" in own else Layer.get_config(part)
        takes = inspect.signature(type(part).__init__).parameters
        made = {"inputs", "outputs", "layers"} - set(takes)
        return {key: value for key, value in theirs.items() if key not in made}
    knows_them = "get_config" in own or isinstance(part, Layer)
    return config if knows_them else _with_own_arguments(part, config)


def _with_own_arguments(part: object, config: Json) -> Json:
    """Add the arguments of a user's constructor that an inherited get_config knows nothing of."""
    kind = type(part)
    for name, parameter in inspect.signature(kind).parameters.items():
        if name in config or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if not hasattr(part, name):
            raise FileError(
                f"{kind.__name__} takes the argument {name!r}, and does not say what it was "
                f"given.\nKeep it as self.{name}, or return it from a get_config method."
            )
        config[name] = getattr(part, name)
    return config
