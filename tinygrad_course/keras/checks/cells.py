"""Messages about one entry that is not a finite number: where it is, and the likely cause."""

from __future__ import annotations

import math
import re
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tinygrad_course.keras.checks import tables

_TARGETS = re.compile(r"\by\b")


class Places(NamedTuple):
    """Names the entries of `data`, which messages call `what`, as its owner would."""

    what: str
    data: Any

    def of(self, index: tuple[int, ...]) -> str:
        """Such as "row 3, column 'age'"."""
        if not index:
            return "its only entry"
        words = f"row {index[0]}"
        if tables.is_pandas(self.data) and (label := str(self.data.index[index[0]])) != words[4:]:
            words += f" (index {label:.40})"
        if names := tables.labels_of(self.data):
            return f"{words}, column {names[index[1] if len(index) > 1 else 0]!r}"
        if len(index) > 2:
            return f"{words}, position {tuple(map(int, index[1:]))}"
        return f"{words}, column {index[1]}" if len(index) == 2 else words


def non_finite_error(
    array: NDArray[Any], index: tuple[int, ...], places: Places, dtype: np.dtype[Any]
) -> ValueError:
    """The error for an entry that is NaN or infinite, or that became so as a `dtype`."""
    value, what, place = float(array[index]), places.what, places.of(index)
    if math.isfinite(value):
        return ValueError(
            f"{what} holds {value:g} at {place}, which is too large for {dtype}.\n"
            "Scale the column first. If the number stands for 'missing', drop or fill that row."
        )
    if math.isinf(value):
        return ValueError(
            f"{what} holds infinity ({value}) at {place}, which would turn every weight to NaN.\n"
            "Look for a division by zero or a log(0) where the column was computed."
        )
    return ValueError(
        f"{what} has a missing value (NaN) at {place}, which would spread to every weight.\n"
        + _why_missing(array, index, places.data)
    )


def _why_missing(array: NDArray[Any], index: tuple[int, ...], data: Any) -> str:
    from_pandas = tables.is_pandas(data)
    if array.ndim == 2 and array.shape[1] > 1 and np.isnan(array[index[0]]).all():
        if not from_pandas:
            return "The whole row is NaN. If it is a file's header, skip it: skip_header=1."
        return 'The whole row is empty, as spreadsheets often leave some: df = df.dropna(how="all")'
    if array.ndim and len(array) > 1 and np.isnan(_column(array, index)).all():
        empty = "The whole column is NaN: it was empty, or text, or was divided by a spread of 0."
        if not from_pandas:
            return f"{empty} Leave it out."
        if data.index.name is None and type(data.index).__name__ != "RangeIndex":
            return (
                f"{empty}\nIf the file's rows end in a separator and its header does not, every "
                "column has slipped by one: use read_csv(path, index_col=False). Else drop it."
            )
        return f'{empty} Drop it: df = df.dropna(axis=1, how="all")'
    if from_pandas:
        return "Drop the rows with empty cells, df = df.dropna(), or fill them with df.fillna(...)."
    return "Drop such rows from both X and y, or fill the gaps, as with np.nan_to_num(...)."


def float_or_nan(value: Any) -> float:
    """A number as a float, and a marker of a missing one as NaN."""
    return math.nan if _is_missing(value) else float(value)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType"


def _is_number(value: Any) -> bool:
    other = (str, bytes, complex, np.complexfloating, np.datetime64, np.timedelta64)
    return hasattr(value, "__float__") and not isinstance(value, other) and not np.ndim(value)


def check_numbers(array: NDArray[Any], places: Places) -> None:
    """Refuse text, dates and whatever else is neither a real number nor missing."""
    examples = {type(value): value for value in array.flat}
    strange = {kind for kind, one in examples.items() if not (_is_number(one) or _is_missing(one))}
    if not strange:
        return
    # A single word makes pandas and NumPy read a whole column as text: that word is the cause.
    suspects = (at for at in np.ndindex(array.shape) if type(array[at]) in strange)
    first = next(suspects)
    index = next((at for at in chain([first], suspects) if not _spells_number(array[at])), first)
    value = array[index]
    what, place = places.what, places.of(index)
    if isinstance(value, (str, bytes)):
        cause = tables.misread_file(places.data) or _why_text(array, index, what)
        raise ValueError(
            f"{what} has the text {_text(value)!r:.60} at {place}, but a network needs numbers.\n"
            + cause
        )
    if isinstance(value, (complex, np.complexfloating)):
        kind, fix = (
            "complex numbers",
            "Use np.abs of them, or their .real and .imag as two columns.",
        )
    elif isinstance(value, (np.datetime64, np.timedelta64)) or _is_time(value):
        kind, fix = "dates or times", "Drop the column, or turn it into a count of days."
    else:
        kind, fix = f"{type(value).__name__} objects", "Drop the column, or turn it into numbers."
    raise ValueError(
        f"{what} has {kind} ({value!s:.40} at {place}), but a network needs real numbers.\n{fix}"
    )


def _column(array: NDArray[Any], index: tuple[int, ...]) -> NDArray[Any]:
    return np.asarray(np.moveaxis(array, 0, -1)[index[1:]])


def _is_time(value: Any) -> bool:
    return any(hasattr(value, name) for name in ("strftime", "total_seconds"))


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _spells_number(value: Any) -> bool:
    return isinstance(value, (str, bytes)) and tables.spells_number(_text(value))


def _has_numbers(entries: NDArray[Any]) -> bool:
    return any(_spells_number(each) or (_is_number(each) and each == each) for each in entries)


def _why_text(array: NDArray[Any], index: tuple[int, ...], what: str) -> str:
    """The likely reason for the text at `index`, and the line that mends it."""
    text = _text(array[index]).strip()
    among_numbers = _has_numbers(_column(array, index)[:1000])
    if tables.spells_number(text):
        return f"These are numbers stored as text. Convert them: {what}.astype(float)"
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        return (
            'If the comma is the decimal mark, use read_csv(path, decimal=","). If it marks '
            'thousands, use read_csv(path, thousands=",").'
        )
    if re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", text):
        return 'The file has decimal commas. Read it with read_csv(path, sep=";", decimal=",").'
    if re.fullmatch(r"[-+]?\d{1,3}([,.'\s]\d{3})+([.,]\d+)?", text):
        return "Its digits are grouped. Name the marks: read_csv(path, thousands=..., decimal=...)."
    if re.search(r"\d[-/.]\d+[-/.]\d|\d:\d\d", text):
        return "It looks like a date or a time. Drop the column, or turn it into a count of days."
    if re.fullmatch(r"\W{0,3}\d[\d.,]*\s?\D{0,4}", text):
        return (
            "The number has a unit, a symbol or an unusual sign. Remove it with "
            "df[column].str.replace(...), then convert with .astype(float)."
        )
    if among_numbers and array.ndim == 2 and not _has_numbers(array[0]):
        return (
            "The first row looks like a header, read as data. Skip it with skiprows=1, or with "
            "read_csv(path, skiprows=[1]) if it is a row of units under the names."
        )
    if among_numbers:
        return (
            "The rest of the column holds numbers. If this marks a missing value, use "
            f"read_csv(path, na_values=[{text!r:.40}]).dropna(). If it is a total, a note or a "
            "repeated header, drop the row."
        )
    if _TARGETS.search(what):
        return "Number the classes: names, y = np.unique(y, return_inverse=True)"
    return "Drop the column, or give each of its values a column of 0 and 1: pandas.get_dummies(X)"
