"""Puts the picture of a graph together."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tinygrad_course.autodiff import Tensor, recording
from tinygrad_course.course.numbers import number
from tinygrad_course.visualize import style
from tinygrad_course.visualize.dot import Dot, edge_id
from tinygrad_course.visualize.graph import faces
from tinygrad_course.visualize.graph.captions import Caption, Captions, largest_entry
from tinygrad_course.visualize.graph.cards import Card, Graph
from tinygrad_course.visualize.graph.faces import Face
from tinygrad_course.visualize.graph.layout import ARROWHEAD, Arrow, Half, Plan, Point
from tinygrad_course.visualize.graph.names import Names
from tinygrad_course.visualize.picture import Picture, Step


def draw_graph(
    result: Tensor,
    variables: Mapping[Tensor, str],
    *,
    quiz: bool = False,
    title: str | None = None,
    max_steps: int = 14,
    fold: bool = True,
) -> Picture:
    """The mirrored graph of `result`. `variables` has names for Tensors that were given none."""
    if not isinstance(max_steps, int) or max_steps < 1:
        raise ValueError(f"max_steps must be a whole number, 1 or more, but it is {max_steps!r}.")
    summed = result.size != 1 and result.requires_grad
    if summed:
        with recording(True):
            result = result.sum()
    graph = Graph(result, variables, max_steps, fold)
    captions = Captions(graph, Names(graph, variables))
    mirror = _Mirror(graph, captions, quiz)
    title = captions.title() if title is None else title
    banner = faces.banner(title, _legend(captions, quiz, summed))
    return Picture(mirror.source(banner), mirror.steps, title, quiz)


def _legend(captions: Captions, quiz: bool, summed: bool) -> list[tuple[str, str]]:
    """How to read this picture, each line with its colour."""
    cards = captions.graph.cards
    values = [card.value for card in cards if card.tensor is not None]
    how = "Each delta shows the rule that made it."
    if all(np.size(value) == 1 for value in values):
        how = "Multiply along an arrow; add where arrows meet."
    backward = f"Backward: the same graph, mirrored. {'Fill in the blanks. ' * quiz}{how}"
    notes = {
        "The result has many entries, so the deltas are those of their sum.": summed,
        "The numbers include the part that is left out. To see more, raise max_steps.": (
            len(values) < len(cards)
        ),
        "Heat maps: colour is positive, grey negative; a cell shows its largest entry.": any(
            np.size(value) and not faces.is_tabulated(value) for value in values
        ),
        "A delta of zero stays zero, even times NaN or ∞.": not all(
            np.isfinite(value).all() for value in values
        ),
    }
    return [
        ("Forward: values flow right.", style.BLUE),
        (captions.obstacle or backward, style.ORANGE),
        *((note, style.MUTED) for note, applies in notes.items() if applies),
    ]


def _delta_id(card: Card) -> str:
    return card.id.replace("card", "delta")


def _spline(points: list[Point], tip: Point | None = None) -> str:
    written = [f"{x:.1f},{y:.1f}" for x, y in ([tip] if tip else []) + points]
    return "e," * bool(tip) + " ".join(written)


def _arrow(points: list[Point]) -> str:
    """A path as Graphviz wants it: its last straight stretch is left to the arrowhead."""
    return _spline(points[:-3], points[-1])


def _working(caption: Caption, value: Any) -> str:
    """A step's arithmetic and its result. Of an array, one entry stands for the rest."""
    if not np.size(value):
        return "It has no entries."
    index = largest_entry(value)
    result = number(np.asarray(value)[index])
    worked = (
        f"{caption.arithmetic} = {result}" if caption.arithmetic not in ("", result) else result
    )
    return worked if np.size(value) == 1 else f"Entry {list(index)}: {worked}"


