"""Making `import tensorflow` give this package."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from tinygrad_course.keras.unsupported import unsupported

_TENSORFLOW = "tinygrad_course.tensorflow"
_KERAS = "tinygrad_course.keras"


class _Aliases:
    """Answers the import of another name for one of our modules with that very module.

    A second copy of a module would have its own classes, and `type(layer) == Dense` would fail.
    """

    def __init__(self) -> None:
        self.packages = {f"{_TENSORFLOW}.keras": _KERAS}

    def real_name(self, name: str) -> str:
        for alias, package in self.packages.items():
            if _is_in(name, alias):
                return self.real_name(package + name.removeprefix(alias))
        return name

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        real = self.real_name(name)
        parent, _, child = real.rpartition(".")
        if _is_in(parent, _TENSORFLOW) or _is_in(parent, _KERAS):
            found = PathFinder.find_spec(real, importlib.import_module(parent).__path__)
            if found is None:  # also reached by `from tensorflow.keras.layers import Conv2D`
                raise ModuleNotFoundError(unsupported(parent, child))
        return None if real == name else ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        # The import statement gives whatever is in sys.modules when this returns.
        sys.modules[module.__name__] = importlib.import_module(self.real_name(module.__name__))


def _is_in(name: str, package: str) -> bool:
    return name == package or name.startswith(f"{package}.")


_aliases = _Aliases()
sys.meta_path.insert(0, _aliases)


def as_tensorflow() -> None:
    """From now on, `import tensorflow` and `import keras` give this library.

    Call it before the program's own imports. It lasts until Python, or the notebook's kernel,
    is restarted, and changes nothing that is installed.
    """
    ours = {"tensorflow": _TENSORFLOW, "keras": _KERAS}
    for name, package in ours.items():
        if getattr(sys.modules.get(name), "__name__", package) != package:
            raise RuntimeError(
                f"The real {name} is already imported, and its objects do not mix with ours.\n"
                "Restart Python or the notebook's kernel, and call tg.as_tensorflow() first."
            )
    _aliases.packages.update(ours)
    for name, package in ours.items():
        sys.modules[name] = importlib.import_module(package)
