"""Caches what was parsed from a data set, until any file that was looked at changes."""

import hashlib
import io
import json
import logging
import os
import tempfile
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import rumorwatch
from rumorwatch.sources.storage.compression import DAMAGE
from rumorwatch.sources.storage.entries import FileFingerprints

log = logging.getLogger("rumorwatch")

MAX_BYTES = 4 << 30
MAX_IDLE_S = 30 * 86_400
_FINGERPRINTS, _SUFFIX = "fingerprints", ".parsed"


def folder() -> Path | None:
    """The cache's folder, or None if the cache is turned off."""
    named = os.environ.get("RUMORWATCH_CACHE")
    if named:
        return None if named.lower() == "off" else Path(named)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "rumorwatch")


class CacheEntry:
    """The cached result of one request. It is a zip file, whose checksums reveal damage."""

    def __init__(self, request: object) -> None:
        """With a request of None, nothing is found and nothing is kept."""
        self._path: Path | None = None
        if request is None or not (directory := folder()):
            return
        # The key covers the package's code, since any change to it may change the result. So entries need no version
        # number.
        digest = hashlib.sha256(ascii(request).encode())
        for module in sorted(Path(rumorwatch.__file__).parent.rglob("*.py")):
            digest.update(module.read_bytes())
        self._path = directory / (digest.hexdigest()[:32] + _SUFFIX)

    def load(self) -> zipfile.ZipFile | None:
        """Returns the result, or None if it is missing, damaged or out of date."""
        with suppress(*DAMAGE, KeyError, ValueError, RuntimeError):
            if self._path:
                stored = zipfile.ZipFile(self._path)
                if FileFingerprints(**json.loads(stored.read(_FINGERPRINTS))).is_current() and not stored.testzip():
                    with suppress(OSError):
                        os.utime(self._path)
                    return stored
        return None

    def store(self, fill: Callable[[zipfile.ZipFile], None], fingerprints: FileFingerprints) -> zipfile.ZipFile:
        """Calls `fill` to write the result, and returns it. It can be read even if the cache could not keep it."""
        pending = _PendingEntry(self._path and self._path.parent)
        try:
            with zipfile.ZipFile(pending, "w") as stored:
                fill(stored)
                stored.writestr(_FINGERPRINTS, json.dumps(vars(fingerprints)))
            if self._path and pending.path and pending.path.parent == self._path.parent:
                with suppress(OSError):
                    pending.path.replace(self._path)
                    _prune(self._path)
            return zipfile.ZipFile(pending)
        finally:
            pending.unlink()


class _PendingEntry(io.RawIOBase):
    """A cache entry that is being written.

    It goes to the cache's folder, or failing that to a temporary file. If the disk fills up, it moves to memory.
    """

    def __init__(self, directory: Path | None) -> None:
        self.path: Path | None = None
        self._file: IO[bytes] = io.BytesIO()
        if directory:
            try:
                directory.mkdir(0o700, parents=True, exist_ok=True)
                self._open_in(directory)
                return
            except OSError as error:
                _warn(directory, error)
        with suppress(OSError):
            self._open_in(None)

    def _open_in(self, directory: Path | None) -> None:
        descriptor, name = tempfile.mkstemp(_SUFFIX, "rumorwatch-", directory)
        self.path, self._file = Path(name), io.FileIO(descriptor, "r+")

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[self._file.write(rest) :]
            except OSError as error:
                self._move_to_memory(error)
        return len(data)

    def _move_to_memory(self, error: OSError) -> None:
        _warn(self.path and self.path.parent, error)
        with self._file as file:
            position, _ = file.tell(), file.seek(0)
            self._file = io.BytesIO(file.read())
        self._file.seek(position)
        self.unlink()

    def unlink(self) -> None:
        if self.path:
            self.path.unlink(missing_ok=True)
            self.path = None

    def read(self, size: int = -1) -> bytes:
        return self._file.read(size)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()


def _warn(directory: Path | None, error: OSError) -> None:
    log.warning("no cache in %s: %s; RUMORWATCH_CACHE names another folder", directory, error.strerror)


def _prune(newest: Path) -> None:
    """Deletes the entries that are long unused, and the least recently used ones beyond the size limit."""
    total = 0
    for path in sorted(newest.parent.glob(f"*{_SUFFIX}"), key=os.path.getmtime, reverse=True):
        total += path.stat().st_size
        if path != newest and (total > MAX_BYTES or time.time() - path.stat().st_mtime > MAX_IDLE_S):
            path.unlink()
