"""A source's events, repaired and in time order. Many are sorted on disk, so memory does not limit them."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import msgspec
import numpy as np
from msgspec.structs import replace

from rumorwatch.events import Event, as_datetime
from rumorwatch.features.batch import POST
from rumorwatch.features.compiled import Array
from rumorwatch.features.ragged import PackedLines
from rumorwatch.features.tags import known_counts
from rumorwatch.sources.repairs import find_repairs
from rumorwatch.sources.shards import Shard, shards
from rumorwatch.sources.source import Source
from rumorwatch.sources.spill_file import SpillFile
from rumorwatch.windows import SECOND

log = logging.getLogger("rumorwatch")

LINES_PER_PIECE = 8192
_NUMBER = (float, int)

_encode_lines = msgspec.json.Encoder().encode_lines
_decoder = msgspec.json.Decoder(Event)


@dataclass(frozen=True)
class EventLines:
    """Events as JSON, with all that is needed to send them on unread."""

    order: Array
    cascades: Array
    json: PackedLines

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, selection: Array | slice) -> "EventLines":
        """By a mask, or a stretch."""
        at = np.arange(len(self))[selection]
        return self if len(at) == len(self) else self.take(at)

    def take(self, rows: Array) -> "EventLines":
        return EventLines(self.order[rows], self.cascades[rows], self.json.take(rows))

    @staticmethod
    def merged(parts: list["EventLines"]) -> "EventLines":
        if len(parts) == 1:
            return parts[0]
        order, cascades = np.concatenate([one.order for one in parts]), np.concatenate([one.cascades for one in parts])
        joined = EventLines(order, cascades, PackedLines.join([one.json for one in parts]))
        return joined.take(np.argsort(order, kind="stable"))

    @property
    def times(self) -> Array:
        return self.order // 2

    def events(self) -> list[Event]:
        return _decoder.decode_lines(self.json.entries.data)


class History:
    """Repeats are left out, and an event that is dated before its root has its root's time.

    Parents stay as they are: whether one is missing, or closes a cycle, depends on the window.
    """

    def __init__(self, source: Source, with_names: bool = False, is_linked: bool = True) -> None:
        """Events that are not linked to their cascades yet only seem to lack their roots, so no repair is reported."""
        self.size = 0
        self.names: dict[int, str] = {}
        """The id of each cascade by its key, if asked for."""
        self.known_counts = 0
        self._spill_file = SpillFile()
        self._runs: list[Callable[[], Iterator[EventLines]]] = []
        self._repairs: Counter[str] = Counter()
        self._rootless = 0
        for shard in shards(source, _to_lines, with_authors=True):
            self.known_counts |= known_counts(shard.batch.rows)
            self.names |= shard.batch.names if with_names else {}
            self._add_run(shard)
        if is_linked and (repairs := +self._repairs):
            log.info("%s: repairs: %s", source.name, ", ".join(f"{n} {rule}" for rule, n in repairs.items()))
        if is_linked and self._rootless:
            log.warning("events that cannot be scored because their cascade has no root: %d", self._rootless)

    def _add_run(self, shard: Shard) -> None:
        rows, lines = shard.batch.rows, shard.lines
        repairs = find_repairs(rows, lines)
        self._repairs += repairs.counts()
        self._rootless += int(repairs.is_rootless.sum())

        keys = 2 * repairs.times + (rows["kind"] != POST)  # a root comes before the others of its time
        kept = np.flatnonzero(~repairs.is_repeat)
        # Cascades of one time come in order of their keys: the order of the input could tell a sanitized one's date.
        order = kept[np.lexsort((rows["cascade"][kept], keys[kept]))]
        self.size += len(order)
        pieces = partial(_pieces, EventLines(keys, rows["cascade"].copy(), lines), order, repairs.is_early)
        if shard.is_whole_source:
            self._runs.append(pieces)
            return
        bucket, spill_file = len(self._runs), self._spill_file
        for piece in pieces():
            spill_file.put(bucket, _pack(piece))
        self._runs.append(lambda: map(_unpack, spill_file.pieces(bucket)))

    def sorted(self) -> Iterator[EventLines]:
        """The events, some thousands at a time. It merges the sorted runs."""
        runs = [run() for run in self._runs]
        heads = {run: head for run in runs if (head := next(run, None))}
        while heads:
            # Nothing that is still on disk comes before the end of any run's head.
            bound, due = min(head.order[-1] for head in heads.values()), []
            for run, head in list(heads.items()):
                end = int(head.order.searchsorted(bound, side="right"))
                due.append(head[:end])
                if rest := head[end:] or next(run, None):
                    heads[run] = rest
                else:
                    del heads[run]
            yield EventLines.merged(due)

    def read(self) -> Iterator[list[Event]]:
        return map(EventLines.events, self.sorted())


def _to_lines(events: list[Event]) -> PackedLines:
    dated = [replace(e, time=as_datetime(e.time)) if isinstance(e.time, _NUMBER) else e for e in events]
    return PackedLines.of(_encode_lines(dated))


def _pieces(lines: EventLines, order: Array, is_early: Array) -> Iterator[EventLines]:
    for start in range(0, len(order), LINES_PER_PIECE):
        part = order[start : start + LINES_PER_PIECE]
        yield _redated(lines.take(part), np.flatnonzero(is_early[part]))


def _redated(lines: EventLines, early: Array) -> EventLines:
    """With the JSON of these rows brought in line with their times."""
    if not len(early):
        return lines
    events, times, places = lines.take(early).events(), lines.times[early].tolist(), np.arange(len(lines))
    mended = _to_lines([replace(event, time=time / SECOND) for event, time in zip(events, times, strict=True)])
    places[early] = len(lines) + np.arange(len(early))
    return EventLines(lines.order, lines.cascades, PackedLines.join([lines.json, mended]).take(places))


def _pack(lines: EventLines) -> bytes:
    arrays = (lines.order, lines.cascades, lines.json.entries, lines.json.ends)
    return msgspec.msgpack.encode([array.data for array in arrays])


def _unpack(piece: bytes) -> EventLines:
    parts = msgspec.msgpack.decode(piece, type=list[memoryview])
    order, cascades, *lines = map(np.frombuffer, parts, ("i8", "u8", "u1", "i8"))
    return EventLines(order, cascades, PackedLines(*lines))
