"""The engine: events and clock ticks go in, and windows to score come out.

It does no I/O and reads no clock. Training, `score`, replays and the worker all use it.
"""

from collections import Counter
from typing import Any

import numpy as np
from numpy.dtypes import StringDType

from rumorwatch.engine.config import DEFAULT_CONFIG, EngineConfig
from rumorwatch.engine.fired import FiredWindows, StandingAlerts
from rumorwatch.features.batch import POST, TOMBSTONE, Batch, take_rows, with_tombstones
from rumorwatch.features.compiled import Array
from rumorwatch.features.forest import Forest, grown
from rumorwatch.features.insert import APPLIED, COUNTED_AS, DELETED, OUTCOMES, OVERSIZED, REPLACING, TIED
from rumorwatch.features.layout import LIVE, NONE
from rumorwatch.features.ragged import Counts
from rumorwatch.features.snapshot import Trees
from rumorwatch.features.tags import Spec
from rumorwatch.features.threads import Threads
from rumorwatch.windows import END_OF_TIME, FOREVER, START_OF_TIME, Window

NEVER = END_OF_TIME + 1
DROPPED = ("orphaned", "evicted")
"""The outcomes of an event that is dropped: its root did not come in time, or too many others were waiting too."""


class Engine:
    """Holds the cascades of one run in memory. `paging.PagedEngine` extends it for cascades that live on disk."""

    def __init__(self, windows: tuple[Window, ...], spec: Spec, config: EngineConfig = DEFAULT_CONFIG) -> None:
        self.windows = windows
        self.outcomes: Counter[str] = Counter()
        """The number of events with each outcome. An orphan that is dropped was first counted as applied."""
        self.live_cascades = self.live_events = self.orphans = 0
        self.gc_watermark = START_OF_TIME
        self.oldest_root = START_OF_TIME
        """A new root before this time is refused, since its cascade may have ended and been forgotten."""
        self.orphan_wait = config.horizon(windows) if config.orphan_wait is None else config.orphan_wait
        self.alerts = StandingAlerts()
        self._config = config
        self._lengths = np.array([window.length for window in windows])
        self._forest = Forest(spec)
        self._threads = Threads(spec.encoding) if spec.encoding else None
        # These four arrays are indexed by slot. The two times are kept apart because every tick scans them.
        self._status = np.empty(0, self._status_fields())
        self._due = np.empty(0, np.int64)
        self._expires = np.empty(0, np.int64)
        self._names: Array = np.empty(0, StringDType())
        self._rootless = np.empty(0, np.int64)

    def _status_fields(self) -> list[Any]:
        return [
            ("scores", "<u4", (len(self.windows),)),  # how many scores each window has had
            ("closed", "u1"),  # how many windows have closed
            ("in_grace", "?"),  # whether `_expires` is the end of the grace period, and not its start
        ]

    @property
    def next_due(self) -> int:
        """The earliest watermark at which a tick could fire a window, unless more events are added."""
        return int(self._due[: len(self._forest.cascades)].min(initial=NEVER))

    def add(self, batch: Batch) -> Array:
        """Stores the events, and returns each one's outcome as a position in OUTCOMES. Only `tick` fires windows."""
        known, nodes, orphans = len(self._forest.cascades), self._forest.live_nodes, self._count_orphans()
        # A delete is kept only if it matters: every delete erases text, and a root's also stops its alert.
        rows = with_tombstones(batch.rows, of_roots_only=not self._threads)
        last_window, max_size = self.windows[-1].length, self._config.max_cascade_size
        outcomes, slots = self._forest.add(rows, last_window, self.oldest_root, max_size)
        new = self._open(known)
        # Until a root comes, its events wait as orphans.
        first_times = np.maximum(self._forest.cascades["changed_from"][new], self.gc_watermark)
        self._expires[new] = np.minimum(first_times + self.orphan_wait, END_OF_TIME - 1)
        self.live_cascades += len(new)
        self.live_events += self._forest.live_nodes - nodes
        self.orphans += self._count_orphans() - orphans

        counted = COUNTED_AS[outcomes]
        is_applied = counted == APPLIED
        if self._threads:
            self._add_texts(self._threads, rows, batch.texts, outcomes, slots)
        counted[(rows["kind"] == TOMBSTONE) & (counted != OVERSIZED)] = DELETED
        self.outcomes.update(dict(zip(OUTCOMES, np.bincount(counted).tolist(), strict=False)))
        self._apply(take_rows(rows, is_applied), slots[is_applied], batch.names)
        return counted

    def _open(self, known: int) -> Array:
        """Makes room for the forest's cascades from slot `known` on, and returns their slots."""
        cascades = self._forest.cascades
        self._status, self._due, self._expires, self._names = (
            grown(array, len(cascades)) for array in (self._status, self._due, self._expires, self._names)
        )
        self._status[known : len(cascades)].view(np.uint8)[:] = 0
        slots = np.arange(known, len(cascades))
        self._rootless = np.concatenate([self._rootless, slots[cascades["root"][known:] == NONE]])
        return slots

    def _count_orphans(self) -> int:
        """Counts the events in memory that wait for their root."""
        cascades, slots = self._forest.cascades, self._rootless
        self._rootless = slots = slots[(cascades["root"][slots] == NONE) & (cascades["owner"][slots] == LIVE)]
        return int(cascades["stored"][slots].sum())

    def _add_texts(self, threads: Threads, rows: Array, texts: list[str], outcomes: Array, slots: Array) -> None:
        has_text = np.fromiter(map(bool, texts), bool, len(texts)) if texts else False
        at = np.flatnonzero((outcomes == REPLACING) | has_text & ((outcomes == APPLIED) | (outcomes == TIED)))
        at = at[threads.add(rows.take(at), outcomes[at], [texts[row] if texts else "" for row in at.tolist()])]
        # A repeat that the forest ignored may still have brought a better text, which changes its windows.
        np.minimum.at(self._forest.cascades["changed_from"], slots[at], rows["time"][at])
        self._due[slots[at]] = START_OF_TIME

    def _apply(self, rows: Array, slots: Array, names: dict[int, str]) -> None:
        """Follows up on the rows that the forest has stored."""
        if self._threads:
            self._threads.delete(rows)
        self._due[slots] = START_OF_TIME
        is_root = rows["kind"] == POST
        roots = slots[is_root]
        self._names[roots] = list(map(names.__getitem__, rows["cascade"][is_root].tolist()))
        roots = roots[~self._status["in_grace"][roots]]
        self._expires[roots] = self._forest.cascades["root_time"][roots] + self._lengths[-1] + self._config.lateness - 1

    def tick(self, watermark: int, gc_watermark: int | None = None) -> FiredWindows:
        """Moves event time on, and returns the windows that closed or changed.

        Every input has passed `watermark`. State is freed by `gc_watermark`, which may trail it.
        """
        cascades = self._forest.cascades
        slots = self._due_by(watermark)
        if self._threads and not self._config.keep_deleted_text:
            # These posts can go, since every window that ends before their delete has closed by the end of this tick.
            self._threads.erase(cascades["key"][slots], deleted_by=watermark - self._config.lateness)
        rooted = slots[cascades["root"][slots] != NONE]

        is_closed, needs_score = self._window_rule(rooted, watermark)
        cascades["changed_from"][rooted] = END_OF_TIME
        self._status["closed"][rooted] = is_closed.sum(axis=1)
        self._schedule(slots)
        row, window = np.nonzero(needs_score)
        fired = self._materialize(rooted[row], window)

        self.gc_watermark = max(self.gc_watermark, watermark if gc_watermark is None else gc_watermark)
        self._expire(spared=rooted[row])
        return fired

    def _window_rule(self, slots: Array, watermark: int) -> tuple[Array, Array]:
        """Returns which windows are closed, and which need a score, with a row per cascade and a column per window."""
        cascades = self._forest.cascades
        ends = cascades["root_time"][slots, None] + self._lengths
        was_closed = np.arange(len(self.windows)) < self._status["closed"][slots, None]
        is_closed = was_closed | (ends + self._config.lateness <= watermark)
        has_changed = cascades["changed_from"][slots, None] <= ends
        return is_closed, is_closed & (~was_closed | has_changed)

    def _due_by(self, watermark: int) -> Array:
        """The slots that this tick attends to."""
        return np.flatnonzero(self._due[: len(self._forest.cascades)] <= watermark)

    def _schedule(self, slots: Array) -> None:
        """Sets the watermark at which each cascade next has a window to close or a post to erase."""
        cascades, closed = self._forest.cascades, self._status["closed"][slots]
        has_window = (cascades["root"][slots] != NONE) & (closed < len(self.windows))
        ends = np.where(has_window, cascades["root_time"][slots] + self._lengths.take(closed, mode="clip"), NEVER)
        if self._threads and not self._config.keep_deleted_text:
            ends = np.minimum(ends, self._threads.next_erasures(cascades["key"][slots], NEVER))
        self._due[slots] = np.minimum(ends + self._config.lateness, NEVER)

    def _materialize(self, slots: Array, windows: Array) -> FiredWindows:
        """Builds each window's tree and gives it the next revision. Windows below the minimum size are left out."""
        ends = self._forest.cascades["root_time"][slots] + self._lengths[windows]
        counts, sizes, last_times, trees = self._forest.materialize(slots, ends)
        revisions = self._status["scores"][slots, windows]
        as_of = np.where(self._lengths[windows] == FOREVER, last_times, ends)
        # A score that has gone out is always corrected, even if its window has since become too small.
        kept = np.flatnonzero((sizes >= self._config.min_size) | (revisions > 0))
        kept = kept[np.argsort(as_of[kept], kind="stable")]
        self._status["scores"][slots[kept], windows[kept]] += 1
        shapes = (sizes[kept], counts.take(kept), None if trees is None else trees.take(kept))
        return self._as_fired(slots[kept], ends[kept], (windows[kept], revisions[kept], as_of[kept]), shapes)

    def _as_fired(
        self, slots: Array, ends: Array, windows: tuple[Array, Array, Array], shapes: tuple[Array, Counts, Trees | None]
    ) -> FiredWindows:
        keys, root_times = self._forest.cascades["key"][slots], self._forest.cascades["root_time"][slots]
        threads = self._threads.materialize(keys, root_times, ends, shapes[0]) if self._threads else None
        is_deleted = self._forest.roots_deleted_at(slots) <= ends
        return FiredWindows(self._names[slots], *windows, *shapes, threads, root_times, keys, self.alerts, is_deleted)

    def materialize_so_far(self, key: int, now: int) -> FiredWindows | None:
        """One live cascade as of `now`, or as of its last window's end if that is earlier. It uses up no revision."""
        cascades, slots = self._forest.cascades, self._forest.slots_of(np.array([key], np.uint64))
        if slots[0] == NONE or cascades["root"][slots[0]] == NONE:
            return None
        root_times = cascades["root_time"][slots]
        ends = np.clip(now, root_times, root_times + self._lengths[-1])
        counts, sizes, _, trees = self._forest.materialize(slots, ends)
        return self._as_fired(slots, ends, (0 * slots, 0 * slots, ends), (sizes, counts, trees))

    def _expire(self, spared: Array) -> None:
        """Frees expired cascades. Those just scored are spared for a tick, in case a crash loses their scores."""
        cascades = self._forest.cascades
        is_over = self._expires[: len(cascades)] < self.gc_watermark
        slots = np.flatnonzero(is_over)
        self._start_grace(slots[(cascades["root"][slots] != NONE) & ~self._status["in_grace"][slots]])
        is_over[spared] = False
        slots = slots[is_over[slots] & (self._expires[slots] < self.gc_watermark)]
        is_rootless = cascades["root"][slots] == NONE
        self._drop_orphans(slots[is_rootless], "orphaned")
        self._end(slots[~is_rootless & (self._due[slots] == NEVER)])
        if self.orphans > self._config.max_orphans:
            self._drop_orphans(self._surplus_orphans(), "evicted")
        self._reclaim_memory()

    def _start_grace(self, slots: Array) -> None:
        """The grace period counts from now, so a cascade that came late or was jumped over still gets all of it."""
        self._status["in_grace"][slots] = True
        self._expires[slots] = min(self.gc_watermark + self._config.grace, END_OF_TIME - 1)

    def _surplus_orphans(self, expiring_by: int = END_OF_TIME) -> Array:
        """The slots to evict so that at most `max_orphans` events wait, starting with those that have waited longest.

        An orphan is safe until every input has passed its time, since its root may be in a backlog.
        """
        self._count_orphans()
        slots = self._rootless[np.argsort(self._expires[self._rootless], kind="stable")]
        slots = slots[self._expires[slots] <= min(expiring_by, self.gc_watermark + self.orphan_wait - 1)]
        sizes = self._forest.cascades["stored"][slots]
        return np.asarray(slots[sizes.cumsum() - sizes < self.orphans - self._config.max_orphans])

    def _drop_orphans(self, slots: Array, outcome: str) -> None:
        dropped = int(self._forest.cascades["stored"][slots].sum())
        self.outcomes[outcome] += dropped
        self.orphans -= dropped
        self._remove(slots)

    def _end(self, slots: Array) -> None:
        """Removes cascades whose grace period is over, and makes sure that they cannot start again."""
        root_times = self._forest.cascades["root_time"][slots]
        self.oldest_root = int(root_times.max(initial=self.oldest_root - 1)) + 1
        self._remove(slots)

    def _remove(self, slots: Array) -> None:
        self.live_cascades -= len(slots)
        self.live_events -= int(self._forest.cascades["stored"][slots].sum())
        self._free(slots)

    def _free(self, slots: Array) -> None:
        keys = self._forest.cascades["key"][slots]
        for key in keys.tolist() if self.alerts.windows else ():
            self.alerts.windows.pop(key, None)
        if self._threads:
            self._threads.free(keys)
        self._due[slots] = self._expires[slots] = NEVER
        self._forest.free(slots)

    def _reclaim_memory(self) -> None:
        """Moves the live cascades to a fresh forest, in the same order, once the present one is mostly waste."""
        if not (old := self._forest).is_mostly_waste:
            return
        live = np.flatnonzero(old.cascades["owner"] == LIVE)
        self._forest = Forest(old.spec)
        self._forest.add(old.live_rows())
        self._forest.cascades["changed_from"] = old.cascades["changed_from"][live]
        self._status, self._due, self._expires = (one.take(live) for one in (self._status, self._due, self._expires))
        self._names, self._rootless = self._names[live], np.flatnonzero(self._forest.cascades["root"] == NONE)
