"""Where a classifier of two features changes its mind."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_course.course.recording import require_model
from tinygrad_course.keras.checks import read_array, read_inputs
from tinygrad_course.keras.losses.outputs import activation_of
from tinygrad_course.visualize import style
from tinygrad_course.visualize.plots.axes import axes_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID = 200


def _scores(model: Any, points: Any) -> Any:
    """A column for each class: the largest wins."""
    scores = np.asarray(model.predict(points, batch_size=1000, verbose=0)).reshape(len(points), -1)
    if scores.shape[1] > 1:
        return scores
    loss = getattr(model, "loss_function", None)
    # One output is a logit if the loss says so or, with no loss, if it comes from a linear layer.
    activation = activation_of(model(points[:1]))
    is_logit = activation == "linear" if loss is None else getattr(loss, "from_logits", False)
    threshold = 0 if is_logit and activation != "sigmoid" else 0.5
    return np.hstack([np.full_like(scores, threshold), scores])


def _span(values: Any) -> Any:
    margin = 0.08 * np.ptp(values) or 1
    return np.linspace(values.min() - margin, values.max() + margin, _GRID)


def _classes(y: Any, examples: int, count: int) -> Any:
    labels = read_array(y, "y")
    labels = labels.argmax(axis=1) if labels.shape[1:] == (count,) else labels.ravel()
    if len(labels) != examples or not np.isin(labels, range(count)).all():
        raise ValueError(
            f"y has {len(labels)} labels, from {labels.min():g} to {labels.max():g}.\n"
            f"Give each of the {examples} rows of X a class number from 0 to {count - 1}."
        )
    return labels


def decision_boundary(model: Any, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The region that the model gives to each class, under the examples X, of two features."""
    require_model(model)
    points, *others = read_inputs(model, X)
    if others or points.shape[1:] != (2,):
        raise ValueError(
            f"A decision boundary is drawn for two features, but X has shape {points.shape}.\n"
            "Train a model on two of the columns, such as X[:, :2]."
        )
    across, up = np.meshgrid(_span(points[:, 0]), _span(points[:, 1]))
    scores = _scores(model, np.column_stack([across.ravel(), up.ravel()]))
    count = scores.shape[1]
    labels = None if y is None else _classes(y, len(points), count)

    ax = axes_or_new(ax)
    for k in range(count):
        # The border is where the lead over the next best class is zero.
        lead = (scores[:, k] - np.delete(scores, k, axis=1).max(axis=1)).reshape(across.shape)
        if lead.max() > 0:
            ax.contourf(across, up, lead, [0, np.inf], colors=f"C{k}", alpha=0.16)
        if lead.min() < 0 < lead.max():
            ax.contour(across, up, lead, [0], colors=style.SLATE, linewidths=1)
        if labels is not None:
            marker = "os^Dv"[k % 5]  # so that the classes differ without colour too
            look: dict[str, Any] = {"color": f"C{k}", "edgecolors": "white", "linewidths": 0.5}
            x1, x2 = points[labels == k].T
            ax.scatter(x1, x2, s=26, marker=marker, label=f"y = {k}", **look)
    if labels is None:
        ax.scatter(points[:, 0], points[:, 1], s=12, color=style.SLATE)
    else:
        ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    names = (vars(model).get("column_names") or [None])[0] or getattr(X, "columns", ["x₁", "x₂"])
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]))
    ax.set(xlim=(across.min(), across.max()), ylim=(up.min(), up.max()))
    return ax
