"""The tour notebook runs in a real kernel, and shows its pictures."""

import os
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def test_the_tour(tmp_path, monkeypatch):
    for package in ("ipykernel", "matplotlib", "pygraphviz"):
        pytest.importorskip(package)
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.delenv("MPLBACKEND")  # so that plots are shown inline
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT), prepend=os.pathsep)

    notebook = nbformat.read(CHECKOUT / "examples" / "tour.ipynb", as_version=4)
    checks = "assert w.grad == 66 and check.ok and not report.ok and accuracy > 0.88"
    notebook.cells.append(nbformat.v4.new_code_cell(checks))
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=120)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [set(output.get("data", ())) for output in outputs]
    assert sum("image/svg+xml" in kinds for kinds in shown) == 3
    assert sum("image/png" in kinds for kinds in shown) == 3
    assert not any("Warning:" in output.get("text", "") for output in outputs)
