"""A line of mathematics as a list of pieces, written out for a terminal or for a notebook."""

from __future__ import annotations

import html
import math
import textwrap
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tinygrad_course.course.numbers import number

MOST_ROWS, MOST_COLUMNS = 6, 8  # a larger matrix is shown by its corner
_SUBSCRIPTS = str.maketrans("0123456789ijk", "₀₁₂₃₄₅₆₇₈₉ᵢⱼₖ")


class Symbol(NamedTuple):
    """A letter with what stands above and below it, such as a layer and a unit."""

    letter: str
    above: str = ""
    below: str = ""

    def of(self, unit: object) -> Symbol:
        return self._replace(below=str(unit))

    @property
    def T(self) -> Symbol:
        return self._replace(above=self.above + "ᵀ")

    def __str__(self) -> str:
        return self.letter + self.below.translate(_SUBSCRIPTS) + self.above


# A str is only ever text, never markup, so that a layer's name is safe to put in.
Phrase: TypeAlias = "list[str | Symbol | NDArray[Any]]"


def phrase(template: str, *parts: Any) -> Phrase:
    """Put symbols, numbers, matrices, text and other phrases in the {} of a template.

    >>> as_text(phrase("{} = {}", Symbol("z", "[1]").of(2), -0.5))
    'z₂[1] = −0.5'
    """
    pieces: Phrase = []
    for words, part in zip(template.split("{}"), (*parts, ""), strict=True):
        pieces.append(words)
        if isinstance(part, list):
            pieces += part
        elif isinstance(part, (float, np.floating)):
            pieces.append(number(float(part)))
        else:
            pieces.append(part if isinstance(part, (Symbol, np.ndarray)) else str(part))
    return [piece for piece in pieces if not isinstance(piece, str) or piece]


def joined(between: str, phrases: list[Phrase]) -> Phrase:
    return phrase(between.join(["{}"] * len(phrases)), *phrases)


def shortened(name: str, most: int = 60) -> str:
    """A name, cut if it is long enough to spoil a picture."""
    return name if len(name) <= most else name[: most - 1] + "…"


def fits(*matrices: NDArray[Any]) -> bool:
    """Whether all of these can be shown whole."""
    shapes = [_as_matrix(matrix).shape for matrix in matrices]
    return all(rows <= MOST_ROWS and columns <= MOST_COLUMNS for rows, columns in shapes)


def _as_matrix(array: NDArray[Any]) -> NDArray[Any]:
    return np.atleast_2d(array) if array.ndim < 3 else array.reshape(len(array), -1)


def _cells(array: NDArray[Any]) -> list[list[str]]:
    matrix = _as_matrix(array)
    rows, columns = matrix.shape
    # A single row or column of ten classes is worth seeing whole.
    most_rows, most_columns = (10, 10) if 1 in matrix.shape else (MOST_ROWS, MOST_COLUMNS)
    corner = matrix[: rows if rows <= most_rows else 4, : columns if columns <= most_columns else 5]
    cells = [[number(x) for x in row] + ["…"] * (len(row) < columns) for row in corner]
    return cells + [["⋮"] * corner.shape[1] + [""] * (corner.shape[1] < columns)] * (
        len(corner) < rows
    )


def _size_note(array: NDArray[Any]) -> str:
    cells = _cells(array)
    whole = cells[0][-1] != "…" and cells[-1][0] != "⋮"
    if whole:
        return ""
    return f" ({'×'.join(map(str, array.shape))}, up to ±{number(np.abs(array).max(), 2)})"


def _matrix_lines(array: NDArray[Any]) -> list[str]:
    cells = _cells(array)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["[" + "  ".join(map(str.rjust, row, widths)) + "]" for row in cells]
    return [*lines[:-1], lines[-1] + _size_note(array)]


def as_text(pieces: Phrase, width: float = math.inf) -> str:
    """Plain text, with matrices side by side. A chain of equals that is too wide is broken."""
    whole = _side_by_side(pieces)
    if "\n" not in whole and len(whole) > width:
        return textwrap.fill(whole, int(width), subsequent_indent="      ")
    signs = [i for i, piece in enumerate(pieces) if isinstance(piece, str) and piece == " = "]
    if len(signs) < 2 or max(map(len, whole.split("\n"))) <= width:
        return whole
    margin = " " * len(_side_by_side(pieces[: signs[0]]))
    rest = [[margin, *pieces[start:end]] for start, end in pairwise([*signs[1:], len(pieces)])]
    return "\n".join(map(_side_by_side, [pieces[: signs[1]], *rest]))


def _side_by_side(pieces: Phrase) -> str:
    blocks = [_matrix_lines(p) if isinstance(p, np.ndarray) else [str(p)] for p in pieces]
    height = max(map(len, blocks), default=1)
    lines = [""] * height
    for block in blocks:
        width, top = max(map(len, block)), (height - 1) // 2 - (len(block) - 1) // 2
        for row in range(height):
            lines[row] += (block[row - top] if 0 <= row - top < len(block) else "").ljust(width)
    return "\n".join(line.rstrip() for line in lines)


def as_html(pieces: Phrase) -> str:
    """HTML in the colours of its page. It needs no script and no network."""
    return "".join(map(_piece_as_html, pieces))


def _piece_as_html(piece: str | Symbol | NDArray[Any]) -> str:
    if isinstance(piece, str):
        return html.escape(piece)
    if isinstance(piece, Symbol):
        above, below = html.escape(piece.above).replace("ᵀ", "T"), html.escape(piece.below)
        scripts = f"<span>{above or '&nbsp;'}</span><br><span>{below or '&nbsp;'}</span>"
        stacked = f'<span style="{_SCRIPTS}">{scripts}</span>' if above or below else ""
        return f"<i>{html.escape(piece.letter)}</i>{stacked}"
    columns = zip(*_cells(piece), strict=True)
    body = "".join(f'<span style="{_COLUMN}">{"<br>".join(column)}</span>' for column in columns)
    return f'<span style="{_BRACKETS}">{body}</span>{_size_note(piece)}'


_SCRIPTS = "display:inline-block;vertical-align:middle;font-size:68%;line-height:1.1;margin:0 1px"
_COLUMN = "display:inline-block;vertical-align:top;text-align:right;padding:1px 0.4em"
_BRACKETS = (
    "display:inline-block;vertical-align:middle;white-space:nowrap;font-size:90%;margin:2px;"
    "line-height:1.35;border-left:1.5px solid;border-right:1.5px solid;border-radius:5px"
)

_IN_ASCII = {
    **dict(zip("₀₁₂₃₄₅₆₇₈₉ᵢⱼₖ−×·⊙′⋮≈ℓ", "0123456789ijk-***':~l", strict=True)),
    "δ": "delta",
    "Δ": "Delta",
    "Θ": "Theta",
    "λ": "lambda",
    "∂": "d",
    "Σ": "sum",
    "ᵀ": ".T",
    "…": "...",
    "∞": "inf",
    "²": "^2",
    "³": "^3",
    "√": "sqrt",
    "≥": ">=",
    "≤": "<=",
}


def printable(words: str, encoding: str) -> str:
    """The text as it is, or spelled out in ASCII for a terminal that has no δ.

    >>> printable("δ₁ = −2", "ascii")
    'delta1 = -2'
    """
    try:
        words.encode(encoding)
    except UnicodeEncodeError:
        words = words.translate(str.maketrans(_IN_ASCII))
    return words.encode(encoding, "backslashreplace").decode(encoding)
