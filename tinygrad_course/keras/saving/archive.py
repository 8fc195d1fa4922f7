"""The outside of a .keras file: a zip of two JSON files and one HDF5 file."""

from __future__ import annotations

import datetime
import io
import json
import zipfile
from typing import Any, BinaryIO

from tinygrad_course.keras.saving import limits
from tinygrad_course.keras.saving.limits import FileError

KERAS_VERSION = "3.16.0"  # the release whose layout we write
CONFIG, METADATA, WEIGHTS = "config.json", "metadata.json", "model.weights.h5"


def pack(description: str, weights: bytes) -> bytes:
    """The bytes of a .keras file."""
    now = datetime.datetime.now().strftime("%Y-%m-%d@%H:%M:%S")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(METADATA, json.dumps({"keras_version": KERAS_VERSION, "date_saved": now}))
        archive.writestr(CONFIG, description)
        archive.writestr(WEIGHTS, weights)
    return buffer.getvalue()


def unpack(file: BinaryIO) -> tuple[Any, bytes]:
    """The description and the weights file. Both are read into memory: nothing is extracted."""
    try:
        with zipfile.ZipFile(file) as archive:
            description = _read(archive, CONFIG, limits.TEXT_BYTES)
            weights = _read(archive, WEIGHTS, limits.FILE_BYTES)
    except zipfile.BadZipFile as error:
        raise FileError(
            f"It is truncated or damaged ({error}).\nCopy or download it again."
        ) from error
    return limits.parse_json(description), weights


def _read(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    if name not in archive.namelist():
        raise FileError(f"It is a zip archive, but not a Keras model: it has no {name}.")
    part = archive.getinfo(name)
    limits.check(f"bytes in {name}", part.file_size, limit)
    if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # The other methods unpack all that they are given, however little is asked for.
        raise FileError(f"Its {name} is compressed by a method that Keras does not use.")
    if part.file_size > max(limits.TEXT_BYTES, part.compress_size * limits.EXPANSION):
        raise FileError(
            f"Its {name} unpacks from {part.compress_size:,} to {part.file_size:,} bytes, over "
            f"the limit of {limits.EXPANSION} times. Weights do not shrink like that."
        )
    with archive.open(part) as stream:
        return stream.read(part.file_size)  # the stated size, even if the truth is larger
