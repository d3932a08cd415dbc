"""Deals a source of any size and order into shares of whole cascades, each of which fits in memory."""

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
SHELVES = 256
# What takes about as much memory as the engine does for a row.
_BYTES_PER_ROW = 256
_ROWS_PER_CASCADE = 4
_BYTES_PER_POST = 1024


class Shard(NamedTuple):
    batch: Batch
    lines: PackedLines
    """One for each row, or none at all."""
    is_all: bool = False
    """Whether it is the whole source."""

    @property
    def weight(self) -> int:
        rows = len(self.batch.rows) + _ROWS_PER_CASCADE * len(self.batch.names)
        texts = [len(text) + _BYTES_PER_POST for text in self.batch.texts if text]
        return rows + (len(self.lines.entries) + sum(texts)) // _BYTES_PER_ROW

    def take(self, rows: Array) -> "Shard":
        return Shard(self.batch.take(rows), self.lines.take(rows) if self.lines else self.lines)


class _Heap:
    """Shares that are to be one. Lines are gathered as they come, so that they are never held twice."""

    def __init__(self) -> None:
        self._empty()

    def _empty(self) -> None:
        self.weight = 0
        self._batches, self._data, self._ends = [to_batch([])], bytearray(), [np.zeros(1, np.int64)]

    def add(self, share: Shard) -> None:
        self.weight += share.weight
        self._batches.append(share.batch)
        self._ends.append(share.lines.ends[1:] + len(self._data))
        self._data += share.lines.entries.data

    def take(self, is_all: bool = False) -> Shard:
        """Leaves it empty."""
        lines = PackedLines(np.frombuffer(self._data, np.uint8), np.concatenate(self._ends))
        share = Shard(Batch.join(self._batches), lines, is_all)
        self._empty()
        return share


def shards(
    source: Source,
    to_lines: Callable[[list[Event]], PackedLines] = lambda _: PackedLines.of(),
    with_texts: bool = False,
    with_authors: bool = False,
) -> Iterator[Shard]:
    """At least one, which is empty only if the source is. A small source is one share, and stays off the disk."""
    spool, weights, held = SpillFile(), np.zeros(SHELVES, int), _Heap()
    for events in source.read():
        held.add(Shard(to_batch(events, with_texts, with_authors), to_lines(events)))
        if held.weight >= MAX_ROWS:
            _shelve(held.take(), spool, weights)
    if not weights.any():
        yield held.take(is_all=True)
        return

    _shelve(held.take(), spool, weights)
    progress = Progress(f"going through {source.name}", SHELVES)
    for shelf in range(SHELVES):
        for piece in spool.pieces(shelf):
            held.add(_unpack(piece))
        if held.weight and (shelf + 1 == SHELVES or held.weight + weights[shelf + 1] > MAX_ROWS):
            yield held.take()
        progress.advance()


def _shelve(share: Shard, spool: SpillFile, weights: Array) -> None:
    shelves = (share.batch.rows["cascade"] % SHELVES).astype(np.uint8)
    order = np.argsort(shelves, kind="stable")
    for shelf, rows in enumerate(np.split(order, np.bincount(shelves, minlength=SHELVES).cumsum()[:-1])):
        part = share.take(rows)
        weights[shelf] += part.weight
        batch, lines = part.batch, part.lines.entries.data
        spool.put(shelf, msgspec.msgpack.encode((batch.rows.tobytes(), batch.names, batch.texts, lines)))


def _unpack(piece: bytes) -> Shard:
    rows, names, texts, lines = msgspec.msgpack.decode(piece)
    return Shard(Batch(np.frombuffer(rows, ROW), names, texts), PackedLines.of(lines))
