"""Rendering and saving."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import tinygrad_course as tg
from tests.visualize.graphs import needs_graphviz, squared_error
from tinygrad_course.visualize import style

STARTS = {
    "a.svg": b"<?xml",
    "a.PNG": b"\x89PNG",
    "a.pdf": b"%PDF",
    "a.dot": b"digraph",
    "隐藏.html": b"<!DOCTYPE html>",
}


@needs_graphviz
@pytest.mark.parametrize("name", STARTS)
def test_the_suffix_chooses_the_format(name, tmp_path):
    if not name.isascii() and sys.getfilesystemencoding() != "utf-8":
        pytest.skip("this file system cannot hold the name")
    tg.draw(squared_error()).save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(STARTS[name])
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_bad_path_is_explained(tmp_path):
    picture = tg.draw(squared_error())
    with pytest.raises(ValueError, match=".svg, .png"):
        picture.save(tmp_path / "graph.jpg")
    with pytest.raises(FileNotFoundError, match="no folder"):
        picture.save(tmp_path / "missing" / "graph.dot")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    target = tmp_path / "graph.dot"
    target.write_bytes(b"old")

    def fill_the_disk(path, content):
        path.write_text("half", encoding="utf-8")
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        tg.draw(squared_error()).save(target)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_without_graphviz_there_is_source_and_an_install_command(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    picture = tg.draw(squared_error())
    assert "∂J/∂w" in picture.source
    with pytest.raises(ImportError, match="pip install"):
        _ = picture.svg


@needs_graphviz
def test_a_notebook_is_given_the_svg_and_for_a_quiz_the_page():
    formatter = pytest.importorskip("IPython.core.formatters").DisplayFormatter()
    plain, _ = formatter.format(tg.draw(squared_error()))
    quiz, _ = formatter.format(tg.draw(squared_error(), quiz=True))
    assert "∂J/∂w" in plain["image/svg+xml"] and "text/html" not in plain
    assert quiz["text/html"].startswith("<iframe")


def test_a_heat_map_hides_neither_one_large_entry_nor_one_nan():
    values = np.zeros((400, 25))
    values[399, 0], values[0, 24] = -7, np.nan
    np.testing.assert_array_equal(style.pool(values, 2, 2), [[0, np.nan], [-7, 0]])
    assert style.heat_map(values).count(style.ALARM) == 1


@needs_graphviz
def test_a_wide_picture_shrinks_to_fit_a_notebook():
    picture = tg.draw(squared_error())
    assert picture.size[0] > 660 and 'width="660pt"' in picture._repr_svg_()
