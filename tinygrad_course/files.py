"""Writing a file so that, whatever goes wrong, either the old one or the new one is whole."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a draft to write beside `path`, which takes its place only if the block succeeds."""
    target = Path(path).resolve()  # a link keeps pointing at the file
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: there is no folder {target.parent}.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot save {path}: that is a folder.")
    if target.exists() and not os.access(target, os.W_OK):
        # A rename asks only the folder's permission, and would replace a protected file.
        raise PermissionError(f"Cannot save {path}: the file is read-only.")
    draft = target.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)  # first, so that a private file's draft is private too
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        reason = f"{error.strerror}. Nothing was saved, and no file was changed"
        raise OSError(error.errno, reason, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)
    _sync_folder(target.parent)


def _sync_folder(folder: Path) -> None:
    """Make the rename outlast a power cut. Windows cannot open a folder, and does without."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