class _Mirror:
    """The faces, arrows and steps of both halves."""

    def __init__(self, graph: Graph, captions: Captions, quiz: bool) -> None:
        self.graph, self.captions, self.quiz = graph, captions, quiz
        self.steps: list[Step] = []
        self.arrows = [(source, card) for card in graph.cards for source in card.sources]
        self.flows = {a: size for a in self.arrows if (size := self._flow(*a)) is not None}
        maps = sum(not faces.is_tabulated(card.value) for card in graph.cards)
        self.cells = (12, 16) if maps <= 14 else (8, 12)  # to keep the file under 1 MB
        self.values = {card: self._value_face(card) for card in graph.cards}
        reached = {source for source, _ in self.flows}
        if captions.deltas:
            reached.add(graph.cards[-1])
        self.deltas = {c: self._delta_face(c) for c in reversed(graph.cards) if c in reached}

    def _flow(self, source: Card, user: Card) -> float | None:
        """The size of the delta that goes back along an arrow, or None if none does."""
        deltas = self.captions.deltas
        if source.tensor is None:
            share = next((deltas[x] for x in user.inputs if x in deltas), None)
        elif user.tensor is None:
            share = deltas.get(source.tensor)
        else:
            share = self.captions.share(user, source.tensor)
        return None if share is None else float(np.max(np.abs(share), initial=0))

    def _value_face(self, card: Card) -> Face:
        feeds = [source.id for source in card.sources]
        if card.tensor is None:
            count = len(card.operations)
            caption = Caption(f"{count:,} operations" if count else "More inputs", "left out")
            lines = self.graph.left_out(card)
            self.steps.append(Step(card.id, "forward", "Left out", ", ".join(lines), feeds))
            return Face(caption, lines, faces.LEFT_OUT)
        caption = self.captions.value(card, card.tensor)
        if card.operations:
            worked = _working(caption, card.value)
            self.steps.append(Step(card.id, "forward", caption.heading, worked, feeds))
        palette = faces.WEIGHT if card.is_weight else faces.VALUE
        return Face(caption._replace(arithmetic=""), card.value, palette, cells=self.cells)

    def _delta_face(self, card: Card) -> Face:
        users = [user for source, user in self.flows if source is card]
        feeds = [_delta_id(user) for user in users]
        if card.tensor is None:
            lines = ["the chain rule,", "step by step"]
            self.steps.append(Step(_delta_id(card), "backward", "Left out", " ".join(lines), feeds))
            return Face(Caption("Their deltas", "left out"), lines, faces.LEFT_OUT)
        delta, caption = self.captions.deltas[card.tensor], self.captions.delta(card.tensor, users)
        asked = self.quiz and bool(users) and (np.size(delta) == 1 or faces.is_tabulated(delta))
        self.steps.append(
            Step(
                _delta_id(card),
                "backward",
                f"{caption.heading}{' ' if users else ': '}{caption.rule}",
                _working(caption, delta),
                feeds,
                np.ravel(delta).tolist() if asked else (),
                () if users else [edge_id(card.id, _delta_id(card))],
            )
        )
        palette = faces.GRADIENT if card.is_weight else faces.DELTA
        if card.tensor.shape or any(np.shape(user.value) for user in users):
            caption = caption._replace(arithmetic="")  # too long for the card: the player has it
        return Face(caption, delta, palette, asked, self.cells)

    def _pen(self, arrow: Arrow) -> dict[str, object]:
        """The larger the delta, the wider its arrow. A quiz gives nothing away."""
        size = self.flows[arrow]
        if self.quiz:
            return {"color": style.ORANGE, "penwidth": 1.6}
        if size == 0:  # its grey head must not cover that of an arrow that it joins
            joins = any(other for (source, _), other in self.flows.items() if source is arrow[0])
            head = "none" if joins else "normal"
            return {"color": style.BORDER, "penwidth": 1.2, "style": "dashed", "arrowhead": head}
        if not np.isfinite(size):
            return {"color": style.ALARM, "penwidth": 2}
        width = 1 + 2.2 * size / style.largest(list(self.flows.values()))
        return {"color": style.ORANGE, "penwidth": f"{width:.2f}"}

    def source(self, banner: faces.Block) -> str:
        values, deltas = self.values, self.deltas
        widths = {c: max(face.width, deltas.get(c, face).width) for c, face in values.items()}
        plan = Plan(self.graph.cards, widths)
        upper = Half(plan, {card: face.height for card, face in values.items()}, self.arrows)
        lower = Half(plan, {card: face.height for card, face in deltas.items()}, list(self.flows))

        dot = Dot(layout="nop2", outputorder="nodesfirst")  # nop2 leaves everything where it is put
        top = upper.extent + 22 + banner.height / 2
        dot.node("banner", banner.markup, pos=_spline([(banner.width / 2, top)]))
        for card, face in values.items():
            x, width = plan.centre(card), plan.width[plan.column[card]]
            dot.node(card.id, face.markup(width), pos=_spline([(x, upper.y[plan.home(card)])]))
            if card in deltas:
                place = _spline([(x, -lower.y[plan.home(card)])])
                dot.node(_delta_id(card), deltas[card].markup(width), pos=place)
                if upper.faces_the_mirror(card) and lower.faces_the_mirror(card):
                    self._reflect(dot, card, (x, upper.near_edge(card)), -lower.near_edge(card))
        for source, user in self.arrows:
            path = _arrow(upper.path(source, user))
            dot.edge(source.id, user.id, pos=path, color=style.BLUE, penwidth=1.4)
        for source, user in self.flows:
            path = _arrow([(x, -y) for x, y in reversed(lower.path(source, user))])
            dot.edge(_delta_id(user), _delta_id(source), pos=path, **self._pen((source, user)))
        return dot.source

    def _reflect(self, dot: Dot, card: Card, start: Point, y: float) -> None:
        """Join a value to its delta: by an arrow where the pass turns round, else by dots."""
        end, ids = (start[0], y), (card.id, _delta_id(card))
        if card is self.graph.cards[-1]:
            neck = (start[0], y + ARROWHEAD)
            path = _spline([start, start, neck, neck], end)
            dot.edge(*ids, pos=path, color=style.ORANGE, penwidth=2)
        else:
            path = _spline([start, start, end, end])
            dot.edge(*ids, pos=path, color=style.MUTED, style="dotted", dir="none")
