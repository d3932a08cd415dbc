"""A source's events, repaired and in time order. They are sorted on disk, so memory does not limit them."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import numpy as np
from msgspec.structs import replace

from rumorwatch.events import Event, as_datetime
from rumorwatch.features.batch import POST
from rumorwatch.features.compiled import Array
from rumorwatch.features.tags import known_counts
from rumorwatch.replay.repairs import find_repairs
from rumorwatch.replay.shares import Share, shares
from rumorwatch.replay.source import Source
from rumorwatch.replay.spool import Spool
from rumorwatch.windows import SECOND

log = logging.getLogger("rumorwatch")

LINES_PER_PIECE = 8192
_NUMBER = (float, int)

_encode_lines = msgspec.json.Encoder().encode_lines
_decoder = msgspec.json.Decoder(Event)


@dataclass(frozen=True)
class Lines:
    """Events as JSON, with all that is needed to send them on unread."""

    order: Array
    cascades: Array
    json: Array

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, selection: Array | slice) -> "Lines":
        return Lines(self.order[selection], self.cascades[selection], self.json[selection])

    @property
    def times(self) -> Array:
        return self.order // 2

    def events(self) -> list[Event]:
        return list(map(_decoder.decode, self.json.tolist()))


class History:
    """Repeats are left out, and an event that is dated before its root has its root's time.

    Parents stay as they are: whether one is missing, or closes a cycle, depends on the window.
    """

    def __init__(self, source: Source, with_names: bool = False) -> None:
        self.size = 0
        self.names: dict[int, str] = {}
        """The id of each cascade by its key, if asked for."""
        self.known_counts = 0
        self._spool, self._runs = Spool(), 0
        self._repairs: Counter[str] = Counter()
        self._rootless = 0
        for share in shares(source, _to_lines, with_authors=True):
            self.known_counts |= known_counts(share.batch.rows)
            self.names |= share.batch.names if with_names else {}
            self._add_run(share)
        if repairs := +self._repairs:
            log.info("%s: repairs: %s", source.name, ", ".join(f"{n} {rule}" for rule, n in repairs.items()))
        if self._rootless:
            log.warning("events that cannot be scored because their cascade has no root: %d", self._rootless)

    def _add_run(self, share: Share) -> None:
        rows, lines = share.batch.rows, share.lines
        repairs = find_repairs(rows, lines)
        self._repairs += repairs.counts()
        self._rootless += int(repairs.is_rootless.sum())
        for row in np.flatnonzero(repairs.is_early).tolist():
            (lines[row],) = _to_lines([replace(_decoder.decode(lines[row]), time=int(repairs.times[row]) / SECOND)])

        keys = 2 * repairs.times + (rows["kind"] != POST)  # a root comes before the others of its time
        kept = np.flatnonzero(~repairs.is_repeat)
        # Cascades of one time come in order of their keys: the order of the input could tell a sanitized one's date.
        order = kept[np.lexsort((rows["cascade"][kept], keys[kept]))]
        for start in range(0, len(order), LINES_PER_PIECE):
            part = order[start : start + LINES_PER_PIECE]
            piece = (keys[part].tobytes(), rows["cascade"][part].tobytes(), list(map(lines.__getitem__, part.tolist())))
            self._spool.put(self._runs, msgspec.msgpack.encode(piece))
        self._runs += 1
        self.size += len(order)

    def sorted(self) -> Iterator[Lines]:
        """The events, some thousands at a time. It merges the sorted runs."""
        runs = [map(_unpack, self._spool.pieces(run)) for run in range(self._runs)]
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
            joined = Lines(
                *map(np.concatenate, zip(*((one.order, one.cascades, one.json) for one in due), strict=True))
            )
            yield joined[np.argsort(joined.order, kind="stable")]

    def lines(self) -> Iterator[list[bytes]]:
        return (some.json.tolist() for some in self.sorted())

    def read(self) -> Iterator[list[Event]]:
        return map(Lines.events, self.sorted())


def _to_lines(events: list[Event]) -> list[bytes]:
    dated = [replace(e, time=as_datetime(e.time)) if isinstance(e.time, _NUMBER) else e for e in events]
    return _encode_lines(dated).split(b"\n")[:-1]


def _unpack(piece: bytes) -> Lines:
    order, cascades, lines = msgspec.msgpack.decode(piece)
    return Lines(np.frombuffer(order, np.int64), np.frombuffer(cascades, np.uint64), np.array(lines, object))
