"""The engine as a cache. Its host stores every change, loads the cascades that are needed, and unloads idle ones.

A stored cascade always has a timer, which tells the host when to load it although no event has come.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.engine import NEVER, Engine
from rumorwatch.engine.fired import FiredWindows
from rumorwatch.engine.stored import (
    EXPIRY,
    NO_ALERT,
    ORPHANS,
    TIMER,
    WINDOWS,
    StoredCascade,
    pack_events,
    stored_status,
    unpack_events,
)
from rumorwatch.features.batch import TOMBSTONE, join_rows
from rumorwatch.features.compiled import Array
from rumorwatch.features.layout import LIVE, NONE
from rumorwatch.features.posts import MAX_POSTS
from rumorwatch.features.tags import Spec
from rumorwatch.features.threads import Threads
from rumorwatch.windows import END_OF_TIME, START_OF_TIME, Window

# Roughly the bytes of memory that a cascade, an event and a post take, with their part of the host's bookkeeping.
CASCADE_BYTES, EVENT_BYTES, POST_BYTES = 1200, 130, 450
# Loading costs time for each event, so a cascade stays in memory this many microseconds longer for each.
_KEPT_PER_EVENT = 100
_EVENTS_PER_POST_OF_WORK = 64
# The time of a loaded cascade's timer is only assumed, since it may have been set under other settings.
_UNSET, _ASSUMED, _SET = range(3)
_KEPT_AS_IS = ("last_delete", "in_grace", "closed", "scores")


@dataclass
class Changes:
    """What the host must store after a tick, all at once and before any of the tick's scores."""

    updated: list[StoredCascade]
    dropped: list[int]
    """The keys of the cascades whose root never came."""
    ended: dict[int, int]
    """The root's time, by key, of each cascade whose grace period is over."""
    timers: dict[int, Array]
    """The new timers of each queue."""


