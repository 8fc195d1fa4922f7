"""What changes during training: the loss, the metrics, and the size of each layer's δ."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_course.course import explain
from tinygrad_course.course.health import typical_size
from tinygrad_course.keras.callbacks import Callback, History
from tinygrad_course.keras.component import lookup
from tinygrad_course.visualize import style
from tinygrad_course.visualize.plots.axes import axes_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _over_epochs(ax: Axes, label: str) -> None:
    from matplotlib.ticker import MaxNLocator

    ax.set(xlabel="epoch", ylabel=label)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)


def history(
    history: History | Mapping[str, Sequence[float]],
    metric: str = "loss",
    *,
    log: bool = False,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The loss, or another `metric`, after each epoch; dashed for the validation data.

    To compare runs, draw each on the same `ax` with its own `label`.
    """
    logs = history.history if isinstance(history, History) else history
    if not isinstance(logs, Mapping) or not logs:
        raise TypeError(
            "There is no history of training here to plot.\n"
            "Pass what fit returns: tg.plots.history(model.fit(X, y, epochs=10))"
        )
    values = lookup("metric", metric, dict(logs))

    def epochs_of(name: str) -> Any:
        return 1 + np.array(getattr(history, "epochs_of", {}).get(name, range(len(values))))

    ax = axes_or_new(ax)
    marker = "o" if len(values) == 1 else None
    (line,) = ax.plot(epochs_of(metric), values, marker=marker, label=literal(label or "training"))
    if (validation := logs.get(f"val_{metric}")) is not None:
        when = epochs_of(f"val_{metric}")
        if len(when) != len(validation):
            raise ValueError(
                f"There are {len(values)} values of {metric}, but {len(validation)} for validation."
                "\nTo tell which epochs those are from, pass what fit returns, not its .history."
            )
        name = literal(f"{label}, validation" if label else "validation")
        colour = line.get_color() if label else style.ORANGE
        ax.plot(when, validation, "--", marker=marker, color=colour, label=name)
    if log:
        ax.set_yscale("log")
    _over_epochs(ax, literal(metric))
    ax.legend(frameon=False)
    return ax


class DeltaSizes(Callback):
    """Measures each Dense layer's δ on some examples, before training and after each epoch.

    The size is the root mean square. A hundred examples are enough, and keep it quick.
    """

    def __init__(self, x: Any, y: Any) -> None:
        self.x, self.y = x, y
        self.names: list[str] = []  #: One for each layer.
        self.sizes: list[list[float]] = []  #: A row for each measurement, a column for each layer.

    def _measure(self) -> None:
        layers = explain(self.model, self.x, self.y).layers
        self.names = [layer.name for layer in layers]
        self.sizes.append([typical_size(layer.delta) for layer in layers])

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        if not self.sizes:  # a second fit carries on from the first
            self._measure()

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        self._measure()


def delta_sizes(recorded: DeltaSizes, *, ax: Axes | None = None) -> Axes:
    """The size of δ in each layer over training, on a log scale: a vanishing one lies far below."""
    if not isinstance(recorded, DeltaSizes) or not recorded.sizes:
        raise ValueError(
            "No deltas have been recorded. Record them while training:\n"
            "sizes = tg.plots.DeltaSizes(X[:100], y[:100]); model.fit(X, y, callbacks=[sizes])"
        )
    ax = axes_or_new(ax)
    from matplotlib import colormaps

    count = len(recorded.names)
    for i, sizes in reversed(list(enumerate(np.transpose(recorded.sizes)))):
        colour = colormaps["plasma"](0.8 * i / max(count - 1, 1))
        ax.plot(sizes, color=colour, label=f"layer {i + 1}: {literal(recorded.names[i])}")
    if np.any(recorded.sizes):
        ax.set_yscale("log")
    _over_epochs(ax, "size of δ (root mean square)")
    size = "medium" if count <= 10 else "x-small"
    ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=size)
    return ax
