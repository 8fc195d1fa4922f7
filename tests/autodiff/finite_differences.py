"""Random inputs, and a check of derivatives that shares no code with the library's gradcheck."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tinygrad_course as tg

STEP = 1e-6
seeds = st.integers(0, 2**32 - 1)


def shapes(min_dims=0, max_dims=3, min_side=1):
    return hnp.array_shapes(min_dims=min_dims, max_dims=max_dims, min_side=min_side, max_side=3)


def broadcastable(count):
    pairs = hnp.mutually_broadcastable_shapes(num_shapes=count, max_dims=3, max_side=3)
    return pairs.map(lambda drawn: drawn.input_shapes)


def spread(rng, *shapes, positive=False):
    """An array per shape. No entry is near 0, a whole number or another entry: no kinks."""
    sizes = [int(np.prod(shape)) for shape in shapes]
    grid = np.linspace(0.3, 1.7, 2 * sum(sizes) + 2)
    values = rng.permutation(grid)[: sum(sizes)]
    if not positive:
        values = values * rng.choice([-1, 1], len(values))
    pieces = np.split(values, np.cumsum(sizes)[:-1])
    return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]


def check_slopes(f, point, rng):
    """Compare the gradient of f, entry by entry, with central differences."""
    weights = rng.uniform(0.5, 1.5, f(*map(tg.Tensor, point)).shape)

    def cost(*args):
        # Not linear, so that the delta reaching f varies, and its rules are differentiated by it.
        return (tg.sin(f(*args) / 8) * weights).sum()

    positions = tuple(range(len(point)))
    gradients = tg.grad(cost, positions)(*point)
    for position, (array, gradient) in enumerate(zip(point, gradients, strict=True)):
        assert (gradient.shape, gradient.dtype) == (array.shape, array.dtype)
        expected = np.zeros(array.shape)
        for entry in np.ndindex(array.shape):
            for sign in (1, -1):
                moved = [np.array(other) for other in point]
                moved[position][entry] += sign * STEP
                expected[entry] += sign * cost(*map(tg.Tensor, moved)).item() / (2 * STEP)
        np.testing.assert_allclose(gradient.numpy(), expected, rtol=1e-5, atol=1e-7)
    return cost


def check_to_second_order(f, point, rng):
    """Check the gradient of f, then the product of its Hessian with a random direction."""
    gradient = tg.grad(check_slopes(f, point, rng), tuple(range(len(point))))
    direction = [rng.normal(size=array.shape) for array in point]

    def slope_along_direction(*args):
        return sum((g * v).sum() for g, v in zip(gradient(*args), direction, strict=True))

    def gradient_after(step):
        return gradient(*[x + step * v for x, v in zip(point, direction, strict=True)])

    curvature = tg.grad(slope_along_direction, tuple(range(len(point))))(*point)
    for found, above, below in zip(
        curvature, gradient_after(STEP), gradient_after(-STEP), strict=True
    ):
        expected = (above.numpy() - below.numpy()) / (2 * STEP)
        np.testing.assert_allclose(found.numpy(), expected, rtol=1e-5, atol=1e-7)