class PagedEngine(Engine):
    """An engine that holds only some of its cascades. It keeps all text, so that any model can take them over.

    Before `add`, the host loads the cascades that are `absent`. Before `tick`, it wakes those whose timers are due.
    A tick scores about `max_work` posts or cascades, and leaves the rest for the next.
    """

    _threads: Threads

    def __init__(self, windows: tuple[Window, ...], spec: Spec, config: EngineConfig, max_work: int) -> None:
        super().__init__(windows, spec, config)
        self.is_behind = False
        """Whether the last tick left windows that are due."""
        self.evictable_by = START_OF_TIME
        """Every orphan that expires by this time is in memory, so none that has waited longer is passed over."""
        self._max_work = max_work
        self._threads = Threads(spec.encoding, tracks_changes=True)
        self._stored_status = stored_status(len(windows))
        self._new_rows: list[Array] = []
        self._new_wl: dict[int, bytes] = {}
        self._dropped: list[int] = []
        self._ended: dict[int, int] = {}

    def _status_fields(self) -> list[Any]:
        return [
            *super()._status_fields(),
            ("is_changed", "?"),  # whether it differs from what is stored
            ("is_used", "?"),  # whether it was loaded, woken or changed since the last drain
            ("last_delete", "<i8"),
            ("timer_state", "u1"),
            ("timer_queue", "u1"),
            ("timer", "<i8"),
            ("kept_until", "<i8"),  # the wall-clock time before which it is not unloaded
            ("bytes", "<i8"),  # the memory that it takes
        ]

    def absent(self, keys: Array) -> Array:
        """Returns the distinct keys, sorted, whose cascades are not in memory."""
        return np.unique(keys[self._forest.slots_of(keys) == NONE])

    def load(self, stored: list[StoredCascade]) -> None:
        """Takes whole cascades that are absent."""
        if not stored:
            return
        known, keys = len(self._forest.cascades), np.array([one.key for one in stored], np.uint64)
        rows = unpack_events(keys, [one.events for one in stored])
        status = np.frombuffer(b"".join([one.status for one in stored]), self._stored_status)
        self._forest.add(rows)
        slots = self._open(known)
        self._forest.cascades["changed_from"][slots] = status["changed_from"]
        self._forest.resume_wl(slots, [one.wl for one in stored])
        self._names[slots], self._expires[slots] = [one.name for one in stored], status["expires"]
        for field in _KEPT_AS_IS:
            self._status[field][slots] = status[field]
        has_alert = status["alert"] != NO_ALERT
        self.alerts.windows.update(zip(keys[has_alert].tolist(), status["alert"][has_alert].tolist(), strict=True))
        for one in stored:
            if one.posts:
                self._threads.load(one.key, one.posts)
        self._threads.delete(rows)
        self._schedule(slots)
        is_unchecked = (status["changed_from"] != END_OF_TIME) & (self._forest.cascades["root"][slots] != NONE)
        self._due[slots[is_unchecked]] = START_OF_TIME
        self._status["timer_queue"][slots], self._status["timer"][slots] = self._next_timers(slots)
        self._status["timer_state"][slots], self._status["is_used"][slots] = _ASSUMED, True

    def wake(self, keys: Array, queue: int, until: int) -> None:
        """Notes that these cascades' timers in this queue are used up, as far as the time `until`."""
        status, slots = self._status, self._forest.slots_of(keys)
        slots = slots[slots != NONE]
        is_latest = (status["timer_queue"][slots] == queue) & (status["timer"][slots] <= until)
        status["timer_state"][slots[is_latest | (status["timer_state"][slots] == _ASSUMED)]] = _UNSET
        status["is_used"][slots] = True

    def mark_changed(self, keys: Array, changed_from: Array | int = END_OF_TIME) -> None:
        """Has these loaded cascades saved, and their closed windows scored again from the given event times on."""
        slots = self._forest.slots_of(keys)
        np.minimum.at(self._forest.cascades["changed_from"], slots, changed_from)
        self._due[slots], self._status["is_changed"][slots] = START_OF_TIME, True

    def _open(self, known: int) -> Array:
        slots = super()._open(known)
        self._status["last_delete"][slots] = START_OF_TIME
        return slots

    def _apply(self, rows: Array, slots: Array, names: dict[int, str]) -> None:
        super()._apply(rows, slots, names)
        self._new_rows.append(rows)
        is_delete = rows["kind"] == TOMBSTONE
        np.maximum.at(self._status["last_delete"], slots[is_delete], rows["time"][is_delete])
        self._status["is_changed"][slots] = True

    def _due_by(self, watermark: int) -> Array:
        cascades, slots = self._forest.cascades, super()._due_by(watermark)
        rooted = slots[cascades["root"][slots] != NONE]
        scored = rooted[self._window_rule(rooted, watermark)[1].any(axis=1)]
        work = 1 + cascades["stored"][scored] // _EVENTS_PER_POST_OF_WORK
        if self._forest.spec.encoding:
            some = slice(self._max_work)
            work[some] += self._threads.sizes(cascades["key"][scored[some]]).clip(1, MAX_POSTS) - 1
        left = scored[work.cumsum() - work >= self._max_work]
        self.is_behind = len(left) > 0
        return np.setdiff1d(slots, left, assume_unique=True) if self.is_behind else slots

    def _materialize(self, slots: Array, windows: Array) -> FiredWindows:
        fired, slots = super()._materialize(slots, windows), np.unique(slots)
        self._new_wl.update(zip(self._keys(slots), self._forest.wl_states(slots), strict=True))
        self._status["is_changed"][slots] = True
        return fired

    def _start_grace(self, slots: Array) -> None:
        super()._start_grace(slots)
        self._status["is_changed"][slots] = True

    def _surplus_orphans(self, expiring_by: int = END_OF_TIME) -> Array:
        return super()._surplus_orphans(min(expiring_by, self.evictable_by))

    def _drop_orphans(self, slots: Array, outcome: str) -> None:
        self._dropped += self._keys(slots)
        super()._drop_orphans(slots, outcome)

    def _end(self, slots: Array) -> None:
        """It is the host that keeps these cascades from starting again."""
        self._ended.update(zip(self._keys(slots), self._forest.cascades["root_time"][slots].tolist(), strict=True))
        self._remove(slots)

    def _free(self, slots: Array) -> None:
        super()._free(slots)
        for field in ("is_changed", "is_used", "bytes"):
            self._status[field][slots] = 0

    def drain_changes(self, now: int) -> Changes:
        """Returns what changed since the last call. Call it after each tick, once that tick's alerts are raised."""
        status, posts = self._status[: len(self._forest.cascades)], self._threads.drain_changes()
        status["is_changed"][self._forest.slots_of(np.fromiter(posts, np.uint64, len(posts)))] = True
        changed, used = np.flatnonzero(status["is_changed"]), np.flatnonzero(status["is_changed"] | status["is_used"])
        keys, events, wl = self._keys(changed), pack_events(join_rows(self._new_rows)), self._new_wl
        updated = [
            StoredCascade(
                key,
                name,
                own,
                events.get(key, b""),
                list(posts[key].values()) if key in posts else [],
                wl.get(key, b""),
            )
            for key, name, own in zip(keys, self._names[changed].tolist(), self._pack_status(changed), strict=True)
        ]
        changes = Changes(updated, self._dropped, self._ended, self._set_timers(used))

        sizes = self._forest.cascades["stored"][used].astype(np.int64)
        post_counts = self._threads.sizes(self._forest.cascades["key"][used])
        status["bytes"][used] = CASCADE_BYTES + EVENT_BYTES * sizes + POST_BYTES * post_counts
        status["kept_until"][used] = now + _KEPT_PER_EVENT * sizes
        status["is_changed"][used] = status["is_used"][used] = False
        self._new_rows, self._new_wl, self._dropped, self._ended = [], {}, [], {}
        return changes

    def _pack_status(self, slots: Array) -> list[bytes]:
        status = np.empty(len(slots), self._stored_status)
        status["expires"], status["changed_from"] = self._expires[slots], self._forest.cascades["changed_from"][slots]
        status["root_time"], status["size"] = (self._forest.cascades[field][slots] for field in ("root_time", "stored"))
        for field in _KEPT_AS_IS:
            status[field] = self._status[field][slots]
        alerts = self.alerts.windows
        status["alert"] = [alerts.get(key, NO_ALERT) for key in self._keys(slots)] if alerts else NO_ALERT
        return status.view(f"V{status.itemsize}").tolist()  # type: ignore[no-any-return]

    def _next_timers(self, slots: Array) -> tuple[Array, Array]:
        """The queue and the time of the one timer that each cascade needs."""
        is_due, is_rootless = self._due[slots] != NEVER, self._forest.cascades["root"][slots] == NONE
        queues = np.where(is_due, WINDOWS, np.where(is_rootless, ORPHANS, EXPIRY))
        return queues, np.where(is_due, self._due[slots], self._expires[slots] + 1)

    def _set_timers(self, slots: Array) -> dict[int, Array]:
        """Returns a timer for each cascade that lacks the one it needs. A timer that is outdated does no harm."""
        status, (queues, times) = self._status, self._next_timers(slots)
        is_set = (status["timer_state"][slots] != _UNSET) & (status["timer_queue"][slots] == queues)
        is_new = ~(is_set & (status["timer"][slots] == times))
        slots, queues, timers = slots[is_new], queues[is_new], np.empty(is_new.sum(), TIMER)
        timers["time"], timers["cascade"] = times[is_new], self._forest.cascades["key"][slots]
        status["timer_state"][slots], status["timer_queue"][slots], status["timer"][slots] = _SET, queues, times[is_new]
        return {queue: timers[queues == queue] for queue in np.unique(queues).tolist()}

    def usage(self) -> tuple[Array, Array]:
        """Until when each cascade in memory is kept, and how many bytes it takes."""
        status = self._status[: len(self._forest.cascades)]
        return status["kept_until"], status["bytes"]

    def unload(self, is_chosen: Array) -> list[int]:
        """Frees the cascades that a mask over `usage` chooses, and returns their keys. Call it after a drain."""
        is_saved = ~self._status["is_changed"][: len(is_chosen)]
        slots = np.flatnonzero(is_chosen & is_saved & (self._forest.cascades["owner"] == LIVE))
        keys = self._keys(slots)
        self._free(slots)
        self._reclaim_memory()
        return keys

    def _keys(self, slots: Array) -> list[int]:
        return self._forest.cascades["key"][slots].tolist()  # type: ignore[no-any-return]
