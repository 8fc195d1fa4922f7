"""Importing the package is quick because it loads little. Each test needs a new process."""

import subprocess
import sys
from pathlib import Path

import pytest

import tinygrad_course as tg

CHECKOUT = Path(__file__).parents[2]
SLOW_STANDARD_MODULES = {"asyncio", "dataclasses", "json", "logging", "subprocess", "zipfile"}


def loaded_by(code):
    """The modules that `code` imports, beyond those that NumPy does."""
    script = f"import numpy, sys\nold = set(sys.modules)\n{code}\nprint(*set(sys.modules) - old)"
    return set(
        subprocess.check_output([sys.executable, "-c", script], cwd=CHECKOUT, text=True).split()
    )


def packages(modules):
    return {module.partition(".")[0] for module in modules}


def test_importing_loads_autodiff_and_nothing_heavy():
    loaded = loaded_by("import tinygrad_course")
    assert packages(loaded) - sys.stdlib_module_names <= {"tinygrad_course", "numpy"}
    assert not loaded & {*SLOW_STANDARD_MODULES, "numpy.random"}
    assert {name.split(".")[1] for name in loaded if "tinygrad_course." in name} == {"autodiff"}


def test_training_loads_no_framework_and_nothing_for_pictures_or_files():
    loaded = loaded_by(
        "import tinygrad_course as tg\n"
        "model = tg.Sequential([tg.Dense(1)])\n"
        "model.compile(loss='mse')\n"
        "model.fit([[1.0], [2.0]], [1.0, 2.0], verbose=0)"
    )
    unwanted = "tensorflow keras torch jax matplotlib graphviz h5py pandas scipy sklearn tqdm"
    assert "tinygrad_course.keras.layers" in loaded
    assert not packages(loaded) & set(unwanted.split())


@pytest.mark.parametrize("name", tg.__all__)
def test_each_public_name_is_there(name):
    if name == "plots":
        pytest.importorskip("matplotlib")
    assert getattr(tg, name).__doc__
    assert name in dir(tg)
