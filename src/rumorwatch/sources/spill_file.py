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
from rumorwatch.sources.source import ReadEvents

IN_MEMORY_BYTES = 8 << 20


class SpillFile:
    """Pieces on numbered buckets. A bucket gives its pieces back in the order in which they came."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        self._end = 0
        self._buckets: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)

    def put(self, bucket: int, piece: bytes) -> None:
        self._buckets[bucket].append((self._end, len(piece)))
        with naming_full_disk():
            self._file.seek(self._end)
            self._end += self._file.write(piece)
            self._file.flush()

    def pieces(self, bucket: int) -> Iterator[bytes]:
        for start, length in self._buckets[bucket]:
            self._file.seek(start)
            yield self._file.read(length)


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing repeats a write that has failed
        file.close()


def spill(batches: Iterable[list[Event]]) -> ReadEvents:
    """Reads the events now, and gives them again as often as asked."""
    spill_file, encode = SpillFile(), msgspec.json.Encoder().encode
    for events in batches:
        spill_file.put(0, encode(events))
    return lambda: map(msgspec.json.Decoder(list[Event]).decode, spill_file.pieces(0))
