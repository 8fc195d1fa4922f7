"""The gallery's script makes exactly the pictures that its page shows."""

import re
import runpy
from pathlib import Path

import pytest

from tests.visualize.graphs import needs_graphviz

GALLERY = Path(__file__).parents[2] / "visualize"


@needs_graphviz
def test_the_script_makes_the_pictures_on_the_page(tmp_path):
    pytest.importorskip("matplotlib")
    runpy.run_path(str(GALLERY / "gallery.py"))["main"](tmp_path)
    page = (GALLERY / "README.md").read_text(encoding="utf-8")
    made = {path.name: path.stat().st_size for path in tmp_path.iterdir()}
    assert set(made) == set(re.findall(r"\(([\w-]+\.svg)\)", page))
    assert set(made) == {path.name for path in GALLERY.glob("*.svg")}
    assert max(made.values()) < 1_000_000
