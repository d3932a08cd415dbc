"""Splits a source of any size and order into shards of whole cascades, each of which fits in memory."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from rumorwatch.events import Event
from rumorwatch.features.batch import Batch, to_batch
from rumorwatch.features.compiled import Array
from rumorwatch.features.ragged import PackedLines
from rumorwatch.features.rows import ROW
from rumorwatch.progress import Progress
from rumorwatch.sources.source import Source
from rumorwatch.sources.spill_file import SpillFile

MAX_ROWS = 1 << 20
BUCKETS = 256
# A shard's weight is its memory use, counted in the engine's rows. These convert text and cascades to that unit.
_BYTES_PER_ROW = 256
_ROWS_PER_CASCADE = 4
_BYTES_PER_POST = 1024


class Shard(NamedTuple):
    """Some cascades, with all their events."""

    batch: Batch
    lines: PackedLines
    """The JSON of each row, or no lines at all if the caller wants none."""
    is_whole_source: bool = False
    """Whether no other shard comes before or after it."""

    @property
    def weight(self) -> int:
        rows = len(self.batch.rows) + _ROWS_PER_CASCADE * len(self.batch.names)
        texts = [len(text) + _BYTES_PER_POST for text in self.batch.texts if text]
        return rows + (len(self.lines.entries) + sum(texts)) // _BYTES_PER_ROW

    def take(self, rows: Array) -> Shard:
        return Shard(self.batch.take(rows), self.lines.take(rows) if self.lines else self.lines)


class _ShardBuilder:
    """Joins small shards into one. Their lines are appended as they come, so that they are never held twice."""

    def __init__(self) -> None:
        self._empty()

    def _empty(self) -> None:
        self.weight = 0
        self._batches, self._data, self._ends = [to_batch([])], bytearray(), [np.zeros(1, np.int64)]

    def add(self, shard: Shard) -> None:
        self.weight += shard.weight
        self._batches.append(shard.batch)
        self._ends.append(shard.lines.ends[1:] + len(self._data))
        self._data += shard.lines.entries.data

    def drain(self, is_whole_source: bool = False) -> Shard:
        """Returns all that was added as one shard, and leaves the builder empty."""
        lines = PackedLines(np.frombuffer(self._data, np.uint8), np.concatenate(self._ends))
        shard = Shard(Batch.join(self._batches), lines, is_whole_source)
        self._empty()
        return shard


def shards(
    source: Source,
    to_lines: Callable[[list[Event]], PackedLines] = lambda _: PackedLines.of(),
    with_texts: bool = False,
    with_authors: bool = False,
) -> Iterator[Shard]:
    """Yields at least one shard, and an empty one only if the source is empty.

    A small source is one shard, and stays off the disk. A larger one is spilled into buckets by cascade, and each shard
    is then one or more whole buckets.
    """
    spill_file, weights, builder = SpillFile(), np.zeros(BUCKETS, int), _ShardBuilder()
    for events in source.read():
        builder.add(Shard(to_batch(events, with_texts, with_authors), to_lines(events)))
        if builder.weight >= MAX_ROWS:
            _spill_by_bucket(builder.drain(), spill_file, weights)
    if not weights.any():
        yield builder.drain(is_whole_source=True)
        return

    _spill_by_bucket(builder.drain(), spill_file, weights)
    progress = Progress(f"going through {source.name}", BUCKETS)
    for bucket in range(BUCKETS):
        for chunk in spill_file.chunks(bucket):
            builder.add(_unpack(chunk))
        if builder.weight and (bucket + 1 == BUCKETS or builder.weight + weights[bucket + 1] > MAX_ROWS):
            yield builder.drain()
        progress.advance()


def _spill_by_bucket(shard: Shard, spill_file: SpillFile, weights: Array) -> None:
    buckets = (shard.batch.rows["cascade"] % BUCKETS).astype(np.uint8)
    order = np.argsort(buckets, kind="stable")
    for bucket, rows in enumerate(np.split(order, np.bincount(buckets, minlength=BUCKETS).cumsum()[:-1])):
        part = shard.take(rows)
        weights[bucket] += part.weight
        batch, lines = part.batch, part.lines.entries.data
        spill_file.put(bucket, msgspec.msgpack.encode((batch.rows.tobytes(), batch.names, batch.texts, lines)))


def _unpack(chunk: bytes) -> Shard:
    rows, names, texts, lines = msgspec.msgpack.decode(chunk)
    return Shard(Batch(np.frombuffer(rows, ROW), names, texts), PackedLines.of(lines))
