"""Temporary storage for work that needs several passes. It stays in memory while it is small, and then goes to disk."""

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
    """Holds chunks of bytes in numbered buckets. A bucket gives its chunks back in the order in which they came."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        self._end = 0
        self._buckets: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)

    def put(self, bucket: int, chunk: bytes) -> None:
        self._buckets[bucket].append((self._end, len(chunk)))
        with naming_full_disk():
            self._file.seek(self._end)
            self._end += self._file.write(chunk)
            self._file.flush()

    def chunks(self, bucket: int) -> Iterator[bytes]:
        for start, length in self._buckets[bucket]:
            self._file.seek(start)
            yield self._file.read(length)


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing repeats a write that has failed
        file.close()


def spill(batches: Iterable[list[Event]]) -> ReadEvents:
    """Consumes the batches now, and returns a function that yields them again as often as it is called."""
    spill_file, encode = SpillFile(), msgspec.json.Encoder().encode
    for events in batches:
        spill_file.put(0, encode(events))
    return lambda: map(msgspec.json.Decoder(list[Event]).decode, spill_file.chunks(0))
