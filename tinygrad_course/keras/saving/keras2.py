"""Keras 2's descriptions, which the course's notebooks write, put into the terms of Keras 3."""

from __future__ import annotations

from typing import Any

from tinygrad_course.keras.saving import weights
from tinygrad_course.keras.saving.describing import AS_GIVEN, Json
from tinygrad_course.keras.saving.hdf5 import Store
from tinygrad_course.keras.saving.limits import FileError
from tinygrad_course.keras.saving.operations import BY_NAME

_OPERANDS = ("y", "b", "slice_spec")  # which Keras 2 passes by name
_SETTINGS = {
    "alpha": "negative_slope",
    "clip_value_max": "x_max",
    "clip_value_min": "x_min",
    "perm": "axes",
    "shape": "newshape",
}
_RENAMED = {"concat": "Concatenate", "l2_normalize": "Normalize", "pow": "Power"}
_RENAMED |= {"clip_by_value": "Clip", "truediv": "TrueDivide", "identity": "Copy"}
_TENSORFLOWS_OWN = ("jit_compile", "is_legacy_optimizer", "ema_overwrite_frequency")


def code_in_file() -> FileError:
    """The error for a Lambda layer that Keras saved as Python bytecode."""
    return FileError(
        "It holds a lambda, and loading never runs code from a file.\n"
        "Build the model in your own code, then call model.load_weights on this file."
    )


def part(entry: Json) -> Json:
    """One layer, loss, metric or optimizer. Keras 3's own come back as they are."""
    name, config = entry["class_name"], dict(entry["config"])
    if name != "InputLayer":
        config.pop("batch_input_shape", None)
    if "is_legacy_optimizer" in config:
        config = {key: value for key, value in config.items() if key not in _TENSORFLOWS_OWN}
    if name == "Sequential":
        layers = config["layers"]
        first = layers[0] if layers else {"config": {}}
        if "batch_input_shape" in first["config"] and first["class_name"] != "InputLayer":
            start = {key: first["config"].get(key) for key in ("batch_input_shape", "dtype")}
            config["layers"] = [{"class_name": "InputLayer", "config": start}, *layers]
    elif name == "BatchNormalization" and isinstance(config.get("axis"), list):
        config["axis"] = config["axis"][0] if len(config["axis"]) == 1 else config["axis"]
    elif name == "Lambda" and "function_type" in config:
        if config["function_type"] != "function":
            raise code_in_file()
        config = {key: config[key] for key in ("name", "dtype", "function", "arguments")}
        config["function"] = {"class_name": "function", "config": config["function"]}
    elif name not in ("MeanMetricWrapper", "LossFunctionWrapper") and "reduction" in config:
        config.pop("fn", None)  # a loss also names the function behind it
    return {**entry, "config": config}


def fill_in_width(description: Json, store: Store) -> None:
    """A Sequential that starts with Normalization has an input of any width. Its mean tells."""
    layers = description["config"].get("layers") or []
    if [each["class_name"] for each in layers[:2]] != ["InputLayer", "Normalization"]:
        return
    start, scaler = layers[0]["config"], layers[1]["config"]
    means = weights.listed_in(store, f"model_weights/{scaler['name']}")
    means = means or weights.numbered(store, "layers/normalization/vars")
    if means and start.get("batch_input_shape") == [None, None]:
        start["batch_input_shape"] = [None, *store.shapes[means[0]]]


def compile_config(config: Json) -> Json:
    """The arguments of `compile`. An .h5 file has them under other names, in either Keras."""
    config = dict(config)
    if "optimizer_config" in config:
        config["optimizer"] = config.pop("optimizer_config")
    metrics = config.get("metrics")
    if isinstance(metrics, list) and len(metrics) == 1 and isinstance(metrics[0], list):
        metrics = metrics[0]  # one list for each output
    if isinstance(metrics, list):
        config["metrics"] = [_metric(each) for each in metrics]
    config["steps_per_execution"] = config.get("steps_per_execution") or 1
    return config


