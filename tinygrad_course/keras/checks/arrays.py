"""Turning whatever the user has into an array of finite numbers, or saying where it is not one."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_course.keras.checks import cells, tables
from tinygrad_course.keras.checks.memory import check_memory

_CHUNK = 1 << 18  # entries looked at in one go, where looking needs a temporary array


def read_array(data: Any, what: str, dtype: np.dtype[Any] | None = None) -> NDArray[Any]:
    """`data` as finite numbers, in `dtype` if one is given. Messages call it `what`.

    An array that is right already is not copied, whatever its strides.

    >>> read_array([[1, 2], [3, float("nan")]], "X")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: X has a missing value (NaN) at row 1, column 1...
    """
    original = data if type(data) is np.ndarray else _as_array(data, what)
    array = original
    if dtype is None or array.dtype != dtype or not array.flags.aligned:
        places = cells.Places(what, data)
        if array.dtype.kind not in "biuf":
            original = _as_numbers(array, places)
        array = _convert(original, dtype, places)
    if array.dtype.kind == "f" and (index := first_non_finite(array)) is not None:
        raise cells.non_finite_error(original, index, cells.Places(what, data), array.dtype)
    return array


def first_non_finite(array: NDArray[Any]) -> tuple[int, ...] | None:
    """Where the first NaN or infinity is, found without making an array of the same size."""
    if array.flags.forc:
        # The sum of squares is finite only if every entry is, and takes one pass at full speed.
        flat = array if array.flags.c_contiguous else array.T
        if math.isfinite(np.vdot(flat, flat)):
            return None
    if not array.ndim:
        return None if np.isfinite(array) else ()
    rows = max(1, _CHUNK * len(array) // max(1, array.size))
    for start in range(0, len(array), rows):
        finite = np.isfinite(array[start : start + rows])
        if not finite.all():
            row, *rest = map(int, np.unravel_index(finite.argmin(), finite.shape))
            return (start + row, *rest)
    return None


def _as_array(data: Any, what: str) -> NDArray[Any]:
    if tables.is_pandas(data):
        return tables.values_of(data, what)
    if hasattr(data, "toarray"):  # one of SciPy's sparse matrices
        check_memory(f"{what}, as a dense array,", math.prod(data.shape) * data.dtype.itemsize)
        return np.asarray(data.toarray())
    if hasattr(data, "filled") and np.ma.is_masked(data):
        index = tuple(np.argwhere(np.ma.getmaskarray(data))[0])
        raise ValueError(
            f"{what} has a masked value at {cells.Places(what, data).of(index)}.\n"
            f"A network needs every number. Fill them, as in {what}.filled({what}.mean()), or "
            "drop those rows."
        )
    try:
        array = np.asarray(data)
    except ValueError:
        _check_rows_alike(data, what)
        array = np.array(data, dtype=object)  # some cell holds a list: the next check names it
    if not array.ndim and array.dtype.kind not in "biufc":
        raise TypeError(
            f"{what} is {_describe(data)}, but it must be an array, a list or a DataFrame of "
            f"numbers.\n{_how_to_get_an_array(data)}"
        )
    return array


def _describe(data: Any) -> str:
    return f"{data!r:.60}" if data is None or isinstance(data, str) else f"a {type(data).__name__}"


def _how_to_get_an_array(data: Any) -> str:
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        return "Read the file first, for example with pandas.read_csv(path)."
    if isinstance(data, dict):
        return "If its values are columns, pass pandas.DataFrame(columns). Else pick one by key."
    if hasattr(data, "__iter__"):
        return "Collect its rows first: np.array(list(rows))."
    if callable(data):
        return "Are the brackets missing after a method, as in table.to_numpy()?"
    return "A function that changes its data in place, such as shuffle, returns None."


def _check_rows_alike(rows: Any, what: str) -> None:
    """Name the first row of a ragged list that differs from the first."""
    shapes = (np.shape(np.array(row, dtype=object)) for row in rows)
    first = next(shapes, None)
    for number, shape in enumerate(shapes, 1):
        if shape != first:
            raise ValueError(
                f"The rows of {what} differ in size: row 0 has shape {first}, but row {number} "
                f"has shape {shape}.\nEvery example needs the same features. Mend or drop that row."
            ) from None


def _as_numbers(array: NDArray[Any], places: cells.Places) -> NDArray[Any]:
    """The numbers in an array of Python objects. Any other kind of array is an error."""
    if array.dtype.names:
        raise ValueError(
            f"{places.what} is an array of records with the fields {', '.join(array.dtype.names)}."
            f"\nMake a table of it: pandas.DataFrame({places.what})."
        )
    if array.dtype.kind == "O" and array.ndim == 1 and len(array) and np.ndim(array[0]):
        _check_rows_alike(array, places.what)
        return _as_numbers(np.array(array.tolist(), dtype=object), places)
    cells.check_numbers(array, places)
    try:
        return array.astype(np.float64)
    except TypeError:  # pandas's NA, which means what NaN does, but has no float()
        return np.vectorize(cells.float_or_nan, [np.float64])(array)  # type: ignore[no-any-return]


def _convert(
    array: NDArray[Any], dtype: np.dtype[Any] | None, places: cells.Places
) -> NDArray[Any]:
    if dtype is None:
        return array
    check_memory(f"A copy of {places.what} in the model's dtype", array.size * dtype.itemsize)
    with np.errstate(all="ignore"):  # an overflow is found afterwards, with its row and column
        converted = array.astype(dtype, order="C")  # row by row, as batches read it
    if dtype.kind != "f" and (changed := converted != array).any():
        index = tuple(np.argwhere(changed)[0])
        raise ValueError(
            f"{places.what} holds {array[index]:g} at {places.of(index)}, but the model's input "
            f"has dtype {dtype}, which cannot hold it.\nRemove dtype= from the Input, or mend it."
        )
    return converted
