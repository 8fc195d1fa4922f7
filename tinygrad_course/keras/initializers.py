"""The values that weights start from.

Random values break the symmetry between a layer's units. Their size is set from the number of
inputs, so that activations and deltas neither fade nor blow up from layer to layer.

>>> GlorotUniform(seed=0)((400, 25)).shape
(400, 25)
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tinygrad_course.autodiff import Tensor, generator
from tinygrad_course.keras.backend import floatx
from tinygrad_course.keras.component import Component, lookup
from tinygrad_course.keras.unsupported import refusing_other_names

Shape = tuple[int, ...]
InitializerFunction = Callable[..., Any]

_TRUNCATED_STDDEV = 0.87962566103423978  # of a standard normal cut at plus and minus 2


def standard_truncated_normal(rng: np.random.Generator, shape: Shape) -> NDArray[np.float64]:
    """Standard normal numbers, with those beyond plus or minus 2 drawn again."""
    values = rng.standard_normal(shape)
    while (outside := np.abs(values) > 2).any():
        values[outside] = rng.standard_normal(np.count_nonzero(outside))
    return values


class Initializer(Component):
    """The base class. Override `__call__(shape, dtype=None)` to write your own."""

    def __call__(self, shape: Sequence[int], dtype: DTypeLike | None = None) -> Tensor:
        return Tensor(self._values(tuple(shape)), dtype=dtype or floatx())

    def _values(self, shape: Shape) -> ArrayLike:
        raise NotImplementedError(f"{type(self).__name__} needs __call__(self, shape, dtype=None).")


class Zeros(Initializer):
    """All zeros: right for biases, and wrong for hidden weights, which would all stay equal."""

    def _values(self, shape: Shape) -> ArrayLike:
        return np.zeros(shape)


class Ones(Initializer):
    """All ones."""

    def _values(self, shape: Shape) -> ArrayLike:
        return np.ones(shape)


class Constant(Initializer):
    """One number everywhere, or a given array."""

    def __init__(self, value: ArrayLike = 0.0) -> None:
        self.value = value

    def _values(self, shape: Shape) -> ArrayLike:
        value = np.asarray(self.value)
        if value.ndim == 1 and value.size == math.prod(shape):
            return value.reshape(shape)
        if value.shape != shape[len(shape) - value.ndim :]:
            raise ValueError(f"Constant has shape {value.shape}, but the weight has shape {shape}.")
        return np.broadcast_to(value, shape)

    def get_config(self) -> dict[str, Any]:
        return {"value": np.asarray(self.value).tolist()}


class Identity(Initializer):
    """The identity matrix, times `gain`."""

    def __init__(self, gain: float = 1.0) -> None:
        self.gain = gain

    def _values(self, shape: Shape) -> ArrayLike:
        rows, columns = shape
        return self.gain * np.eye(rows, columns)

    def get_config(self) -> dict[str, Any]:
        return {"gain": self.gain}


class _Random(Initializer):
    """With a seed, every call gives the same values; without, they follow `set_seed`."""

    def __init__(self, seed: int | None = None) -> None:
        self.seed = seed

    def _generator(self) -> np.random.Generator:
        return generator() if self.seed is None else np.random.default_rng(self.seed)

    def get_config(self) -> dict[str, Any]:
        return dict(vars(self))


class RandomUniform(_Random):
    """Uniform between `minval` and `maxval`."""

    def __init__(self, minval: float = -0.05, maxval: float = 0.05, seed: int | None = None):
        super().__init__(seed)
        self.minval, self.maxval = minval, maxval

    def _values(self, shape: Shape) -> ArrayLike:
        return self._generator().uniform(self.minval, self.maxval, shape)


class RandomNormal(_Random):
    """Normal, with the given mean and standard deviation."""

    def __init__(self, mean: float = 0.0, stddev: float = 0.05, seed: int | None = None) -> None:
        super().__init__(seed)
        self.mean, self.stddev = mean, stddev

    def _values(self, shape: Shape) -> ArrayLike:
        return self._generator().normal(self.mean, self.stddev, shape)


class TruncatedNormal(RandomNormal):
    """Normal, with values beyond two standard deviations drawn again."""

    def _values(self, shape: Shape) -> ArrayLike:
        return self.mean + self.stddev * standard_truncated_normal(self._generator(), shape)


class Orthogonal(_Random):
    """A random matrix whose rows or columns are orthonormal, times `gain`."""

    def __init__(self, gain: float = 1.0, seed: int | None = None) -> None:
        super().__init__(seed)
        self.gain = gain

    def _values(self, shape: Shape) -> ArrayLike:
        normal = self._generator().standard_normal((math.prod(shape[:-1]), shape[-1]))
        left, _, right = np.linalg.svd(normal, full_matrices=False)
        return self.gain * np.reshape(left @ right, shape)


class VarianceScaling(_Random):
    """Variance `scale / n`, where n counts the layer's inputs, its outputs or their average."""

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: int | None = None,
    ) -> None:
        super().__init__(seed)
        if not scale > 0:
            raise ValueError(f"VarianceScaling needs a positive scale, not {scale!r}.")
        self.scale, self.mode, self.distribution = scale, mode, distribution

    def _values(self, shape: Shape) -> ArrayLike:
        *positions, inputs, outputs = shape if len(shape) > 1 else (shape or (1,)) * 2
        fans = {"fan_in": inputs, "fan_out": outputs, "fan_avg": (inputs + outputs) / 2}
        fan = lookup("mode", self.mode, fans) * math.prod(positions)
        stddev = math.sqrt(self.scale / max(fan, 1))
        limit = math.sqrt(3) * stddev
        truncated = TruncatedNormal(0, stddev / _TRUNCATED_STDDEV, self.seed)
        distributions: dict[str, Initializer] = {
            "uniform": RandomUniform(-limit, limit, self.seed),
            "truncated_normal": truncated,
            "normal": truncated,
            "untruncated_normal": RandomNormal(0, stddev, self.seed),
        }
        return lookup("distribution", self.distribution, distributions)._values(shape)


