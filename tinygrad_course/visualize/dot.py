"""Writes the DOT language, giving every node and edge an id that the player can find."""

from __future__ import annotations

from tinygrad_course.visualize.style import FONT


def edge_id(tail: str, head: str) -> str:
    return f"{tail}--{head}"


def _attributes(values: dict[str, object]) -> str:
    return " ".join(
        f"label=<{value}>" if key == "label" else f'{key}="{value}"'
        for key, value in values.items()
        if value is not None
    )


class Dot:
    """A graph in the making. Ids are plain words; labels are markup from `style`.

    >>> dot = Dot(rankdir="LR")
    >>> dot.edge("w", "J", color="blue")
    >>> dot.source.splitlines()[-2]
    ' w -> J [id="w--J" color="blue"]'
    """

    def __init__(self, **graph: object) -> None:
        self.lines = [
            f"graph [{_attributes({'fontname': FONT, 'pad': 0.3, **graph})}]",
            f'node [shape="plain" fontname="{FONT}"]',
            f'edge [fontname="{FONT}" arrowsize="0.7"]',
        ]

    def node(self, id: str, label: str, **attributes: object) -> None:
        # Graphviz takes no empty markup, so a node with nothing to say has a space.
        self.lines.append(f"{id} [{_attributes({'id': id, **attributes, 'label': label or ' '})}]")

    def edge(self, tail: str, head: str, **attributes: object) -> None:
        described = _attributes({"id": edge_id(tail, head), **attributes})
        self.lines.append(f"{tail} -> {head} [{described}]")

    @property
    def source(self) -> str:
        return "\n ".join(["digraph picture {", *self.lines]) + "\n}\n"
