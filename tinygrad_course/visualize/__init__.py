"""Pictures of values flowing forward and deltas flowing back."""

from __future__ import annotations

import inspect
from types import FrameType
from typing import Any

from tinygrad_course.autodiff import Tensor
from tinygrad_course.keras.layers import Layer
from tinygrad_course.visualize.picture import Picture, Step

__all__ = ["Picture", "Step", "draw"]


def draw(subject: Any, x: Any = None, y: Any = None, **options: Any) -> Picture:
    """Draw a Tensor's graph, or a model at work on some examples.

    `draw(J)` shows how J was computed and, mirrored below, every delta with its rule. There is no
    need to call `backward` first, and no `.grad` changes. A Tensor goes by its `name`, or else by
    the variable that holds it. The options are `title`, `max_steps` (a longer graph is folded) and
    `fold=False` (a card for every operation, also inside layers and losses).

    `draw(model, x, y)` shows the units of a small network, or the layers of a large one. Without
    `y` it shows the forward pass, and without `x` the structure.

    For both, `quiz=True` leaves the deltas blank.

    >>> w = Tensor(3.0, requires_grad=True)
    >>> picture = draw((2 + 3 * w) ** 2)
    >>> picture.title
    'J = (2 + 3w)²'
    >>> picture.steps[-1].title, picture.steps[-1].arithmetic
    ('∂J/∂w = ∂J/∂a · 3', '22 × 3 = 66')
    """
    if isinstance(subject, Layer):
        from tinygrad_course.visualize.network import draw_network

        return draw_network(subject, x, y, **options)
    if not isinstance(subject, Tensor):
        raise TypeError(
            f"draw takes a Tensor or a model, but was given a {type(subject).__name__}.\n"
            "A number or an array has no graph. Compute it from a tg.Variable(...), "
            "and leave out .numpy() and .item()."
        )
    if x is not None or y is not None:
        raise TypeError("A Tensor holds its inputs already. Write draw(J), or draw(model, x, y).")
    from tinygrad_course.visualize.graph import draw_graph

    return draw_graph(subject, _variables_of_caller(inspect.currentframe()), **options)


def _variables_of_caller(frame: FrameType | None) -> dict[Tensor, str]:
    """What the user's own code calls its Tensors: after `z = w * x`, the card should say z."""
    found: dict[Tensor, str] = {}
    for name, value in (frame.f_back.f_locals if frame and frame.f_back else {}).items():
        if isinstance(value, Tensor) and name.isidentifier() and not name.startswith("_"):
            found.setdefault(value, name)
    return found
