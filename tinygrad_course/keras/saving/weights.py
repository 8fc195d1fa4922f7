"""Where each weight lies in an HDF5 file, in Keras 3's layout and in the older one of `.h5`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tinygrad_course.autodiff import Variable
from tinygrad_course.keras.component import warn
from tinygrad_course.keras.layers import Layer, Operation
from tinygrad_course.keras.models import Model, Sequential
from tinygrad_course.keras.saving import catalog
from tinygrad_course.keras.saving.hdf5 import Contents, Store
from tinygrad_course.keras.saving.limits import FileError

_TOP_LEVEL = "top_level_model_weights"


class Match(NamedTuple):
    """A layer's weights, and the paths of the arrays that a file has for that layer."""

    layer: Layer
    weights: list[Variable]
    paths: list[str]


def walk(model: Layer) -> dict[str, Layer]:
    """Every layer by its path, such as `layers/dense_1`: its class and position, not its name."""
    found: dict[Layer, str] = {}

    def visit(value: Any, path: str) -> None:
        if isinstance(value, Layer):
            if value not in found:
                found[value] = path
                for name, part in _attributes(value):
                    visit(part, f"{path}/{name}".lstrip("/"))
            return
        seen: Counter[str] = Counter()
        for item in value.values() if isinstance(value, dict) else value:
            if isinstance(item, (Layer, list, tuple, dict)):
                stem = _group_name(item)
                visit(item, f"{path}/{stem}_{seen[stem]}" if seen[stem] else f"{path}/{stem}")
                seen[stem] += 1

    visit(model, "")
    return {path: layer for layer, path in found.items()}


def _attributes(layer: Layer) -> Iterator[tuple[str, Any]]:
    """What may hold a layer's sublayers, in the order in which Keras looks."""
    named = {name: getattr(layer, name) for name in vars(layer)}
    if isinstance(layer, Sequential) or getattr(layer, "graph", None):
        yield "layers", _listed(layer)
    elif isinstance(layer, Model):
        named["layers"] = layer.layers
    for name in sorted(named, key=lambda name: (name.startswith("_"), name)):
        if isinstance(named[name], (Layer, list, tuple, dict)):
            yield name, named[name]


def _listed(model: Any) -> list[Layer]:
    return [layer for layer in model.layers if not isinstance(layer, Operation)]


def _group_name(item: object) -> str:
    if not isinstance(item, Layer):
        return "container"
    name = "Functional" if type(item) is Model else type(item).__name__
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", name).lower()


def as_made(layer: Layer) -> list[Variable]:
    """A layer's own weights in the order in which it made them, whichever are frozen."""
    made = {id(weight): position for position, weight in enumerate(layer._added_weights)}
    held = {id(weight): place for place, weight in enumerate(layer._held(Variable), len(made))}
    return sorted(layer.own_weights, key=lambda weight: (held | made)[id(weight)])


def _in_file_order(layer: Layer, trainable: Sequence[bool] | None = None) -> list[Variable]:
    """Keras puts the trainable weights of a user's layer first. `trainable` is as when saved."""
    weights = as_made(layer)
    if catalog.address(type(layer)):
        return weights
    if trainable is None or len(trainable) != len(weights):
        trainable = [weight.trainable for weight in weights]
    return [weights[i] for i in sorted(range(len(weights)), key=lambda i: not trainable[i])]


def numbered(store: Store, group: str) -> list[str]:
    """The paths of the arrays 0, 1, 2, ... in a group."""
    paths: list[str] = []
    while (path := f"{group}/{len(paths)}") in store.shapes:
        paths.append(path)
    return paths


def _vars(path: str) -> str:
    return f"{path}/vars".lstrip("/")


def lay_out(model: Model) -> Contents:
    """The arrays, and the attributes of the groups, in Keras 3's layout."""
    arrays, attributes = {}, {}
    for path, layer in walk(model).items():
        attributes[_vars(path)] = {"name": layer.name}
        for number, weight in enumerate(_in_file_order(layer)):
            arrays[f"{_vars(path)}/{number}"] = weight.numpy()
    return arrays, attributes


