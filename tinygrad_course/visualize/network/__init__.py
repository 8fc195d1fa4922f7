"""Pictures of a model: neuron by neuron if it is small, layer by layer if not, or its structure."""

from __future__ import annotations

import operator
from typing import Any

from tinygrad_course.course.notation import read_notation
from tinygrad_course.course.recording import Backward, record, require_model
from tinygrad_course.keras.component import lookup, reject_unknown
from tinygrad_course.visualize.network.layers import draw_layers
from tinygrad_course.visualize.network.neurons import draw_neurons, is_small
from tinygrad_course.visualize.network.structure import draw_structure
from tinygrad_course.visualize.picture import Picture

_OPTIONS = ("view", "notation", "example", "quiz", "loss", "sample_weight", "training")


def draw_network(
    model: Any,
    x: Any = None,
    y: Any = None,
    *,
    view: str = "auto",
    notation: str = "W",
    example: int | None = None,
    quiz: bool = False,
    loss: Any = None,
    sample_weight: Any = None,
    training: bool = False,
    **unknown: Any,
) -> Picture:
    """Draw a model at work on `x`, and with `y` its deltas too. The model is left as it was.

    `view` is "neurons", "layers", or "auto" to choose by size. The neuron picture follows row
    `example` of a batch. `quiz` blanks its deltas. The other options are those of `explain`.
    """
    reject_unknown("draw", unknown, _OPTIONS)
    require_model(model)
    chosen = read_notation(notation)
    neurons = lookup("view", view, {"auto": None, "neurons": True, "layers": False})
    if quiz and y is None:
        raise TypeError("A quiz asks for deltas, which need targets: draw(model, x, y, quiz=True).")
    if x is None:
        if any(each is not None for each in (y, neurons, example, loss, sample_weight)) or training:
            raise TypeError("Without x, only the structure can be drawn. Write draw(model, x, y).")
        return draw_structure(model, chosen)

    run = record(model, x, y, loss=loss, sample_weight=sample_weight, training=training)
    if neurons is None:
        neurons = is_small(run) or example is not None
    if quiz and not (neurons and is_small(run) and isinstance(run, Backward)):
        raise ValueError(
            "A quiz is worked by hand, so it needs the neuron picture of a small network.\n"
            "Try layers of up to about 6 units."
        )
    if not neurons:
        if example is not None:
            raise ValueError("The layer picture shows the whole batch. For one row, pass x[k:k+1].")
        return draw_layers(run, chosen)
    row = operator.index(example or 0)
    if not -run.m <= row < run.m:
        raise ValueError(f"example is {row}, but the rows of x run from 0 to {run.m - 1}.")
    return draw_neurons(run, chosen, row % run.m, quiz)
