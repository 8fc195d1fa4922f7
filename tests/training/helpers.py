import numpy as np
import pytest

import tinygrad_course as tg
from tinygrad_course.compiler.stepper import has_llvm

OPTIONS = {
    "eager": {"run_eagerly": True},
    "numpy": {"jit_compile": False},
    "native": {"jit_compile": True},
    "auto": {},
}
FASTEST = "native" if has_llvm() else "numpy"
BACKENDS = ["eager", "numpy", "native"] if has_llvm() else ["eager", "numpy"]
on_every_backend = pytest.mark.parametrize("backend", BACKENDS)


def data(rows=50, features=3):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features)).astype(np.float32)
    return X, X @ rng.normal(size=features).astype(np.float32)


def network(backend, middle=(), optimizer="adam", loss="mse", **options):
    tg.set_seed(0)
    model = tg.Sequential([tg.Input((3,)), tg.Dense(5, "tanh"), *middle, tg.Dense(1)])
    model.compile(optimizer, loss, **OPTIONS[backend], **options)
    return model


def assert_same_weights(one, other, tolerance=1e-4):
    for ours, theirs in zip(one.get_weights(), other.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance / 10)