class _Recipe(VarianceScaling):
    """A published choice of scale, mode and distribution."""

    _recipe: tuple[float, str, str]

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(*self._recipe, seed)

    def get_config(self) -> dict[str, Any]:
        return {"seed": self.seed}


class GlorotUniform(_Recipe):
    """Uniform within sqrt(6 / (inputs + outputs)). The default for Dense layers."""

    _recipe = (1.0, "fan_avg", "uniform")


class GlorotNormal(_Recipe):
    """Truncated normal with variance 2 / (inputs + outputs)."""

    _recipe = (1.0, "fan_avg", "truncated_normal")


class HeUniform(_Recipe):
    """Uniform within sqrt(6 / inputs). Suits ReLU, which zeroes half of its inputs."""

    _recipe = (2.0, "fan_in", "uniform")


class HeNormal(_Recipe):
    """Truncated normal with variance 2 / inputs. Suits ReLU."""

    _recipe = (2.0, "fan_in", "truncated_normal")


class LecunUniform(_Recipe):
    """Uniform within sqrt(3 / inputs)."""

    _recipe = (1.0, "fan_in", "uniform")


class LecunNormal(_Recipe):
    """Truncated normal with variance 1 / inputs."""

    _recipe = (1.0, "fan_in", "truncated_normal")


zeros, ones, constant, identity, orthogonal = Zeros, Ones, Constant, Identity, Orthogonal
random_uniform, random_normal, truncated_normal = RandomUniform, RandomNormal, TruncatedNormal
glorot_uniform, glorot_normal, variance_scaling = GlorotUniform, GlorotNormal, VarianceScaling
he_uniform, he_normal = HeUniform, HeNormal
lecun_uniform, lecun_normal = LecunUniform, LecunNormal

BY_NAME: dict[str, type[Initializer]] = {"uniform": RandomUniform, "normal": RandomNormal} | {
    name: value
    for name, value in globals().items()
    if isinstance(value, type) and Initializer in value.__mro__[1:] and not name.startswith("_")
}


def get(identifier: str | InitializerFunction) -> InitializerFunction:
    """The initializer for a name, a class, or a function of `(shape, dtype)`.

    >>> type(get("he_normal")).__name__
    'HeNormal'
    """
    if isinstance(identifier, str):
        return lookup("initializer", identifier, BY_NAME)()
    if not callable(identifier):
        raise TypeError(
            f'An initializer is a name such as "he_normal" or a function, not {identifier!r}.\n'
            "To start from given values, use initializers.Constant(values)."
        )
    return identifier() if isinstance(identifier, type) else identifier


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
