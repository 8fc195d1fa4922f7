"""From DOT text to an image, with whichever Graphviz is installed."""

from __future__ import annotations

import shutil
import threading

_one_at_a_time = threading.Lock()  # the Graphviz inside pygraphviz keeps global state


def render(source: str, kind: str) -> bytes:
    """Lay out a graph as "svg", "png" or "pdf". Its `layout` attribute chooses the engine."""
    if shutil.which("dot"):
        import graphviz

        image: bytes = graphviz.pipe("dot", kind, source.encode("utf-8"), quiet=True)
        return image
    try:
        import pygraphviz
    except ImportError:
        raise ImportError(
            "Drawing needs Graphviz, and there is neither a `dot` program nor pygraphviz here.\n"
            'Install it with: pip install "pygraphviz>=2"'
        ) from None
    with _one_at_a_time:
        image = pygraphviz.AGraph().from_string(source).draw(format=kind, prog="dot")
    return image
