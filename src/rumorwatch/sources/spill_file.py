"""Bytes set aside, in memory while they are few and else on disk, for work that needs several passes."""

import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO

import msgspec

from rumorwatch.events import Event
from rumorwatch.files import naming_full_disk
from rumorwatch.sources.source import Read

IN_MEMORY_BYTES = 8 << 20


class SpillFile:
    """Pieces on numbered shelves. A shelf gives its pieces back in the order in which they came."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        self._end = 0
        self._shelves: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)

    def put(self, shelf: int, piece: bytes) -> None:
        self._shelves[shelf].append((self._end, len(piece)))
        with naming_full_disk():
            self._file.seek(self._end)
            self._end += self._file.write(piece)
            self._file.flush()

    def pieces(self, shelf: int) -> Iterator[bytes]:
        for start, length in self._shelves[shelf]:
            self._file.seek(start)
            yield self._file.read(length)


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing repeats a write that has failed
        file.close()


def spooled(batches: Iterable[list[Event]]) -> Read:
    """Reads the events now, and gives them again as often as asked."""
    spool, encode = SpillFile(), msgspec.json.Encoder().encode
    for events in batches:
        spool.put(0, encode(events))
    return lambda: map(msgspec.json.Decoder(list[Event]).decode, spool.pieces(0))
