"""What the plots share."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6.4, 4.4)) -> Axes:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError:
        raise ImportError(
            "Plots need matplotlib. Install it with: pip install matplotlib"
        ) from None
    return pyplot.subplots(figsize=size, layout="constrained")[1]


def literal(name: object) -> str:
    """A user's name as a label. Between two dollar signs, matplotlib would read it as TeX."""
    return str(name).replace("$", r"\$")
