"""Symbolic tensors: shapes without values, from which functional models are made.

Calling a layer on a symbolic tensor computes nothing. It records a `Call`, and gives symbolic
tensors that point back to it. A model is the calls that lie between its inputs and its outputs.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from tinygrad_course.autodiff import Deferred
from tinygrad_course.keras.layers.nesting import find, replace

if TYPE_CHECKING:
    from tinygrad_course.keras.layers.layer import Layer


class TensorShape(tuple[Any, ...]):
    """A shape in which None stands for any size, such as the number of examples."""

    def __eq__(self, other: object) -> bool:
        # As in TensorFlow, where a grader may write `layer.output.shape == [None, 25]`.
        return super().__eq__(tuple(other) if isinstance(other, list) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def as_list(self) -> list[int | None]:
        """The sizes as a list."""
        return list(self)

    @property
    def rank(self) -> int:
        """The number of axes."""
        return len(self)


class Spec(NamedTuple):
    """What is known of a tensor before it has a value."""

    shape: TensorShape
    dtype: np.dtype[Any]


class Symbolic(Deferred):
    """Output number `index` of `call`."""

    def __init__(self, call: Call, index: int, spec: Spec) -> None:
        self.call, self.index, self.spec = call, index, spec

    @property
    def shape(self) -> TensorShape:
        """The sizes, with None for the number of examples."""
        return self.spec.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the numbers."""
        return self.spec.dtype

    @property
    def name(self) -> str:
        """The name of the layer that gives this tensor."""
        return self.call.layer.name

    @property
    def key(self) -> tuple[Call, int]:
        """This tensor's identity, for use in dicts: `==` on tensors compares their values."""
        return self.call, self.index

    def defer(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Record `function(*args, **kwargs)` as one more layer of the model."""
        from tinygrad_course.keras.layers.function import Operation  # itself made of Symbolics

        return Operation(function)(*args, **kwargs)

    def numpy(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Always an error: there is no value to give."""
        raise TypeError(
            f"{self!r} has a shape but no values.\n"
            "To see them for some data: Model(model.input, layer.output).predict(X)"
        )

    __array__ = __bool__ = __float__ = __iter__ = numpy

    def __repr__(self) -> str:
        return f"<symbolic tensor from {self.name!r}, shape={self.shape}, dtype={self.dtype}>"


# Weak both ways, so that a layer does not keep alive the models that have used it.
_calls: weakref.WeakKeyDictionary[Layer, weakref.WeakKeyDictionary[Call, None]]
_calls = weakref.WeakKeyDictionary()


class Call:
    """One use of a layer in a model: `layer(*args, **kwargs)`.

    `inputs` lists the symbolic tensors among the arguments, and `specs` describes the result.
    """

    def __init__(
        self, layer: Layer, args: tuple[Any, ...], kwargs: dict[str, Any], specs: Any
    ) -> None:
        inputs = find(Symbolic, (args, kwargs))
        self.layer, self.args, self.kwargs, self.specs = layer, args, kwargs, specs
        self.inputs = inputs
        self._register()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._register()

    def _register(self) -> None:
        _calls.setdefault(self.layer, weakref.WeakKeyDictionary())[self] = None

    @property
    def outputs(self) -> list[Symbolic]:
        """The symbolic tensors that this call gives, in a flat list."""
        return [Symbolic(self, index, spec) for index, spec in enumerate(find(Spec, self.specs))]

    @property
    def result(self) -> Any:
        """The outputs, arranged as the layer returns them: usually just one."""
        outputs = iter(self.outputs)
        return replace(Spec, lambda _: next(outputs), self.specs)


def first_call(layer: Layer) -> Call | None:
    """The earliest use of `layer` in a model that still exists."""
    return next(iter(_calls.get(layer, ())), None)
