"""Run a script as a user would: in a process of its own, in an empty folder."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
OPTIONAL = "dask distributed joblib llvmlite matplotlib pandas pygraphviz scipy skimage sklearn"


def run_python(script, folder):
    """What the script printed. It fails on a warning, and skips for want of an optional package."""
    paths = [str(CHECKOUT), *filter(None, [os.environ.get("PYTHONPATH")])]
    result = subprocess.run(
        [sys.executable, "-W", "error", str(script)],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(paths), "PYTHONIOENCODING": "utf-8"},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    if result.returncode:
        message = result.stderr.rpartition("Error: ")[2]
        for package in OPTIONAL.split():
            if package in message and not importlib.util.find_spec(package):
                pytest.skip(f"needs {package}")
        pytest.fail(result.stderr, pytrace=False)
    return result.stdout
