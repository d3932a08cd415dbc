"""A queue of timers in the table. Each says that a cascade must be loaded once event time has reached some point.

Timers are stored in *pages*, which are written once and deleted when all their timers have fired. After a crash,
a timer may therefore fire twice, which does no harm.
"""

import heapq
from itertools import pairwise

import numpy as np

from rumorwatch.engine.engine import NEVER
from rumorwatch.engine.stored import TIMER
from rumorwatch.features.compiled import Array
from rumorwatch.stream.state.table import Table
from rumorwatch.windows import START_OF_TIME, UNITS

# A page is in memory from its first timer to its last, so it is short in both length and time.
PAGE_TIMERS, PAGE_SPAN = 4096, UNITS["m"]
_PAGES_AT_A_TIME = 64
_SIGN = 2**63


class Timers:
    """The timers under one key prefix. Pages are numbered from `next_page` on, so that no key is used twice."""

    def __init__(self, table: Table, prefix: bytes, next_page: int) -> None:
        self.next_page = next_page
        self._table, self._prefix = table, prefix
        # Every page before the cursor is deleted or open. The heap has each open page's next time, key and timers.
        self._cursor, self._open = prefix, list[tuple[int, bytes, Array]]()
        self._unread_from = START_OF_TIME

    def add(self, timers: Array) -> None:
        timers = timers.take(np.argsort(timers["time"], kind="stable"))
        spans = timers["time"] // PAGE_SPAN
        starts = {*(np.flatnonzero(spans[1:] != spans[:-1]) + 1).tolist(), *range(0, len(timers), PAGE_TIMERS)}
        for start, end in pairwise([*sorted(starts), len(timers)]):
            time = int(timers["time"][start])
            key = self._prefix + (time + _SIGN).to_bytes(8) + self.next_page.to_bytes(6)
            self._table.writes[key] = timers[start:end].tobytes()
            self.next_page += 1
            if key < self._cursor:
                heapq.heappush(self._open, (time, key, timers[start:end].copy()))
            else:
                self._unread_from = min(self._unread_from, time)

    def has_due(self, until: int) -> bool:
        """Whether `pop` might find a timer."""
        return self._unread_from <= until or bool(self._open and self._open[0][0] <= until)

    def pop(self, until: int, limit: int) -> Array:
        """Removes and returns up to `limit` timers that are due by `until`, roughly the earliest first.

        The pages that were added must be in the store by now.
        """
        due = []
        while limit > 0 and self.has_due(until):
            if not self._open or self._open[0][0] > self._unread_from:
                self._read_pages(until)
                continue
            _, key, page = heapq.heappop(self._open)
            count = min(limit, int(page["time"].searchsorted(until, "right")))
            due.append(page[:count].tobytes())
            limit -= count
            if count < len(page):
                heapq.heappush(self._open, (int(page["time"][count]), key, page[count:]))
            else:
                self._table.writes[key] = None
        return np.frombuffer(b"".join(due), TIMER)

    def _read_pages(self, until: int) -> None:
        """Opens some of the next pages that are due, and notes when the one after them is."""
        self._unread_from = NEVER
        for number, (key, value) in enumerate(self._table.scan(self._prefix, _PAGES_AT_A_TIME + 1, self._cursor)):
            page = np.frombuffer(value, TIMER)
            if (time := int(page["time"][0])) > until or number == _PAGES_AT_A_TIME:
                self._unread_from = time
                break
            heapq.heappush(self._open, (time, key, page))
            self._cursor = key + b"\0"
