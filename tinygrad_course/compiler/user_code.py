"""Notice when a user's code could behave differently from the call that was traced.

A trace sees Tensors only. A layer that counts its calls, draws from a random generator or reads a
setting that a callback changes would be frozen by it. So we take a fingerprint of every Python
value that such code can reach. If a call changes the fingerprint, the code has side effects and
must run eagerly. If anything else changes it, the code is traced again.
"""

from __future__ import annotations

import dis
import enum
import functools
import sys
import types
import zlib
from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from tinygrad_course.autodiff import Tensor, Variable

_OURS = __name__.partition(".")[0]
# These give the same result for the same arguments, their modules called `random` aside.
_TRUSTED = {_OURS, "numpy", "math", "builtins", "operator", "_operator", "functools", "_functools"}
_TRUSTED |= {"itertools", "typing", "collections", "contextlib", "abc", "numbers"}
# Reaching one of these names means dice, output, or a look at something that we cannot follow.
_UNPREDICTABLE = {"random", "generator", "print", "open", "input", "eval", "exec", "globals"}
_NOT_IN_A_STEP = {"__init__", "build", "get_config", "from_config", "__dict__", "__weakref__"}
_WRITTEN_IN_C = 1 << 8  # Python's flag for a type that cannot be changed
_MOST_VALUES = 100_000  # beyond this we have wandered into a data set or another library
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice, types.EllipsisType)
_PLAIN_KINDS = (*_PLAIN, np.generic, np.dtype, enum.Enum)


class Unreachable:
    """The base of objects that hang on a model but play no part in its step."""


class Fingerprint:
    """Everything that can be reached from some objects, as a list that can be compared.

    >>> settings = {"slopes": [0.1]}
    >>> before = Fingerprint([settings]).values
    >>> settings["slopes"][0] = 0.2
    >>> Fingerprint([settings]).values == before
    False
    """

    def __init__(self, roots: Iterable[object]) -> None:
        self.values: list[Any] = []
        self.variables: list[Variable] = []
        self.user_code: list[object] = []  # functions, and objects of classes, that are not ours
        self.unknown: str | None = None  # something whose behaviour no fingerprint would show
        self._seen: dict[int, object] = {}
        pending = list(roots)
        while pending:
            if self.user_code and len(self.values) + len(pending) > _MOST_VALUES:
                self.unknown = "it can reach too many Python objects to watch them all"
                break
            item = pending.pop()
            if type(item) in _PLAIN or isinstance(item, _PLAIN_KINDS):
                self.values += type(item), item
            elif id(item) in self._seen:
                self.values.append(id(item))
            else:
                self._seen[id(item)] = item
                pending += self._parts(item)

    @property
    def reached(self) -> Iterable[object]:
        """Every object that was found, plain values aside."""
        return self._seen.values()

    def _parts(self, item: Any) -> Iterable[Any]:
        """Note what marks `item` itself, and give the things that it leads to."""
        self.values.append(type(item))
        if isinstance(item, Tensor):
            self.values += item.birth, item.requires_grad
            if isinstance(item, Variable):
                self.variables.append(item)
            return ()
        if isinstance(item, np.ndarray) and not item.dtype.hasobject:
            return item.shape, item.dtype, zlib.crc32(np.ascontiguousarray(item).data)
        if isinstance(item, (list, tuple, set, frozenset, deque)):
            return len(item), *item, *self._attributes(item)
        if isinstance(item, dict):
            return len(item), *item, *item.values(), *self._attributes(item)
        if isinstance(item, types.MethodType):
            return item.__func__, item.__self__
        if isinstance(item, (staticmethod, classmethod)):
            return (item.__func__,)
        if isinstance(item, property):
            return (item.fget,)
        if isinstance(item, functools.partial):
            return item.func, item.args, item.keywords
        if isinstance(item, (Unreachable, types.ModuleType, np.ufunc)):
            return (id(item),)
        if isinstance(item, types.FunctionType):
            return self._function_parts(item)
        if isinstance(item, type):
            return self._class_parts(item)
        if _is_trusted_function(item):
            return (id(item),)
        if not _is_from(type(item), {_OURS}):
            self.user_code.append(item)
            if not _shows_its_state(item):
                self.unknown = f"it can reach {getattr(item, '__name__', type(item).__name__)}"
                return ()
        return type(item), *self._attributes(item)

    @staticmethod
    def _attributes(item: Any) -> Iterable[Any]:
        return vars(item).values() if hasattr(item, "__dict__") else ()

    def _class_parts(self, cls: type) -> Iterable[Any]:
        if _is_from(cls, _TRUSTED):
            return (id(cls),)
        members = [
            member
            for name, member in vars(cls).items()
            if name not in _NOT_IN_A_STEP and (callable(member) or not name.startswith("__"))
        ]
        return *members, *cls.__bases__

    def _function_parts(self, function: types.FunctionType) -> Iterable[Any]:
        self.values.append(function.__code__)
        cells = [cell.cell_contents for cell in function.__closure__ or () if _is_filled(cell)]
        home = function.__globals__.get("__name__", "")
        if _is_trusted(home):
            return cells  # one of our wrappers may hold a user's function
        self.user_code.append(function)
        if "random" in home:
            self.unknown = "it draws random numbers"
            return ()
        names, imported = _names_in(function.__code__)
        if names & _UNPREDICTABLE:
            self.unknown = f"it uses {min(names & _UNPREDICTABLE)}"
        parts = [*cells, *_named(function.__globals__, names), *_named(sys.modules, imported)]
        followed = set()
        for part in parts:
            # `settings.rate`, where settings is a module.
            if isinstance(part, types.ModuleType) and part not in followed:
                followed.add(part)
                if not _is_trusted(part.__name__):
                    parts += _named(vars(part), names)
        return *parts, function.__defaults__, function.__kwdefaults__, vars(function)


@functools.lru_cache(maxsize=256)
def _names_in(code: types.CodeType) -> tuple[set[str], set[str]]:
    """The globals and attributes that some code mentions, and the modules that it imports."""
    names = set(code.co_names)
    imported = {each.argval for each in dis.get_instructions(code) if each.opname == "IMPORT_NAME"}
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            inner_names, inner_imported = _names_in(constant)
            names, imported = names | inner_names, imported | inner_imported
    return names, imported


def _named(namespace: dict[str, Any], names: set[str]) -> list[Any]:
    return [namespace[name] for name in sorted(names) if name in namespace]


def _is_filled(cell: types.CellType) -> bool:
    return cell != types.CellType()


def _is_trusted(module: str | None, packages: set[str] = _TRUSTED) -> bool:
    return module is not None and module.partition(".")[0] in packages and "random" not in module


def _is_from(item: Any, packages: set[str]) -> bool:
    return _is_trusted(getattr(item, "__module__", None), packages)


def _is_trusted_function(item: Any) -> bool:
    """Whether it is a function, written in C, such as `math.sqrt` or `np.sum`."""
    owner = getattr(item, "__self__", None)
    free = owner is None or isinstance(owner, types.ModuleType)
    return callable(item) and free and hasattr(item, "__name__") and _is_from(item, _TRUSTED)


def _shows_its_state(item: Any) -> bool:
    """Whether its attributes are all there is to it, as for an object of a user's own class."""
    classes = [cls for cls in type(item).__mro__[:-1] if not _is_from(cls, {_OURS})]
    return isinstance(item, types.SimpleNamespace) or all(
        not cls.__flags__ & _WRITTEN_IN_C and not vars(cls).get("__slots__") for cls in classes
    )
