"""A picture as one offline page, which steps through its cards and checks a quiz's answers."""

from __future__ import annotations

import html
import json
from importlib import resources
from string import Template
from typing import TYPE_CHECKING

from tinygrad_course.visualize.style import BLANK

if TYPE_CHECKING:
    from tinygrad_course.visualize.picture import Picture

CELL_WIDTH = 660  # in points: about what a notebook has on a laptop


def _part(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")


def page(picture: Picture) -> str:
    # The answers go as text, because JSON has no NaN or infinity.
    steps = [
        {**step._asdict(), "answer": [json.dumps(float(x)) for x in step.answer]}
        for step in picture.steps
    ]
    data = json.dumps({"steps": steps, "quiz": picture.quiz, "blank": BLANK})
    return Template(_part("page.html")).substitute(
        title=html.escape(picture.title),
        style=_part("player.css"),
        svg=picture.svg[picture.svg.index("<svg") :],
        data=data.replace("<", "\\u003c"),  # so that no name can close the script it sits in
        script=_part("player.js"),
    )


class Frame:
    """The page inside a notebook, in a frame that keeps their styles and keys apart."""

    def __init__(self, picture: Picture) -> None:
        self.picture = picture

    def _repr_html_(self) -> str:
        width, height = self.picture.size
        points = min(height * min(CELL_WIDTH / width, 1), 700)
        pixels = round(points * 4 / 3) + 130  # the buttons and the caption take the rest
        return (
            f'<iframe title="{html.escape(self.picture.title)}" sandbox="allow-scripts" '
            f'style="width: 100%; height: {pixels}px; border: 0" '
            f'srcdoc="{html.escape(self.picture.html)}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<Player {self.picture.title!r}: outside a notebook, use .save('picture.html')>"
