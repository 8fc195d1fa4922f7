"""Each epoch is one jitted lax.scan."""

import jax
import jax.numpy as jnp
import numpy as np

from networks import BETA_1, BETA_2, EPSILON, RATE

jax.config.update("jax_cpu_enable_async_dispatch", False)  # a small call then takes a fifth


class Trainer:
    def __init__(self, network, X, y, weights, gathers_first=False):
        self.gathers_first = gathers_first  # which way is the faster depends on the network
        self.network, self.X, self.y = network, jnp.asarray(X), jnp.asarray(y)
        self.rng = np.random.default_rng(0)
        ours = [[jnp.asarray(w * keep) for w in weights] for keep in (1, 0, 0)]
        self.state = (*ours, jnp.zeros((), jnp.float32))
        self.epoch = jax.jit(self._epoch, donate_argnums=0)
        self.forward = jax.jit(self._forward)

    def _forward(self, weights, a):
        for W, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
            a = getattr(jax.nn, self.network.activation)(a @ W + b)
        return a @ weights[-2] + weights[-1]

    def _loss(self, weights, X, y):
        z = self._forward(weights, X)
        if self.network.is_binary:
            return jnp.mean(jax.nn.softplus(z[:, 0]) - y * z[:, 0])
        return -jnp.mean(jnp.sum(jax.nn.log_softmax(z) * jax.nn.one_hot(y, z.shape[1]), axis=1))

    def _epoch(self, state, X, y, order):
        def gathered(rows):
            return X[rows], y[rows]

        def step(state, batch):
            weights, m, v, t = state
            batch = batch if self.gathers_first else gathered(batch)
            loss, g = jax.value_and_grad(self._loss)(weights, *batch)
            t = t + 1
            size = RATE * jnp.sqrt(1 - BETA_2**t) / (1 - BETA_1**t)
            m = jax.tree.map(lambda m, g: m + (g - m) * (1 - BETA_1), m, g)
            v = jax.tree.map(lambda v, g: v + (g * g - v) * (1 - BETA_2), v, g)
            weights = jax.tree.map(
                lambda w, m, v: w - size * m / (jnp.sqrt(v) + EPSILON), weights, m, v
            )
            return (weights, m, v, t), loss

        size, prepared = self.network.batch, gathered if self.gathers_first else lambda rows: rows
        whole = len(order) // size * size
        state, losses = jax.lax.scan(step, state, prepared(order[:whole].reshape(-1, size)))
        if whole < len(order):
            state, _ = step(state, prepared(order[whole:]))
        return state, losses.mean()

    def fit(self, epochs, shuffle=True):
        for _ in range(epochs):
            order = self.rng.permutation(len(self.X)) if shuffle else np.arange(len(self.X))
            self.state, loss = self.epoch(self.state, self.X, self.y, order.astype(np.int32))
        loss.block_until_ready()

    def predict(self, X):
        return np.asarray(self.forward(self.state[0], X))
