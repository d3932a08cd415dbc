"""The engine: events and clock ticks go in; windows to score and state changes come out.

It does no I/O and reads no clock. Training, `score`, replays and the worker all use it.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.dtypes import StringDType

from rumorwatch.engine.changes import Alerted, Changes, live_state, status_dtype
from rumorwatch.engine.config import DEFAULT_CONFIG, EngineConfig
from rumorwatch.engine.fired import FiredWindows
from rumorwatch.features.batch import POST, TOMBSTONE, Batch, join_rows, pack_rows, take_rows, with_tombstones
from rumorwatch.features.compiled import Array
from rumorwatch.features.forest import Forest, grown
from rumorwatch.features.insert import APPLIED, COUNTED_AS, DELETED, OUTCOMES, OVERSIZED, REPLACING, TIED
from rumorwatch.features.layout import LIVE, NONE
from rumorwatch.features.posts import Post
from rumorwatch.features.ragged import Counts
from rumorwatch.features.snapshot import Trees
from rumorwatch.features.tags import Spec
from rumorwatch.features.threads import PostChanges, Threads
from rumorwatch.windows import END_OF_TIME, FOREVER, START_OF_TIME, Window

NEVER = END_OF_TIME + 1
DROPPED = ("orphaned", "evicted")
"""The outcomes of an event that is dropped: its root did not come in time, or too many others were waiting too."""


class Engine:
    """Holds the cascades of one run. With `durable`, `drain_changes` returns what `restore` needs after a crash."""

    def __init__(
        self, windows: tuple[Window, ...], spec: Spec, config: EngineConfig = DEFAULT_CONFIG, durable: bool = False
    ) -> None:
        self.windows = windows
        self.outcomes: Counter[str] = Counter()
        """The number of events with each outcome. An orphan that is dropped was first counted as applied."""
        self.live_cascades = self.orphans = 0
        self._config, self._durable = config, durable
        self._lengths = np.array([window.length for window in windows])
        self._horizon = config.horizon(windows)
        self._orphan_wait = self._horizon if config.orphan_wait is None else config.orphan_wait
        self._gc_watermark = self._oldest_root = START_OF_TIME
        self._forest = Forest(spec)
        self._threads = Threads(spec.encoding) if spec.encoding else None
        self._alerted = Alerted()
        self._next_serial = 0
        # These four arrays are indexed by slot. The two times are kept apart because every tick scans them.
        self._status = np.empty(0, status_dtype(len(windows)))
        self._due = np.empty(0, np.int64)
        self._expires = np.empty(0, np.int64)
        self._names: Array = np.empty(0, StringDType())
        self._rootless = np.empty(0, np.int64)
        self._first_live = 0
        self._unsaved_rows: list[Array] = []
        self._unsaved_status: list[Array] = []
        self._unsaved_names: dict[int, str] = {}

    @property
    def live_events(self) -> int:
        return self._forest.live_nodes

    @property
    def next_due(self) -> int:
        """The earliest watermark at which a tick could fire a window, unless more events are added."""
        return int(self._due[: len(self._forest.cascades)].min(initial=NEVER))

    def add(self, batch: Batch) -> Array:
        """Stores the events, and returns each one's outcome as a position in OUTCOMES. Only `tick` fires windows."""
        known = len(self._forest.cascades)
        # A delete is kept only if it matters: every delete erases text, and a root's also stops its alert.
        rows = with_tombstones(batch.rows, of_roots_only=not self._threads)
        last_window, max_size = self.windows[-1].length, self._config.max_cascade_size
        outcomes, slots = self._forest.add(rows, last_window, self._oldest_root, max_size)
        self._open(known)
        counted = COUNTED_AS[outcomes]
        is_applied = counted == APPLIED
        if self._threads:
            self._threads.delete(rows[is_applied], self._status["serial"][slots[is_applied]])
            self._add_texts(self._threads, rows, batch.texts, outcomes, slots)
        counted[(rows["kind"] == TOMBSTONE) & (counted != OVERSIZED)] = DELETED
        self.outcomes.update(dict(zip(OUTCOMES, np.bincount(counted).tolist(), strict=False)))
        rows, slots = take_rows(rows, is_applied), slots[is_applied]
        self._due[slots] = START_OF_TIME

        is_root = rows["kind"] == POST
        roots = slots[is_root]
        self._expires[roots] = self._forest.cascades["root_time"][roots] + self._horizon
        self._names[roots] = names = list(map(batch.names.__getitem__, rows["cascade"][is_root].tolist()))
        if self._durable and len(rows):
            rows["cascade"] = self._status["serial"][slots]
            self._unsaved_rows.append(rows)
            self._unsaved_names.update(zip(self._status["serial"][roots].tolist(), names, strict=True))
        return counted

    def _add_texts(self, threads: Threads, rows: Array, texts: list[str], outcomes: Array, slots: Array) -> None:
        has_text = np.fromiter(map(bool, texts), bool, len(texts)) if texts else False
        at = np.flatnonzero((outcomes == REPLACING) | has_text & ((outcomes == APPLIED) | (outcomes == TIED)))
        own = [texts[row] if texts else "" for row in at.tolist()]
        at = at[threads.add(rows[at], self._status["serial"][slots[at]], outcomes[at], own)]
        # A repeat that the forest ignored may still have brought a better text, which changes its windows.
        np.minimum.at(self._forest.cascades["changed_from"], slots[at], rows["time"][at])
        self._due[slots[at]] = START_OF_TIME

    def tick(self, watermark: int, gc_watermark: int | None = None) -> FiredWindows:
        """Moves event time on, and returns the windows that closed or changed.

        Every input has passed `watermark`. State is freed by `gc_watermark`, which may trail it.
        """
        if self._threads and not self._config.keep_deleted_text:
            # These posts can go, since every window that ends before their delete has closed by the end of this tick.
            self._threads.erase(deleted_by=watermark - self._config.lateness)
        cascades = self._forest.cascades
        slots = np.flatnonzero(self._due[: len(cascades)] <= watermark)
        self._due[slots] = NEVER
        slots = slots[cascades["root"][slots] != NONE]

        # The window rule, with a row per cascade and a column per window.
        ends = cascades["root_time"][slots, None] + self._lengths
        was_closed = np.arange(len(self.windows)) < self._status["closed"][slots, None]
        is_closed = was_closed | (ends + self._config.lateness <= watermark)
        has_changed = cascades["changed_from"][slots, None] <= ends
        needs_score = is_closed & (~was_closed | has_changed)

        cascades["changed_from"][slots] = END_OF_TIME
        self._status["closed"][slots] = is_closed.sum(axis=1)
        self._due[slots] = np.where(is_closed, NEVER, ends + self._config.lateness).min(axis=1)
        row, window = np.nonzero(needs_score)
        fired = self._materialize(slots[row], window, ends[row, window])
        scored = needs_score.any(axis=1)
        self._save(slots[scored], scored_from=np.where(needs_score, ends, NEVER).min(axis=1)[scored])

        self._gc_watermark = max(self._gc_watermark, watermark if gc_watermark is None else gc_watermark)
        self._oldest_root = max(self._oldest_root, self._gc_watermark - self._horizon)
        self._expire(spared=slots[scored])
        if not self._durable:
            self.drain_post_changes()
            self._alerted.unsaved.clear()
        return fired

    def _open(self, known: int) -> None:
        """Schedules the cascades from slot `known` on. Until a root comes, its events wait as orphans."""
        new = self._forest.cascades[known:]
        slots = np.arange(known, known + len(new))
        self._status, self._due, self._expires, self._names = (
            grown(array, known + len(new)) for array in (self._status, self._due, self._expires, self._names)
        )
        self._status[known : known + len(new)].view(np.uint8)[:] = 0
        self._status["serial"][slots] = self._next_serial + np.arange(len(new))
        self._status["key"][slots] = new["key"]
        wait_ends = np.maximum(new["changed_from"], self._gc_watermark) + self._orphan_wait
        self._expires[slots] = self._status["wait_ends"][slots] = np.minimum(wait_ends, END_OF_TIME - 1)
        self._rootless = np.concatenate([self._rootless, slots[new["root"] == NONE]])
        self._next_serial += len(new)
        self.live_cascades += len(new)
        self._save(slots)

    def _materialize(self, slots: Array, windows: Array, ends: Array) -> FiredWindows:
        """Builds each window's tree and gives it the next revision. Windows below the minimum size are left out."""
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
        serials, root_times, threads = self._status["serial"][slots], self._forest.cascades["root_time"][slots], None
        if self._threads:
            columns = (serials, self._status["key"][slots], root_times, ends)
            threads = list(map(self._threads.materialize, *(column.tolist() for column in columns)))
        is_deleted = self._forest.roots_deleted_at(slots) <= ends
        return FiredWindows(
            self._names[slots], *windows, *shapes, threads, root_times, serials, self._alerted, is_deleted
        )

    def materialize_so_far(self, key: int, now: int) -> FiredWindows | None:
        """One live cascade as of `now`, or as of its last window's end if that is earlier. It uses up no revision."""
        cascades = self._forest.cascades
        slots = np.flatnonzero((cascades["key"] == key) & (cascades["owner"] == LIVE) & (cascades["root"] != NONE))
        if not len(slots):
            return None
        root_times = cascades["root_time"][slots]
        ends = np.clip(now, root_times, root_times + self._lengths[-1])
        counts, sizes, _, trees = self._forest.materialize(slots, ends)
        return self._as_fired(slots, ends, (0 * slots, 0 * slots, ends), (sizes, counts, trees))

    def _expire(self, spared: Array) -> None:
        """Frees expired cascades. Those just scored are spared for a tick, in case a crash loses their scores."""
        cascades = self._forest.cascades
        is_over = self._expires[: len(cascades)] < self._gc_watermark
        is_over[spared] = False
        slots = np.flatnonzero(is_over)
        slots = slots[(cascades["root"][slots] == NONE) | (self._due[slots] == NEVER)]
        self.outcomes["orphaned"] += int(cascades["stored"][slots[cascades["root"][slots] == NONE]].sum())
        self._free(slots)
        self._free(self._surplus_orphans())
        if self._forest.is_mostly_waste:
            live = np.flatnonzero(cascades["owner"] == LIVE)
            self._load(self._forest.live_rows(), self._status.take(live), self._names[live])

    def _surplus_orphans(self) -> Array:
        """The slots to evict so that at most `max_orphans` events wait, starting with those that have waited longest.

        An orphan is safe until every input has passed its time, since its root may be in a backlog.
        """
        cascades = self._forest.cascades
        slots: Array = self._rootless
        self._rootless = slots = slots[(cascades["root"][slots] == NONE) & (cascades["owner"][slots] == LIVE)]
        self.orphans = int(cascades["stored"][slots].sum())
        if self.orphans <= self._config.max_orphans:
            return np.empty(0, np.int64)
        slots = slots[self._expires[slots] - self._orphan_wait < self._gc_watermark]
        slots = slots[cascades["stored"][slots][::-1].cumsum()[::-1] > self._config.max_orphans]
        evicted = int(cascades["stored"][slots].sum())
        self.outcomes["evicted"] += evicted
        self.orphans -= evicted
        return np.asarray(slots)

    def _free(self, slots: Array) -> None:
        serials = self._status["serial"][slots].tolist()
        self._alerted.serials.difference_update(serials)
        if self._threads:
            self._threads.free(serials)
        self._status["freed"][slots] = True
        self._save(slots)
        self._due[slots] = self._expires[slots] = NEVER
        self._forest.free(slots)
        self.live_cascades -= len(slots)

    def _load(self, rows: Array, status: Array, names: Array) -> None:
        """Starts a fresh forest from stored events, whose cascades first appear in the order of `status`."""
        self._forest = Forest(self._forest.spec)
        self._forest.add(rows)
        cascades = self._forest.cascades
        cascades["changed_from"] = END_OF_TIME
        self._status, self._names, self._first_live = status, names, 0
        self._due = np.full(len(status), START_OF_TIME)
        has_root = cascades["root"] != NONE
        self._expires = np.where(has_root, cascades["root_time"] + self._horizon, status["wait_ends"])
        self._rootless = np.flatnonzero(~has_root)
        self.live_cascades = len(status)

    def _save(self, slots: Array, scored_from: Array | int = END_OF_TIME) -> None:
        """Notes these cascades' status for the next `drain_changes`."""
        if self._durable and len(slots):
            status = self._status.take(slots)
            status["scored_from"] = scored_from
            self._unsaved_status.append(status)

    def drain_changes(self) -> Changes:
        """Returns what changed since the last call. Call it after a tick, and store the result before any score."""
        while self.live_cascades and self._status["freed"][self._first_live]:
            freed = self._status["freed"][self._first_live : len(self._forest.cascades)][:4096]
            self._first_live += int(freed.argmin()) or len(freed)
        first_live = self._status["serial"][self._first_live] if self.live_cascades else self._next_serial
        events, accounts, authors = pack_rows(join_rows(self._unsaved_rows))
        changes = Changes(
            events=events,
            accounts=accounts,
            authors=authors,
            alerted=self._alerted.unsaved,
            status=b"".join(status.tobytes() for status in self._unsaved_status),
            names=self._unsaved_names,
            gc_watermark=self._gc_watermark,
            oldest_root=self._oldest_root,
            first_live_serial=int(first_live),
            next_serial=self._next_serial,
        )
        self._unsaved_rows, self._unsaved_status, self._unsaved_names, self._alerted.unsaved = [], [], {}, []
        return changes

    def drain_post_changes(self) -> PostChanges:
        """Does for posts what `drain_changes` does. They are stored apart, so that a delete can erase one."""
        return self._threads.drain_changes() if self._threads else PostChanges()

    def restore(self, history: list[Changes], posts: Sequence[Post] = ()) -> None:
        """Loads earlier changes. The scores of the last one may not have gone out, so they fire again."""
        status, rows, names = live_state(history, self._status.dtype)
        ids = [names.get(serial, "") for serial in status["serial"].tolist()]
        self._load(rows, status, np.array(ids, StringDType()))
        self._alerted.serials = {serial for changes in history for serial in changes.alerted if serial in names}
        self._forest.cascades["changed_from"] = status["scored_from"]
        if self._threads:
            tombstones = rows[rows["kind"] == TOMBSTONE]
            by_key = np.argsort(status["key"])
            serials = status["serial"][by_key[np.searchsorted(status["key"], tombstones["cascade"], sorter=by_key)]]
            self._threads.restore(posts, tombstones, serials)
            self._threads.free(list({post.serial for post in posts} - set(status["serial"].tolist())))
        last = history[-1]
        self._gc_watermark, self._oldest_root, self._next_serial = last.gc_watermark, last.oldest_root, last.next_serial
