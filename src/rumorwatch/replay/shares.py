"""Deals a source of any size and order into shares of whole cascades, each of which fits in memory."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import msgspec
import numpy as np

from rumorwatch.events import Event
from rumorwatch.features.batch import Batch, to_batch
from rumorwatch.features.compiled import Array
from rumorwatch.features.rows import ROW
from rumorwatch.progress import Progress
from rumorwatch.replay.source import Source
from rumorwatch.replay.spool import Spool

MAX_ROWS = 1 << 20
SHELVES = 256
# What takes about as much memory as the engine does for a row.
_BYTES_PER_ROW = 256
_ROWS_PER_CASCADE = 4
_BYTES_PER_POST = 1024


class Share(NamedTuple):
    batch: Batch
    lines: list[bytes]
    """One for each row, or none at all."""

    @property
    def weight(self) -> int:
        rows = len(self.batch.rows) + _ROWS_PER_CASCADE * len(self.batch.names)
        texts = [len(text) + _BYTES_PER_POST for text in self.batch.texts if text]
        return rows + (sum(map(len, self.lines)) + sum(texts)) // _BYTES_PER_ROW

    def take(self, rows: Array) -> "Share":
        return Share(self.batch.take(rows), list(map(self.lines.__getitem__, rows.tolist())) if self.lines else [])


def shares(
    source: Source,
    to_lines: Callable[[list[Event]], list[bytes]] = lambda _: [],
    with_texts: bool = False,
    with_authors: bool = False,
) -> Iterator[Share]:
    """At least one. A small source is one share, and never touches the disk."""
    spool, weights = Spool(), np.zeros(SHELVES, int)
    held: list[Share] = []
    weight = 0
    for events in source.read():
        held.append(Share(to_batch(events, with_texts, with_authors), to_lines(events)))
        weight += held[-1].weight
        if weight >= MAX_ROWS:
            _shelve(_join(held), spool, weights)
            weight = 0
    if not weights.any():
        yield _join(held)
        return

    _shelve(_join(held), spool, weights)
    progress = Progress(f"going through {source.name}", SHELVES)
    weight = 0
    for shelf in range(SHELVES):
        held += map(_unpack, spool.pieces(shelf))
        weight += weights[shelf]
        if shelf + 1 == SHELVES or weight + weights[shelf + 1] > MAX_ROWS:
            yield _join(held)
            weight = 0
        progress.advance()


def _join(held: list[Share]) -> Share:
    """Empties `held`."""
    batch = Batch.join([to_batch([]), *(share.batch for share in held)])
    lines = list(chain.from_iterable(share.lines for share in held))
    held.clear()
    return Share(batch, lines)


def _shelve(share: Share, spool: Spool, weights: Array) -> None:
    shelves = (share.batch.rows["cascade"] % SHELVES).astype(np.uint8)
    order = np.argsort(shelves, kind="stable")
    for shelf, rows in enumerate(np.split(order, np.bincount(shelves, minlength=SHELVES).cumsum()[:-1])):
        part = share.take(rows)
        weights[shelf] += part.weight
        batch = part.batch
        spool.put(shelf, msgspec.msgpack.encode((batch.rows.tobytes(), batch.names, batch.texts, part.lines)))


def _unpack(piece: bytes) -> Share:
    rows, names, texts, lines = msgspec.msgpack.decode(piece)
    return Share(Batch(np.frombuffer(rows, ROW), names, texts), lines)
