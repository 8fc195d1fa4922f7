"""Random steps made of every primitive, and a way to run one on each back end."""

import math

import numpy as np

import tinygrad_course as tg
from tinygrad_course.autodiff import gradients, noise
from tinygrad_course.compiler import Fingerprint, Rows, Stepper

SIZES = [1, 1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 33, 48]


def smooth(rng, x, labels):
    return rng.choice(
        [
            lambda: tg.exp(tg.tanh(x)),
            lambda: tg.log(x * x + 0.5),
            lambda: tg.log1p(tg.square(x)),
            lambda: tg.sqrt(x**2 + 1),
            lambda: tg.sin(x) - tg.cos(-x),
            lambda: tg.sigmoid(+x),
            lambda: tg.softplus(x),
            lambda: (tg.sigmoid(x) + 1) ** tg.tanh(x),
            lambda: x / 3 + tg.stop_gradient(x) / 4,
            lambda: x.astype(np.float64).astype(x.dtype),
            lambda: x * noise(labels[0] + int(rng.integers(2**40)), x.shape, x.dtype),
        ]
    )()


def stepped(rng, x):
    """Jumps and kinks, for values that no back end has rounded."""
    whole = (x * 3).astype(rng.choice(["int64", "int32", "int8"]))
    return rng.choice(
        [
            lambda: tg.relu(x) + tg.abs(x),
            lambda: tg.maximum(x, 0.25) - tg.minimum(-x, x),
            lambda: tg.where((x > 0) & ~(x >= 1) | (x == -1), x, tg.sign(x)),
            lambda: tg.where(x >= 0, x, tg.sqrt(-x)),
            lambda: tg.floor(x) + x // 0.75 + x % -0.5,
            lambda: tg.clip(x, -0.5, 1),
            lambda: x + (whole // 2 - abs(whole) % 3 + (whole > 0) ** 3).astype(x.dtype),
            lambda: x.max(some_axes(rng, x), keepdims=True) - x.min(some_axes(rng, x)).sum(),
            lambda: x * x.argmax(-1, keepdims=True).astype(x.dtype) / 9 if x.ndim else x,
            lambda: x + (x > 0).sum(some_axes(rng, x), keepdims=True).astype(x.dtype) / 9,
        ]
    )()


def some_axes(rng, x):
    return tuple(axis for axis in range(x.ndim) if rng.random() < 0.5)


def reduced(rng, x):
    function = rng.choice([tg.mean, tg.mean, tg.logsumexp, tg.var])
    if rng.random() < 0.3:
        return rng.choice([tg.softmax, tg.log_softmax])(x, some_axes(rng, x))
    return function(x, some_axes(rng, x), keepdims=bool(rng.integers(2)))


def moved(rng, x):
    def part(size):
        start = int(rng.integers(size))
        picks = rng.integers(-size, size, 3)
        return [slice(None), slice(start, None), slice(start, None, -2), start, picks][
            rng.integers(5)
        ]

    axis = int(rng.integers(max(x.ndim, 1)))
    return rng.choice(
        [
            lambda: x.transpose(rng.permutation(x.ndim).tolist()),
            lambda: x.reshape(rng.permutation(x.shape).astype(int).tolist()),
            lambda: x.reshape(-1) if rng.random() < 0.5 else x[..., None],
            lambda: x[tuple(part(size) for size in x.shape)],
            lambda: tg.concatenate([x, tg.tanh(x)], axis) if x.ndim else tg.stack([x, -x]),
            lambda: tg.broadcast_to(x, (2, *x.shape)),
        ]
    )()


class RandomStep:
    """A step that makes the same choices at each call, and descends on its own weights."""

    def __init__(self, seed, dtype, learns, sizes=SIZES):
        self.seed, self.dtype, self.learns, self.sizes = seed, dtype, learns, sizes
        self.weights = {}
        rng = np.random.default_rng(seed)
        self.batch = int(rng.choice(sizes))
        shape = (3 * self.batch - int(rng.integers(2)), *rng.choice(sizes, rng.integers(3)))
        self.data = [self.numbers(rng, shape), rng.integers(-3, 3, shape[0])]
        for size in {self.batch, shape[0] % self.batch or self.batch}:  # make the weights
            self.forward(*[tg.Tensor(array[:size]) for array in self.data])

    def numbers(self, rng, shape):
        return (rng.integers(-8, 9, shape) / 4).astype(self.dtype)  # in quarters, to have ties

    def weight(self, number, shape):
        shape = tuple(map(int, shape))
        if (number, shape) not in self.weights:
            values = self.numbers(np.random.default_rng(number), shape)
            self.weights[number, shape] = tg.Variable(values)
        return self.weights[number, shape]

    def forward(self, batch, labels):
        rng = np.random.default_rng(self.seed)
        values = [stepped(rng, batch * 1) * self.weight(0, ())]
        for number in range(1, rng.integers(2, 9)):
            rng = np.random.default_rng([self.seed, number])
            x = values[-1]
            kind, width = rng.integers(8), rng.choice(self.sizes)
            if x.size > 20 * max(self.sizes) ** 2 or x.ndim > 3:
                x = x.mean(int(np.argmax(x.shape)))
            elif kind == 0 and x.ndim:
                x = x @ self.weight(number, (x.shape[-1], width)) / math.sqrt(x.shape[-1])
            elif kind == 1 and x.ndim > 1:
                x = rng.choice([lambda a: a.mT @ a, lambda a: a @ a.mT])(tg.tanh(x)) / x.shape[-1]
            elif kind == 2:
                shape = [size if rng.random() < 0.6 else 1 for size in x.shape]
                x = x * self.weight(number, shape) + self.weight(number + 20, shape[1:])
            elif kind == 3:
                x = x + self.weight(number, (3, width))[labels].mean()
            else:
                x = smooth(rng, x, labels) if kind < 6 else [reduced, moved][kind % 2](rng, x)
            values.append(x)
        return values

    def __call__(self, batch, labels):
        values = self.forward(batch, labels)
        loss = sum(tg.tanh(value).mean() for value in values[-2:])
        weights = list(self.weights.values())
        found = gradients(loss, weights)
        for weight, gradient in zip(weights, found, strict=True):
            if self.learns and gradient is not None:
                # Short steps, or descent would magnify each back end's own rounding.
                weight.assign_sub(0.01 * tg.tanh(tg.stop_gradient(gradient)))
        return [loss, values[-1], *(gradient for gradient in found if gradient is not None)]


def results(step, backend):
    """Every output of a pass over the step's data, and then its weights."""
    stepper = Stepper(step, Fingerprint(step.weights.values()), backend, step.learns)
    rows = Rows(step.data)
    order = np.random.default_rng(0).permutation(rows.count) if step.seed % 2 else None
    found = []
    for _, outputs in stepper.run(rows, order, 0, rows.count, step.batch):
        found += [output[i].copy() for i in range(len(outputs[0])) for output in outputs]
    stepper.release()
    assert stepper.backend == backend
    assert not stepper.replays, "an eager step stood in, and would hide a wrong result"
    return found + [weight.numpy() for weight in step.weights.values()]


def assert_agree(seed, dtype, learns, backends, sizes=SIZES):
    expected = results(RandomStep(seed, dtype, learns, sizes), "eager")
    tolerance = 2e-3 if dtype == np.float32 else 1e-9
    for backend in backends:
        found = results(RandomStep(seed, dtype, learns, sizes), backend)
        for ours, theirs in zip(found, expected, strict=True):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            scale = max(np.abs(theirs).max(), 0.01)
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * scale)