def _metric(entry: Any) -> Any:
    """Keras 2 saves "accuracy" as a function, whose threshold is wrong for logits."""
    if isinstance(entry, dict) and entry.get("class_name") == "MeanMetricWrapper":
        name, function = entry["config"].get("name"), entry["config"].get("fn")
        if isinstance(function, str):
            return name if name in ("accuracy", "acc", "mae", "mse", "mape") else function
    return entry


def graph(config: Json) -> Json:
    """A functional model, whose calls Keras 2 writes as bare lists."""
    entries = config["layers"]
    if not any(isinstance(node, list) for each in entries for node in each["inbound_nodes"]):
        return config
    # Keras 2 counts the uses of an inner model from 1, if it starts with an Input.
    first_use = {
        each["name"]: [inner["class_name"] for inner in each["config"].get("layers", ())][:1]
        == ["InputLayer"]
        for each in entries
    }

    def convert(value: Any) -> Any:
        if _is_place(value) and value[0] in first_use:
            place = [value[0], value[1] - first_use[value[0]], value[2]]
            return {"class_name": "__keras_tensor__", "config": {"keras_history": place}}
        if _is_place(value) and value[0] == "_CONSTANT_VALUE":
            return value[2]
        if isinstance(value, dict) and value.keys() == {"start", "stop", "step"}:
            return {"class_name": "__slice__", "config": value}
        if isinstance(value, dict) and value.get("class_name") == "__ellipsis__":
            return {**value, "config": {}}
        if isinstance(value, dict):
            return convert(value["items"]) if "items" in value else value
        return [convert(item) for item in value] if isinstance(value, list) else value

    def node(listed: Any) -> Json:
        first = listed if _is_place(listed) else listed[0]
        given = first[3] if len(first) > 3 else {}
        inputs = convert(listed[0] if len(listed) == 1 else listed)
        kwargs = {key: convert(each) for key, each in given.items()}
        return {"args": [inputs], "kwargs": kwargs, AS_GIVEN: True}

    def end(place: Any) -> Any:
        if isinstance(place, dict):
            return {key: end(each) for key, each in place.items()}
        if not _is_place(place):
            return [end(each) for each in place]
        # Keras 3 still counts a functional model from 1 here, but no longer a Sequential.
        inner = next(each["config"] for each in entries if each["name"] == place[0])
        return [place[0], place[1] - first_use[place[0]] + ("input_layers" in inner), place[2]]

    layers = [{**each, "inbound_nodes": list(map(node, each["inbound_nodes"]))} for each in entries]
    layers = [_operation(each) if "OpLambda" in each["class_name"] else each for each in layers]
    return {**config, "layers": layers, "output_layers": end(config["output_layers"])}


def _is_place(value: Any) -> bool:
    """Whether this is [layer's name, which use of it, which output], perhaps with arguments."""
    return isinstance(value, list) and len(value) in (3, 4) and isinstance(value[0], str)


def _operation(entry: Json) -> Json:
    """A `tf.` function that was applied to a symbolic tensor."""
    function = entry["config"]["function"]
    word = function.split(".")[-1].removeprefix("reduce_")
    spellings = {name.lower(): name for name in BY_NAME if name != "ReLU"}
    name = _RENAMED.get(word) or spellings.get(word.replace("_", ""))
    if name is None:
        raise FileError(f"It uses tf.{function}, which is not supported in a file.")
    (node,) = entry["inbound_nodes"]
    given = {key: value for key, value in node["kwargs"].items() if key != "name"}
    operands = [*node["args"], *(given.pop(key) for key in _OPERANDS if key in given)]
    config = {_SETTINGS.get(key, key): value for key, value in given.items()}
    if name == "Normalize":  # TensorFlow's epsilon bounds the square of the length
        config["epsilon"] = config.get("epsilon", 1e-12) ** 0.5
    return {
        "module": BY_NAME[name].module,
        "class_name": name,
        "name": entry["name"],
        "config": config,
        "inbound_nodes": [{"args": operands, "kwargs": {}}],
    }
