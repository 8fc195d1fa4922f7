"""A picture: DOT text that shows itself in a notebook, and saves itself in any of five formats."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from tinygrad_course.files import replacing
from tinygrad_course.visualize.player import CELL_WIDTH, Frame, page
from tinygrad_course.visualize.render import render

SUFFIXES = (".svg", ".png", ".pdf", ".html", ".dot")
_LENGTH = r'"([\d.]+)pt"'


class Step(NamedTuple):
    """One card of a picture, as the player reveals it. All of its text is plain, not markup."""

    card: str  # the id of its node
    phase: Literal["forward", "backward"]
    title: str  # what is computed, and by which rule; a quiz shows it before the answer
    arithmetic: str = ""  # the same with the numbers put in; a quiz holds it back
    feeds: Sequence[str] = ()  # the cards it is computed from; the edges between them light up
    answer: Sequence[float] = ()  # in a quiz, what belongs in each of the card's blanks, in order
    extras: Sequence[str] = ()  # other nodes and edges that appear with it


class Picture:
    """What `draw` gives. In a notebook it shows itself; elsewhere, call `save`."""

    def __init__(
        self, source: str, steps: Sequence[Step] = (), title: str = "Picture", quiz: bool = False
    ) -> None:
        self.source = source  #: The picture in Graphviz's DOT language.
        self.steps = list(steps)
        self.title = title
        self.quiz = quiz

    @cached_property
    def svg(self) -> str:
        """The picture as SVG text."""
        drawn = render(self.source, "svg").decode("utf-8")
        # Graphviz repeats each id in a comment and a title, which a browser would show as a tip.
        return re.sub(r"(?s)<!--.*?-->\s*|<title>.*?</title>\s*", "", drawn)

    @property
    def html(self) -> str:
        """One offline page that steps through the picture, card by card."""
        return page(self)

    def player(self) -> Frame:
        """That page, to show in a notebook."""
        return Frame(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture as .svg, .png, .pdf, .html or .dot, as the name of the file says."""
        suffix = Path(path).suffix.lower()
        if suffix not in SUFFIXES:
            raise ValueError(
                f"Cannot tell a picture's format from the name {os.fspath(path)!r}.\n"
                f"End it with one of {', '.join(SUFFIXES)}."
            )
        content = self._encoded(suffix)
        with replacing(path) as draft:
            draft.write_bytes(content)

    def _encoded(self, suffix: str) -> bytes:
        if suffix == ".png":  # sharp enough for a slide
            return render(self.source.replace("{", "{ dpi=144;", 1), "png")
        if suffix == ".pdf":
            return render(self.source, "pdf")
        words = self.source if suffix == ".dot" else self.svg if suffix == ".svg" else self.html
        return words.encode("utf-8")

    @property
    def size(self) -> tuple[float, float]:
        """The width and height, in points."""
        width, height = re.findall(_LENGTH, self.svg)[:2]
        return float(width), float(height)

    def _repr_svg_(self) -> str:
        # A notebook cuts off a picture that is wider than its cell: shrink it, while it is legible.
        scale = min(max(CELL_WIDTH / self.size[0], 0.6), 1)
        return re.sub(
            _LENGTH, lambda found: f'"{float(found[1]) * scale:.0f}pt"', self.svg, count=2
        )

    def _repr_html_(self) -> str | None:
        return self.player()._repr_html_() if self.quiz else None

    def __repr__(self) -> str:
        return f"<Picture {self.title!r}: keep it with .save('picture.svg')>"
