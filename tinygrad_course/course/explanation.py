"""`explain`: one pass of backpropagation as arrays, as a worked derivation, and as NumPy code."""

from __future__ import annotations

import math
import sys
import textwrap
from functools import cached_property
from typing import Any

from tinygrad_course.course.equations import Equations
from tinygrad_course.course.lesson import Lesson, Line
from tinygrad_course.course.notation import Notation, read_notation
from tinygrad_course.course.program import Program
from tinygrad_course.course.recording import Backward
from tinygrad_course.course.stages import Array, Stage
from tinygrad_course.course.typesetting import as_html, as_text, printable

_PAGE_WIDTH = 100
_STYLES = {
    "title": "font-size:130%;font-weight:bold",
    "section": "font-size:115%;font-weight:bold;margin-top:1em;border-bottom:2px solid",
    "heading": "font-weight:bold;margin-top:0.7em",
    "equation": "margin:0.3em 0 0.3em 1.5em;font-family:serif;font-size:115%",
    "remark": "margin:0.3em 0 0.3em 1.7em;max-width:48em;opacity:0.8",
}


class LayerExplanation:
    """The numbers of one Dense layer. `z`, `a` and `delta` have a row for each example."""

    def __init__(self, run: Backward, stage: Stage) -> None:
        layer = stage.layer
        self.name: str = layer.name
        self.activation = stage.activation  #: Its own, or that of the layer straight after it.
        self.z: Array = stage.z.numpy()
        self.a: Array = stage.a.numpy()
        #: Row k is the derivative of example k's own loss by z, so there is no 1/m in it.
        self.delta: Array = run.delta(stage.z).copy()
        self.dW: Array = run.gradient(layer.kernel)  #: ∂J/∂W, with the 1/m and any penalty.
        self.db: Array | None = None if layer.bias is None else run.gradient(layer.bias)
        self._run, self._layer = run, layer

    @property
    def Theta(self) -> Array:
        """The weights in the Octave course's form: a row for each unit, with the bias first."""
        return self._run.as_theta(self._run.weights.__getitem__, self._layer)

    @property
    def Delta(self) -> Array:
        """Δ: δ aᵀ, added up over the examples."""
        return self._run.as_theta(self._run.delta, self._layer)

    @property
    def D(self) -> Array:
        """∂J/∂Θ: Δ / m, plus the slope of the penalty."""
        return self._run.as_theta(self._run.gradient, self._layer)

    def __repr__(self) -> str:
        return f"<Dense layer {self.name!r}: see .z, .a, .delta, .dW and .db>"


class Explanation:
    """What `explain` gives. Print it for the derivation; a notebook typesets it."""

    def __init__(self, run: Backward, notation: Notation) -> None:
        self._run, self._notation = run, notation
        self.loss = float(run.cost)  #: J, penalties included, as `evaluate` gives it.
        #: One for each use of a Dense layer, in order. A shared layer's dW is that of all its uses.
        self.layers = [LayerExplanation(run, stage) for stage in run.dense]

    @property
    def gradients(self) -> list[Array]:
        """∂J/∂weight for every weight, in the order of `model.get_weights()`."""
        return [self._run.gradient(weight) for weight in self._run.weights]

    @cached_property
    def _program(self) -> Program:
        return Program(Equations(self._run, self._notation, in_steps=True))

    @property
    def code(self) -> str:
        """This model's backpropagation as a NumPy script, which starts from `given`."""
        return self._program.source

    @property
    def given(self) -> dict[str, Any]:
        """New copies of the arrays that `code` starts from: X, Y, W1, b1 and so on."""
        return {name: array.copy() for name, array in self._program.given.items()}

    @cached_property
    def _lines(self) -> list[Line]:
        return list(Lesson(self._run, self._notation))

    @property
    def text(self) -> str:
        """The worked derivation."""
        return "\n".join(map(_line_as_text, self._lines))

    def __repr__(self) -> str:
        return printable(self.text, getattr(sys.stdout, "encoding", None) or "utf-8")

    def _repr_html_(self) -> str:
        lines = [f'<div style="{_STYLES[s]}">{as_html(pieces)}</div>' for s, pieces in self._lines]
        # The classes keep a notebook from reading a $ in a layer's name as the start of TeX.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(lines)}</div>'


def _line_as_text(line: Line) -> str:
    words = as_text(line.pieces, _PAGE_WIDTH if line.style == "equation" else math.inf)
    match line.style:
        case "section":
            return f"\n{words}\n{'=' * len(words)}"
        case "heading":
            return f"\n{words}"
        case "equation":
            return textwrap.indent(words, "    ") + "\n" * ("\n" in words)
        case "remark":
            return textwrap.fill(words, _PAGE_WIDTH, initial_indent="  ", subsequent_indent="  ")
    return words


def explain(
    model: Any,
    x: Any,
    y: Any,
    *,
    notation: str = "W",
    loss: Any = None,
    sample_weight: Any = None,
    training: bool = False,
) -> Explanation:
    """Work through backpropagation on some examples, without changing the model.

    `notation="theta"` writes it as the Octave course does. `loss` stands in for the compiled one.
    `training=True` turns on Dropout and batch statistics, as in the next step of `fit`.

    >>> import tinygrad_course as tg
    >>> model = tg.Sequential([tg.Input((2,)), tg.Dense(1, "sigmoid", kernel_initializer="zeros")])
    >>> model.compile(loss="binary_crossentropy")
    >>> explanation = explain(model, [[1.0, 2.0]], [1])
    >>> explanation.layers[0].delta  # a − y
    array([[-0.5]], dtype=float32)
    >>> arrays = explanation.given
    >>> exec(explanation.code, arrays)
    >>> arrays["dW1"].ravel().tolist()
    [-0.5, -1.0]
    """
    chosen = read_notation(notation)
    return Explanation(Backward(model, x, y, loss, sample_weight, training), chosen)
