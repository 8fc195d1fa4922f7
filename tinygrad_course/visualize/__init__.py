"""Pictures of values flowing forward and deltas flowing back."""

from __future__ import annotations

from typing import Any

from tinygrad_course.autodiff import Tensor
from tinygrad_course.visualize.picture import Picture, Step

__all__ = ["Picture", "Step", "draw"]


def draw(subject: Any, x: Any = None, y: Any = None, **options: Any) -> Picture:
    """Draw a Tensor's graph, or a model at work on some examples."""
    if isinstance(subject, Tensor):
        from tinygrad_course.visualize.graph import draw_graph

        return draw_graph(subject, **options)
    from tinygrad_course.visualize.network import draw_network

    return draw_network(subject, x, y, **options)
