"""The course's layer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tinygrad_course.autodiff import Tensor, Variable, scope
from tinygrad_course.keras import activations, initializers, regularizers
from tinygrad_course.keras.activations import ActivationFunction
from tinygrad_course.keras.initializers import InitializerFunction
from tinygrad_course.keras.layers.activation import check_softmax_width
from tinygrad_course.keras.layers.arguments import ShapeLike, read_size, refuse_unsupported
from tinygrad_course.keras.layers.layer import FloatLayer
from tinygrad_course.keras.regularizers import RegularizerFunction


class Dense(FloatLayer):
    """`units` neurons that each see every input: a = g(x @ W + b).

    W is `kernel`, with one column per unit, and b is `bias`.

    >>> layer = Dense(1, activation="relu")
    >>> layer.build((None, 2))
    >>> layer.set_weights([[[1], [2]], [-1]])
    >>> layer([[3, 4]]).numpy()
    array([[10.]], dtype=float32)
    """

    def __init__(
        self,
        units: int,
        activation: str | ActivationFunction | None = None,
        use_bias: bool = True,
        kernel_initializer: str | InitializerFunction = "glorot_uniform",
        bias_initializer: str | InitializerFunction = "zeros",
        kernel_regularizer: str | RegularizerFunction | None = None,
        bias_regularizer: str | RegularizerFunction | None = None,
        *,
        name: str | None = None,
        input_dim: int | None = None,
        input_shape: ShapeLike | None = None,
        **kwargs: Any,
    ) -> None:
        refuse_unsupported(
            self, kwargs, "kernel_constraint", "bias_constraint", "lora_rank", "quantization_config"
        )
        super().__init__(name=name, input_dim=input_dim, input_shape=input_shape, **kwargs)
        if use_bias not in (True, False):
            raise TypeError(
                f"Dense's third argument is use_bias, True or False, but it is {use_bias!r}.\n"
                "Give other settings by name, such as name=... or kernel_regularizer=..."
            )
        self.units = read_size("Dense's number of units", units)
        self.activation = activations.get(activation)
        self.use_bias = bool(use_bias)
        self.kernel_initializer = initializers.get(kernel_initializer)
        self.bias_initializer = initializers.get(bias_initializer)
        self.kernel_regularizer = regularizers.get(kernel_regularizer)
        self.bias_regularizer = regularizers.get(bias_regularizer)
        if self.activation is activations.softmax:
            check_softmax_width(self, self.units)

    def build(self, input_shape: Any) -> None:
        self._require_rows(input_shape)
        shape = (input_shape[-1], self.units)
        self.kernel = self.add_weight(shape, self.kernel_initializer, name="kernel")
        self.bias: Variable | None = None
        if self.use_bias:
            self.bias = self.add_weight((self.units,), self.bias_initializer, name="bias")

    def _require_rows(self, shape: Any) -> None:
        if len(shape) < 2:
            raise ValueError(
                f"{self} needs one row per example, but its input has shape {shape}.\n"
                "Use x.reshape(1, -1) for one example, or x.reshape(-1, 1) for one feature."
            )

    def check_input(self, shape: Any) -> None:
        width = self.kernel.shape[0]
        if len(shape) < 2 or shape[-1] != width:
            self._require_rows(shape)
            fix = "Use a new layer for data of another width."
            if shape[0] == width:
                fix = "If each column is an example, transpose the data: X.T"
            raise ValueError(
                f"{self} takes {width} features per example, as its weights have shape "
                f"{self.kernel.shape}, but its input has shape {shape}.\n{fix}"
            )

    def call(self, inputs: Tensor) -> Any:
        with scope("affine", self):
            z = inputs @ self.kernel
            if self.bias is not None:
                z = z + self.bias
        if self.activation is activations.linear:
            return z
        with scope("activation", self):
            return self.activation(z)

    def _regularized(self) -> Sequence[tuple[Variable, RegularizerFunction | None]]:
        # Read from the attributes, so that a regularizer set on a built layer counts.
        pairs = list(super()._regularized())
        if self.built:
            pairs.append((self.kernel, self.kernel_regularizer))
            if self.bias is not None:
                pairs.append((self.bias, self.bias_regularizer))
        return pairs

    def get_config(self) -> dict[str, Any]:
        config = self._config_with(
            "units",
            "use_bias",
            "kernel_initializer",
            "bias_initializer",
            "kernel_regularizer",
            "bias_regularizer",
        )
        return config | {"activation": activations.serialize(self.activation)}
