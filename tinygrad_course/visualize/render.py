"""From DOT text to an image, with whichever Graphviz is installed."""

from __future__ import annotations

import functools
import os
import shutil
import sys
import threading
from typing import Any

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
        _load_fonts(pygraphviz)
        image = pygraphviz.AGraph().from_string(source).draw(format=kind, prog="dot")
    return image


@functools.cache
def _load_fonts(pygraphviz: Any) -> None:
    """Draw one word, unheard. The bundled font library grumbles at the settings of a newer one."""
    if sys.__stderr__ is None:  # no console, as in IDLE on Windows
        return
    with open(os.devnull, "wb") as nowhere:
        stderr = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            pygraphviz.AGraph().from_string("graph { word }").draw(format="svg", prog="dot")
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
