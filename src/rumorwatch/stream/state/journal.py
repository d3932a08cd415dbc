"""Lays one run's state out as table entries that are bounded in size and only appended to.

A *delta* is all that one checkpoint changed. Deltas are compressed, framed and gathered into *segments*.
A segment is either a few small deltas in one entry, or one large delta over several entries, its *pages*.
A delta counts only if its frame is complete, so a crash between two pages loses the whole delta.

Each owner of a partition writes under a new *epoch*, so that no key is used twice. Where two epochs
have a delta of the same number, the later epoch wins.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cramjam
import msgspec

from rumorwatch.engine.changes import Changes
from rumorwatch.engine.watermarks import Watermark
from rumorwatch.errors import RumorwatchError
from rumorwatch.stream.wire import MAX_VALUE_BYTES

# What an entry holds, as its key spells it.
DELTAS, POSTS = "steps", "posts"
# Version 1 has only deltas, version 2 adds posts, and version 3 compresses the deltas.
FORMAT_VERSION = 3
PAGE_BYTES = MAX_VALUE_BYTES
# A segment is rewritten until it has this size, or a trickle of events would need an entry each.
SMALL_BYTES = 4096


class Key(NamedTuple):
    """The key of a table entry. It is stored as a JSON array, so the order of the fields is fixed."""

    version: int
    partition: int
    run: str
    epoch: int
    segment: int
    page: int
    holds: str = DELTAS

    def encode(self) -> bytes:
        return msgspec.json.encode(self[:-1] if self.version == 1 else self)

    @staticmethod
    def decode(raw: bytes) -> "Key":
        fields = msgspec.json.decode(raw)
        if fields[0] not in range(1, FORMAT_VERSION + 1):
            raise RumorwatchError(
                f"the stored state has format version {fields[0]}, and this release reads "
                f"versions up to {FORMAT_VERSION}; upgrade rumorwatch"
            )
        return Key(*fields)


StateEntry = tuple[Key, bytes | None]
"""A write to the table. The value None deletes the entry."""


def idle_key(partition: int) -> Key:
    """A key that never has an entry. Deleting it is a write that changes nothing."""
    return Key(FORMAT_VERSION, partition, "", 0, 0, 0)


class CheckpointDelta(msgspec.Struct):
    """What one checkpoint changed in one run, with the watermarks and the schema that held at the time."""

    changes: Changes
    inputs: list[Watermark]
    windows: list[int]
    written_at: int
    encoding: str = ""
    """The identity of what encoded the posts, if any are kept."""
    number: int = 0
    first_needed: int = 0
    """The number of the oldest delta that a recovery needs."""


@dataclass
class _Segment:
    keys: list[Key]
    first_delta: int
    next_serial: int


class Journal:
    """The deltas of one run on one partition. It recovers them from `entries`, and makes entries for new ones."""

    def __init__(self, partition: int, run: str, entries: dict[Key, bytes], now: int) -> None:
        self._partition, self.run = partition, run
        self._epoch = max([now, *(key.epoch + 1 for key in entries)])
        self._segments: deque[_Segment] = deque()
        self._tail = b""
        self._next_number = 0
        self._obsolete: list[Key] = []
        self._recovered = self._recover(entries)

    def drain_recovered(self) -> tuple[list[CheckpointDelta], dict[Key, bytes]]:
        """Returns the recovered deltas and the chunks of posts that were written with them, and forgets both."""
        recovered, self._recovered = self._recovered, ([], {})
        return recovered

    @property
    def next_key(self) -> Key:
        """The key of the next delta, from which its chunks of posts take theirs."""
        return Key(FORMAT_VERSION, self._partition, self.run, self._epoch, self._next_number, 0)

    def append(self, delta: CheckpointDelta) -> list[tuple[Key, bytes]]:
        """Numbers the delta, and returns the entries that store it."""
        # Serials only rise, so a segment is obsolete once every cascade that had arrived by its end is freed.
        while self._segments and self._segments[0].next_serial <= delta.changes.first_live_serial:
            self._obsolete += self._segments.popleft().keys
        delta.number = self._next_number
        delta.first_needed = self._segments[0].first_delta if self._segments else delta.number
        self._next_number += 1
        body = bytes(cramjam.zstd.compress(msgspec.msgpack.encode(delta), level=1))
        frame = len(body).to_bytes(8, "little") + body

        if self._segments and self._tail and len(self._tail) + len(frame) <= SMALL_BYTES:
            first_delta, data = self._segments.pop().first_delta, self._tail + frame
        else:
            first_delta, data = delta.number, frame
        self._tail = data if len(data) < SMALL_BYTES else b""
        pages = [data[start : start + PAGE_BYTES] for start in range(0, len(data), PAGE_BYTES)]
        keys = [self.next_key._replace(segment=first_delta, page=page) for page in range(len(pages))]
        self._segments.append(_Segment(keys, first_delta, delta.changes.next_serial))
        return list(zip(keys, pages, strict=True))

    def drain_obsolete(self, everything: bool = False) -> list[Key]:
        """Returns the keys to delete. They may be deleted only once the last delta is stored."""
        while everything and self._segments:
            self._obsolete += self._segments.popleft().keys
        obsolete, self._obsolete = self._obsolete, []
        return obsolete

    def _recover(self, entries: dict[Key, bytes]) -> tuple[list[CheckpointDelta], dict[Key, bytes]]:
        segments = defaultdict(list)
        for key in sorted(key for key in entries if key.holds == DELTAS):
            segments[key.epoch, key.segment].append(key)

        found: list[tuple[CheckpointDelta, list[Key]]] = []
        for keys in segments.values():
            is_whole = keys[-1].page == len(keys) - 1
            for delta in _frames(b"".join(entries[key] for key in keys) if is_whole else b"", keys[0].version):
                while found and found[-1][0].number >= delta.number:
                    found.pop()
                found.append((delta, keys))

        if found:
            last = found[-1][0]
            found = [(delta, keys) for delta, keys in found if delta.number >= last.first_needed]
            if len(found) != last.number - last.first_needed + 1:
                raise RumorwatchError(
                    f"the stored state of partition {self._partition} has gaps; its topic must be "
                    "compacted, never deleted from. Start over with a new --prefix"
                )
            self._next_number = last.number + 1
        for delta, keys in found:
            if not self._segments or self._segments[-1].keys is not keys:
                self._segments.append(_Segment(keys, delta.number, 0))
            self._segments[-1].next_serial = delta.changes.next_serial
        counted = {(keys[0].epoch, delta.number) for delta, keys in found}
        chunks = {key: entries[key] for key in entries if key.holds == POSTS and (key.epoch, key.segment) in counted}
        self._obsolete = sorted(entries.keys() - chunks - {key for kept in self._segments for key in kept.keys})
        return [delta for delta, _ in found], chunks


_decode_delta = msgspec.msgpack.Decoder(CheckpointDelta).decode


def _frames(data: bytes, version: int) -> Iterator[CheckpointDelta]:
    start = 0
    while (end := start + 8 + int.from_bytes(data[start : start + 8], "little")) <= len(data):
        body = data[start + 8 : end]
        yield _decode_delta(body if version == 1 else bytes(cramjam.zstd.decompress(body)))
        start = end
