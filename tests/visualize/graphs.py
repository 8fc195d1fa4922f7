"""Graphs to draw, and a reader of the SVG that they become."""

import importlib.util
import shutil
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import pytest

import tinygrad_course as tg

needs_graphviz = pytest.mark.skipif(
    not shutil.which("dot") and not importlib.util.find_spec("pygraphviz"), reason="no Graphviz"
)
AWKWARD_NAMES = [
    "w<b & c",
    r"\nabla",
    r"\N\\",
    "dense:0",
    "隐藏层",
    "</script>",
    "&lt;",
    "]",
    '"$x${}',
]

SVG = "{http://www.w3.org/2000/svg}"
X, Y = np.array([[1.0, 2.0], [2.0, -1.0]]), np.array([[1.0], [0.0]])
WEIGHTS = [[[0.5, -1, 0.4], [0.2, 0.3, 0.6]], [0.1, 0.2, -0.5], [[1.5], [0.8], [-1]], [-0.2]]


def weight(value, name=None):
    return tg.Tensor(value, requires_grad=True, name=name)


def squared_error():
    w, b, x, y = weight(-2, "w"), weight(8, "b"), tg.Tensor(2, name="x"), tg.Tensor(1, name="y")
    d = ((w * x).named("c") + b).named("a") - y
    return (0.5 * d.named("d") ** 2).named("e") + (0.5 * w**2).named("r")


def small_network():
    model = tg.Sequential([tg.Input((2,)), tg.Dense(3, "relu"), tg.Dense(1)])
    model.set_weights(WEIGHTS)
    return tg.keras.losses.BinaryCrossentropy(from_logits=True)(Y, model(X))


class Card(NamedTuple):
    id: str
    lines: list
    box: tuple  # left, top, right, bottom

    @property
    def numbers(self):
        found = []
        for line in self.lines[1:]:
            try:
                found.append(float(line.replace("−", "-").replace("∞", "inf")))
            except ValueError:
                continue
        return found


def groups(picture, kind):
    root = ElementTree.fromstring(picture.svg)
    return [group for group in root.iter(SVG + "g") if group.get("class") == kind]


def points(text):
    pairs = text.replace("M", " ").replace("C", " ").split()
    return np.array([pair.split(",") for pair in pairs], dtype=float)


def cards(picture):
    """Each card by the name that heads it, such as "Z1" or "∂J/∂Z1"."""
    found = {}
    for group in groups(picture, "node"):
        lines = [text.text.strip() for text in group.iter(SVG + "text")]
        if corners := [points(shape.get("points")) for shape in group.iter(SVG + "polygon")]:
            corners = np.vstack(corners)
            name = lines[0].split(" = ")[-1 if lines[0].startswith("δ") else 0]
            found[name] = Card(group.get("id"), lines, (*corners.min(0), *corners.max(0)))
    return found
