"""Notice when a user's code could behave differently from the call that was traced.

A trace sees Tensors only. A layer that counts its calls, draws from a random generator or reads a
setting that a callback changes would be frozen by it. So we take a fingerprint of every Python
value that such code can reach. If a call changes the fingerprint, the code has side effects and
must run eagerly. If anything else changes it, the code is traced again.
"""

from __future__ import annotations

import enum
import functools
import sys
import types
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tinygrad_course.autodiff import Tensor, Variable
from tinygrad_course.compiler.names import Names, is_ours, is_trusted

_NOTES = {"_call_losses", "_recipe"}  # a layer's notes on its latest call, and on how it was made
_NOT_SETTINGS = {"build_shape", "column_names"}
_WRITTEN_IN_C = 1 << 8  # Python's flag for a type that cannot be changed
_MOST_VALUES = 100_000  # beyond this we have wandered into a data set or another library
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice, types.EllipsisType)
_PLAIN_KINDS = (*_PLAIN, np.generic, np.dtype, enum.Enum)


class Unreachable:
    """The base of objects that hang on a model but play no part in its step, unless named."""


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
        self.user_code: list[object] = []  # what a user wrote, or can change without our knowing
        self.unknown: str | None = None  # something whose behaviour no fingerprint would show
        self._seen: dict[int, object] = {}
        self._names = Names()
        pending = list(roots)
        while pending or (pending := self._names.newly_named()):
            item = pending.pop()
            if type(item) in _PLAIN:
                self.values += type(item), item
            elif id(item) in self._seen:
                self.values.append(id(item))
            elif not self._is_lost() or _may_hold_weights(item):
                self._seen[id(item)] = item
                pending += self._parts(item)
        if self._is_lost():
            self.unknown = "it can reach too many Python objects to watch them all"

    def _is_lost(self) -> bool:
        return len(self.values) > _MOST_VALUES and bool(self.user_code)

    @property
    def reached(self) -> Iterable[object]:
        """Every object that was found, plain values aside."""
        return self._seen.values()

    def _parts(self, item: Any) -> Iterable[Any]:
        """Note what marks `item` itself, and give the things that it leads to."""
        kind = type(item)
        self.values.append(kind)
        if isinstance(item, Tensor):
            self.values += item.birth, item.requires_grad
            if isinstance(item, Variable):
                self.variables.append(item)
            return ()
        if isinstance(item, np.ndarray) and not item.dtype.hasobject:
            contents = np.ascontiguousarray(item).view(np.uint8).data
            return *item.shape, item.dtype.str, zlib.crc32(contents)
        if isinstance(item, (list, tuple, set, frozenset, deque)):
            return len(item), *item, *self._added_by_subclass(item)
        if isinstance(item, dict):
            return len(item), *item, *item.values(), *self._added_by_subclass(item)
        if isinstance(item, _PLAIN_KINDS):
            self.values.append(item)
            return self._added_by_subclass(item)
        if isinstance(item, types.MethodType):
            return item.__func__, item.__self__
        if isinstance(item, (staticmethod, classmethod)):
            return (item.__func__,)
        if isinstance(item, property):
            return (item.fget,)
        if isinstance(item, functools.cached_property):
            return (item.func,)
        if isinstance(item, functools.partial):
            self.user_code.append(item)
            return item.func, item.args, item.keywords
        if isinstance(item, types.ModuleType):
            self._names.add_module(item)
            return (id(item),)
        if isinstance(item, Unreachable):
            self._names.add_hidden(vars(item))
            return (id(item),)
        if isinstance(item, types.FunctionType):
            return self._function_parts(item)
        if isinstance(item, type):
            return id(item), *self._names.add_class(item)
        if _is_trusted_function(item):
            return (id(item),)
        if is_ours(kind.__module__):
            self.user_code += _open_settings(item)
        else:
            self.user_code.append(item)
            if not _shows_its_state(item):
                self.unknown = f"it can reach {getattr(item, '__name__', kind.__name__)}"
                return ()
        return self._class_and_attributes(item)

    def _added_by_subclass(self, item: Any) -> Iterable[Any]:
        if is_trusted(type(item).__module__) and not hasattr(item, "__dict__"):
            return ()
        return self._class_and_attributes(item)

    def _class_and_attributes(self, item: Any) -> Iterable[Any]:
        self._names.instantiated.update(type(item).__mro__)
        attributes = vars(item) if hasattr(item, "__dict__") else {}
        return type(item), *[value for name, value in attributes.items() if name not in _NOTES]

    def _function_parts(self, function: types.FunctionType) -> Iterable[Any]:
        self.values.append(function.__code__)
        cells = [cell.cell_contents for cell in function.__closure__ or () if _is_filled(cell)]
        home = function.__globals__.get("__name__", "")
        if is_trusted(home):
            return cells  # one of our wrappers may hold a user's function
        self.user_code.append(function)
        if "random" in home:
            self.unknown = "it draws random numbers"
            return ()
        used = self._names.add_code(function.__code__)
        if unpredictable := used.unpredictable(function.__globals__):
            self.unknown = f"it uses {unpredictable}"
        parts = [*cells, *_named(function.__globals__, used.globals)]
        parts += _named(sys.modules, used.modules)
        return *parts, function.__defaults__, function.__kwdefaults__, vars(function)


def _open_settings(ours: Any) -> Iterator[Any]:
    """Lists, dicts and arrays among the settings: changing one in place sets no attribute."""
    for name, value in getattr(ours, "__dict__", {}).items():
        is_setting = not name.startswith("_") and name not in _NOT_SETTINGS
        if is_setting and isinstance(value, (list, dict, np.ndarray)):
            entries = [value] if isinstance(value, np.ndarray) else value
            if entries and not any(is_ours(type(entry).__module__) for entry in entries):
                yield value


def _may_hold_weights(item: object) -> bool:
    """These are always searched: a step that fails can only be undone for Variables we know of."""
    is_a_part = any(is_ours(cls.__module__) for cls in type(item).__mro__)
    return is_a_part or isinstance(item, (list, tuple, dict))


def _named(namespace: dict[str, Any], names: frozenset[str]) -> list[Any]:
    return [namespace[name] for name in sorted(names) if name in namespace]


def _is_filled(cell: types.CellType) -> bool:
    return cell != types.CellType()


def _is_trusted_function(item: Any) -> bool:
    """Whether it hides no state: `math.sqrt`, `np.sum`, a primitive, a named tuple's field."""
    kind = type(item)
    if isinstance(item, np.ufunc):
        return not item.__name__.endswith("(vectorized)")  # that is a Python function in disguise
    if not kind.__flags__ & _WRITTEN_IN_C and not is_ours(kind.__module__):
        return False
    if hasattr(kind, "__set__"):
        return is_trusted(kind.__module__)
    owner = getattr(item, "__self__", None)
    free = owner is None or isinstance(owner, types.ModuleType)
    named = callable(item) and hasattr(item, "__name__")
    return free and named and is_trusted(getattr(item, "__module__", None))


def _shows_its_state(item: Any) -> bool:
    """Whether its attributes are all there is to it, as for an object of a user's own class."""
    classes = [cls for cls in type(item).__mro__[:-1] if not is_ours(cls.__module__)]
    return isinstance(item, types.SimpleNamespace) or all(
        not cls.__flags__ & _WRITTEN_IN_C and not vars(cls).get("__slots__") for cls in classes
    )
