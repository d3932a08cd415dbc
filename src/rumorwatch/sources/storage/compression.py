"""Decompresses a file as its first bytes show. Its name is not trusted: PHEME's .tar.bz2, for one, is gzip."""

import bz2
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from typing import IO, Any

from rumorwatch.errors import RumorwatchError
from rumorwatch.rejections import Rejections
from rumorwatch.sources.storage.entries import Entry

BLOCK_BYTES = 1 << 20
SUFFIXES = r"(\.(gz|gzip|bz2|xz|zst|zstd))?"
DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)

_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
}


class _TruncatingReader(io.RawIOBase):
    """Ends where a stream is cut short or damaged, so that everything before that point is kept."""

    def __init__(self, stream: Any, place: str, rejections: Rejections | None) -> None:
        self._stream, self._place, self._rejections = stream, place, rejections
        self._is_damaged = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return 0 if self._is_damaged else int(self._stream.readinto1(buffer))
        except DAMAGE as error:
            self._is_damaged = True
            if self._rejections:
                self._rejections.add(self._place, f"the file is cut short or damaged, and the rest is lost: {error}")
            return 0


def opener_of(file: IO[bytes]) -> Callable[[IO[bytes]], Any] | None:
    """Returns the function that decompresses this file, or None if it is not compressed."""
    start = file.read(10)
    file.seek(0)
    return next((opener for magic, opener in _OPENERS.items() if re.match(magic, start)), None)


def is_compressed(entry: Entry) -> bool:
    with entry.open() as file:
        return opener_of(file) is not None


@contextmanager
def decompressed(entry: Entry, rejections: Rejections | None) -> Iterator[io.BufferedReader]:
    """Opens the file's content. Damage ends it early, and is reported to `rejections`."""
    with entry.open() as file:
        opener = opener_of(file)
        yield io.BufferedReader(_TruncatingReader(opener(file) if opener else file, entry.place, rejections))


def head(entry: Entry, size: int = 1 << 16) -> bytes:
    """The first bytes of the file's content, after decompression."""
    with decompressed(entry, None) as file:
        return file.read(size)


def refuse_utf16(place: str, start: bytes) -> None:
    """Windows PowerShell's `>` and Excel's "Unicode text" write UTF-16."""
    if json.detect_encoding(start).startswith("utf-16"):
        raise RumorwatchError(f"{place}: the file is in UTF-16, not UTF-8; save it in UTF-8")
