"""The same jobs, written for each library as somebody who cares about speed would write them.

Each module has a `Trainer(network, X, y, weights)` with `fit(epochs, shuffle)` and `predict(X)`.
"""

import importlib
import os

# For each contender, its module and the options of its Trainer.
CONTENDERS = {
    "tinygrad_course": ("with_keras", {"library": "ours"}),
    "tinygrad_course, NumPy only": ("with_keras", {"library": "ours", "jit_compile": False}),
    "Keras on TensorFlow": ("with_keras", {"library": "tensorflow", "grouped": True}),
    "Keras on TensorFlow, defaults": ("with_keras", {"library": "tensorflow"}),
    "Keras on JAX": ("with_keras", {"library": "jax", "grouped": True}),
    "JAX": ("with_jax", {}),
    "JAX, gathering first": ("with_jax", {"gathers_first": True}),
    "PyTorch": ("with_torch", {}),
    "scikit-learn": ("with_sklearn", {}),
    "NumPy by hand": ("with_numpy", {}),
}


def trainer(contender, *arguments, **more):
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    module, options = CONTENDERS[contender]
    return importlib.import_module(f"contenders.{module}").Trainer(*arguments, **options, **more)
