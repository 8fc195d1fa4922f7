"""The half of a layer that keeps weights, sublayers and penalties."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tinygrad_course.autodiff import Tensor, Variable, as_tensor, scope
from tinygrad_course.keras import backend, initializers, regularizers
from tinygrad_course.keras.component import Component
from tinygrad_course.keras.initializers import InitializerFunction
from tinygrad_course.keras.layers.arguments import read_shape
from tinygrad_course.keras.layers.nesting import find
from tinygrad_course.keras.regularizers import RegularizerFunction

T = TypeVar("T")

_CONTAINERS = (list, tuple, dict)
_SETTINGS = {type(None), bool, int, float, str}  # most attributes, and quick to rule out

# While a model is loaded, this function of (shape, dtype) stands in for every initializer.
weight_source: ContextVar[InitializerFunction | None] = ContextVar("weight_source", default=None)


class Weighted(Component):
    """A named owner of Variables, and of other owners.

    Nothing has to be registered: whatever is in an attribute, or in a list or dict there, is found.
    """

    def __init__(self, name: str | None, trainable: bool, dtype: DTypeLike | None) -> None:
        if not isinstance(name, (str, type(None))):
            raise TypeError(f"A layer's name must be text, not {name!r}.")
        self.name = backend.choose_name(type(self).__name__, name)
        self.dtype = np.dtype(backend.float_name(backend.floatx() if dtype is None else dtype))
        self.built = False
        self._trainable = bool(trainable)
        self._added_weights: list[Variable] = []

    def __str__(self) -> str:
        return f"{type(self).__name__} layer {self.name!r}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} name={self.name}, built={self.built}>"

    def add_weight(
        self,
        shape: int | Sequence[int] | None = None,
        initializer: str | InitializerFunction | None = None,
        dtype: DTypeLike | None = None,
        trainable: bool = True,
        regularizer: str | RegularizerFunction | None = None,
        name: str | None = None,
    ) -> Variable:
        """Make a Variable that belongs to this layer. Floats start Glorot-uniform by default."""
        from tinygrad_course.keras.checks import check_memory

        if isinstance(shape, str):
            raise TypeError(f"The shape comes first. Write add_weight(name={shape!r}, shape=...).")
        sizes = read_shape(() if shape is None else shape)
        kind = self.dtype if dtype is None else np.dtype(dtype)
        what = f"The {name or 'weight'} of {self}, with shape {sizes},"
        if None in sizes:
            raise ValueError(f"{what} needs a known size. Give Input a number there, not None.")
        check_memory(what, math.prod(sizes) * kind.itemsize)
        if initializer is None:
            initializer = "glorot_uniform" if kind.kind == "f" else "zeros"
        initializer = initializers.get(initializer)
        value = as_tensor((weight_source.get() or initializer)(tuple(sizes), kind))
        if value.shape != sizes:
            raise ValueError(f"{what} got values of shape {value.shape} from its initializer.")
        weight = Variable(value, trainable=trainable and kind.kind == "f", name=name, dtype=kind)
        vars(weight).update(initializer=initializer, regularizer=regularizers.get(regularizer))
        self._added_weights = [*self._added_weights, weight]
        return weight

    def _held(self, kind: type[T]) -> list[T]:
        """The objects of one class in this layer's own attributes."""
        wanted, values = (kind, *_CONTAINERS), vars(self).values()
        return find(kind, [x for x in values if type(x) not in _SETTINGS and isinstance(x, wanted)])

    def _children(self) -> Sequence[Any]:
        return self._held(Weighted)

    def sublayers(self) -> list[Any]:
        """This layer and all those inside it, once each."""
        found: dict[Weighted, None] = {}
        waiting: list[Weighted] = [self]
        while waiting:
            layer = waiting.pop()
            if layer not in found:
                found[layer] = None
                waiting.extend(reversed(layer._children()))
        return list(found)

    @property
    def own_weights(self) -> list[Variable]:
        """The weights that are not a sublayer's: first the trainable ones, then the rest."""
        return sorted(_once_each(self._held(Variable)), key=lambda weight: not weight.trainable)

    @property
    def weights(self) -> list[Variable]:
        """Every weight of this layer and of those inside it."""
        return _once_each(weight for layer in self.sublayers() for weight in layer.own_weights)

    @property
    def trainable_weights(self) -> list[Variable]:
        """The weights that training changes."""
        layers = [layer for layer in self.sublayers() if layer.trainable]
        return _once_each(w for layer in layers for w in layer.own_weights if w.trainable)

    @property
    def non_trainable_weights(self) -> list[Variable]:
        """Frozen weights, and statistics such as a Normalization layer's mean."""
        trained = {id(weight) for weight in self.trainable_weights}
        return [weight for weight in self.weights if id(weight) not in trained]

    variables = weights
    trainable_variables = trainable_weights
    non_trainable_variables = non_trainable_weights

    @property
    def trainable(self) -> bool:
        """Set it to False to freeze this layer and all those inside it."""
        return self._trainable

    @trainable.setter
    def trainable(self, value: bool) -> None:
        for layer in self.sublayers():
            layer._trainable = bool(value)

    def get_weights(self) -> list[NDArray[Any]]:
        """Copies of the weights: `[W, b]` for a Dense layer, and `[]` until it is built."""
        return [np.array(weight) for weight in self.weights]

    def set_weights(self, weights: Iterable[ArrayLike]) -> None:
        """Replace the weights, given in the order of `get_weights`. A mistake changes nothing."""
        ours, given = self.weights, list(weights)
        if len(given) != len(ours):
            self._require_built("has no weights to set")
            raise ValueError(
                f"{self} has {len(ours)} weights, but set_weights was given {len(given)}.\n"
                f"Give a list of arrays with the shapes {[weight.shape for weight in ours]}."
            )
        arrays = [np.asarray(new, weight.dtype) for weight, new in zip(ours, given, strict=True)]
        for number, (weight, array) in enumerate(zip(ours, arrays, strict=True)):
            if array.shape != weight.shape:
                fix = "Transpose it: W.T" if array.T.shape == weight.shape else "Reshape it to fit."
                raise ValueError(
                    f"Weight {number} ({weight.name}) of {self} has shape {weight.shape}, "
                    f"but set_weights was given shape {array.shape}.\n"
                    + (fix if array.size == weight.size else "Check the layer's sizes.")
                )
        for weight, array in zip(ours, arrays, strict=True):
            weight.assign(array)

    def count_params(self) -> int:
        """How many numbers the weights hold."""
        self._require_built("has no parameters to count")
        return sum(weight.size for weight in self.weights)

    def _require_built(self, consequence: str) -> None:
        if not self.built:
            raise ValueError(
                f"{self} {consequence} yet, because it does not know the size of its input.\n"
                "Start the model with Input(shape=(n_features,)), or call it on some data first."
            )

    def _regularized(self) -> Sequence[tuple[Variable, RegularizerFunction | None]]:
        return [(weight, vars(weight)["regularizer"]) for weight in self._added_weights]

    def _weight_penalties(self) -> list[Tensor]:
        return [
            penalty(regularizer, weight)
            for weight, regularizer in self._regularized()
            if regularizer is not None and self._trainable and weight.trainable
        ]


def penalty(regularizer: RegularizerFunction, x: Tensor) -> Tensor:
    """Apply a regularizer, marking its operations as one step for the pictures."""
    with scope("penalty", regularizer):
        return as_tensor(regularizer(x))


def _once_each(weights: Iterable[Variable]) -> list[Variable]:
    return list({id(weight): weight for weight in weights}.values())
