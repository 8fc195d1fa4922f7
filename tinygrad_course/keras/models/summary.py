"""The table that `model.summary()` prints.

It is plain ASCII with no colours, so it reads the same in any terminal, log or notebook theme.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tinygrad_course.keras.layers import Call, Layer

if TYPE_CHECKING:
    from tinygrad_course.keras.models.model import Model

_COLUMNS = ["Layer (type)", "Output Shape", "Param #", "Connected to", "Trainable"]


def summarize(model: Model, expand_nested: bool, show_trainable: bool) -> list[str]:
    """The lines of a model's summary."""
    rows = [_COLUMNS, *_rows(model, expand_nested)]
    shown = [True, True, True, _branches(model), show_trainable]
    widths = [max(_width(row[column]) for row in rows) for column in range(len(_COLUMNS))]
    header, *body = filter(None, (_line(row, widths, shown) for row in rows))
    rule = "-" * max(_width(line) for line in (header, *body))
    trainable = sum(weight.size for weight in model.trainable_weights)
    total = sum(weight.size for weight in model.weights)
    lines = [f'Model: "{model.name}"', rule, header, rule, *body, rule]
    if not model.built:
        return [*lines, "No weights yet: start with an Input, or call the model on some data."]
    return [
        *lines,
        f"Total params: {total:,}",
        f"Trainable params: {trainable:,}",
        f"Non-trainable params: {total - trainable:,}",
    ]


def _rows(model: Any, expand_nested: bool, indent: str = "") -> Iterator[list[str]]:
    calls: dict[Layer, list[Call]] = {}
    for call in model.graph.calls if model.graph else ():
        calls.setdefault(call.layer, []).append(call)
    for layer in model.layers:
        uses = calls.get(layer, [])
        shapes = [output.shape for call in uses for output in call.outputs]
        if not shapes and layer.build_shape is not None:
            shapes = [_output_shape(layer)]
        sources = [source.name for call in uses for source in call.inputs]
        yield [
            f"{indent}{layer.name} ({type(layer).__name__})",
            ", ".join(dict.fromkeys(map(str, shapes))) or "?",
            f"{layer.count_params():,}" if layer.built else "?",
            sources[0] if sources else "",
            ("yes" if layer.trainable else "no") if layer.weights else "",
        ]
        for source in sources[1:]:  # a line each, or the table would wrap in a notebook
            yield ["", "", "", source, ""]
        if expand_nested and hasattr(layer, "graph"):
            yield from _rows(layer, expand_nested, indent + "  ")


def _output_shape(layer: Layer) -> Any:
    try:
        return layer.output_shape
    except TypeError:  # its `call` needs arguments that only the model's own `call` knows
        return "?"


def _branches(model: Model) -> bool:
    """Whether the table must say what feeds each layer."""
    calls = model.graph.calls if model.graph else []
    return any(len(call.inputs) > 1 for call in calls) or bool(calls and len(model.outputs) > 1)


def _line(row: list[str], widths: list[int], shown: list[bool]) -> str:
    cells = []
    for title, text, width, show in zip(_COLUMNS, row, widths, shown, strict=True):
        padding = " " * (width - _width(text))
        if show:
            cells.append(padding + text if title == "Param #" else text + padding)
    return "    ".join(cells).rstrip()


def _width(text: str) -> int:
    """The columns that text takes on screen, where Chinese characters take two."""
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