def match(model: Model, store: Store, noted: Mapping[str, Any], strict: bool) -> list[Match]:
    """Pair the weights with the arrays in Keras 3's layout. `noted` is our own note per layer."""
    matches = [
        Match(
            layer,
            _in_file_order(layer, noted.get(path, {}).get("trainable_weights")),
            numbered(store, _vars(path)),
        )
        for path, layer in walk(model).items()
    ]
    used = {path for each in matches for path in each.paths}
    others = re.compile(r"(^|/)(optimizer|_?metrics|tinygrad_course|_?loss\w*|_compile\w+)/")
    spare = [path for path in store.shapes if path not in used and not others.search(path)]
    if spare and strict:
        raise FileError(
            f"It holds weights at {spare[0]!r}, for a layer that the model does not have.\n"
            "Build the same layers as were saved, or pass skip_mismatch=True."
        )
    return matches


def _old_groups(model: Model) -> dict[Layer, list[Variable]]:
    """The older layout has one flat list for each of the model's layers, frozen weights last."""
    groups = {}
    for layer in _listed(model):
        trained = {id(weight) for weight in layer.trainable_weights}
        groups[layer] = sorted(layer.weights, key=lambda weight: id(weight) not in trained)
        if catalog.address(type(layer)) and not isinstance(layer, Model):
            groups[layer] = [*as_made(layer), *layer.weights[len(layer.own_weights) :]]
    return {layer: weights for layer, weights in groups.items() if weights}


def lay_out_old(model: Model, root: str) -> Contents:
    """The arrays, and the attributes of the groups, in the older layout, under `root`."""
    groups: dict[str, list[Variable]] = {}
    for number, (layer, weights) in enumerate(_old_groups(model).items()):
        # A name may hold what HDF5 reads as a path. Weights are found by position in any case.
        usable = re.fullmatch(r"\w+", layer.name) and layer.name not in (*groups, _TOP_LEVEL)
        groups[layer.name if usable else f"layer-{number}"] = weights
    arrays, attributes = {}, {root or "/": {"layer_names": list(groups)}}
    for group, weights in {**groups, _TOP_LEVEL: model.own_weights}.items():
        names = [f"weight_{number}" for number in range(len(weights))]
        attributes[f"{root}/{group}"] = {"weight_names": names}
        for name, weight in zip(names, weights, strict=True):
            arrays[f"{root}/{group}/{name}"] = weight.numpy()
    return arrays, attributes


def is_old(store: Store) -> bool:
    """Whether a file has the older layout."""
    return "model_weights" in store.groups or store.texts("/", "layer_names") is not None


def listed_in(store: Store, group: str) -> list[str]:
    """The paths of the arrays that a group of the older layout lists."""
    paths = [f"{group}/{name}" for name in store.texts(group, "weight_names") or ()]
    for path in paths:
        if path not in store.shapes:
            raise FileError(f"It lists the array {path!r}, which it does not hold.")
    return paths


def match_old(model: Model, store: Store) -> list[Match]:
    """Pair the weights with the arrays in the older layout."""
    root = "model_weights/" if "model_weights" in store.groups else ""
    names = dict.fromkeys(store.texts(root.rstrip("/") or "/", "layer_names") or ())
    saved = [paths for name in names if (paths := listed_in(store, root + name))]
    groups = _old_groups(model)
    if len(saved) != len(groups):
        raise FileError(
            f"It holds weights for {len(saved)} layers, but the model has {len(groups)} with "
            "weights.\nBuild the same layers as were saved."
        )
    pairs = zip(groups.items(), saved, strict=True)
    own = Match(model, model.own_weights, listed_in(store, root + _TOP_LEVEL))
    return [*(Match(layer, weights, paths) for (layer, weights), paths in pairs), own]


def read(store: Store, matches: list[Match], strict: bool) -> list[tuple[Variable, Any]]:
    """The new value of each weight. Nothing is read until every shape has been compared."""
    fitting: list[tuple[Variable, str]] = []
    for layer, weights, paths in matches:
        wanted, found = [weight.shape for weight in weights], [store.shapes[p] for p in paths]
        if wanted == found:
            fitting += zip(weights, paths, strict=True)
        elif strict:
            raise FileError(
                f"{layer} has weights of shapes {wanted}, but the file has {found} for it.\n"
                "Build the same layers as were saved, or pass skip_mismatch=True."
            )
        else:
            warn(f"{layer} keeps its weights, of shapes {wanted}: the file has {found} for it.")
    return [(weight, store.array(path)) for weight, path in fitting]
