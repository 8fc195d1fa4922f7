"""`tf.nn`: activations, and losses for hand-written training loops."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tinygrad_course import autodiff as ad
from tinygrad_course.autodiff import Tensor, TensorLike
from tinygrad_course.keras import activations, losses
from tinygrad_course.keras.layers import Dropout
from tinygrad_course.keras.unsupported import refusing_other_names
from tinygrad_course.tensorflow.arrays import gather
from tinygrad_course.tensorflow.elementwise import add, sigmoid, softplus, tanh
from tinygrad_course.tensorflow.linalg import l2_normalize
from tinygrad_course.tensorflow.reductions import reduce_mean, reduce_variance, top_k
from tinygrad_course.tensorflow.tensors import (
    Name,
    Sizes,
    convert_to_tensor,
    named,
    same_as,
    together,
)

__all__ = [
    "bias_add",
    "dropout",
    "elu",
    "embedding_lookup",
    "l2_loss",
    "l2_normalize",
    "leaky_relu",
    "log_softmax",
    "moments",
    "relu",
    "selu",
    "sigmoid",
    "sigmoid_cross_entropy_with_logits",
    "silu",
    "softmax",
    "softmax_cross_entropy_with_logits",
    "softplus",
    "sparse_softmax_cross_entropy_with_logits",
    "swish",
    "tanh",
    "top_k",
]


@same_as(activations.relu)
def relu(features: TensorLike, name: Name = None) -> Tensor:
    """max(features, 0)."""
    return named(activations.relu(convert_to_tensor(features)), name)


@same_as(activations.leaky_relu)
def leaky_relu(features: TensorLike, alpha: float = 0.2, name: Name = None) -> Tensor:
    """A ReLU with the slope `alpha` below zero."""
    return named(activations.leaky_relu(convert_to_tensor(features), alpha), name)


@same_as(activations.elu)
def elu(features: TensorLike, name: Name = None) -> Tensor:
    """The features where they are positive, and exp(features) - 1 elsewhere."""
    return named(activations.elu(convert_to_tensor(features)), name)


@same_as(activations.selu)
def selu(features: TensorLike, name: Name = None) -> Tensor:
    """The scaled ELU."""
    return named(activations.selu(convert_to_tensor(features)), name)


@same_as(activations.silu)
def silu(features: TensorLike) -> Tensor:
    """features * sigmoid(features)."""
    return activations.silu(convert_to_tensor(features))


swish = silu


@same_as(activations.softmax)
def softmax(logits: TensorLike, axis: int | None = None, name: Name = None) -> Tensor:
    """Probabilities along `axis`, which is the last by default.

    >>> softmax([1.0, 1.0])
    Tensor([0.5, 0.5], dtype=float32)
    """
    return named(ad.softmax(convert_to_tensor(logits), -1 if axis is None else axis), name)


@same_as(activations.log_softmax)
def log_softmax(logits: TensorLike, axis: int | None = None, name: Name = None) -> Tensor:
    """The logarithm of the softmax, without its round-off."""
    return named(ad.log_softmax(convert_to_tensor(logits), -1 if axis is None else axis), name)


def bias_add(value: TensorLike, bias: TensorLike, *, name: Name = None) -> Tensor:
    """value + bias."""
    return add(value, bias, name)


def embedding_lookup(params: TensorLike, ids: TensorLike, *, name: Name = None) -> Tensor:
    """The rows of `params` at `ids`."""
    return gather(params, ids, name=name)


def dropout(
    x: TensorLike, rate: float, noise_shape: list[int] | None = None, *, name: Name = None
) -> Tensor:
    """Zero a share `rate` of the entries and scale up the rest. In a model, use Dropout."""
    x = convert_to_tensor(x)
    layer = Dropout(rate, noise_shape, name="dropout", dtype=x.dtype)
    return named(layer(x, training=True), name)


def moments(
    x: TensorLike, axes: Sizes, *, keepdims: bool = False, name: Name = None
) -> tuple[Tensor, Tensor]:
    """The mean and the variance."""
    return reduce_mean(x, axes, keepdims, name), reduce_variance(x, axes, keepdims, name)


def l2_loss(t: TensorLike, name: Name = None) -> Tensor:
    """Half of the sum of squares."""
    return named(ad.sum(ad.square(convert_to_tensor(t))) / 2, name)


def _same_shape(labels: TensorLike, logits: TensorLike) -> tuple[Tensor, Tensor]:
    z, y = together(convert_to_tensor(logits), labels)
    if y.shape != z.shape:
        raise ValueError(f"The labels have shape {y.shape}, but the logits have shape {z.shape}.")
    return y, z


def sigmoid_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, name: Name = None
) -> Tensor:
    """The logistic loss of each entry."""
    y, z = _same_shape(labels, logits)
    each = losses.binary_crossentropy(y.reshape(-1, 1), z.reshape(-1, 1), from_logits=True)
    return named(each.reshape(z.shape), name)


def softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, axis: int = -1, name: Name = None
) -> Tensor:
    """The cross-entropy of each example, from one-hot labels."""
    y, z = _same_shape(labels, logits)
    return named(losses.categorical_crossentropy(y, z, from_logits=True, axis=axis), name)


def sparse_softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, name: Name = None
) -> Tensor:
    """The cross-entropy of each example, from class numbers."""
    z = convert_to_tensor(logits)
    return named(losses.sparse_categorical_crossentropy(labels, z, from_logits=True), name)


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
