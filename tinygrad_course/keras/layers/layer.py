"""The base class of layers and models: what happens when one is called."""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tinygrad_course.autodiff import Tensor, as_tensor, cast, scope
from tinygrad_course.keras import regularizers
from tinygrad_course.keras.component import suggest
from tinygrad_course.keras.layers.arguments import ShapeLike, read_shape
from tinygrad_course.keras.layers.building import (
    OUTSIDE_ANY_CALL,
    check_is_kept,
    inside_a_call,
    only_once,
    training_flag,
)
from tinygrad_course.keras.layers.inference import infer, placeholders, shapes_of
from tinygrad_course.keras.layers.nesting import find
from tinygrad_course.keras.layers.symbolic import Call, Symbolic, first_call
from tinygrad_course.keras.layers.weighted import Weighted, penalty
from tinygrad_course.keras.regularizers import RegularizerFunction
from tinygrad_course.keras.settings import reject_others

L = TypeVar("L", bound="Layer")

_holding_losses: weakref.WeakSet[Layer] = weakref.WeakSet()


class Layer(Weighted):
    """A function with weights. Make the weights in `build`, and compute in `call`.

    `input_shape` or `input_dim` on the first layer of a Sequential stands for an Input.
    `weights` is given to `set_weights` as soon as the layer is built.

    >>> class Scale(Layer):
    ...     def build(self, input_shape):
    ...         self.factor = self.add_weight(shape=input_shape[-1:], initializer="ones")
    ...
    ...     def call(self, inputs):
    ...         return inputs * self.factor
    >>> Scale()([[1.0, 2.0]]).numpy()
    array([[1., 2.]], dtype=float32)
    """

    _cast_kinds: ClassVar[str] = "f"  # which of NumPy's kinds of input become the layer's dtype
    _takes_one_input: ClassVar[bool] = False
    _always_converts: ClassVar[bool] = False  # even a Tensor that has the layer's dtype
    _training_position: ClassVar[int | None] = None  # among the arguments of `call`, after inputs

    _recipe: functools.partial[Any]

    def __new__(cls: type[L], *args: Any, **kwargs: Any) -> L:
        layer = super().__new__(cls)
        layer._recipe = functools.partial(cls, *args, **kwargs)  # for the default get_config
        return layer

    def __init__(
        self,
        *,
        name: str | None = None,
        trainable: bool = True,
        dtype: DTypeLike | None = None,
        activity_regularizer: str | RegularizerFunction | None = None,
        input_shape: ShapeLike | None = None,
        input_dim: int | None = None,
        batch_input_shape: ShapeLike | None = None,
        weights: Iterable[ArrayLike] | None = None,
        **kwargs: Any,
    ) -> None:
        if kwargs:
            reject_others(self, kwargs)
        super().__init__(name, trainable, dtype)
        self.activity_regularizer = regularizers.get(activity_regularizer)
        declared = input_dim if input_shape is None else input_shape
        if batch_input_shape is not None:
            declared = read_shape(batch_input_shape)[1:]
        self.declared_shape = None if declared is None else read_shape(declared)
        self.build_shape: Any = None
        self._first_weights = None if weights is None else [np.array(each) for each in weights]
        self._call_losses: list[Tensor] = []
        self._made_in_a_call = inside_a_call()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        names = list(inspect.signature(cls.call).parameters)[2:]
        cls._training_position = names.index("training") if "training" in names else None
        cls.build = only_once(cls.build)  # type: ignore[assignment,method-assign]

    def build(self, input_shape: Any) -> None:
        """Make the weights for inputs of this shape. It runs once; later calls keep the weights."""

    def call(self, inputs: Any, /) -> Any:
        """Compute the output from Tensors. Add a `training` argument to be told of training."""
        raise NotImplementedError(f"{type(self).__name__} needs a method call(self, inputs).")

    def check_input(self, shape: Any) -> None:
        """Raise an error if this layer, once built, cannot take inputs of this shape."""

    def __call__(self, inputs: Any, *args: Any, training: bool | None = None, **kwargs: Any) -> Any:
        """Run the layer on arrays or Tensors; given symbolic tensors, add it to a model."""
        if type(inputs) is not Tensor or inputs.dtype is not self.dtype or self._always_converts:
            inputs = self._convert(inputs)
        shape = inputs.shape if type(inputs) is Tensor else shapes_of(inputs)
        plain = type(inputs) is Tensor and not args and not kwargs
        if not plain and find(Symbolic, (inputs, args, kwargs)):
            if training is not None:
                kwargs["training"] = training
            self._prepare(shape)
            return self._record((inputs, *args), kwargs)

        inherited = outer = training_flag.get()
        if inherited is OUTSIDE_ANY_CALL:
            inherited = None
            if _holding_losses:
                self._forget_losses()
        position = self._training_position
        if position is not None and position < len(args):
            training = args[position]
        else:
            training = inherited if training is None else training
            if position is not None and training is not None:
                kwargs["training"] = training

        # Most layers inherit the flag, and setting it again would take as long as a small sum.
        token = training_flag.set(training) if training is not outer else None
        try:
            was_built = self.built
            self._prepare(shape)
            with scope("layer", self):
                outputs = self.call(inputs, *args, **kwargs)
            if not was_built and self._made_in_a_call:
                check_is_kept(self)
            if self.activity_regularizer is not None:
                for output in find(Tensor, outputs):
                    self.add_loss(penalty(self.activity_regularizer, output) / output.shape[0])
        finally:
            if token:
                training_flag.reset(token)
        return outputs

    def _convert(self, inputs: Any) -> Any:
        """Arrays as Tensors, and floats in this layer's dtype."""
        if isinstance(inputs, dict):
            return self._several({key: self._convert(value) for key, value in inputs.items()})
        if isinstance(inputs, (list, tuple)) and any(getattr(x, "shape", ()) for x in inputs):
            return self._several([self._convert(value) for value in inputs])
        if isinstance(inputs, Symbolic):
            return inputs
        return self._as_tensor(inputs, self._cast_kinds, self.dtype)

    def _as_tensor(self, x: Any, kinds: str, dtype: np.dtype[Any]) -> Tensor:
        """`x` as a Tensor, cast to `dtype` if it is of one of the `kinds`."""
        if isinstance(x, Layer):
            raise TypeError(
                f"{self} was called on a layer, but it needs that layer's output.\n"
                "Call each layer on a tensor: x = Dense(3)(x)"
            )
        if type(x) is not np.ndarray and find(Tensor, x):
            tensor = as_tensor(x)
            changes = tensor.dtype != dtype and tensor.dtype.kind in kinds
            return cast(tensor, dtype) if changes else tensor
        array = np.asarray(x)
        if array.dtype.kind not in "biuf":
            from tinygrad_course.keras.checks import read_array

            array = read_array(x, f"the input of {self}")
        return Tensor(array, dtype=dtype if array.dtype.kind in kinds else None)

    def _several(self, inputs: Any) -> Any:
        if not self._takes_one_input:
            return inputs
        if isinstance(inputs, list) and len(inputs) == 1 and len(inputs[0].shape) > 1:
            return inputs[0]
        raise ValueError(
            f"{self} takes one input, but it was given {len(inputs)}: {shapes_of(inputs)}.\n"
            "Make rows into one array with np.array(rows), or join tensors with Concatenate()."
        )

    def _prepare(self, shape: Any) -> None:
        if self.built:
            self.check_input(shape)
            return
        token = training_flag.set(None)  # the call that follows will build the sublayers
        try:
            self.build(shape)
        finally:
            training_flag.reset(token)

    def _record(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        specs = infer(self, args, kwargs)
        self._forget_losses()
        return Call(self, args, kwargs, specs).result

    def compute_output_shape(self, input_shape: Any) -> Any:
        """The shape of the output for inputs of `input_shape`. It builds the layer."""
        return shapes_of(self(placeholders(input_shape, self.dtype)))

    def _first_call(self) -> Call:
        self._require_built("has no input or output")
        call = first_call(self)
        return call or find(Symbolic, self(placeholders(self.build_shape, self.dtype)))[0].call

    @property
    def input(self) -> Any:
        """The symbolic input, in the first model that uses this layer."""
        call = self._first_call()
        return call.args[0] if call.args else call.result

    @property
    def output(self) -> Any:
        """The symbolic output: `Model(model.input, layer.output)` computes up to this layer."""
        return self._first_call().result

    @property
    def input_shape(self) -> Any:
        """The shape of `input`."""
        return shapes_of(self.input)

    @property
    def output_shape(self) -> Any:
        """The shape of `output`."""
        return shapes_of(self.output)

    def add_loss(self, loss: Tensor) -> None:
        """From inside `call`, add a term to the loss of this batch."""
        if not self.built or not inside_a_call() or callable(loss):
            raise TypeError(
                "add_loss counts for one batch, so it takes a Tensor, inside a layer's call.\n"
                "For a penalty on a weight, write add_weight(..., regularizer=...)."
            )
        loss = as_tensor(loss)
        self._call_losses.append(loss.sum() if loss.shape else loss)
        _holding_losses.add(self)

    def _forget_losses(self) -> None:
        for layer in self.sublayers():
            layer._call_losses.clear()
            _holding_losses.discard(layer)

    @property
    def losses(self) -> list[Tensor]:
        """The terms that the latest call added to the loss, then the penalties on the weights."""
        layers = self.sublayers()
        added = [loss for layer in layers for loss in layer._call_losses]
        return added + [term for layer in layers for term in layer._weight_penalties()]

    def get_config(self) -> dict[str, Any]:
        """The constructor's arguments. Unless overridden, they are those that it was given."""
        signature = inspect.signature(type(self).__init__)
        given = signature.bind(self, *self._recipe.args, **self._recipe.keywords).arguments
        config: dict[str, Any] = {}
        for name, parameter in list(signature.parameters.items())[1:]:
            if parameter.kind is parameter.VAR_KEYWORD:
                config = given.get(name, {}) | self._config_with() | config
            elif name in given:
                config[name] = given[name]
        return config

    def _config_with(self, *names: str) -> dict[str, Any]:
        config = {"name": self.name, "trainable": self.trainable, "dtype": self.dtype.name}
        if self.activity_regularizer is not None:
            config["activity_regularizer"] = self.activity_regularizer
        return config | {name: getattr(self, name) for name in names}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_call_losses": []}

    if not TYPE_CHECKING:  # a type checker would take it as leave to read any name

        def __getattr__(self, name):
            if name.startswith("__") or hasattr(type(self), name):
                return object.__getattribute__(self, name)  # raises a property's own error
            kind = type(self).__name__
            if "_trainable" not in vars(self):
                hint = f" Start {kind}.__init__ with super().__init__()."
            else:
                hint = suggest(name, [known for known in dir(self) if not known.startswith("_")])
                hint = (
                    hint if self.built or hint else " It is not built yet: call it on data first."
                )
            raise AttributeError(f"{kind} has no attribute {name!r}.{hint}")


class FloatLayer(Layer):
    """A layer of one input, which it reads as floats even when given integers."""

    _cast_kinds = "biuf"
    _takes_one_input = True
