"""A sheet on which everything has a chosen place. Graphviz only paints it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

from tinygrad_course.course.typesetting import Phrase, Symbol
from tinygrad_course.visualize.dot import Dot, edge_id
from tinygrad_course.visualize.style import INK, cell, table, text, text_width

Point = tuple[float, float]  # in points, rightwards and downwards

_SCRIPT = 0.68  # the size of an index, against its letter


def typeset(
    pieces: Phrase, colour: str = INK, size: float = 12, bold: bool = False, centred: bool = True
) -> str:
    """Markup for a line of mathematics, with each letter's two indices one above the other."""
    top, bottom, words = [], [], ""
    small = round(size * _SCRIPT, 1)
    for piece in pieces:
        words += piece.letter if isinstance(piece, Symbol) else str(piece)
        if isinstance(piece, Symbol) and (piece.above or piece.below):
            top.append(cell(text(words, colour, size, bold), rowspan=2))
            top.append(cell(text(piece.above, colour, small), align="left"))
            bottom.append(cell(text(piece.below, colour, small), align="left"))
            words = ""
    if not bottom:
        return text(words, colour, size, bold)
    if words:
        top.append(cell(text(words, colour, size, bold), rowspan=2))
    # Graphviz shares spare width among a table's columns. Many empty ones keep the letters close.
    slack = cell(rowspan=2, colspan=8 * len(top))
    return table([[slack] * centred + top + [slack], bottom], cellpadding=0)


def width_of(pieces: Phrase | str, size: float = 12, bold: bool = False) -> float:
    """About how wide a line will be, erring on the wide side."""
    total = 0.0
    for piece in [pieces] if isinstance(pieces, str) else pieces:
        if isinstance(piece, Symbol):
            indices = max(text_width(each, size * _SCRIPT) for each in (piece.above, piece.below))
            total += text_width(piece.letter, size, bold) + indices + 0.15 * size
        else:
            total += text_width(str(piece), size, bold)
    return total


def stacked(*lines: str) -> str:
    """Lines of markup, one under another."""
    return table([cell(line) for line in lines if line], cellpadding=0)


def in_the_middle(markup: str) -> str:
    """Markup that keeps its own height in a taller cell: empty rows take up the rest."""
    return table([cell()] * 5 + [cell(markup)] + [cell()] * 5, cellpadding=0)


def in_the_centre(markup: str) -> str:
    """Markup that keeps its own width in a wider cell."""
    return table([[cell(colspan=8), cell(markup), cell(colspan=8)]], cellpadding=0)


class Canvas:
    def __init__(self) -> None:
        # "nop2" is neato with nothing left to decide: it keeps the nodes' and the edges' places.
        self.dot = Dot(layout="nop2", outputorder="edgesfirst")
        self._unnamed = 0

    def put(self, at: Point, markup: str, id: str | None = None, **look: object) -> str:
        """Centre some markup on a point, and give its id."""
        if id is None:
            self._unnamed += 1
            id = f"n{self._unnamed}"
        self.dot.node(id, markup, pos=_position(at), **look)
        return id

    def write(
        self, start: Point, pieces: Phrase, colour: str, size: float = 12, bold: bool = False
    ) -> str:
        """Write a line that begins at a point."""
        width = round(width_of(pieces, size, bold) * 1.02)
        line = typeset(pieces, colour, size, bold, centred=False)
        held = table([cell(line, align="left", width=width)], cellpadding=0)
        return self.put((start[0] + width / 2, start[1]), held)

    def shape(
        self, id: str | None, at: Point, size: Point, markup: str = "", **look: object
    ) -> str:
        """A card of a fixed size: a rounded box, unless `look` says otherwise."""
        inches = {"width": round(size[0] / 72, 3), "height": round(size[1] / 72, 3)}
        look = {"shape": "box", "style": "rounded,filled", "penwidth": 1.3, "margin": 0, **look}
        return self.put(at, markup, id, fixedsize="shape", **inches, **look)

    def line(
        self,
        tail: str,
        head: str,
        points: Sequence[Point],
        colour: str,
        width: float = 1,
        arrow: bool = True,
        dashed: bool = False,
    ) -> str:
        """An edge along some points, and its id."""
        path, tip = list(points), ""
        if arrow:
            (x0, y0), (x1, y1) = path[-2:]
            back = min((7 + width) / (math.hypot(x1 - x0, y1 - y0) or 1), 0.9)
            path[-1], tip = (
                (x1 - back * (x1 - x0), y1 - back * (y1 - y0)),
                f"e,{_position(path[-1])} ",
            )
        controls = [path[0], *(p for start, end in pairwise(path) for p in (start, end, end))]
        self.dot.edge(
            tail,
            head,
            pos=tip + " ".join(map(_position, controls)),
            color=colour,
            penwidth=round(width, 2),
            style="dashed" if dashed else None,
            arrowhead=None if arrow else "none",
        )
        return edge_id(tail, head)


def _position(point: Point) -> str:
    return f"{point[0]:.1f},{-point[1]:.1f}"
