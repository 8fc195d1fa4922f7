"""What a pandas table knows beyond its numbers: the names of its columns and of its rows.

pandas is never imported. If the user has a table, they have imported it already.
"""

from __future__ import annotations

import re
import sys
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_course.keras.component import suggest, warn


def is_pandas(data: Any) -> bool:
    """Whether `data` is a DataFrame or a Series."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, (pandas.DataFrame, pandas.Series))


def column_names(data: Any) -> list[str] | None:
    """A DataFrame's column names as text, and None for anything else."""
    return [str(name) for name in data.columns] if is_pandas(data) and data.ndim == 2 else None


def labels_of(data: Any) -> list[str] | None:
    """`column_names`, or the name of a Series."""
    if is_pandas(data) and data.ndim == 1 and data.name is not None:
        return [str(data.name)]
    return column_names(data)


def values_of(table: Any, what: str) -> NDArray[Any]:
    """A table's cells. They are numbers if its columns are, and else Python objects."""
    if len(table) and ";" in str(table.index[0]) and (cause := misread_file(table)):
        # Split at its decimal commas, such a file can even end in a column of good numbers.
        raise ValueError(
            f"{what} has the column {(labels_of(table) or [''])[0]!r:.60}, and the rest of each "
            f"line has gone into its index.\n{cause}"
        )
    dtypes = set(table.dtypes) if table.ndim == 2 else {table.dtype}
    if all(dtype.kind in "biuf" for dtype in dtypes):
        if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype):
            return np.asarray(table.to_numpy())
        return np.asarray(table.to_numpy(dtype=np.float64, na_value=np.nan))
    return np.asarray(table.astype(object).to_numpy())


def spells_number(text: str) -> bool:
    """Whether `text` is a number as Python writes one."""
    return bool(re.fullmatch(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", text, re.ASCII))


def misread_file(table: Any) -> str | None:
    """How to read the file again, if the column names show that read_csv misunderstood it."""
    names = labels_of(table) or []
    if any(name.startswith("sep=") for name in names):
        return "The file's first line names its separator. Use read_csv(path, skiprows=1, sep=...)."
    for separator, written in ((";", ";"), ("\t", "\\t"), ("|", "|")):
        if len(names) == 1 and separator in names[0]:
            # Decimal commas split each line, and pandas puts the spare pieces in the index.
            commas = len(table) and separator in str(table.index[0])
            options = f'sep="{written}"' + (', decimal=","' if commas else "")
            return f"The columns are separated by {separator!r}. Use read_csv(path, {options})."
    unnamed = sum(name.startswith("Unnamed: ") for name in names)
    shifted = bool(names) and table.index.nlevels > 1 and not any(table.index.names)
    if shifted or (unnamed and unnamed >= len(names) - 1):
        return (
            "The file seems to have a title or empty lines above its header. Skip them: "
            "read_csv(path, skiprows=1), or as many as there are."
        )
    return None


def check_features(names: list[str], what: str) -> None:
    """Before training on a table, look for columns that read_csv made by accident."""
    if "Unnamed: 0" in names:
        warn(
            f"{what} has a column 'Unnamed: 0', which is usually the row numbers that to_csv "
            "saved. The model would learn from them.\nUse read_csv(path, index_col=0)."
        )
    numeric = all(re.fullmatch(r"-?[\d.,]+", name) for name in names)
    if numeric and any(not name.isdigit() for name in names) and not _evenly_ordered(names):
        warn(
            f"The columns of {what} are named {', '.join(names[:3])}, which look like its "
            "first example.\nIf the file has no header, use read_csv(path, header=None)."
        )


def _evenly_ordered(names: list[str]) -> bool:
    """Whether numbers rise or fall all the way, as the wavelengths or times of a real header do."""
    if len(names) < 5 or not all(map(spells_number, names)):
        return False
    steps = np.diff([float(name) for name in names])
    return bool((steps > 0).all() or (steps < 0).all())


def in_order(table: Any, wanted: list[str] | None, what: str, *, training: bool) -> Any:
    """`table` with the `wanted` columns, in that order. Anything without names is left as it is."""
    names = column_names(table)
    if wanted is None or names is None or names == wanted:
        return table
    if set(names) != set(wanted) and (_numbered(names) or _numbered(wanted)):
        return table  # pandas numbered one of them, so they have no names to compare
    extra = [name for name in names if name not in wanted]
    if missing := [name for name in wanted if name not in names]:
        raise ValueError(
            f"{what} lacks {_listed(missing)}, which the model was trained with."
            + (f" It has {_listed(extra)} instead." if extra else "")
            + f"{suggest(missing[0], extra).replace('Did you mean', 'Is that now called')}\n"
            + (misread_file(table) or "Add or rename the columns: they are matched by name.")
        )
    if repeated := [name for name in wanted if Counter(names)[name] > 1 or wanted.count(name) > 1]:
        raise ValueError(
            f"{what} has other columns, or another order, than in fit, and the name "
            f"{repeated[0]!r} is used twice, so they cannot be matched by name.\n"
            "Give each column a name of its own."
        )
    if extra and training:
        raise ValueError(
            f"{what} has {_listed(extra)}, which the model was not first trained with.\n"
            "Make a new model to learn from more features, or drop them."
        )
    return table.iloc[:, [names.index(name) for name in wanted]]


def _numbered(names: list[str]) -> bool:
    return names == [str(number) for number in range(len(names))]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return f"the column{'s' * (len(names) > 1)} {', '.join(map(repr, names[:5]))}{more}"


def check_same_row_order(tables: dict[str, Any]) -> None:
    """Refuse tables that hold the same rows in different orders: one was shuffled or sorted."""
    indexes = [(what, data.index) for what, data in tables.items() if is_pandas(data)]
    for what, index in indexes[1:]:
        first, reference = indexes[0]
        if len(index) != len(reference) or index.equals(reference):
            continue
        if index.is_unique and reference.is_unique and index.isin(reference).all():
            raise ValueError(
                f"{first} and {what} have the same index in different orders, so examples would "
                f"be paired with the wrong rows.\nTo pair them by index, pass "
                f"{what}.loc[{first}.index]. If they are right as they stand, pass "
                f"{what}.to_numpy()."
            )
