"""Finding the shape of a layer's output, by running it on zeros.

It runs twice, with a different size in place of each None. A size that differs between the two
results depends on the batch, and is None in the output. So no layer needs a rule for shapes.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from tinygrad_course.autodiff import Tensor, Variable, no_grad
from tinygrad_course.keras.layers.nesting import find, replace
from tinygrad_course.keras.layers.symbolic import Spec, Symbolic, TensorShape

if TYPE_CHECKING:
    from tinygrad_course.keras.layers.layer import Layer

# True while the values are only zeros, which layers should not judge.
inferring: ContextVar[bool] = ContextVar("inferring", default=False)


@contextmanager
def trial_run(layer: Layer) -> Iterator[None]:
    """Afterwards, put back what running the layer changed: averages, counts and Dropout's seed."""
    held = [variable for each in layer.sublayers() for variable in each._held(Variable)]
    before = [(variable, np.array(variable)) for variable in held if not variable.trainable]
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        for variable, value in before:
            if not np.array_equal(np.asarray(variable), value):
                variable.assign(value)


def infer(layer: Layer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A Spec for each tensor that `layer(*args, **kwargs)` would give."""
    token = inferring.set(True)
    try:
        with no_grad(), trial_run(layer):
            first, second = (_run_on_zeros(layer, args, kwargs, size) for size in (2, 3))
    except ValueError as error:
        if token.old_value is True:  # the outermost layer adds the note
            raise
        shapes = ", ".join(str(x.shape) for x in find(Symbolic, (args, kwargs)))
        raise ValueError(
            f"{error}\n(Found by trying {layer} on {shapes}, with 2 or 3 for None.)"
        ) from error
    finally:
        inferring.reset(token)
    others = iter(find(Tensor, second))

    def describe(output: Tensor) -> Spec:
        sizes = zip(output.shape, next(others).shape, strict=True)
        return Spec(TensorShape(a if a == b else None for a, b in sizes), output.dtype)

    if not find(Tensor, first):
        raise TypeError(
            f"{layer} returned {type(first).__name__}, not a Tensor.\n"
            "Return the result, and compute it without .numpy() so that it can be differentiated."
        )
    return replace(Tensor, describe, first)


def _run_on_zeros(layer: Layer, args: tuple[Any, ...], kwargs: dict[str, Any], size: int) -> Any:
    def zeros(x: Symbolic) -> Tensor:
        return Tensor(np.zeros([size if n is None else n for n in x.shape], x.dtype))

    return layer(*replace(Symbolic, zeros, args), **replace(Symbolic, zeros, kwargs))


def shapes_of(tensors: Any) -> Any:
    """The shape of a tensor, or the shapes of a list or dict of them."""
    if isinstance(tensors, dict):
        return {key: shapes_of(tensor) for key, tensor in tensors.items()}
    if isinstance(tensors, (list, tuple)):
        return [shapes_of(tensor) for tensor in tensors]
    return TensorShape(tensors.shape)


def each_shape(function: Any, shapes: Any) -> Any:
    """Apply `function` to a shape, or to each of a list or dict of shapes."""
    if isinstance(shapes, dict):
        return {key: each_shape(function, shape) for key, shape in shapes.items()}
    if not isinstance(shapes, (list, tuple)):
        raise TypeError(f"A shape is a tuple such as (None, 400), not {shapes!r}.")
    if any(isinstance(shape, (list, tuple, dict)) for shape in shapes):
        return [each_shape(function, shape) for shape in shapes]
    return function(TensorShape(None if size is None else int(size) for size in shapes))


def placeholders(shapes: Any, dtype: DTypeLike) -> Any:
    """Symbolic inputs of the given shapes."""
    from tinygrad_course.keras.layers.input_layer import Input  # itself a Layer

    return each_shape(lambda shape: Input(batch_shape=shape, dtype=dtype), shapes)
