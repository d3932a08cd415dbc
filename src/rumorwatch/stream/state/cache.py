"""Moves one run's cascades between its engine and the table, and remembers the ones that have ended."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import repeat

import numpy as np

from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.paging import PagedEngine
from rumorwatch.engine.stored import EXPIRY, ORPHANS, TIMER, WINDOWS, pack_events
from rumorwatch.features.batch import DELETE, POST, Batch
from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import positions
from rumorwatch.features.insert import AFTER_WINDOWS, APPLIED, DELETED, EXPIRED
from rumorwatch.stream.state import keys
from rumorwatch.stream.state.entries import Entries, Entry
from rumorwatch.stream.state.inbox import can_wait
from rumorwatch.stream.state.table import Table
from rumorwatch.stream.state.timers import Timers
from rumorwatch.stream.wire import LIVE
from rumorwatch.windows import START_OF_TIME, UNITS

REMEMBER_ENDED = 21 * UNITS["d"]
LARGE_BYTES = 2**16
BUDGETS = (48 * 2**20, 192 * 2**20)
"""The memory for a worker's small cascades and for its large ones, which is exceeded only while they are in use.

Large ones are costly to load, so a flood of small ones must not push them out. A larger cache of small ones is slower.
"""
MARKS = ORPHANS + 1
"""The queue of timers at which the marks of ended cascades are removed."""


class Cache:
    """Keeps in the engine the cascades that events and timers call for. A tick wakes at most `max_work` chunks."""

    def __init__(
        self, engine: PagedEngine, table: Table, run: str, next_page: int, config: EngineConfig, max_work: int
    ) -> None:
        self.engine, self.entries = engine, Entries(table, run)
        self.is_behind = False
        """Whether timers that were due had to wait for the next tick."""
        self._config, self._max_work = config, max_work
        # A replay comes in order, so all that it needs to remember is the time of the last root that ended.
        self._marks_ended = run == LIVE
        self._timers = [Timers(table, keys.timer_prefix(run, queue), next_page) for queue in range(MARKS + 1)]
        self._refused: dict[int, int] = {}
        self._postponed: list[tuple[int, Array]] = []

    @property
    def next_page(self) -> int:
        return max(timers.next_page for timers in self._timers)

    def load(self, cascades: Array) -> None:
        """Brings the live ones among these cascades into memory."""
        self._load(self.entries.find(self.engine.absent(cascades).tolist())[0])

    def _load(self, entries: dict[int, Entry]) -> None:
        self.engine.load(self.entries.load(entries))
        if with_inbox := {cascade: entry for cascade, entry in entries.items() if entry.waiting}:
            waiting = self.entries.read_inboxes(with_inbox)
            self.engine.live_events -= len(waiting.rows)
            self.engine.add(waiting)
            self.engine.mark_changed(np.fromiter(with_inbox, np.uint64, len(with_inbox)))

    def add(self, batch: Batch) -> Array:
        """Adds events to their cascades, in memory or in the table, and returns their outcomes."""
        rows, engine = batch.rows, self.engine
        live, ended = self.entries.find(engine.absent(rows["cascade"]).tolist())
        may_wait, is_after = can_wait(rows, live, engine.windows, self._config.max_cascade_size)
        self._add_to_inboxes(batch.take(may_wait & ~is_after), live)
        stay = set(rows["cascade"][may_wait].tolist())
        self._load({cascade: entry for cascade, entry in live.items() if cascade not in stay})
        ended |= self._refuse_old_roots(rows, known=live.keys() | ended.keys())
        if not (ended or stay):
            return engine.add(batch)

        outcomes, is_for_engine = np.where(is_after, AFTER_WINDOWS, APPLIED), ~may_wait
        if ended:
            places = positions(np.array(cascades := sorted(ended), np.uint64), rows["cascade"])
            last_ends = np.array([ended[cascade] for cascade in cascades]) + engine.windows[-1].length
            is_after = (rows["time"] > last_ends[places]) & (rows["kind"] != POST)
            too_late = np.where(rows["kind"] == DELETE, DELETED, np.where(is_after, AFTER_WINDOWS, EXPIRED))
            outcomes, is_for_engine = np.where(places < 0, outcomes, too_late), is_for_engine & (places < 0)
        outcomes[is_for_engine] = engine.add(batch.take(is_for_engine))
        return outcomes

    def _add_to_inboxes(self, batch: Batch, entries: dict[int, Entry]) -> None:
        texts = defaultdict(list)
        for cascade, text in zip(batch.rows["cascade"].tolist(), batch.texts or repeat(""), strict=False):
            texts[cascade].append(text)
        for cascade, events in pack_events(batch.rows).items():
            self.entries.add_to_inbox(cascade, entries[cascade], events, texts[cascade])
        self.engine.live_events += len(batch.rows)

    def _refuse_old_roots(self, rows: Array, known: set[int]) -> dict[int, int]:
        """Marks as ended each new root that may have been forgotten, so that its replies are refused with it."""
        roots = rows[(rows["kind"] == POST) & (rows["time"] < self.engine.oldest_root)]
        if not (self._marks_ended and len(roots)):
            return {}
        new = set(self.engine.absent(roots["cascade"]).tolist()) - known
        refused = {cascade: time for cascade, time in roots[["cascade", "time"]].tolist() if cascade in new}
        for cascade, time in refused.items():
            self.entries.remove(cascade, time)
        self._refused |= refused
        return refused

    def wake(self, watermark: int, gc_watermark: int) -> None:
        """Loads the cascades whose timers are due, as many as one tick can attend to."""
        engine = self.engine
        limit = 0 if engine.is_behind else self._max_work
        due = {WINDOWS: watermark, EXPIRY: gc_watermark, ORPHANS: gc_watermark}
        for queue, until in due.items():
            self._wake(queue, until, limit)
        engine.evictable_by = START_OF_TIME
        if (surplus := engine.orphans - self._config.max_orphans) > 0:
            woken = self._wake(ORPHANS, gc_watermark + engine.orphan_wait, min(surplus, self._max_work))
            engine.evictable_by = int(woken["time"].max(initial=START_OF_TIME)) - 1
        self._forget(self._timers[MARKS].pop(gc_watermark, self._max_work)["cascade"])
        has_due = (self._timers[queue].has_due(until) for queue, until in (due | {MARKS: gc_watermark}).items())
        self.is_behind = bool(self._postponed) or any(has_due)

    def _wake(self, queue: int, until: int, limit: int) -> Array:
        """Returns the timers that it has used up."""
        timers = self._timers[queue].pop(until, limit)
        if not len(timers):
            return timers
        live, _ = self.entries.find(self.engine.absent(timers["cascade"]).tolist())
        chunks = np.array([entry.chunks for entry in live.values()], int)
        if (is_over := chunks.cumsum() - chunks > self._max_work).any():
            left = np.fromiter(live, np.uint64, len(live))[is_over]
            is_left = np.isin(timers["cascade"], left)
            self._postponed.append((queue, timers[is_left]))
            timers, live = timers[~is_left], dict(list(live.items())[: -len(left)])
        self._load(live)
        self.engine.wake(timers["cascade"], queue, until)
        return timers

    def _forget(self, cascades: Array) -> None:
        for cascade, root_time in self.entries.find(cascades.tolist())[1].items():
            self._refuse_roots_until(root_time)
            self.entries.remove(cascade)

    def _refuse_roots_until(self, root_time: int) -> None:
        self.engine.oldest_root = max(self.engine.oldest_root, root_time + 1)

    def save(self, now: int) -> None:
        """Writes what the engine has changed to the table."""
        changes = self.engine.drain_changes(now)
        for change in changes.updated:
            self.entries.save(change)
        for cascade in changes.dropped:
            self.entries.remove(cascade)
        for cascade, root_time in changes.ended.items():
            self.entries.remove(cascade, root_time if self._marks_ended else None)
            if not self._marks_ended:
                self._refuse_roots_until(root_time)
        new_timers = [*changes.timers.items(), *self._postponed]
        if self._marks_ended and (marked := [*changes.ended, *self._refused]):
            forget_at = self.engine.gc_watermark + REMEMBER_ENDED
            new_timers.append((MARKS, np.array([(forget_at, cascade) for cascade in marked], TIMER)))
        for queue, timers in new_timers:
            self._timers[queue].add(timers)
        self._refused, self._postponed = {}, []

    def unload(self, is_chosen: Array) -> None:
        self.entries.unload(self.engine.unload(is_chosen))


def shrink_caches(caches: Sequence[Cache], now: int, budgets: tuple[int, int] = BUDGETS) -> int:
    """Unloads the cascades that were used least recently, where memory is over a budget. Call it right after `save`.

    It frees a good part at once, because an engine reclaims memory only by copying what is left. Returns the bytes
    that are still in use.
    """
    if not (usage := [cache.engine.usage() for cache in caches]):
        return 0
    kept_until, sizes = (np.concatenate(column) for column in zip(*usage, strict=True))
    is_chosen = np.zeros(len(sizes), bool)
    for is_own, budget in zip((sizes < LARGE_BYTES, sizes >= LARGE_BYTES), budgets, strict=True):
        if (used := int(sizes.sum(where=is_own))) > budget:
            order = np.flatnonzero(is_own)[np.argsort(kept_until[is_own])]
            oldest = order[: np.searchsorted(sizes[order].cumsum(), used - budget // 2) + 1]
            is_chosen[oldest[kept_until[oldest] < now]] = True
    if is_chosen.any():
        for cache, own in zip(caches, np.split(is_chosen, np.cumsum([len(one) for one, _ in usage])[:-1]), strict=True):
            cache.unload(own)
    return int(sizes.sum(where=~is_chosen))
