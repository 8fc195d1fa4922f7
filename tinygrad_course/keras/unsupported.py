"""The error for a name that Keras or TensorFlow has and this library lacks."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import NoReturn

from tinygrad_course.keras.component import suggest


def unsupported(module: str, name: str) -> str:
    """A message that says `module` lacks `name`, and offers the nearest name that it has."""
    known = [each for each in dir(sys.modules[module]) if not each.startswith("_")]
    return f"{module} does not support {name!r}.{suggest(name, known)}"


def refusing_other_names(module: str) -> Callable[[str], NoReturn]:
    """A `__getattr__` for a module. Set it where type checkers do not look, or any name passes."""

    def refuse(name: str) -> NoReturn:
        # Python and its tools probe modules for private names, and need no advice.
        raise AttributeError(name if name.startswith("_") else unsupported(module, name))

    return refuse
