"""Keeps what was parsed from a data set, for as long as none of the files that were looked at changes."""

import hashlib
import json
import logging
import os
import tempfile
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

import rumorwatch
from rumorwatch.replay.storage.compression import DAMAGE
from rumorwatch.replay.storage.entries import Trail

log = logging.getLogger("rumorwatch")

MAX_BYTES = 4 << 30
MAX_IDLE_S = 30 * 86_400
_TRAIL, _SUFFIX = "trail", ".parsed"


def folder() -> Path | None:
    named = os.environ.get("RUMORWATCH_CACHE")
    if named:
        return None if named.lower() == "off" else Path(named)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "rumorwatch")


class Slot:
    """The place of one request: a zip file, whose checksums show damage."""

    def __init__(self, request: object) -> None:
        # Any change to the package may change what is parsed, so entries need no version of their own.
        digest = hashlib.sha256(ascii(request).encode())
        for module in sorted(Path(rumorwatch.__file__).parent.rglob("*.py")):
            digest.update(module.read_bytes())
        home = folder()
        self._path = home and home / (digest.hexdigest()[:32] + _SUFFIX)

    def load(self) -> zipfile.ZipFile | None:
        with suppress(*DAMAGE, KeyError, ValueError, RuntimeError):
            if self._path:
                stored = zipfile.ZipFile(self._path)
                if Trail(**json.loads(stored.read(_TRAIL))).is_current() and not stored.testzip():
                    with suppress(OSError):
                        os.utime(self._path)
                    return stored
        return None

    def store(self, fill: Callable[[zipfile.ZipFile], None], trail: Trail) -> zipfile.ZipFile:
        """Returns what was stored, which can be read even if it could not be kept."""
        file = self._new_file()
        try:
            with file, zipfile.ZipFile(file, "w") as stored:
                fill(stored)
                stored.writestr(_TRAIL, json.dumps(vars(trail)))
            stored = zipfile.ZipFile(file.name)
            if self._path:
                with suppress(OSError):
                    os.replace(file.name, self._path)
                    _prune(self._path)
            return stored
        finally:
            Path(file.name).unlink(missing_ok=True)

    def _new_file(self) -> IO[bytes]:
        if self._path:
            try:
                self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
                return tempfile.NamedTemporaryFile(suffix=_SUFFIX, dir=self._path.parent, delete=False)
            except OSError as error:
                log.warning("no cache in %s: %s; RUMORWATCH_CACHE names another folder", folder(), error.strerror)
                self._path = None
        return tempfile.NamedTemporaryFile(prefix="rumorwatch-", delete=False)


def _prune(newest: Path) -> None:
    total = 0
    for path in sorted(newest.parent.glob(f"*{_SUFFIX}"), key=os.path.getmtime, reverse=True):
        total += path.stat().st_size
        if path != newest and (total > MAX_BYTES or time.time() - path.stat().st_mtime > MAX_IDLE_S):
            path.unlink()
