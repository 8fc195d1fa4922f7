"""Which members of classes and modules a step can use: those that its code mentions.

A model's `call` may be pure while its `report` prints, and a module holds far more than the one
setting that a layer reads. Watching the rest would rule out compiling for no reason.
"""

from __future__ import annotations

import dis
import functools
import types
from collections.abc import Mapping
from typing import Any, NamedTuple

_OURS = __name__.partition(".")[0]
# These give the same result for the same arguments, their modules called `random` aside.
_TRUSTED = {_OURS, "numpy", "math", "builtins", "operator", "_operator", "functools", "_functools"}
_TRUSTED |= {"itertools", "typing", "collections", "_collections", "contextlib", "abc", "numbers"}
_TRUSTED |= {"enum"}
# Dice, output, or a look at something that we cannot follow.
_UNPREDICTABLE_BUILTINS = {"print", "open", "input", "eval", "exec", "globals"}
_UNPREDICTABLE_ATTRIBUTES = {"random", "print", "predict", "evaluate", "fit", "train_on_batch"}
_ANY_NAME = {"getattr", "vars", "attrgetter", "methodcaller", "__dict__", "__getattribute__"}
_CONSTRUCTORS = {"__new__", "__init__"}
# Python and the library call these, but not in the course of a step.
_NOT_IN_A_STEP = {*_CONSTRUCTORS, "__repr__", "__str__", "__dict__", "__weakref__", "__replace__"}
_NOT_IN_A_STEP |= {"build", "get_config", "from_config", "summary", "save"}
_NOT_IN_A_STEP |= {"compile", "fit", "evaluate", "predict"}


def is_ours(module: object) -> bool:
    return str(module).partition(".")[0] == _OURS  # some extension types have no text there


def is_trusted(module: object) -> bool:
    return str(module).partition(".")[0] in _TRUSTED and "random" not in str(module)


class Used(NamedTuple):
    """The names in some code."""

    globals: frozenset[str]
    attributes: frozenset[str]
    modules: frozenset[str]  # that it imports

    def unpredictable(self, namespace: Mapping[str, Any]) -> str | None:
        builtins = [
            name for name in self.globals & _UNPREDICTABLE_BUILTINS if name not in namespace
        ]
        return min([*builtins, *self.attributes & _UNPREDICTABLE_ATTRIBUTES], default=None)


@functools.lru_cache(maxsize=256)
def _used_by(code: types.CodeType) -> Used:
    global_names: set[str] = set()
    attributes: set[str] = set()
    modules: set[str] = set()
    for each in dis.get_instructions(code):
        if isinstance(each.argval, types.CodeType):
            inner = _used_by(each.argval)
            global_names |= inner.globals
            attributes |= inner.attributes
            modules |= inner.modules
        elif each.opname == "IMPORT_NAME":
            modules |= {each.argval, each.argval.partition(".")[0]}
            attributes.update(each.argval.split("."))
        elif each.opcode in dis.hasname:
            is_global = "GLOBAL" in each.opname or each.opname == "LOAD_NAME"
            (global_names if is_global else attributes).add(each.argval)
    return Used(frozenset(global_names), frozenset(attributes), frozenset(modules))


@functools.lru_cache(maxsize=256)
def _hooks_of(cls: type) -> frozenset[str]:
    """The methods through which a trusted class may call its subclass within a step."""
    return frozenset(name for name in dir(cls) if not name.startswith("on_")) - _NOT_IN_A_STEP


class Names:
    """Holds back the members of classes and modules until some code is found to use them."""

    def __init__(self) -> None:
        self.instantiated: set[type] = set()  # any other class may be called within the step
        self._mentioned: set[str] = set()
        self._hooks: set[str] = set()
        self._any_name = False
        self._waiting: list[tuple[object, dict[str, Any]]] = []

    def add_code(self, code: types.CodeType) -> Used:
        used = _used_by(code)
        self._mentioned |= used.attributes
        self._any_name = self._any_name or bool(_ANY_NAME & (used.globals | used.attributes))
        return used

    def add_module(self, module: types.ModuleType) -> None:
        if not is_trusted(module.__name__):
            self._waiting.append((module, dict(vars(module))))

    def add_hidden(self, attributes: Mapping[str, Any]) -> None:
        self._waiting.append((None, dict(attributes)))

    def add_class(self, cls: type) -> list[Any]:
        """Hold back its methods, and give its data and its bases."""
        if is_trusted(cls.__module__):
            self._hooks |= _hooks_of(cls)
            return []
        methods, data = {}, []
        for name, member in vars(cls).items():
            if callable(member) or hasattr(type(member), "__get__"):
                methods[name] = member
            elif not name.startswith(("__", "_abc_")):
                data.append(member)
        self._waiting.append((cls, methods))
        return [*data, *cls.__bases__]

    def newly_named(self) -> list[Any]:
        """The members that have come into use since the last call."""
        return [
            members.pop(name)
            for owner, members in self._waiting
            for name in self._in_use(owner, members)
        ]

    def _in_use(self, owner: object, members: dict[str, Any]) -> list[str]:
        names = members.keys() & self._mentioned
        if self._any_name and owner is not None:
            names |= {name for name in members if not name.startswith("__")} - _NOT_IN_A_STEP
        if isinstance(owner, type):
            names |= {name for name in members if name.startswith("__")} - _NOT_IN_A_STEP
            names |= members.keys() & self._hooks
            if owner not in self.instantiated:
                names |= members.keys() & {*_CONSTRUCTORS, "build"}
        return sorted(names)
