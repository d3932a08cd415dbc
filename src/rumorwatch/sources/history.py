"""A source's events, repaired and in time order. A large source is sorted on disk, so memory does not limit it."""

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

LINES_PER_CHUNK = 8192
_NUMBER = (float, int)

_encode_lines = msgspec.json.Encoder().encode_lines
_decoder = msgspec.json.Decoder(Event)


@dataclass(frozen=True)
class EventLines:
    """Events as lines of JSON, with the keys that are needed to sort and route them without decoding.

    `order` is twice the time in microseconds, plus one unless the event is a root. `cascades` has the cascades' keys.
    """

    order: Array
    cascades: Array
    json: PackedLines

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, selection: Array | slice) -> EventLines:
        """Selects by a mask or a slice."""
        at = np.arange(len(self))[selection]
        return self if len(at) == len(self) else self.take(at)

    def take(self, rows: Array) -> EventLines:
        return EventLines(self.order[rows], self.cascades[rows], self.json.take(rows))

    @staticmethod
    def merged(parts: list[EventLines]) -> EventLines:
        """Merges parts that are each in order."""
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
    """Reads a source once, and then gives its events in time order as often as asked.

    Repeats are left out, and an event that is dated before its root gets its root's time. Parents stay as they are,
    because whether a parent is missing, or closes a cycle, depends on the window.
    """

    def __init__(self, source: Source, with_names: bool = False, is_linked: bool = True) -> None:
        """Without `is_linked` no repair is reported, because unlinked events only seem to lack their roots."""
        self.size = 0
        self.names: dict[int, str] = {}
        """The id of each cascade by its key. It is filled only with `with_names`."""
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
        """Repairs and sorts one shard. The run is spilled unless the shard is the whole source."""
        rows, lines = shard.batch.rows, shard.lines
        repairs = find_repairs(rows, lines)
        self._repairs += repairs.counts()
        self._rootless += int(repairs.is_rootless.sum())

        keys = 2 * repairs.times + (rows["kind"] != POST)  # a root comes before the others of its time
        kept = np.flatnonzero(~repairs.is_repeat)
        # Events with the same time are ordered by their cascade's key. In a sanitized source, the order of the input
        # could reveal a cascade's date.
        order = kept[np.lexsort((rows["cascade"][kept], keys[kept]))]
        self.size += len(order)
        chunks = partial(_chunks, EventLines(keys, rows["cascade"].copy(), lines), order, repairs.is_early)
        if shard.is_whole_source:
            self._runs.append(chunks)
            return
        bucket, spill_file = len(self._runs), self._spill_file
        for chunk in chunks():
            spill_file.put(bucket, _pack(chunk))
        self._runs.append(lambda: map(_unpack, spill_file.chunks(bucket)))

    def sorted(self) -> Iterator[EventLines]:
        """Yields the events in time order, some thousands at a time, by merging the sorted runs."""
        runs = [run() for run in self._runs]
        heads = {run: head for run in runs if (head := next(run, None))}
        while heads:
            # Every event that is still on disk is at or after the earliest end of a run's current chunk, so all up to
            # that bound can go.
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
        """Yields the same batches as `sorted`, decoded."""
        return map(EventLines.events, self.sorted())


def _to_lines(events: list[Event]) -> PackedLines:
    dated = [replace(e, time=as_datetime(e.time)) if isinstance(e.time, _NUMBER) else e for e in events]
    return PackedLines.of(_encode_lines(dated))


def _chunks(lines: EventLines, order: Array, is_early: Array) -> Iterator[EventLines]:
    for start in range(0, len(order), LINES_PER_CHUNK):
        part = order[start : start + LINES_PER_CHUNK]
        yield _redated(lines.take(part), np.flatnonzero(is_early[part]))


def _redated(lines: EventLines, early: Array) -> EventLines:
    """Rewrites the JSON of the `early` rows, so that it has their repaired times."""
    if not len(early):
        return lines
    events, times, places = lines.take(early).events(), lines.times[early].tolist(), np.arange(len(lines))
    redated = _to_lines([replace(event, time=time / SECOND) for event, time in zip(events, times, strict=True)])
    places[early] = len(lines) + np.arange(len(early))
    return EventLines(lines.order, lines.cascades, PackedLines.join([lines.json, redated]).take(places))


def _pack(lines: EventLines) -> bytes:
    arrays = (lines.order, lines.cascades, lines.json.entries, lines.json.ends)
    return msgspec.msgpack.encode([array.data for array in arrays])


def _unpack(chunk: bytes) -> EventLines:
    parts = msgspec.msgpack.decode(chunk, type=list[memoryview])
    order, cascades, *lines = map(np.frombuffer, parts, ("i8", "u8", "u1", "i8"), strict=True)
    return EventLines(order, cascades, PackedLines(*lines))
