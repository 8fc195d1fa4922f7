"""Plain functions as layers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tinygrad_course.autodiff import Variable, scope
from tinygrad_course.keras import backend
from tinygrad_course.keras.layers.arguments import fits, refuse_unsupported
from tinygrad_course.keras.layers.layer import Layer
from tinygrad_course.keras.layers.nesting import find
from tinygrad_course.keras.layers.symbolic import Symbolic


class Lambda(Layer):
    """Apply `function(inputs, **arguments)`. `output_shape` is never needed; if given, is checked.

    >>> Lambda(lambda x: 2 * x)([[1.0, 2.0]]).numpy()
    array([[2., 4.]], dtype=float32)
    """

    def __init__(
        self,
        function: Callable[..., Any],
        output_shape: Any = None,
        *,
        arguments: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        refuse_unsupported(self, kwargs, "mask")
        super().__init__(**kwargs)
        if not callable(function):
            raise TypeError(f"Lambda needs a function, such as lambda x: 2 * x, not {function!r}.")
        self.function, self.arguments = function, dict(arguments or {})
        self._promised_shape = output_shape

    def call(self, inputs: Any) -> Any:
        outputs = self.function(inputs, **self.arguments)
        promised = self._promised_shape
        if callable(promised):
            promised = promised(self.build_shape)[1:]
        if promised is not None and not fits(promised, outputs.shape[1:]):
            raise ValueError(
                f"{self} has output_shape={promised}, but gives examples of shape "
                f"{outputs.shape[1:]}.\nLeave output_shape out: it is worked out for you."
            )
        return outputs

    def get_config(self) -> dict[str, Any]:
        return self._config_with("function", "arguments")


class Operation(Layer):
    """The layer that stands for a function applied to a symbolic tensor, such as `x * 2`.

    The function's other arguments are kept in the `Call`.
    """

    def __init__(
        self, function: Callable[..., Any], name: str | None = None, **kwargs: Any
    ) -> None:
        stem = getattr(function, "__name__", None) or getattr(function, "name", "operation")
        super().__init__(name=backend.choose_name(stem.strip("_"), name), **kwargs)
        self.function = function
        self.built = True

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if find(Symbolic, (args, kwargs)):
            self.operands = find(Variable, (args, kwargs))  # so that the model trains them
            return self._record(args, kwargs)
        with scope("layer", self):
            return self.function(*args, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return self._config_with("function")
