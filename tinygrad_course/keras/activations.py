"""The functions g in a = g(z). Each takes a Tensor or an array and keeps its float type.

>>> relu([-1.0, 2.0]).numpy()
array([0., 2.])
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tinygrad_course import autodiff as ad
from tinygrad_course.autodiff import Tensor, TensorLike, deferrable
from tinygrad_course.keras.component import lookup
from tinygrad_course.keras.unsupported import refusing_other_names

__all__ = [
    "elu",
    "exponential",
    "get",
    "leaky_relu",
    "linear",
    "log_softmax",
    "relu",
    "selu",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "softsign",
    "swish",
    "tanh",
]

ActivationFunction = Callable[..., Any]


def linear(x: TensorLike) -> Tensor:
    """No activation: a = z."""
    return ad.as_tensor(x)


def sigmoid(x: TensorLike) -> Tensor:
    """1 / (1 + exp(-x)), between 0 and 1."""
    return ad.sigmoid(x)


def tanh(x: TensorLike) -> Tensor:
    """The hyperbolic tangent, between -1 and 1."""
    return ad.tanh(x)


def relu(
    x: TensorLike,
    negative_slope: float = 0.0,
    max_value: float | None = None,
    threshold: float = 0.0,
    *,
    alpha: float | None = None,
) -> Tensor:
    """max(x, 0), with an optional slope below `threshold` and a ceiling at `max_value`.

    `alpha` is Keras 2's name for `negative_slope`.

    >>> relu([-10.0, 3.0, 10.0], negative_slope=0.1, max_value=6).numpy()
    array([-1.,  3.,  6.])
    """
    slope = float(negative_slope if alpha is None else alpha)
    if slope or threshold:
        x = ad.as_tensor(x)
        below = slope * (x - threshold) if threshold else slope * x
        a = ad.where(x > threshold, x, below)
    else:
        a = ad.relu(x)
    return a if max_value is None else ad.where(a >= max_value, max_value, a)


@deferrable
def leaky_relu(x: TensorLike, negative_slope: float = 0.2) -> Tensor:
    """x where it is positive, and `negative_slope * x` elsewhere, so that no unit dies."""
    return relu(x, negative_slope)


def softmax(x: TensorLike, axis: int = -1) -> Tensor:
    """Probabilities that add up to 1 along `axis`."""
    return ad.softmax(x, axis=axis)


def log_softmax(x: TensorLike, axis: int = -1) -> Tensor:
    """The logarithm of the softmax, without its round-off."""
    return ad.log_softmax(x, axis=axis)


def softplus(x: TensorLike) -> Tensor:
    """log(1 + exp(x)), a smooth ReLU."""
    return ad.softplus(x)


@deferrable
def softsign(x: TensorLike) -> Tensor:
    """x / (1 + |x|), between -1 and 1."""
    x = ad.as_tensor(x)
    return x / (1 + ad.abs(x))


def exponential(x: TensorLike) -> Tensor:
    """exp(x), for outputs that must be positive."""
    return ad.exp(x)


@deferrable
def elu(x: TensorLike, alpha: float = 1.0) -> Tensor:
    """x where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    x = ad.as_tensor(x)
    positive = x > 0
    return ad.where(positive, x, alpha * (ad.exp(ad.where(positive, 0, x)) - 1))


@deferrable
def selu(x: TensorLike) -> Tensor:
    """An ELU scaled so that standardised inputs give standardised outputs."""
    return 1.0507009873554805 * elu(x, alpha=1.6732632423543772)


@deferrable
def silu(x: TensorLike) -> Tensor:
    """x * sigmoid(x), also called swish."""
    x = ad.as_tensor(x)
    return x * ad.sigmoid(x)


swish = silu

BY_NAME: dict[str, ActivationFunction] = {
    name: globals()[name] for name in __all__ if name != "get"
}


def get(identifier: str | ActivationFunction | None) -> ActivationFunction:
    """The activation for a name, a function, or None (linear).

    >>> get("relu") is relu
    True
    """
    if identifier is None:
        return linear
    if isinstance(identifier, str):
        return lookup("activation", identifier, BY_NAME)
    if isinstance(identifier, type):
        raise TypeError(
            f"The activation is the class {identifier.__name__}, not an object made from it.\n"
            f"Add the brackets: activation={identifier.__name__}()"
        )
    if not callable(identifier):
        raise TypeError(
            f'An activation is a name such as "relu" or a function, not {identifier!r}.'
        )
    # tg.sigmoid, tf.nn.relu and the like are recognised as the activations that they are.
    same = (ours for name, ours in BY_NAME.items() if getattr(ad, name, None) is identifier)
    return next(same, getattr(identifier, "same_as", identifier))


def serialize(activation: ActivationFunction) -> str | ActivationFunction:
    """The name of one of these activations, as `get_config` gives it. Any other stays as it is.

    >>> serialize(relu)
    'relu'
    """
    return activation.__name__ if activation in BY_NAME.values() else activation


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
