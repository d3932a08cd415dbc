"""Helpers for writing files, so that a failure names its path and leaves the old file intact."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO

StrPath = str | PathLike[str]


def state_home() -> Path:
    """The folder in which feeds and workers keep their state by default."""
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "rumorwatch")


@contextmanager
def naming_full_disk(path: StrPath | None = None) -> Iterator[None]:
    """Adds a file name to a "disk full" error, which has none when it comes from a write.

    The name is `path`, or by default the folder for temporary files.
    """
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and not error.filename:
            error.filename = str(path or f"{tempfile.gettempdir()} (TMPDIR names another folder)")
        raise


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Opens a temporary file for writing, which atomically replaces `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        with naming_full_disk(path), path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name}.partial")
    try:
        with naming_full_disk(path), partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
