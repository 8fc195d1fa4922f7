"""Layers that bring features to a common scale, so that gradient descent takes a direct path."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tinygrad_course import autodiff as ad
from tinygrad_course.autodiff import Tensor, TensorLike, Variable, deferrable
from tinygrad_course.keras import backend, initializers, regularizers
from tinygrad_course.keras.initializers import InitializerFunction
from tinygrad_course.keras.layers.arguments import read_axes, refuse_unsupported
from tinygrad_course.keras.layers.inference import inferring
from tinygrad_course.keras.layers.layer import FloatLayer
from tinygrad_course.keras.regularizers import RegularizerFunction
from tinygrad_course.keras.settings import number

Axis = int | Sequence[int] | None

_NUMBERS_PER_CHUNK = 2**20


class _PerFeature(FloatLayer):
    """A layer with one statistic for each position along `axis`, taken over the other axes."""

    axis: Axis

    def _features(self, shape: Any) -> tuple[int, ...]:
        return tuple(shape[axis] for axis in read_axes(self, self.axis, shape))

    def _other_axes(self, shape: Any) -> tuple[int, ...]:
        kept = read_axes(self, self.axis, shape)
        return tuple(axis for axis in range(len(shape)) if axis not in kept)

    def _aligned(self, statistic: Tensor, shape: Any) -> Tensor:
        """The statistic, shaped to broadcast against an input of `shape`."""
        others = self._other_axes(shape)
        if others == tuple(range(len(others))):
            return statistic
        return ad.reshape(statistic, [1 if i in others else n for i, n in enumerate(shape)])

    def check_input(self, shape: Any) -> None:
        known = self._features(self.build_shape or shape)
        if self._features(shape) != known and not (len(shape) == 1 and known == (1,)):
            raise ValueError(
                f"{self} has statistics for inputs of shape {self.build_shape}, "
                f"but its input has shape {shape}.\nGive it the same features, one row per example."
            )


class Normalization(_PerFeature):
    """Subtract each feature's mean and divide by its standard deviation, both learned by `adapt`.

    >>> layer = Normalization()
    >>> layer.adapt([[1.0], [3.0]])
    >>> layer([[1.0], [4.0]]).numpy()
    array([[-1.],
           [ 2.]], dtype=float32)
    """

    def __init__(
        self,
        axis: Axis = -1,
        mean: ArrayLike | None = None,
        variance: ArrayLike | None = None,
        invert: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if (mean is None) != (variance is None):
            raise ValueError("Give Normalization both mean and variance, or neither and use adapt.")
        if variance is not None and not np.all(np.asarray(variance) >= 0):
            raise ValueError(f"A variance must be 0 or more, but it is {variance!r}.")
        self.axis, self.invert = axis, invert
        self.column_names: list[str] | None = None  # of the DataFrame given to adapt
        self._given = None if mean is None else (np.array(mean), np.array(variance))

    def build(self, input_shape: Any) -> None:
        shape = self._features(input_shape)
        self.mean: Tensor
        self.variance: Tensor
        if self._given is None:
            self.mean = self.add_weight(shape, "zeros", trainable=False, name="mean")
            self.variance = self.add_weight(shape, "ones", trainable=False, name="variance")
            self.count = self.add_weight((), "zeros", "int64", trainable=False, name="count")
        else:
            self.mean, self.variance = (
                Tensor(np.broadcast_to(value, shape), dtype=self.dtype) for value in self._given
            )

    @property
    def adapted(self) -> bool:
        """Whether the layer has statistics: given, adapted, or loaded from a file."""
        if self._given is not None or not self.built:
            return self._given is not None
        # Keras's files leave the count at zero. This look is hidden from tracing, which is safe:
        # it only decides whether to raise an error.
        count, mean, variance = (weight._value for weight in (self.count, self.mean, self.variance))
        return bool(count or mean.any() or (variance != 1).any())

    def adapt(self, data: Any) -> None:
        """Learn the mean and variance of `data`, which should be the training set alone."""
        from tinygrad_course.keras.checks import column_names, read_array

        if self._given is not None:
            raise ValueError(f"{self} was given its mean and variance, so it cannot adapt.")
        x = read_array(data, "the data given to adapt")
        if x.ndim == 1 and self.axis is not None:
            x = x[:, None]
        self.build(x.shape)
        axes = self._other_axes(x.shape)
        if 0 not in axes:
            raise ValueError(
                f"{self} cannot keep axis 0, the examples. Use Normalization(axis=-1)."
            )
        mean = x.mean(axes, dtype=np.float64, keepdims=True)
        count = x.size // mean.size
        chunks = np.array_split(x, 1 + x.size // _NUMBERS_PER_CHUNK)  # never a whole copy
        variance = sum(np.square(chunk - mean).sum(axes) for chunk in chunks) / count
        self.set_weights([mean.squeeze(axes), variance, count])
        self.column_names = column_names(data)

    def _convert(self, inputs: Any) -> Any:
        if self.column_names is not None:
            from tinygrad_course.keras.checks.tables import in_order

            inputs = in_order(inputs, self.column_names, f"The input of {self}", training=False)
        return super()._convert(inputs)

    def require_adapted(self) -> None:
        """Refuse to go on with a layer that would leave the data as it is."""
        if not self.adapted:
            raise ValueError(
                f"{self} has not seen the data, so it knows no mean or variance to scale by.\n"
                "Call layer.adapt(X_train) before using it."
            )

    def call(self, inputs: Tensor) -> Tensor:
        if not inferring.get():
            self.require_adapted()
        mean = self._aligned(self.mean, inputs.shape)
        stddev = ad.maximum(ad.sqrt(self._aligned(self.variance, inputs.shape)), backend.epsilon())
        return inputs * stddev + mean if self.invert else (inputs - mean) / stddev

    def get_config(self) -> dict[str, Any]:
        mean, variance = (None, None) if self._given is None else (a.tolist() for a in self._given)
        return self._config_with("axis", "invert") | {"mean": mean, "variance": variance}


class BatchNormalization(_PerFeature):
    """Standardise each feature, then scale it by a learned `gamma` and shift it by `beta`.

    Training uses the batch's own mean and variance, and keeps moving averages of them for
    prediction. A frozen layer always uses the averages.
    """

    def __init__(
        self,
        axis: int = -1,
        momentum: float = 0.99,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        beta_initializer: str | InitializerFunction = "zeros",
        gamma_initializer: str | InitializerFunction = "ones",
        moving_mean_initializer: str | InitializerFunction = "zeros",
        moving_variance_initializer: str | InitializerFunction = "ones",
        beta_regularizer: str | RegularizerFunction | None = None,
        gamma_regularizer: str | RegularizerFunction | None = None,
        **kwargs: Any,
    ) -> None:
        refuse_unsupported(self, kwargs, "beta_constraint", "gamma_constraint", "synchronized")
        super().__init__(**kwargs)
        self.axis = axis
        self.momentum = number("momentum", momentum, high=1)
        self.epsilon = number("epsilon", epsilon)
        self.center, self.scale = center, scale
        self.beta_initializer = initializers.get(beta_initializer)
        self.gamma_initializer = initializers.get(gamma_initializer)
        self.moving_mean_initializer = initializers.get(moving_mean_initializer)
        self.moving_variance_initializer = initializers.get(moving_variance_initializer)
        self.beta_regularizer = regularizers.get(beta_regularizer)
        self.gamma_regularizer = regularizers.get(gamma_regularizer)

    def build(self, input_shape: Any) -> None:
        shape = self._features(input_shape)
        self.gamma: Variable | None = None
        self.beta: Variable | None = None
        if self.scale:
            self.gamma = self.add_weight(shape, self.gamma_initializer, name="gamma")
        if self.center:
            self.beta = self.add_weight(shape, self.beta_initializer, name="beta")
        self.moving_mean = self.add_weight(
            shape, self.moving_mean_initializer, trainable=False, name="moving_mean"
        )
        self.moving_variance = self.add_weight(
            shape, self.moving_variance_initializer, trainable=False, name="moving_variance"
        )

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        shape = inputs.shape
        variance: Tensor = self.moving_variance
        if training and self.trainable:
            axes = self._other_axes(shape)
            mean = ad.mean(inputs, axis=axes)
            centred = inputs - self._aligned(mean, shape)
            variance = ad.mean(ad.square(centred), axis=axes)
            self._follow(self.moving_mean, mean)
            self._follow(self.moving_variance, variance)
        else:
            centred = inputs - self._aligned(self.moving_mean, shape)
        factor = (1 if self.gamma is None else self.gamma) / ad.sqrt(variance + self.epsilon)
        outputs = centred * self._aligned(factor, shape)
        return outputs if self.beta is None else outputs + self._aligned(self.beta, shape)

    def _follow(self, average: Variable, latest: Tensor) -> None:
        with ad.no_grad():
            average.assign(self.momentum * average + (1 - self.momentum) * ad.stop_gradient(latest))

    def _regularized(self) -> Sequence[tuple[Variable, RegularizerFunction | None]]:
        if not self.built:
            return []
        pairs = [(self.gamma, self.gamma_regularizer), (self.beta, self.beta_regularizer)]
        return [*super()._regularized(), *((w, rule) for w, rule in pairs if w is not None)]

    def get_config(self) -> dict[str, Any]:
        return self._config_with(
            "axis",
            "momentum",
            "epsilon",
            "center",
            "scale",
            "beta_initializer",
            "gamma_initializer",
            "moving_mean_initializer",
            "moving_variance_initializer",
            "beta_regularizer",
            "gamma_regularizer",
        )


class UnitNormalization(FloatLayer):
    """Scale each example to length 1, as the recommender does with its two towers' vectors."""

    def __init__(self, axis: int | Sequence[int] = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axis = axis

    def call(self, inputs: Tensor) -> Tensor:
        return unit_length(inputs, tuple(read_axes(self, self.axis, inputs.shape)))

    def get_config(self) -> dict[str, Any]:
        return self._config_with("axis")


@deferrable
def unit_length(
    x: TensorLike, axis: int | tuple[int, ...] | None = None, epsilon: float = 1e-12
) -> Tensor:
    """`x` divided by its length along `axis`. `epsilon` keeps a zero vector at zero.

    >>> unit_length([3.0, 4.0]).numpy()
    array([0.6, 0.8])
    """
    x = ad.as_tensor(x)
    return x / ad.sqrt(ad.maximum(ad.sum(ad.square(x), axis=axis, keepdims=True), epsilon))
