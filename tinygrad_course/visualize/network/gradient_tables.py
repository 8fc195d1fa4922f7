"""The foot of the neuron picture: each gradient as a times table of a and δ."""

from __future__ import annotations

import numpy as np

from tinygrad_course.autodiff.forward import chain_matmul
from tinygrad_course.course.numbers import factor
from tinygrad_course.course.stages import Array, Stage
from tinygrad_course.course.typesetting import Phrase, as_text, phrase
from tinygrad_course.course.units import UnitDeltas
from tinygrad_course.visualize.network.backward_half import BackwardHalf
from tinygrad_course.visualize.network.canvas import (
    Canvas,
    in_the_centre,
    in_the_middle,
    stacked,
    typeset,
    width_of,
)
from tinygrad_course.visualize.network.forward_half import DIGITS, section, written
from tinygrad_course.visualize.picture import Step
from tinygrad_course.visualize.style import (
    BLUE,
    BORDER,
    INK,
    MUTED,
    ORANGE,
    PALE_BLUE,
    PALE_ORANGE,
    blank,
    cell,
    largest,
    table,
    text,
    value_cell,
)

_WIDTH, _HEIGHT = 64, 22  # of a cell
_SIZE = {"width": _WIDTH, "height": _HEIGHT}


class GradientTables:
    """One example's products; and under them the whole gradient, if there is more to it."""

    def __init__(self, canvas: Canvas, units: UnitDeltas, above: BackwardHalf, quiz: bool) -> None:
        self.canvas, self.units, self.above, self.quiz = canvas, units, above, quiz
        self.run, self.notation = units.run, units.notation
        self.thetas = self.notation.has_bias_units

    def draw(self) -> list[Step]:
        run, grid, top = self.run, self.above.wiring.grid, self.above.end + 30
        stages = [s for s in run.stages if s.dense or any(w.trainable for w in run.weights_of(s))]
        if not stages:
            return []
        mean = "" if run.m == 1 else "(1/m) Σ " if run.averaged else "Σ "
        rule = self.notation.gradient_rule(mean, bool(run.on_weights))
        section(self.canvas, top, "3  Gradients", rule, INK, grid.width)
        steps, right = [], -30.0
        for place, stage in enumerate(stages, start=1):
            parts, step = self._of_dense(stage) if stage.dense else self._of_other(stage)
            if not parts:
                continue
            width = max(max(width_of(title, 13, bold=True), w) for title, _, w, _ in parts)
            height = sum(h + 38 for *_, h in parts)
            column = grid.column[stage]  # under the weights that it is about, if there is room
            x = max(right + 30 + width / 2, (grid.right[column - 1] + grid.left[column]) / 2)
            right = x + width / 2
            lines = [
                line
                for title, body, *_ in parts
                for line in (
                    table(
                        [cell(in_the_middle(typeset(title, INK, 13, True)), height=38)],
                        cellpadding=0,
                    ),
                    body,
                )
            ]
            card = self.canvas.put((x, top + 18 + height / 2), stacked(*lines), f"gradient{place}")
            steps.append(step._replace(card=card))
        return steps[::-1]

    def _of_dense(self, stage: Stage) -> tuple[list[tuple[Phrase, str, float, float]], Step]:
        run, layer, n = self.run, stage.layer, self.notation
        heads = self.units.of[stage][: layer.units]
        tails = self.units.of[stage.sources[0]][: layer.kernel.shape[0]]
        a, deltas = [self.units.a(unit) for unit in tails], [self.units.delta(u) for u in heads]
        gradient = run.gradient(layer.kernel)[: len(tails), : len(heads)]
        sides = [written(value) for value in a]
        if layer.bias is not None:  # the bias is a weight whose input is always 1
            at = 0 if self.thetas else len(a)
            a.insert(at, 1.0)
            sides.insert(at, "1 (bias)")
            gradient = np.insert(gradient, at, run.gradient(layer.bias)[: len(heads)], axis=0)
        with np.errstate(all="ignore"):
            products = chain_matmul(np.array(a)[:, None], np.array(deltas)[None, :])

        name = phrase("∂J/∂{}", n.weights(stage))
        if self.thetas:
            name = phrase("{} = {}", n.weights(stage)._replace(letter="D"), name)
        elif layer.bias is not None:
            name = phrase("{} and ∂J/∂{}", name, n.bias(stage))
        calls = [other for other in run.dense if other.layer is layer]
        penalised = any(run.penalised(term) & set(layer.weights) for term in run.on_weights)
        is_whole = run.m == 1 and len(calls) == 1 and not penalised and stage.z.ndim == 2
        title = name if is_whole else phrase("{} · {}", n.a(stage.sources[0]), n.delta(stage))
        if not is_whole and run.m > 1:
            title = phrase("{}, this example", title)
        if self.thetas and run.m == 1 and len(calls) == 1 and stage.z.ndim == 2:
            title = phrase("{} = {}", n.weights(stage)._replace(letter="Δ"), title)
        if gradient.size < sum(weight.size for weight in layer.weights):
            title = phrase("{}, first units", title)
        tops = [text(written(delta), ORANGE) for delta in deltas]
        if self.quiz:
            tops = [typeset([unit.named(n.delta(stage))], ORANGE) for unit in heads]
        parts = [(title, *self._times_table(sides, tops, products))]
        if not is_whole and not self.quiz and stage is calls[-1]:
            reasons = [f"{run.m:,} examples"] * (run.m > 1) + ["penalty"] * penalised
            reasons += [f"{len(calls)} uses"] * (len(calls) > 1)
            whole = phrase("{}: {}", name, ", ".join(reasons) or "all positions")
            parts.append((whole, *self._table(gradient.T if self.thetas else gradient)))

        sample = f"{factor(a[0], DIGITS)} × {factor(deltas[0], DIGITS)} = {written(products[0, 0])}"
        answer = (products.T if self.thetas else products).ravel().tolist() * self.quiz
        how = f"{as_text(title)}: the a that goes into each weight, times the δ that comes back"
        feeds = [self.above.id(unit) for unit in heads]
        return parts, Step("", "backward", how, f"{sample}, and so on", feeds, answer)

    def _of_other(self, stage: Stage) -> tuple[list[tuple[Phrase, str, float, float]], Step]:
        parts = []
        for weight in self.run.weights_of(stage):
            if weight.trainable and not self.quiz:
                gradient = self.run.gradient(weight)
                matrix = gradient.reshape(-1, gradient.shape[-1] if gradient.ndim else 1)
                corner = ", first entries" * (max(matrix.shape) > 6)
                title = phrase("∂J/∂{}{}", weight.name or "weight", corner)
                parts.append((title, *self._table(matrix[:6, :6])))
        feeds = [self.above.id(unit) for unit in self.units.of[stage]]
        return parts, Step("", "backward", f"The gradients of {stage.name}", "", feeds)

    def _cells(self, matrix: Array) -> list[list[str]]:
        if self.quiz:
            return [[blank(_WIDTH, _HEIGHT) for _ in row] for row in matrix]
        scale = largest(matrix)
        return [[value_cell(x, BORDER, scale, DIGITS, **_SIZE) for x in row] for row in matrix]

    def _table(self, matrix: Array) -> tuple[str, float, float]:
        return _laid_out(self._cells(matrix))

    def _times_table(
        self, a: list[str], deltas: list[str], products: Array
    ) -> tuple[str, float, float]:
        sides = [cell(text(words, BLUE), bgcolor=PALE_BLUE, **_SIZE) for words in a]
        tops = [cell(markup, bgcolor=PALE_ORANGE, **_SIZE) for markup in deltas]
        if self.thetas:
            sides, tops, products = tops, sides, products.T
        rows = [[side, *row] for side, row in zip(sides, self._cells(products), strict=True)]
        return _laid_out([[cell(text("a · δ", MUTED), **_SIZE), *tops], *rows])


def _laid_out(rows: list[list[str]]) -> tuple[str, float, float]:
    """A table's markup, width and height."""
    markup = in_the_centre(table(rows, cellspacing=2, cellpadding=1))
    return markup, len(rows[0]) * (_WIDTH + 4), len(rows) * (_HEIGHT + 2) + 2
