"""Making a model again from the JSON in Keras's `config.json`."""

from __future__ import annotations

import inspect
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from tinygrad_course.keras.layers import InputLayer, Layer, Operation, Symbolic
from tinygrad_course.keras.layers.inference import placeholders
from tinygrad_course.keras.layers.nesting import find
from tinygrad_course.keras.models import Model
from tinygrad_course.keras.models.sequential import _declared_input as declared_input
from tinygrad_course.keras.saving import catalog, keras2, limits, operations
from tinygrad_course.keras.saving.allowance import Allowance, check_helpers
from tinygrad_course.keras.saving.describing import AS_GIVEN, TUPLES, Json, is_sequential, own_names
from tinygrad_course.keras.saving.limits import FileError

# What Keras writes for options that we lack, when they are off. Any other value is an error.
_SWITCHED_OFF: Json = {
    "autocast": True,
    "input_axes": None,
    "label_smoothing": 0.0,
    "loss_weights": None,
    "lora_alpha": None,
    "output_axes": None,
    "renorm": False,
    "renorm_clipping": None,
    "renorm_momentum": 0.99,
    "sample_weight_mode": None,
    "weighted_metrics": None,
}
_INHERITED = ("name", "trainable", "dtype", "reduction")  # which a subclass need not accept
_NAMES_A_FUNCTION = ("activation", "loss", "fn", "metrics")


class _NotYet(Exception):
    """A call needs the result of one that has not been made."""


