"""What the units of a network for images look for."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tinygrad_course.course.recording import record, require_model
from tinygrad_course.keras.component import lookup
from tinygrad_course.keras.layers import Dense
from tinygrad_course.visualize import style
from tinygrad_course.visualize.plots.axes import axes_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Order = Literal["C", "F"] | None


def _as_images(rows: Any, shape: tuple[int, int] | None, order: Order) -> Any:
    pixels = rows.shape[-1]
    height, width = shape or (math.isqrt(pixels),) * 2
    if height * width != pixels:
        raise ValueError(
            f"The {pixels} inputs do not make an image of {height} × {width} pixels.\n"
            "Give the image's size: shape=(height, width)."
        )
    # The course's digits are unrolled by columns, as Octave does it; NumPy goes by rows.
    order = order or ("F" if shape is None and pixels == 400 else "C")
    return np.array([row.reshape((height, width), order=order) for row in rows], dtype=float)


def _mosaic(images: Any, columns: int) -> Any:
    """Images side by side, with a line of NaN, which is left unpainted, between them."""
    count, height, width = images.shape
    rows = math.ceil(count / columns)
    tiles = np.full((rows * columns, height + 1, width + 1), np.nan)
    tiles[:count, :height, :width] = images
    sheet = tiles.reshape(rows, columns, height + 1, width + 1).swapaxes(1, 2)
    return sheet.reshape(rows * (height + 1), -1)[:-1, :-1]


def _image_shape(model: Any, shape: tuple[int, int] | None) -> tuple[int, int] | None:
    """The shape that was asked for, or else the model's own if it flattens its images itself."""
    own = (model.input_shapes or [()])[0][1:]
    return shape or (own if len(own) == 2 else None)


def _title(name: str, shown: int, units: int) -> str:
    return literal(name) + f" (the first {shown} of {units} units)" * (shown < units)


def weights(
    model: Any,
    *,
    shape: tuple[int, int] | None = None,
    order: Order = None,
    units: int = 100,
    ax: Axes | None = None,
) -> Axes:
    """The weights into each unit of the first Dense layer, as an image: red excites, blue inhibits.

    Images are square unless `shape` says otherwise. `order` is how they were unrolled: "C" by rows
    or "F" by columns. By default it is "C", but "F" for 400 inputs, as in the course's digits.
    """
    require_model(model)
    layer = next((x for x in model.sublayers() if isinstance(x, Dense) and x.built), None)
    if layer is None:
        raise ValueError("The model has no Dense layer with weights yet. Train or build it first.")
    images = _as_images(layer.kernel.numpy().T[:units], _image_shape(model, shape), order)
    images = np.array([image / style.largest(image) for image in images])
    ax = axes_or_new(ax, (5, 5.2))
    sheet = _mosaic(images, math.ceil(math.sqrt(len(images))))
    ax.imshow(sheet, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="nearest")
    ax.set_title(f"The weights of {_title(layer.name, len(images), layer.units)}")
    ax.set_axis_off()
    return ax


def responses(
    model: Any,
    X: Any,
    layer: int | str = -2,
    *,
    shape: tuple[int, int] | None = None,
    order: Order = None,
    units: int = 15,
    top: int = 8,
    ax: Axes | None = None,
) -> Axes:
    """A column for each unit: the `top` images in X that give it the largest z, below their mean.

    `layer` is a Dense layer's name, or its index among them: by default, the last hidden one.
    `shape` and `order` are as for `weights`.
    """
    run = record(model, X)
    if isinstance(layer, str):
        stage = lookup("layer", layer, {stage.layer.name: stage for stage in run.dense})
    elif -len(run.dense) <= layer < len(run.dense):
        stage = run.dense[layer]
    else:
        raise ValueError(
            f"There is no layer {layer} among the model's {len(run.dense)} Dense layers.\n"
            "Count them from 0, or give a name."
        )
    z = run.rows(stage.z)[:, :units]
    best = np.argsort(-z, axis=0, kind="stable")[:top]  # a row for each rank
    images = _as_images(run.rows(run.inputs[0])[best.ravel()], _image_shape(model, shape), order)
    means = images.reshape(*best.shape, *images.shape[1:]).mean(axis=0)

    count, (height, width) = z.shape[1], images.shape[1:]
    ax = axes_or_new(ax, (1.5 + 0.45 * count, 1.3 + 0.45 * (len(best) + 1)))
    ax.imshow(_mosaic(np.concatenate([means, images]), count), cmap="gray", interpolation="nearest")
    ax.set_xticks((np.arange(count) + 0.5) * (width + 1) - 1, map(str, range(1, count + 1)))
    ranks = ["mean", *map(str, range(1, len(best) + 1))]
    ax.set_yticks((np.arange(len(ranks)) + 0.5) * (height + 1) - 1, ranks)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set(xlabel="unit", ylabel="rank")
    ax.set_title(f"What excites {_title(stage.layer.name, count, stage.units)}")
    return ax
