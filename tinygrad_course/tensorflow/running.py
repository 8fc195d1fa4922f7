"""How TensorFlow programs ask to be run. Here, everything outside `fit` runs eagerly."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TextIO, overload

from tinygrad_course.autodiff import Tensor
from tinygrad_course.keras.component import reject_unknown
from tinygrad_course.tensorflow.tensors import F

if TYPE_CHECKING:
    import logging

# These only say when and how TensorFlow traces, and no setting of them changes a result.
_TRACING_OPTIONS = ("autograph", "reduce_retracing", "experimental_relax_shapes")


@overload
def function(func: F, **options: Any) -> F: ...
@overload
def function(func: None = None, **options: Any) -> Callable[[F], F]: ...
def function(func: Any = None, **options: Any) -> Any:
    """`@tf.function`, with or without brackets. The function runs as written, at every call."""
    others = {key: value for key, value in options.items() if value and key not in _TRACING_OPTIONS}
    reject_unknown("tf.function", others, _TRACING_OPTIONS)
    return function if func is None else func


def executing_eagerly() -> bool:
    """Always True."""
    return True


def get_logger() -> logging.Logger:
    """Python's logger called "tensorflow". This library writes nothing to it."""
    import logging

    return logging.getLogger("tensorflow")


def print(
    *inputs: Any, output_stream: TextIO | None = None, sep: str = " ", end: str = "\n"
) -> None:
    """Print values, to standard error unless told otherwise."""
    values = [x.numpy() if isinstance(x, Tensor) else x for x in inputs]
    builtins.print(*values, sep=sep, end=end, file=output_stream or sys.stderr)
