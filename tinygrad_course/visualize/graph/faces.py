"""Paints a card, and works out how much room it needs."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tinygrad_course.course.numbers import number
from tinygrad_course.visualize import style
from tinygrad_course.visualize.graph.captions import Caption
from tinygrad_course.visualize.style import cell, table, text, text_width

LINE = 290  # the width, in points, at which text wraps
TABLE = (6, 6)  # the most rows and columns that are shown as numbers


class Palette(NamedTuple):
    header: str
    heading: str
    body: str
    ink: str
    cells: str


VALUE = Palette(style.PAPER, style.INK, style.PALE_BLUE, style.BLUE, style.MID_BLUE)
WEIGHT = VALUE._replace(header=style.SLATE, heading="white")
DELTA = Palette(style.PEACH, style.DARK_ORANGE, style.PALE_ORANGE, style.ORANGE, style.MID_ORANGE)
GRADIENT = DELTA._replace(header=style.ORANGE, heading="white")
LEFT_OUT = Palette(style.PAPER, style.MUTED, "white", style.MUTED, style.BORDER)


class Block(NamedTuple):
    """Markup, with a little more than its true size."""

    markup: str
    width: float
    height: float


def _wrapped(words: str, size: float) -> list[str]:
    """Break a long formula into lines: outside brackets, before a sign, and near the middle."""
    spaces = [i for i in range(2, len(words) - 1) if words[i] == " "]
    if text_width(words, size) <= LINE or not spaces:
        return [words]

    def harm(i: int) -> float:
        depth = sum((c in "([") - (c in ")]") for c in words[:i]) + words[:i].count("|") % 2
        sign = (
            0 if words[i + 1 : i + 3] in ("+ ", "− ") else 1 if words[i + 2 : i + 3] == " " else 2
        )
        return 1.5 * depth + sign + 6 * abs(i / len(words) - 0.5)

    best = min(spaces, key=harm)
    return _wrapped(words[:best], size) + _wrapped(words[best + 1 :], size)


def _stacked(blocks: list[Block], align: str = "center") -> Block:
    markup = table([cell(block.markup, align=align) for block in blocks], cellpadding=0)
    return Block(markup, max(b.width for b in blocks), sum(b.height for b in blocks))


def line(words: str, colour: str, size: float = 12, bold: bool = False) -> Block:
    row = cell(text(words, colour, size, bold), height=round(size * 1.4))
    return Block(table([row], cellpadding=0), text_width(words, size, bold), round(size * 1.4) + 1)


def _paragraph(words: str, colour: str, size: float = 12, bold: bool = False) -> list[Block]:
    return [line(part, colour, size, bold) for part in _wrapped(words, size) if part]


def is_tabulated(value: Any) -> bool:
    """Whether every entry of an array is shown as a number."""
    shape = np.shape(value)
    rows, columns = (1, 1, *shape)[-2:]
    return len(shape) <= 2 and 0 < rows <= TABLE[0] and 0 < columns <= TABLE[1]


def _one_number(value: Any, arithmetic: str, palette: Palette, quiz: bool) -> Block:
    if quiz:
        return Block(table([style.blank(72, 24)]), 72, 28)
    colour = palette.ink if np.isfinite(value) else style.ALARM
    answer = line(number(value), colour, 17, bold=True)
    if not arithmetic:
        return answer
    working = _stacked(_paragraph(f"{arithmetic} =", palette.ink))
    width = working.width + answer.width + 6
    if width > 0.65 * LINE:
        return _stacked([working, answer])
    gap = "\N{NO-BREAK SPACE}" * (1 + len(arithmetic) // 12)  # browsers set text a little wider
    row = [
        cell(text(f"{arithmetic} ={gap}", palette.ink), align="right"),
        cell(text(number(value), colour, 17, bold=True), align="left"),
    ]
    return Block(table([row], cellpadding=0), width + 8, answer.height)


def _array(value: Any, palette: Palette, quiz: bool, cells: tuple[int, int]) -> Block:
    if is_tabulated(value):
        rows, columns = np.atleast_2d(value).shape
        widest = max(text_width(number(x, 3), 12) for x in np.ravel(value))
        width = 52 if quiz else round(max(widest + 8, 34))
        markup = style.value_table(value, palette.cells, quiz, width)
        return Block(markup, columns * (width + 1) + 2, rows * (23 if quiz else 20) + 2)
    shape = line(
        " × ".join(f"{n:,}" for n in value.shape) + " entries" * (value.ndim < 2), style.INK
    )
    if not value.size:
        return shape
    rows = min(value.size // value.shape[-1], cells[0])
    heat = Block(
        style.heat_map(value, palette.ink, cells=cells), 100, min(48 // rows, 16) * rows + 4
    )
    low, high = number(value.min(), 2), number(value.max(), 2)
    extent = f"all {low}" if value.min() == value.max() else f"{low} to {high}"
    if broken := value.size - np.count_nonzero(np.isfinite(value)):
        return _stacked([shape, heat, line(f"{broken:,} not finite", style.ALARM, 11)])
    return _stacked([shape, heat, line(extent, style.MUTED, 11)])


class Face:
    """A heading and a rule, above a value or some lines of text."""

    def __init__(
        self,
        caption: Caption,
        content: Any,
        palette: Palette,
        quiz: bool = False,
        cells: tuple[int, int] = (12, 16),
    ) -> None:
        self.palette = palette
        heading = _paragraph(caption.heading, palette.heading, 14, bold=True)
        self.header = _stacked(
            [*(heading or [line("", style.INK)]), *_paragraph(caption.rule, palette.heading)]
        )
        if isinstance(content, list):
            self.body = _stacked([line(words, palette.ink) for words in content])
        elif np.size(content) == 1:
            self.body = _one_number(np.asarray(content).item(), caption.arithmetic, palette, quiz)
        else:
            self.body = _array(content, palette, quiz, cells)
        self.width = max(self.header.width + 18, self.body.width + 14, 60)
        self.height = self.header.height + self.body.height + 20

    def markup(self, width: float) -> str:
        rows = [
            cell(
                block.markup, bgcolor=colour, height=round(block.height + 9), width=round(width - 2)
            )
            for block, colour in (
                (self.header, self.palette.header),
                (self.body, self.palette.body),
            )
        ]
        dashes = {"style": "dashed"} if self.palette is LEFT_OUT else {}
        return table(rows, border=1, color=style.BORDER, cellpadding=4, **dashes)


def banner(title: str, notes: list[tuple[str, str]]) -> Block:
    """The title of a picture, above lines of text in given colours."""
    rows = [(title, style.INK, 18, True), *((words, colour, 12, False) for words, colour in notes)]
    width = max(text_width(words, size, bold) for words, _, size, bold in rows)
    cells = [cell(text(*row), align="left", width=round(width), height=row[2] + 7) for row in rows]
    return Block(table(cells), width, sum(row[2] + 7 for row in rows))
