"""Editors see the names that the package loads lazily. Jedi is the engine of many of them."""

from pathlib import Path

import pytest

import tinygrad_course as tg

jedi = pytest.importorskip("jedi")
CHECKOUT = Path(__file__).parents[2]


def completions(typed):
    script = jedi.Script(
        f"import tinygrad_course as tg\n{typed}",
        project=jedi.Project(CHECKOUT),
        environment=jedi.InterpreterEnvironment(),
    )
    return {completion.name for completion in script.complete()}


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("tg.", tg.__all__),
        ("tg.keras.", ["layers", "losses", "optimizers", "wrappers", "Sequential"]),
        ("tg.keras.layers.De", ["Dense"]),
        ("tg.keras.layers.Dense(", ["units=", "activation=", "kernel_regularizer="]),
        ("tg.Dense(3, act", ["activation="]),
        ("tg.keras.optimizers.Adam(", ["learning_rate="]),
        ("tg.Sequential([]).fit(", ["epochs=", "batch_size=", "validation_split="]),
        ("tg.datasets.", ["digits", "coffee"]),
        ("tg.Tensor(1.0).", ["backward", "grad", "numpy"]),
        ("import tinygrad_course.tensorflow as tf\ntf.keras.layers.", ["Dense"]),
    ],
)
def test_editors_complete_names_and_arguments(typed, expected):
    assert set(expected) <= completions(typed)
