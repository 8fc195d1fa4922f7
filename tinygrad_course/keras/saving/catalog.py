"""The classes and functions that a file may name: ours, and those that the caller passes.

A name in a file is only ever a key into these tables. The module beside it is never imported.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from tinygrad_course.keras import (
    activations,
    entrywise,
    initializers,
    layers,
    losses,
    metrics,
    optimizers,
    regularizers,
)
from tinygrad_course.keras.component import Component
from tinygrad_course.keras.models import Model, Sequential
from tinygrad_course.keras.saving.limits import FileError

T = TypeVar("T")

OPERATION = "tinygrad_course"  # the module written for the one class that Keras does not have
_KERAS_PACKAGES = ("keras", "tf_keras", "tensorflow", OPERATION)
_registered: dict[str, Any] = {}


def register_keras_serializable(
    package: str = "Custom", name: str | None = None
) -> Callable[[T], T]:
    """Decorate a class or function of your own, so that loading needs no `custom_objects`.

    >>> @register_keras_serializable()
    ... def cube(x):
    ...     return x**3
    """

    def register(thing: Any) -> Any:
        _registered[f"{package}>{name or thing.__name__}"] = thing
        return thing

    return register


def registered_name(thing: Any) -> str | None:
    """The name that `thing` was registered under, if it was."""
    return next((name for name, each in _registered.items() if each is thing), None)


def _classes(module: Any) -> dict[str, Any]:
    return {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Component) and name == value.__name__
    }


def _functions(module: Any) -> dict[str, Any]:
    named = {name: getattr(module, name) for name in module.__all__}
    return {
        name: value
        for name, value in named.items()
        if callable(value) and not isinstance(value, type) and name not in ("get", "resolve")
    }


@functools.cache
def _ours() -> dict[str, dict[str, Any]]:
    """By Keras's module, then by name."""
    return {
        "keras": {"Sequential": Sequential},
        "keras.src.models.functional": {"Functional": Model, "Model": Model},
        "keras.layers": _classes(layers),
        "keras.activations": _functions(activations),
        "keras.ops": _functions(entrywise),
        "keras.initializers": _classes(initializers),
        "keras.regularizers": _classes(regularizers),
        "keras.losses": _classes(losses) | _functions(losses),
        "keras.metrics": _classes(metrics) | _functions(metrics),
        "keras.optimizers": _classes(optimizers),
        "keras.optimizers.schedules": _classes(optimizers.schedules),
    }


@functools.cache
def _addresses() -> dict[int, tuple[str, str]]:
    addresses: dict[int, tuple[str, str]] = {id(layers.Operation): (OPERATION, "Operation")}
    for module, table in _ours().items():
        for name, thing in table.items():
            addresses.setdefault(id(thing), (module, name if thing is Model else thing.__name__))
    return addresses


def address(thing: Any) -> tuple[str, str] | None:
    """The module and name that Keras has for a class or function; None for a user's own."""
    return _addresses().get(id(thing))


def is_keras(module: str) -> bool:
    """Whether a module named in a file is one of Keras's."""
    return module.split(".")[0] in _KERAS_PACKAGES


def find(name: str, entry: Mapping[str, Any], custom: Mapping[str, Any], role: str = "") -> Any:
    """The class or function called `name` in `entry`. `role` is the module to look in first."""
    known = {**_registered, **custom}
    plain = name.split(">")[-1]
    keys = [entry.get("registered_name"), name, plain]
    theirs = next((known[key] for key in keys if key in known), None)
    tables = [_ours().get(entry.get("module") or role, {}), *_ours().values()]
    ours = next((table[plain] for table in tables if plain in table), None)

    module = entry.get("module", "builtins")  # older files do not say whose a name is
    if module == "builtins":
        found = theirs or ours
    elif is_keras(module or ""):
        found = ours or theirs
    else:
        found = theirs  # a student's own `Dense` or `relu` must not be taken for ours
    if found is not None:
        return found
    if module and is_keras(module):
        raise FileError(f"It uses Keras's {plain}, which is not supported.")
    source = f" from the module {module!r}" if module not in (None, "builtins") else ""
    raise FileError(
        f"It uses {plain!r}{source}, which is not part of this library, and loading never "
        f"imports anything.\nIf it is yours, pass it: custom_objects={{{plain!r}: {plain}}}"
    )
