"""Deals history out at a chosen speed."""

import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rumorwatch.events import Event
from rumorwatch.features.batch import event_times
from rumorwatch.replay.source import regrouped
from rumorwatch.stream.clock import TICK_S
from rumorwatch.windows import END_OF_TIME, SECOND, TIMELESS

EVENTS_AT_A_TIME = 8192


class Stretch(NamedTuple):
    events: list[Event]
    watermark: int
    """Every event up to this time has now been dealt out."""
    pause_s: float
    """How long to wait before asking for more."""


def stretches(history: Iterable[list[Event]], speed: float | None) -> Iterator[Stretch]:
    """`speed` is seconds of history per second; None is as fast as possible. The last watermark ends time."""
    first, began = None, time.monotonic()
    for events in regrouped(history, EVENTS_AT_A_TIME):
        times, start = event_times(events), 0
        first = int(times[0]) if first is None else first
        while start < len(events):
            end, reached = len(events), END_OF_TIME
            if speed and times[start] != TIMELESS:
                reached = first + round(min(END_OF_TIME, (time.monotonic() - began) * speed * SECOND))
                end = int(np.searchsorted(times, reached, side="right"))
            # More events may come with the time of the last one.
            watermark = min(reached, int(times[min(end, len(events) - 1)]) - 1)
            yield Stretch(events[start:end], watermark, TICK_S if end < len(events) else 0)
            start = end
    yield Stretch([], END_OF_TIME, 0)
