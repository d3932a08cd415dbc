"""Deals history out at a chosen speed."""

import time
from collections.abc import Iterable, Iterator
from itertools import starmap
from typing import NamedTuple, TypeVar

import numpy as np

from rumorwatch.engine.watermarks import TICK_S
from rumorwatch.events import Event
from rumorwatch.features.batch import event_times
from rumorwatch.features.compiled import Array
from rumorwatch.sources.history import EventLines
from rumorwatch.sources.source import regrouped
from rumorwatch.windows import END_OF_TIME, SECOND, TIMELESS

EVENTS_AT_A_TIME = 16_384

T = TypeVar("T", list[Event], EventLines)


class Stretch(NamedTuple):
    events: list[Event]
    watermark: int
    """Every event up to this time has now been dealt out."""
    pause_s: float
    """How long to wait before asking for more."""


def stretches(history: Iterable[list[Event]], speed: float | None) -> Iterator[Stretch]:
    """`speed` is seconds of history per second; None is as fast as possible. The last watermark ends time."""
    timed = ((events, event_times(events)) for events in regrouped(history, EVENTS_AT_A_TIME))
    yield from starmap(Stretch, paced(timed, speed))
    yield Stretch([], END_OF_TIME, 0)


def paced(history: Iterable[tuple[T, Array]], speed: float | None) -> Iterator[tuple[T, int, float]]:
    """The parts of each stretch but the last, from events in any form and their times."""
    first, began = None, time.monotonic()
    for events, times in history:
        start = 0
        while start < len(times):
            first = int(times[0]) if first is None else first
            end, reached = len(times), END_OF_TIME
            if speed and times[start] != TIMELESS:
                reached = first + round(min(END_OF_TIME, (time.monotonic() - began) * speed * SECOND))
                end = int(np.searchsorted(times, reached, side="right"))
            # More events may come with the time of the last one.
            watermark = min(reached, int(times[min(end, len(times) - 1)]) - 1)
            yield events[start:end], watermark, TICK_S if end < len(times) else 0
            start = end
