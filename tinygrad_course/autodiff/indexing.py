"""NumPy's indexing, as two primitives: `slice` for ranges and `take` for arrays of indices."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from tinygrad_course.autodiff import primitives
from tinygrad_course.autodiff.mode import scope
from tinygrad_course.autodiff.operators import deferrable
from tinygrad_course.autodiff.tensor import Tensor, TensorLike, as_tensor


@deferrable
def index(x: TensorLike, key: Any) -> Tensor:
    """`x[key]`. An entry that is picked twice gets both deltas.

    >>> x = Tensor([1.0, 2.0], requires_grad=True)
    >>> x[[0, 0, 1]].sum().backward()
    >>> x.grad
    Tensor([2., 1.])
    """
    x = as_tensor(x)
    given = [_read_part(part) for part in (key if isinstance(key, tuple) else (key,))]
    picking = any(isinstance(part, Tensor) for part in given)

    ranges: list[slice] = []  # per axis of x
    shape: list[int] = []  # once the ranges are cut out, and axes added and dropped
    picks: dict[int, Tensor] = {}  # the indices for some axes of that shape
    for part in _one_part_per_axis(given, x.shape):
        if part is None:
            shape.append(1)
            continue
        size = x.shape[len(ranges)]
        if isinstance(part, slice):
            ranges.append(part)
            shape.append(len(range(size)[part]))
        elif picking:
            picks[len(shape)] = as_tensor(part)
            ranges.append(slice(None))
            shape.append(size)
        elif -size <= part < size:
            ranges.append(slice(part % size, part % size + 1))
        else:
            raise IndexError(f"Index {part} is outside axis {len(ranges)} of shape {x.shape}.")

    with scope("index", key if not picking else None):
        if not picking or any(part != slice(None) for part in ranges):
            x = primitives.slice_(x, key=tuple(ranges))
        if x.shape != tuple(shape):
            x = x.reshape(shape)
        return _pick(x, picks, given) if picking else x


def _read_part(part: Any) -> Any:
    """One part of a key as None, Ellipsis, a slice of integers, an integer or a Tensor."""
    if part is None or part is Ellipsis:
        return part
    if isinstance(part, slice):
        ends = (part.start, part.stop, part.step)
        return slice(*[None if end is None else operator.index(end) for end in ends])
    if isinstance(part, (int, np.integer)) and not isinstance(part, bool):
        return int(part)
    indices = as_tensor(part)
    if indices.dtype.kind == "f" and indices.size:
        raise IndexError("Indices must be integers or booleans. Convert them with .astype(int).")
    if indices.dtype.kind == "b" and not indices.shape:
        raise IndexError("One True or False cannot be an index. Use an integer, or a whole mask.")
    return indices if indices.dtype.kind == "b" else indices.astype(np.int64)


def _is_mask(part: Any) -> bool:
    return isinstance(part, Tensor) and part.dtype.kind == "b"


def _one_part_per_axis(given: list[Any], shape: tuple[int, ...]) -> list[Any]:
    """Spell out `...` as slices, and each mask as the positions where it is true."""
    used = sum(p.ndim if _is_mask(p) else p is not None and p is not Ellipsis for p in given)
    ellipses = sum(part is Ellipsis for part in given)
    if used > len(shape) or ellipses > 1:
        raise IndexError(f"Too many indices for a tensor of shape {shape}.")
    parts: list[Any] = []
    for part in given if ellipses else [*given, Ellipsis]:
        if part is Ellipsis:
            parts += [slice(None)] * (len(shape) - used)
        elif _is_mask(part):
            axis = sum(earlier is not None for earlier in parts)
            if part.shape != shape[axis : axis + part.ndim]:
                raise IndexError(f"A mask of shape {part.shape} does not fit shape {shape}.")
            parts += [Tensor(positions) for positions in np.nonzero(part.numpy())]
        else:
            parts.append(part)
    return parts


def _pick(x: Tensor, picks: dict[int, Tensor], given: list[Any]) -> Tensor:
    """Index several axes by arrays, and put the result's axes where NumPy puts them."""
    others = [axis for axis in range(x.ndim) if axis not in picks]
    if list(picks) != list(range(len(picks))):
        x = x.transpose([*picks, *others])
    picked = primitives.take(x, *picks.values())

    # The picked axes stay in front, unless their indices stood side by side in the key.
    places = [i for i, part in enumerate(given) if isinstance(part, (Tensor, int))]
    first = min(picks)
    if first == 0 or places[-1] - places[0] >= len(places):
        return picked
    new = picked.ndim - len(others)
    rest = list(range(new, picked.ndim))
    return picked.transpose([*rest[:first], *range(new), *rest[first:]])
