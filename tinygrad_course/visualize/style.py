"""How pictures look: colours, text, tables of values and heat maps, in Graphviz's markup."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from tinygrad_course.course.numbers import number

FONT = "Arial"
INK, MUTED, BORDER, PAPER, SLATE = "#1f2933", "#6b7683", "#c3cad3", "#f3f5f7", "#3e4c59"
BLUE, PALE_BLUE, MID_BLUE = "#1565b0", "#e9f2fb", "#a9c7ee"  # forward
ORANGE, PALE_ORANGE, MID_ORANGE = "#c2480a", "#fdf0e4", "#f7c3a0"  # backward
DARK_ORANGE, PEACH = "#8f3200", "#fbe0c8"
ALARM = "#d1107a"  # NaN and infinity
BLANK = "#fffffe"  # white to the eye; the quiz page puts an input box wherever it finds it


def escape(words: str) -> str:
    r"""Make any text come out of Graphviz as it was typed.

    >>> print(escape(r"w<b \N"))
    w&lt;b \\N
    """
    # Control characters cannot be held in XML, so they are spelled as Python spells them.
    words = "".join(ascii(c)[1:-1] if _unwritable(c) else c for c in words)
    # To Graphviz \N is a command, and old versions choke on a lone ].
    return html.escape(words.replace("\\", "\\\\"), quote=False).replace("]", "&#93;")


def _unwritable(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cs") or character in "\ufffe\uffff"


def font(markup: str, colour: str = INK, size: float = 12, bold: bool = False) -> str:
    """Markup, which is trusted, in a colour and size."""
    markup = markup or " "
    inner = f"<B>{markup}</B>" if bold else markup
    return f'<FONT COLOR="{colour}" POINT-SIZE="{size:g}">{inner}</FONT>'


def text(words: str, colour: str = INK, size: float = 12, bold: bool = False) -> str:
    """Plain text, which may be a user's, in a colour and size."""
    return font(escape(words), colour, size, bold)


# In ems, for DejaVu Sans: it is wider than Arial, and stands in for it on many Linux machines.
_WIDTHS = {
    **dict.fromkeys(" ′'ijlIJ,.·/:;|f", 0.33),
    **dict.fromkeys("-()[]tr²³ᵀ!", 0.41),
    **dict.fromkeys("*_∂szc", 0.54),
    **dict.fromkeys("w∞#+<=>^~−×⊙≈→M", 0.85),
    **dict.fromkeys("%½mW@…", 1.0),
}


def text_width(words: str, size: float = 12, bold: bool = False) -> float:
    """A generous guess. Measuring would need Graphviz, and `.source` must work without it."""

    def ems(character: str) -> float:
        if unicodedata.east_asian_width(character) in "WF":
            return 1.0
        return _WIDTHS.get(character, 0.75 if character.isupper() else 0.65)

    return size * sum(map(ems, words)) * (1.12 if bold else 1)


def _options(options: dict[str, object]) -> str:
    return "".join(f' {key.upper()}="{value}"' for key, value in options.items())


def cell(markup: str = "", **options: object) -> str:
    """One cell of a table, such as `cell(text("x"), bgcolor=PAPER, align="left")`."""
    return f"<TD{_options(options)}>{markup}</TD>"


def table(rows: Iterable[str | Iterable[str]], **options: object) -> str:
    """A table with no border or spacing, unless asked. A row is a cell, or a list of cells."""
    options = {"border": 0, "cellborder": 0, "cellspacing": 0, "cellpadding": 1, **options}
    body = "".join(f"<TR>{''.join(row)}</TR>" for row in rows)
    return f"<TABLE{_options(options)}>{body}</TABLE>"


def blank(width: int = 52, height: int = 22) -> str:
    """A cell for the student to fill in."""
    return cell(bgcolor=BLANK, border=1, color=MID_ORANGE, width=width, height=height)


def shade(colour: str, strength: float) -> str:
    """The colour that lies a share of the way from white to `colour`.

    >>> shade("#000080", 0.5)
    '#8080c0'
    """
    strength = min(max(strength, 0.0), 1.0)
    channels = bytes.fromhex(colour[1:])
    return "#" + bytes(round(255 + (channel - 255) * strength) for channel in channels).hex()


def largest(values: Any) -> float:
    """The greatest finite size among the values, to scale by: so 1 if there is none but zero."""
    sizes = np.abs(np.asarray(values, dtype=float))
    return float(sizes.max(initial=0, where=np.isfinite(sizes))) or 1.0


def value_cell(value: float, colour: str, scale: float, digits: int = 3, **options: object) -> str:
    """A number, on a background that is darker the nearer its size is to `scale`."""
    if not np.isfinite(value):
        return cell(text(number(value), "white", bold=True), bgcolor=ALARM, **options)
    words = text(number(value, digits), INK if value else MUTED)
    return cell(words, bgcolor=shade(colour, abs(value) / scale), **options)


def value_table(values: Any, colour: str = MID_BLUE, quiz: bool = False, width: int = 42) -> str:
    """A vector or matrix as shaded numbers, or as blanks."""
    matrix = np.atleast_2d(np.asarray(values, dtype=float))
    scale = largest(matrix)
    rows = [
        [blank(width) if quiz else value_cell(x, colour, scale, width=width) for x in row]
        for row in matrix
    ]
    return table(rows, cellspacing=1, cellpadding=2)


def pool(values: Any, rows: int, columns: int) -> Any:
    """Shrink a matrix to at most that size. Each block is stood for by its entry of largest size.

    A mean would let signs cancel, and hide one NaN or one huge entry.
    """
    matrix = np.atleast_2d(np.asarray(values))
    matrix = matrix.reshape(-1, matrix.shape[-1])
    high = low = matrix
    for axis, limit in enumerate((rows, columns)):
        size = matrix.shape[axis]
        starts = np.arange(min(size, limit)) * size // min(size, limit)
        high, low = np.maximum.reduceat(high, starts, axis), np.minimum.reduceat(low, starts, axis)
    high, low = high.astype(float), low.astype(float)
    return np.where(high >= -low, high, low)


def heat_map(
    values: Any,
    colour: str = BLUE,
    width: int = 96,
    height: int = 48,
    cells: tuple[int, int] = (12, 16),
    scale: float | None = None,
) -> str:
    """An array as a grid of at most `cells`: positive in `colour`, negative in grey, zero white.

    Each cell adds up to 120 bytes to an SVG. `scale` is the size that is drawn darkest.
    """
    grid = pool(values, *cells)
    scale = scale or largest(grid)
    size = {
        "width": max(width // grid.shape[1], 1),
        "height": max(min(height // grid.shape[0], 16), 1),
    }

    def paint(x: float) -> str:
        return shade(colour if x > 0 else MUTED, abs(x) / scale) if np.isfinite(x) else ALARM

    rows = [[cell(bgcolor=paint(x), **size) for x in row] for row in grid]
    return table(rows, cellpadding=0, border=1, color=BORDER)
