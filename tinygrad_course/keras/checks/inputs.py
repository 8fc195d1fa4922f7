"""Fitting X to the model: one array per input, with one example in each row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from tinygrad_course import autodiff as ops
from tinygrad_course.autodiff import Tensor, as_tensor
from tinygrad_course.keras.checks import tables
from tinygrad_course.keras.checks.arrays import read_array
from tinygrad_course.keras.component import Component
from tinygrad_course.keras.layers import Embedding, InputLayer, Normalization
from tinygrad_course.keras.layers.inference import trial_run

Shape = tuple[int | None, ...]
SAMPLE_ROWS = 4

# For each model, the shape and dtype of example that it took as it stood at a given edit.
_accepted: WeakKeyDictionary[Any, tuple[int, Shape, np.dtype[Any]]] = WeakKeyDictionary()


def read_inputs(model: Any, x: Any, remember: bool = False) -> list[NDArray[Any]]:
    """One array for each input of the model, in its shape and dtype. Builds the model if need be.

    Arrays that are right already are not copied. With `remember`, the model keeps the names of a
    DataFrame's columns, and later DataFrames are matched to them.
    """
    if (dtype := accepted_dtype(model, x)) is not None:
        return [read_array(x, "X", dtype)]  # the short path: predicting one row takes microseconds
    given = named_inputs(model, x)
    inputs = to_arrays(model, given, training=remember)
    if model.input_shapes is None:
        sample_output(model, inputs)
    check_layers(model, inputs)
    if remember:
        remember_columns(model, given)
    return inputs


def accepted_dtype(model: Any, x: Any) -> np.dtype[Any] | None:
    """If `x` is an array shaped like the last that the model took, the dtype that it must have."""
    if type(x) is np.ndarray and x.ndim > 1 and x.size:
        edit, example, dtype = _accepted.get(model, (None, None, None))
        if edit == Component.last_edit and example == x.shape[1:]:
            return dtype
    return None


def check_layers(model: Any, inputs: list[NDArray[Any]]) -> None:
    """Make the checks that layers make when they run eagerly, and that a compiled step cannot."""
    edit, layers = Component.last_edit, model.sublayers()
    for layer in layers:
        if isinstance(layer, Normalization):
            layer.require_adapted()
    if any(isinstance(layer, Embedding) for layer in layers):
        rows = np.unique(np.concatenate([extreme_rows(each) for each in inputs]))
        _run(model, [each[rows] for each in inputs])
    elif len(inputs) == 1:
        _accepted[model] = (edit, inputs[0].shape[1:], inputs[0].dtype)


def extreme_rows(array: NDArray[Any]) -> NDArray[np.intp]:
    """Where each column has its lowest value, its highest, and its first fraction.

    If any id or label is out of its range, then one in these rows is.
    """
    rows = (array.argmin(axis=0), array.argmax(axis=0), (array % 1 != 0).argmax(axis=0))
    return np.concatenate(rows, axis=None)


def named_inputs(model: Any, x: Any, rows: int | None = None) -> dict[str, Any]:
    """The data for each input, by what messages call it. `rows` is the length of y, if known."""
    shapes = model.input_shapes
    if isinstance(x, Mapping) and (names := _input_names(model)) and set(names) & set(x):
        if set(names) != set(x):
            raise ValueError(f"X has the keys {list(x)}, but the model's inputs are {names}.")
        return {f"X[{name!r}]": x[name] for name in names}
    several = isinstance(x, (list, tuple)) and _holds_inputs(model, x, rows)
    count = len(x) if several else 1
    if shapes is not None and count != len(shapes):
        raise ValueError(
            f"The model has {len(shapes)} inputs, but X holds {count}.\n"
            "Pass a list with one array for each input, in the order given to Model([...], ...)."
        )
    return (
        {f"X[{i}]": part for i, part in enumerate(x)}
        if count > 1
        else {"X": x[0] if several else x}
    )


def _input_names(model: Any) -> list[str]:
    if model.graph is None:
        return []
    keyed = isinstance(model.input, dict)
    return list(model.input) if keyed else [each.name for each in model.inputs]


def _holds_inputs(model: Any, x: Any, rows: int | None) -> bool:
    """Whether a list holds one array per input, rather than the rows of a single input."""
    shapes = model.input_shapes
    if shapes is not None and len(shapes) > 1:
        return True
    if not x or not all(hasattr(part, "shape") for part in x):
        return False
    if shapes is not None:
        return len(x) == 1 and len(x[0].shape) == len(shapes[0])
    if rows is not None:
        return len(x) != rows and all(part.shape[:1] == (rows,) for part in x)
    takes_one_input = hasattr(type(model), "add")  # a Sequential
    return len(x[0].shape) > 1 and (len(x) == 1 or not takes_one_input)


def to_arrays(
    model: Any, given: dict[str, Any], rows: int | None = None, *, training: bool
) -> list[NDArray[Any]]:
    """Read and check each of `named_inputs`, without building the model."""
    shapes = model.input_shapes or [None] * len(given)
    dtypes = model.input_dtypes or [model.dtype] * len(given)
    known = _known_columns(model, len(given))
    inputs = []
    for (what, data), shape, dtype, names in zip(given.items(), shapes, dtypes, known, strict=True):
        table = tables.in_order(data, names, what, training=training)
        array = read_array(table, what, np.dtype(dtype))
        inputs.append(_in_shape(array, shape, what, rows, table))
    for what, array in zip(given, inputs, strict=True):
        if len(array) != len(inputs[0]):
            raise ValueError(
                f"{next(iter(given))} has {len(inputs[0])} rows, but {what} has {len(array)}.\n"
                "Each input needs one row for every example."
            )
    tables.check_same_row_order(given)
    return inputs


def _known_columns(model: Any, count: int) -> list[list[str] | None]:
    """The column names from the first fit, or else from adapting the model's first layer."""
    known: list[list[str] | None] = vars(model).get("column_names") or [None] * count
    if known == [None]:
        first = next((each for each in model.layers if not isinstance(each, InputLayer)), None)
        return [vars(first).get("column_names") if isinstance(first, Normalization) else None]
    return known


