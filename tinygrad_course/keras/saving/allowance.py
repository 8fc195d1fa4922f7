"""Keeping a small file from building a huge model.

Building a model makes its weights, and runs each layer on zeros to learn its shape. So before
either is done, its size is worked out and taken from an allowance.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tinygrad_course import autodiff as ad
from tinygrad_course.autodiff import Tensor, indexing
from tinygrad_course.autodiff.operators import Operators
from tinygrad_course.keras import layers
from tinygrad_course.keras.layers import Layer, Symbolic
from tinygrad_course.keras.layers.inference import inferring
from tinygrad_course.keras.layers.nesting import find, replace
from tinygrad_course.keras.layers.weighted import weight_source
from tinygrad_course.keras.models import Model, Sequential
from tinygrad_course.keras.saving import catalog, limits
from tinygrad_course.keras.saving.limits import FileError

_ROWS = 3  # the size that stands for None
_ELEMENTWISE = ("keras.activations", "keras.ops")
_ACTIVATION_LAYERS = ("Activation", "LeakyReLU", "ReLU", "Softmax", "UnitNormalization")
# The arguments that a layer calls when it runs, and the modules that ours may come from.
_HELPERS = {
    "activation": _ELEMENTWISE,
    "function": _ELEMENTWISE,
    "activity_regularizer": ("keras.regularizers",),
}


class Allowance:
    """What building one model may still use. `weights` is how many numbers its file holds."""

    def __init__(self, weights: int) -> None:
        self._weights = weights
        self._calls = self._numbers = 0

    @contextmanager
    def for_weights(self) -> Iterator[None]:
        """Make each new weight zeros, if the file has that many numbers left to fill it."""
        token = weight_source.set(self._zeros)
        try:
            yield
        finally:
            weight_source.reset(token)

    def _zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        self._weights -= math.prod(shape)
        if self._weights < 0:
            raise FileError(
                f"It describes a weight of shape {shape}, but does not hold that many numbers."
            )
        return np.zeros(shape, dtype)

    def spend_on(self, layer: Layer, args: Any, kwargs: Any) -> None:
        """Pay for calling `layer` on symbolic tensors. An inner model is tried layer by layer."""
        if not find(Symbolic, (args, kwargs)):
            raise FileError(f"It calls {layer.name!r} on constants alone, and on no input.")
        self._pay(layer, args, kwargs)
        if _is_made_of_calls(layer):
            zeros = replace(Symbolic, lambda x: Tensor(np.zeros(_sizes(x), x.dtype)), args[0])
            token = inferring.set(True)
            try:
                with ad.no_grad(), np.errstate(all="ignore"):
                    self._run(layer, zeros)
            finally:
                inferring.reset(token)

    def _run(self, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._pay(layer, args, kwargs)
        if not _is_made_of_calls(layer):
            return layer(*args, **kwargs)
        if isinstance(layer, Sequential):
            return functools.reduce(lambda x, inner: self._run(inner, x), layer.layers, args[0])
        inputs = find(Tensor, layer._convert(args[0]))
        return layer.graph.run(inputs, swap=lambda inner: functools.partial(self._run, inner))

    def _pay(self, layer: Layer, args: Any, kwargs: Any) -> None:
        shapes = [_sizes(x) for x in _arrays([args, kwargs])]
        self._calls += 1
        self._numbers += max(sum(map(math.prod, shapes)), _largest_result(layer, shapes))
        limits.check("layer calls", self._calls, limits.CALLS)
        limits.check(f"numbers to compute up to {layer.name!r}", self._numbers, limits.NUMBERS)


def check_helpers(arguments: Mapping[str, Any]) -> None:
    """Refuse such as a whole model posing as an activation, where its size would go uncounted."""
    for key, modules in _HELPERS.items():
        helper = arguments.get(key)
        address = catalog.address(helper) or catalog.address(type(helper))
        if address and address[0] not in modules and address[1] not in _ACTIVATION_LAYERS:
            raise FileError(f"It uses {address[1]} as a layer's {key}, which is not supported.")


def _is_made_of_calls(layer: Layer) -> bool:
    return isinstance(layer, Model) and (isinstance(layer, Sequential) or layer.graph is not None)


def _arrays(value: Any) -> list[Any]:
    """The tensors among some arguments. A list of numbers would be made into one."""
    if isinstance(value, (Operators, np.ndarray)):
        return [value]
    if not isinstance(value, (list, tuple, dict)):
        return []
    items = list(value.values() if isinstance(value, dict) else value)
    found = [array for item in items for array in _arrays(item)]
    return found if found or not isinstance(value, list) else [np.array(value, dtype=object)]


def _sizes(x: Any) -> list[int]:
    return [_ROWS if size is None else size for size in x.shape]


def _largest_result(layer: Layer, shapes: list[list[int]]) -> int:
    """An upper bound for the layers whose result can be larger than their inputs together."""
    counts = [math.prod(shape) for shape in shapes]
    function = getattr(layer, "function", None)
    if isinstance(layer, layers.Dense):
        return math.prod(shapes[0][:-1]) * layer.units
    if isinstance(layer, layers.Embedding):
        return counts[0] * layer.output_dim
    if function is indexing.index:
        return math.prod(counts)
    if function in (ad.matmul, ad.dot):
        summed = min(shapes[0][-1:] + shapes[1][-2:][:1], default=1)
        return math.prod(counts) // (summed**2 if all(shapes) else 1)
    if isinstance(layer, layers.Dot):
        axis = np.ravel(layer.axes)[0]
        return math.prod(counts) // shapes[0][int(axis)] ** 2
    joins = isinstance(layer, layers.Concatenate) or function in (ad.concatenate, ad.stack)
    if joins or catalog.address(type(layer)) is None or isinstance(layer, Model):
        return 0
    # What is left works element by element, and broadcasts.
    return math.prod(map(max, itertools.zip_longest(*map(reversed, shapes), fillvalue=1)))
