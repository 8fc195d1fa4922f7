"""What the tests and the docstrings' examples share. It is here so that it covers both."""

import importlib.util
import os
import sys

import hypothesis
import pytest

import tinygrad_course as tg

os.environ["MPLBACKEND"] = "Agg"

hypothesis.settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
# For a deeper search: pytest --hypothesis-profile=thorough
hypothesis.settings.register_profile(
    "thorough", hypothesis.settings.get_profile("quick"), max_examples=1000, derandomize=False
)
hypothesis.settings.load_profile("quick")

# The modules whose docstrings need an extra, and the package that shows whether it is installed.
NEEDS_EXTRA = {
    "tinygrad_course/compiler/native*": "llvmlite",
    "tinygrad_course/keras/wrappers*": "sklearn",
    "tinygrad_course/visualize/plots*": "matplotlib",
}
collect_ignore_glob = [
    pattern for pattern, package in NEEDS_EXTRA.items() if not importlib.util.find_spec(package)
]


@pytest.fixture(autouse=True)
def fresh_start(request):
    """Give each test the same seed and default dtype, and each docstring a scratch folder."""
    tg.set_seed(0)
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
    yield
    if backend := sys.modules.get("tinygrad_course.keras.backend"):
        backend.set_floatx("float32")
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