def remember_columns(model: Any, given: dict[str, Any]) -> None:
    """Keep the column names of the first DataFrames that the model is trained on."""
    before = vars(model).get("column_names") or [None] * len(given)
    after = []
    for (what, data), kept, known in zip(
        given.items(), before, _known_columns(model, len(given)), strict=True
    ):
        names = tables.column_names(data)
        if names and not kept:
            tables.check_features(names, what)
        after.append(kept or (names and (known or names)))
    if after != before:
        model.column_names = after


def _fits(shape: Shape, wanted: Shape) -> bool:
    return len(shape) == len(wanted) and all(
        size in (None, found) for found, size in zip(shape[1:], wanted[1:], strict=True)
    )


def _in_shape(
    array: NDArray[Any], wanted: Shape | None, what: str, rows: int | None, source: Any
) -> NDArray[Any]:
    if not array.size:
        raise ValueError(
            f"{what} is empty: its shape is {array.shape}.\n"
            "Look at the slice, filter or dropna() that made it."
        )
    if not array.ndim:
        raise ValueError(
            f"{what} is the single number {array:g}, but it must have one row for each example.\n"
            f"For one example with one feature, pass [[{array:g}]]."
        )
    if wanted is None:
        if array.ndim > 1 or len(array) in (1, rows):
            return array if array.ndim > 1 else array[:, None]
        raise ValueError(
            f"{what} has shape {array.shape}, which could be {len(array)} examples of one feature "
            f"or one example of {len(array)} features.\n"
            f"Say which: {what}.reshape(-1, 1) for the first, {what}.reshape(1, -1) for the second."
        )
    if _fits(array.shape, wanted):
        return array
    if _fits((*array.shape, 1), wanted) and (wanted[-1] == 1 or array.shape == (rows,)):
        return array[..., None]
    if array.shape[-1] == 1 and array.ndim > 1 and _fits(array.shape[:-1], wanted):
        return array[..., 0]
    expected = ", ".join(["examples", *(str(size or "any") for size in wanted[1:])])
    raise ValueError(
        f"{what} has shape {array.shape}, but the model takes ({expected}): one example in each "
        f"row.\n{tables.misread_file(source) or _reshaping(array.shape, wanted, what, source)}"
    )


def _reshaping(shape: tuple[int, ...], wanted: Shape, what: str, source: Any) -> str:
    if _fits((1, *shape), wanted):
        if tables.is_pandas(source):
            return "To pass one row of a table, keep it a table: df.iloc[[i]]"
        single = f"For a single example, add the first axis: np.array([{what}])"
        if len(shape) == 1:
            return single
        return f"Input takes the shape of one example: Input({what}.shape[1:]). {single}"
    if len(shape) == 2 and _fits(shape[::-1], wanted):
        return f"It seems to hold one example in each column. Transpose it: {what} = {what}.T"
    if None not in wanted[1:] and np.prod(shape[1:]) == np.prod(np.array(wanted[1:])):
        return f"Reshape it: {what} = {what}.reshape(-1, {', '.join(map(str, wanted[1:]))})"
    if len(shape) == 2 == len(wanted) and shape[1] - 1 == wanted[1]:
        return "It has one column too many. Is it the labels, an index, or a column of ones?"
    example = shape[1:] or (1,)
    return f"Pass the features that the model was made for, or start it with Input({example})."


def sample_output(model: Any, inputs: list[NDArray[Any]]) -> Tensor:
    """Run the model on the first rows, recording the graph that shows how its output is made."""
    sample = [each[:SAMPLE_ROWS] for each in inputs]
    # The last one serves while the model is unchanged. Running a large model again would wake
    # BLAS's threads, which then spin for a tenth of a second on the cores that training needs.
    kind = [(each.shape, each.dtype) for each in sample]
    edit, last_kind, output = model._setup.sample
    if (edit, last_kind) != (Component.last_edit, kind):
        output = _run(model, sample)
        Component.watch(model.sublayers())
        model._setup.sample = Component.last_edit, kind, output
    return as_tensor(output)


def _run(model: Any, inputs: list[NDArray[Any]]) -> Tensor:
    sample = [Tensor(each, requires_grad=each.dtype.kind == "f") for each in inputs]
    with ops.recording(True), trial_run(model):
        output = model(sample if len(sample) > 1 else sample[0], training=False)
    if not isinstance(output, Tensor):
        raise TypeError(
            f"The model gives a {type(output).__name__}, but it must give one Tensor.\n"
            "Return the last layer's result from call(). Join several outputs with Concatenate()."
        )
    return output
