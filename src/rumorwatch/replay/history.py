"""A source's events, repaired and in time order. They are sorted on disk, so memory does not limit them."""

import logging
from collections import Counter
from collections.abc import Iterator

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

LINES_PER_PIECE = 4096
_NUMBER = (float, int)

_encode_lines = msgspec.json.Encoder().encode_lines
_decoder = msgspec.json.Decoder(Event)


class History:
    """Repeats are left out, and an event that is dated before its root has its root's time.

    Parents stay as they are: whether one is missing, or closes a cycle, depends on the window.
    """

    def __init__(self, source: Source) -> None:
        self.size = 0
        self.known_counts = 0
        self._spool, self._runs = Spool(), 0
        self._repairs: Counter[str] = Counter()
        self._rootless = 0
        for share in shares(source, _to_lines, with_authors=True):
            self.known_counts |= known_counts(share.batch.rows)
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
            piece = (keys[part].tobytes(), list(map(lines.__getitem__, part.tolist())))
            self._spool.put(self._runs, msgspec.msgpack.encode(piece))
        self._runs += 1
        self.size += len(order)

    def lines(self) -> Iterator[list[bytes]]:
        """The events as JSON, some thousands at a time. It merges the sorted runs."""
        runs = [map(_unpack, self._spool.pieces(run)) for run in range(self._runs)]
        heads = {run: head for run in runs if (head := next(run, None))}
        while heads:
            # Nothing that is still on disk comes before the end of any run's head.
            bound = min(keys[-1] for keys, _ in heads.values())
            due_keys, due_lines = [], []
            for run, (keys, lines) in list(heads.items()):
                end = int(keys.searchsorted(bound, side="right"))
                due_keys.append(keys[:end])
                due_lines += lines[:end]
                if head := (keys[end:], lines[end:]) if end < len(lines) else next(run, None):
                    heads[run] = head
                else:
                    del heads[run]
            yield list(map(due_lines.__getitem__, np.argsort(np.concatenate(due_keys), kind="stable").tolist()))

    def read(self) -> Iterator[list[Event]]:
        return (list(map(_decoder.decode, lines)) for lines in self.lines())


def _to_lines(events: list[Event]) -> list[bytes]:
    dated = [replace(e, time=as_datetime(e.time)) if isinstance(e.time, _NUMBER) else e for e in events]
    return _encode_lines(dated).split(b"\n")[:-1]


def _unpack(piece: bytes) -> tuple[Array, list[bytes]]:
    keys, lines = msgspec.msgpack.decode(piece)
    return np.frombuffer(keys, np.int64), lines
