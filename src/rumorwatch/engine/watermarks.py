"""Watermarks: how far in event time an input has come, and what several inputs allow together."""

from collections.abc import Sequence

import msgspec
import numpy as np

from rumorwatch.engine.config import EngineConfig
from rumorwatch.features.compiled import Array
from rumorwatch.windows import START_OF_TIME, UNITS

WATERMARK_QUORUM = 4
"""How many distinct events must be ahead of a watermark to move it."""
MAX_AHEAD = UNITS["d"]
"""An event that is further ahead of the wall clock than this has a wrong time."""
TICK_S = 0.1

_SLOT_BITS, _TIE_BITS = 14, 11


class Watermark(msgspec.Struct, frozen=True, array_like=True):
    """How far one input has come. It is stored and sent as an array, so the order of the fields is fixed."""

    event_watermark: int = START_OF_TIME
    """The event time that the input's own records have reached."""
    idle_watermark: int = START_OF_TIME
    """The wall clock's time while the input is idle, and otherwise the event watermark."""
    is_current: bool = False
    """Whether the input has carried present-day events, and not only history."""

    def updated(self, later: Watermark) -> Watermark:
        """Applies a later report. An input is read again after a crash, but its event watermark must not go back."""
        event_watermark = max(self.event_watermark, later.event_watermark)
        idle_watermark = max(event_watermark, later.idle_watermark)
        return Watermark(event_watermark, idle_watermark, self.is_current or later.is_current)


def combine(inputs: Sequence[Watermark]) -> tuple[int, int]:
    """Returns the watermark by which windows close, and the one by which state is freed.

    A pause in a stream of history closes its windows but frees nothing, or the rest of that history would expire.
    """
    watermark = min(one.idle_watermark for one in inputs)
    if any(one.is_current for one in inputs):
        return watermark, watermark
    return watermark, min(one.event_watermark for one in inputs)


class _SeenEvents:
    """Tells new events from repeats in fixed memory, much as a Bloom filter does.

    An event's rank is its time, with some bits of its key to break ties. Its key also picks two slots, each of which
    keeps the highest rank that it was given. An event is new if it outranks either, so a repeat is never new.
    A new event is missed only if both slots hold later or simultaneous ones, which takes thousands of those.
    """

    def __init__(self) -> None:
        self._ranks = np.full(1 << _SLOT_BITS, np.iinfo(np.int64).min)

    def add(self, keys: Array, times: Array) -> Array:
        """Remembers these events, and returns for each whether it is new."""
        limit = (1 << 63 - _TIE_BITS) - 1  # 142 years on either side of 1970
        ranks = times.clip(-limit, limit) << _TIE_BITS | keys >> 2 * _SLOT_BITS & (1 << _TIE_BITS) - 1
        first, second = keys & len(self._ranks) - 1, keys >> _SLOT_BITS & len(self._ranks) - 1
        is_new: Array = ranks > np.minimum(self._ranks[first], self._ranks[second])
        np.maximum.at(self._ranks, first, ranks)
        np.maximum.at(self._ranks, second, ranks)
        return is_new


class LiveClock:
    """Infers the watermark of one live input from the times of its events.

    The watermark moves only when WATERMARK_QUORUM distinct events are ahead of it, and then to the earliest of them.
    So one event with a wrong time moves nothing, even if it is repeated. The watermark never passes the wall clock.
    An input is idle when it has no backlog and no new event ahead of the watermark has come for a while.
    """

    def __init__(self, horizon: int, now: int, idle_after: int = EngineConfig.quiet_after) -> None:
        self._horizon, self._idle_after = horizon, idle_after
        self._event_watermark = START_OF_TIME
        self._is_current = False
        self._heard_at = now
        self._quorum: dict[int, int] = {}
        self._seen = _SeenEvents()

    def observe(self, rows: Array, now: int) -> None:
        times = rows["time"].copy()
        ahead = np.flatnonzero((times > self._event_watermark) & (times <= now + MAX_AHEAD))
        if not len(ahead):
            return
        # Both are hashes already. The factor keeps an event apart from one with the two swapped.
        times, keys = times[ahead], (rows["cascade"] * np.uint64(2) + rows["id"]).view(np.int64)[ahead]
        self._is_current |= bool(times.max() >= now - self._horizon)
        is_new = self._seen.add(keys, times)
        for key in self._quorum:  # too few events to move the watermark may be sent again with ever later times
            is_new &= keys != key
        if is_new.any():
            self._heard_at = now
        # If the batch is in order, its last events decide the watermark. Otherwise a lower one is still safe.
        last = slice(-8 * WATERMARK_QUORUM, None)
        for key, time in zip(keys[last].tolist(), times[last].tolist(), strict=True):
            if time > self._event_watermark:
                self._quorum[key] = min(time, self._quorum.get(key, now))
            if len(self._quorum) == WATERMARK_QUORUM:
                # More events may come with the very same time.
                self._event_watermark = min(self._quorum.values()) - 1
                self._quorum.clear()

    def watermark(self, drained_at: int = START_OF_TIME) -> Watermark:
        """The input's watermark now. `drained_at` is a wall-clock time at which it had no backlog."""
        is_idle = drained_at - self._heard_at >= self._idle_after
        idle_watermark = max(self._event_watermark, drained_at) if is_idle else self._event_watermark
        return Watermark(self._event_watermark, idle_watermark, self._is_current)
