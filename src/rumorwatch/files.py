"""Writing files: a failure names its path, and leaves the old file whole."""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO

StrPath = str | PathLike[str]


@contextmanager
def naming_full_disk(path: StrPath | None = None) -> Iterator[None]:
    """The error of a failed write names no file. This gives it `path`, by default the folder for temporary files."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and not error.filename:
            error.filename = str(path or f"{tempfile.gettempdir()} (TMPDIR names another folder)")
        raise


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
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
