"""Reading and writing HDF5, using only the plain part of it that Keras uses.

HDF5 can point into other files, load plug-ins to unpack an array, and declare a terabyte that it
does not hold. `Store` looks over the whole file first, and refuses all of those.
"""

from __future__ import annotations

import io
import math
import re
from collections.abc import Mapping
from typing import Any

import h5py
import numpy as np

from tinygrad_course.keras.saving import limits
from tinygrad_course.keras.saving.limits import FileError

SIGNATURE = b"\x89HDF\r\n\x1a\n"
_TEXT_BLOCK = re.compile(rb"GCOL\x01")  # HDF5's mark for a block of strings, a "global heap"

Contents = tuple[dict[str, Any], dict[str, Any]]  # the arguments of `write`


def write(arrays: Mapping[str, Any], attributes: Mapping[str, Mapping[str, Any]]) -> bytes:
    """An HDF5 file with these arrays, and groups with these attributes, each by its path."""
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        for path, values in attributes.items():
            file.require_group(path).attrs.update(values)
        for path, array in arrays.items():
            file[path] = array
    return buffer.getvalue()


class Store:
    """An open HDF5 file that holds nothing but groups and arrays of numbers."""

    def __init__(self, data: bytes) -> None:
        self.size = len(data)
        self._longest_text = _check_text_blocks(data)
        try:
            self._file = h5py.File(io.BytesIO(data), "r")
        except OSError as error:
            raise FileError(
                f"It is truncated or damaged ({error}).\nCopy or download it again."
            ) from error
        self.groups: set[str] = set()
        self.shapes: dict[str, tuple[int, ...]] = {}  # of every array, by its path
        self._bytes = 0
        try:
            if self._file.id.get_create_plist().get_sizes() != (8, 8):
                raise FileError("It is HDF5 of a kind that Keras does not write.")
            self._survey(self._file, "", depth=0)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Let go of the file."""
        self._file.close()

    def _survey(self, group: Any, prefix: str, depth: int) -> None:
        limits.check("levels of groups", depth, limits.NESTING)
        entries = len(self.groups) + len(self.shapes) + len(group)
        limits.check("arrays and groups", entries, limits.ENTRIES)
        for name in group:
            path = prefix + name
            # A slash in a name would be followed as a path, through links not yet looked at.
            if "/" in name or group.id.links.get_info(name.encode()).type != h5py.h5l.TYPE_HARD:
                raise FileError(f"Its entry {path!r} is a link, and links are never followed.")
            entry = group[name]
            if h5py.h5o.get_info(entry.id).rc > 1:
                raise FileError(f"Its entry {path!r} is linked twice, which Keras never does.")
            if isinstance(entry, h5py.Group):
                self.groups.add(path)
                self._survey(entry, path + "/", depth + 1)
            else:
                self._note_array(entry, path)

    def _note_array(self, entry: Any, path: str) -> None:
        storage = entry.id.get_create_plist()
        if storage.get_external_count() or storage.get_layout() == h5py.h5d.VIRTUAL:
            raise FileError(f"Its array {path!r} is stored in another file, which is never opened.")
        if storage.get_layout() == h5py.h5d.CHUNKED:
            raise FileError(f"Its array {path!r} is chunked or compressed, which Keras never does.")
        if entry.dtype.kind not in "biuf":
            raise FileError(f"Its array {path!r} holds {entry.dtype}, not numbers.")
        self._bytes += entry.nbytes
        if self._bytes > self.size or entry.id.get_storage_size() < entry.nbytes:
            raise FileError(
                f"Its array {path!r} claims the shape {entry.shape}, "
                "but the file does not hold that many numbers."
            )
        self.shapes[path] = entry.shape

    def array(self, path: str) -> Any:
        """The array at `path`. Compare `shapes[path]` with the shape that is wanted first."""
        return self._file[path][()]

    def texts(self, group: str, name: str) -> list[str] | None:
        """The strings in an attribute of a group, or None if there is no such attribute."""
        if group != "/" and group not in self.groups:
            return None
        attributes = self._file[group].attrs
        if name not in attributes:
            return None
        stored = attributes.get_id(name)
        if h5py.check_string_dtype(stored.dtype) is None and stored.dtype.kind != "f":
            raise FileError(f"Its attribute {name!r} is not text.")  # an empty list reads as floats
        # Every string in a list may point at the same long one, and each would be a copy.
        size = math.prod(stored.shape) * self._longest_text
        limits.check(f"bytes of {name}", size, limits.FILE_BYTES)
        values = np.ravel(attributes[name]).tolist()
        return [each.decode() if isinstance(each, bytes) else each for each in values]

    def json(self, name: str) -> Any:
        """The value in a JSON attribute of the file, or None if there is no such attribute."""
        texts = self.texts("/", name)
        return limits.parse_json(texts[0]) if texts else None


def _check_text_blocks(data: bytes) -> int:
    """The size of the largest block of strings, if each can be walked from end to end.

    One wrong byte in such a block sends the HDF5 library into a loop that Ctrl-C cannot stop.
    """

    def size_at(header: int) -> int:
        return int.from_bytes(data[header + 8 : header + 16], "little")

    largest = walked = 0
    for mark in _TEXT_BLOCK.finditer(data):
        at, end = mark.start() + 16, mark.start() + size_at(mark.start())
        if end > len(data):
            continue  # weights that spell the mark by chance, or a fault that HDF5 sees itself
        largest = max(largest, end - at)
        while at + 16 <= end:
            is_free_space = data[at : at + 2] == b"\0\0"
            step = size_at(at) if is_free_space else 16 + -(-size_at(at) // 8) * 8
            at, walked = at + step, walked + step
            if step < 16 or at > end or walked > len(data):
                raise FileError("It is damaged: its text is garbled.\nCopy or download it again.")
    return largest