class Builder:
    """Turns JSON into objects, using our classes and those in `custom`."""

    def __init__(self, custom: Mapping[str, Any], weights: int) -> None:
        self._custom = custom
        self._allowance = Allowance(weights)
        self._has_bare_names = False
        self._connections = 0
        self._shared: dict[int, Any] = {}
        self._layers: list[tuple[Layer, Json]] = []
        self._results: Mapping[str, list[list[Symbolic]]] = {}  # of the graph being built

    def model(self, entry: Json, with_training: bool) -> Model:
        """The model, built and with all its weights zero."""
        self._has_bare_names = "module" not in entry
        with self._allowance.for_weights():
            model = self.value(entry)
            if not isinstance(model, Model):
                raise FileError(f"It describes a {type(model).__name__}, and not a model.")
            # From the outside in. Building the model builds most of its layers.
            for layer, each in reversed(self._layers):
                shape = (each.get("build_config") or {}).get("input_shape")
                shape = shape or each["config"].get("build_input_shape")
                if shape and not layer.built:
                    self._call(layer, [placeholders(shape, layer.dtype)], {})
        for layer, each in self._layers:
            # Setting the property would reach the layers inside this one too.
            layer._trainable = bool(each["config"].get("trainable", True))
        if with_training and entry.get("compile_config"):
            self._compile(model, entry["compile_config"])
        return model

    def _compile(self, model: Model, given: Json) -> None:
        # Keras records what "auto" meant on its machine, which says nothing about ours.
        wanted = {key: value for key, value in given.items() if key != "jit_compile"}
        try:
            model.compile(**self._arguments(keras2.compile_config(wanted)))
        except (ValueError, TypeError) as error:
            raise FileError(f"{error}\nTo load the layers alone, pass compile=False.") from error

    def value(self, value: Any, role: str = "") -> Any:
        """The object that any piece of JSON stands for."""
        if isinstance(value, list):
            return [self.value(item, role) for item in value]
        if not isinstance(value, dict):
            return value
        if value.keys() >= {"class_name", "items"}:  # a tuple, in an .h5 file
            return self.value(value["items"], role)
        if not value.keys() >= {"class_name", "config"}:
            return {key: self.value(item, role) for key, item in value.items()}
        config = value["config"]
        match value["class_name"]:
            case "__tuple__":
                return tuple(self.value(config["value"] if isinstance(config, dict) else config))
            case "__numpy__" | "__tensor__":
                return np.array(config["value"], operations.number_type(config["dtype"]))
            case "__slice__":
                return slice(config["start"], config["stop"], config["step"])
            case "__ellipsis__":
                return Ellipsis
            case "__keras_tensor__":
                return self._result(*config["keras_history"])
            case "__lambda__":
                raise keras2.code_in_file()
            case "DTypePolicy" | "FloatDTypePolicy" | "Policy":
                return config["name"]
            case "function":
                return catalog.find(config, value, self._custom, role)
        return self._part(value, role)

    def _arguments(self, config: Json) -> Json:
        arguments = {}
        for key, value in config.items():
            if key in _SWITCHED_OFF and value == _SWITCHED_OFF[key]:
                continue
            value = self.value(value, "keras.metrics" if key == "metrics" else "")
            is_bare = self._has_bare_names and key in _NAMES_A_FUNCTION
            arguments[key] = self._by_name(value) if is_bare else value
        check_helpers(arguments)
        return arguments

    def _by_name(self, value: Any) -> Any:
        """Keras's .h5 gives a user's function as a bare name, just as it gives "relu"."""
        if isinstance(value, list):
            return [self._by_name(item) for item in value]
        return self._custom.get(value, value) if isinstance(value, str) else value

    def _part(self, entry: Json, role: str = "") -> Any:
        entry = keras2.part(entry)
        config, number = entry["config"], entry.get("shared_object_id")
        if number in self._shared:
            return self._shared[number]
        kind = catalog.find(entry["class_name"], entry, self._custom, role)
        if not isinstance(kind, type):
            raise FileError(f"It uses the function {entry['class_name']} as a class.")
        if is_sequential(kind):
            part = self._sequential(kind, config)
        elif issubclass(kind, Model) and "input_layers" in config:
            part = self._functional(kind, entry)
        else:
            part = self._construct(kind, config, entry.get(TUPLES, []))
        if isinstance(part, Layer):
            self._layers.append((part, entry))
            if number is not None and not isinstance(part, InputLayer):
                self._shared[number] = part
        return part

    def _construct(self, kind: Any, config: Json, tuples: list[str]) -> Any:
        if catalog.address(kind) is not None:
            arguments = self._arguments(config)
        else:
            takes = inspect.signature(kind.__init__).parameters
            takes_any = any(each.kind is each.VAR_KEYWORD for each in takes.values())
            arguments = {
                key: tuple(self.value(value)) if key in tuples else self.value(value)
                for key, value in config.items()
                if key in takes or (key != "autocast" and (takes_any or key not in _INHERITED))
            }
        part = (
            kind.from_config(arguments) if "from_config" in own_names(kind) else kind(**arguments)
        )
        if isinstance(part, Layer) and "name" in config:
            part.name = config["name"]
        return part

    def _call(self, layer: Layer, args: Any, kwargs: Any) -> Any:
        self._allowance.spend_on(layer, args, kwargs)
        return layer(*args, **kwargs)

    def _layer(self, entry: Json) -> Layer:
        layer = self.value(entry)
        if not isinstance(layer, Layer):
            raise FileError(f"It lists a {type(layer).__name__} among its layers.")
        return layer

    def _sequential(self, kind: Any, config: Json) -> Any:
        limits.check("layers", len(config["layers"]), limits.CALLS)
        settings = {
            key: config[key] for key in config if key not in ("layers", "build_input_shape")
        }
        model = kind(**self._arguments(settings | {"trainable": True}))
        for entry in config["layers"]:
            layer = self._layer(entry)
            if isinstance(layer, InputLayer):
                # Keras records the size of the batch that happened to build the model.
                layer = InputLayer(layer.batch_shape[1:], dtype=layer.dtype, name=layer.name)
            elif model.graph is not None:
                self._allowance.spend_on(layer, [model.graph.output], {})
            elif not model.layers and (start := declared_input(layer)) is not None:
                self._allowance.spend_on(layer, [start], {})
            model.add(layer)
        return model

    def _functional(self, kind: Any, entry: Json) -> Any:
        config = keras2.graph(entry["config"])
        limits.check("layers", len(config["layers"]), limits.CALLS)
        entries = {each["name"]: each for each in config["layers"]}
        made = {
            name: self._layer(each) for name, each in entries.items() if not _is_operation(each)
        }
        results: dict[str, list[list[Symbolic]]] = {name: [] for name in entries}
        for name, layer in made.items():
            if isinstance(layer, InputLayer):
                results[name].append([layer.output])
        outer, self._results = self._results, results
        self._make_calls(entries, made, results)
        self._results = outer

        def tensors(place: Any) -> Any:
            if isinstance(place, dict):
                return {key: tensors(each) for key, each in place.items()}
            if not isinstance(place[0], str):
                return [tensors(each) for each in place]
            name, use, index = place
            return results[name][use - ("input_layers" in entries[name]["config"])][index]

        inputs, outputs = tensors(config["input_layers"]), tensors(config["output_layers"])
        return kind(inputs, outputs, name=config.get("name"))

    def _make_calls(self, entries: Json, made: Json, results: Json) -> None:
        """Make each layer's calls in turn. One that lacks an input waits for its source."""
        ready = deque(entries)
        waiting: dict[str, list[str]] = defaultdict(list)
        while ready:
            name = ready.popleft()
            entry = entries[name]
            for node in entry["inbound_nodes"][len(results[name]) :]:
                try:
                    args, kwargs = self.value(node["args"]), self.value(node["kwargs"])
                except _NotYet as lack:
                    waiting[lack.args[0]].append(name)
                    break
                kwargs = kwargs if node.get(AS_GIVEN) else _without_defaults(kwargs)
                if name in made:
                    layer = made[name]
                else:
                    function, args, kwargs = operations.from_keras(
                        entry["class_name"], [*args, *kwargs.values()], self.value(entry["config"])
                    )
                    layer = Operation(function, name=f"{name}_{len(results[name])}")
                    layer.name = layer.name if results[name] else name
                results[name].append(find(Symbolic, self._call(layer, args, kwargs)))
                ready.extend(waiting.pop(name, ()))
        for name in waiting:
            raise FileError(f"Its layers wait for an output of {name!r} that is never computed.")

    def _result(self, name: str, use: int, index: int) -> Symbolic:
        self._connections += 1
        limits.check("connections", self._connections, limits.ENTRIES)
        if len(self._results.get(name, ())) <= use:
            raise _NotYet(name)
        return self._results[name][use][index]


def _is_operation(entry: Json) -> bool:
    """Whether `entry` is such as Keras's operation Add, rather than its layer Add."""
    if "module" in entry:
        return str(entry["module"]).startswith(("keras.src.ops.", "keras.src.activations."))
    return "trainable" not in entry["config"] and entry["class_name"] in operations.BY_NAME


def _without_defaults(kwargs: Json) -> Json:
    """Keras records the default `training=False` of a call, and then overrides it in `fit`."""
    return {
        key: value
        for key, value in kwargs.items()
        if not (key == "mask" and value is None) and not (key == "training" and value is False)
    }
