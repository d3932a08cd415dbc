"""Watermarks: how far in event time an input has come, and what several inputs allow together."""

from collections.abc import Sequence

import msgspec
import numpy as np

from rumorwatch.engine.config import EngineConfig
from rumorwatch.features.compiled import Array
from rumorwatch.windows import START_OF_TIME, UNITS

WITNESSES = 4
MAX_AHEAD = UNITS["d"]
TICK_S = 0.1


class Watermark(msgspec.Struct, frozen=True, array_like=True):
    reached: int = START_OF_TIME
    """The event time that the input's own records vouch for."""
    passed: int = START_OF_TIME
    """The same, or the wall clock's time while the input is quiet."""
    current: bool = False
    """Whether the input has carried present-day events, and not only history."""

    def then(self, later: "Watermark") -> "Watermark":
        """After a crash an input repeats itself, which must not take back what it had reached."""
        reached = max(self.reached, later.reached)
        return Watermark(reached, max(reached, later.passed), self.current or later.current)


def combine(inputs: Sequence[Watermark]) -> tuple[int, int]:
    """The times by which windows close and by which state is freed.

    A pause in a stream of history closes its windows, but frees nothing: that would expire the rest.
    """
    passed = min(watermark.passed for watermark in inputs)
    if any(watermark.current for watermark in inputs):
        return passed, passed
    return passed, min(watermark.reached for watermark in inputs)


class LiveClock:
    """Infers the watermark of one live input from the times of its events.

    It moves only when WITNESSES distinct events are ahead of it, and then to the earliest of them.
    So one wrong clock, even repeated, moves nothing. It never passes the wall clock.
    An input is quiet when it has no backlog and nothing ahead of the watermark has come for a while.
    """

    def __init__(self, horizon: int, now: int, quiet_after: int = EngineConfig.quiet_after) -> None:
        self._horizon, self._quiet_after = horizon, quiet_after
        self._reached = START_OF_TIME
        self._current = False
        self._heard_at = now
        self._witnesses: dict[tuple[int, int], int] = {}

    def observe(self, rows: Array, now: int) -> None:
        times = rows["time"].copy()
        ahead = np.flatnonzero((times > self._reached) & (times <= now + MAX_AHEAD))
        if len(ahead):
            self._heard_at = now
            self._current |= bool(times[ahead].max() >= now - self._horizon)
        # The latest arrivals say all there is to say about a batch in order, and less is always safe.
        for cascade, event, time in rows.take(ahead[-8 * WITNESSES :])[["cascade", "id", "time"]].tolist():
            if time > self._reached:
                self._witnesses[cascade, event] = min(time, self._witnesses.get((cascade, event), now))
            if len(self._witnesses) == WITNESSES:
                # More events may come with the very same time.
                self._reached = min(self._witnesses.values()) - 1
                self._witnesses.clear()

    def watermark(self, drained_at: int = START_OF_TIME) -> Watermark:
        """`drained_at` is a wall-clock time at which the input had no backlog."""
        is_quiet = drained_at - self._heard_at >= self._quiet_after
        return Watermark(self._reached, max(self._reached, drained_at) if is_quiet else self._reached, self._current)
