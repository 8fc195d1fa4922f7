"""What layers, losses, metrics, optimizers and regularizers have in common."""

from __future__ import annotations

import itertools
import os
import sys
import warnings
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, TypeVar

T = TypeVar("T")
C = TypeVar("C", bound="Component")

_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_edit_numbers = itertools.count(1)
_watched: weakref.WeakValueDictionary[int, Component] = weakref.WeakValueDictionary()


class Component:
    """A part of a model whose settings are plain attributes.

    A compiled step holds the settings that it was traced with. So that `layer.rate = 0.1` is
    never ignored, setting any attribute of a part that a step uses changes `Component.last_edit`,
    and a step that was traced before the last edit is traced again.
    """

    last_edit: ClassVar[int] = 0

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if id(self) in _watched:
            Component.last_edit = next(_edit_numbers)

    @staticmethod
    def watch(parts: Iterable[Component]) -> None:
        """From now on, count changes to these parts as edits."""
        _watched.update({id(part): part for part in parts})

    def get_config(self) -> dict[str, Any]:
        """The constructor's arguments that would make this object again."""
        return {}

    @classmethod
    def from_config(cls: type[C], config: Mapping[str, Any]) -> C:
        """Make an object from the result of `get_config`."""
        return cls(**config)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest spelling, or nothing if none is near.

    >>> suggest("epoches", ["epochs", "verbose"])
    " Did you mean 'epochs'?"
    """
    import difflib

    spellings = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def lookup(kind: str, name: str, table: Mapping[str, T]) -> T:
    """The entry of `table` called `name`, or an error that lists the names there are."""
    if name not in table:
        raise ValueError(
            f"There is no {kind} called {name!r}.{suggest(name, table)}\n"
            f"The choices are: {', '.join(sorted(table))}."
        )
    return table[name]


def reject_unknown(where: str, kwargs: Mapping[str, Any], known: Iterable[str]) -> None:
    """Refuse left-over keyword arguments, offering the nearest of the `known` ones."""
    for name in kwargs:
        raise TypeError(f"{where} does not support the argument {name!r}.{suggest(name, known)}")


def warn(message: str) -> None:
    """Warn from the user's own line, however deep in the library the cause was found."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
