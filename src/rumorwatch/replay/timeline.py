"""Splits time-ordered history into the steps of a replay, paced to a chosen speed."""

import time
from collections.abc import Iterable, Iterator
from itertools import chain, starmap
from typing import NamedTuple

import numpy as np

from rumorwatch.engine.watermarks import TICK_S
from rumorwatch.events import Event
from rumorwatch.features.batch import event_times
from rumorwatch.features.compiled import Array
from rumorwatch.sources.history import EventLines
from rumorwatch.sources.source import regrouped
from rumorwatch.windows import END_OF_TIME, SECOND, TIMELESS

EVENTS_AT_A_TIME = 16_384


class ReplayStep(NamedTuple):
    events: list[Event]
    watermark: int
    """Every event up to this time is in this step or an earlier one."""
    pause_s: float
    """How long to wait before the next step."""


def replay_steps(history: Iterable[list[Event]], speed: float | None, head_start: int = 0) -> Iterator[ReplayStep]:
    """The steps of a replay. The last one has no events, and its watermark closes every window.

    `speed` is in seconds of history per second, and None means as fast as possible.
    The first `head_start` microseconds of history are played as fast as possible at any speed.
    """
    history, until = iter(history), None
    for events in history if head_start else ():
        times = event_times(events)
        until = until or int(times[0]) + head_start
        end = int(times.searchsorted(until))
        yield ReplayStep(events[:end], min(until, int(times[-1]) - 1), 0)
        if end < len(events):
            history = chain([events[end:]], history)
            break
    timed = ((events, event_times(events)) for events in regrouped(history, EVENTS_AT_A_TIME))
    yield from starmap(ReplayStep, paced(timed, speed))
    yield ReplayStep([], END_OF_TIME, 0)


def paced[T: (list[Event], EventLines)](
    history: Iterable[tuple[T, Array]], speed: float | None
) -> Iterator[tuple[T, int, float]]:
    """Yields the events that are due, their watermark and a pause, as in a ReplayStep.

    `history` pairs each batch of events with their times. The final watermark is left to the caller.
    """
    first, began = None, time.monotonic()
    for events, times in history:
        start = 0
        while start < len(times):
            first = int(times[0]) if first is None else first
            end, due_until = len(times), END_OF_TIME
            if speed and times[start] != TIMELESS:
                due_until = first + round(min(END_OF_TIME, (time.monotonic() - began) * speed * SECOND))
                end = int(np.searchsorted(times, due_until, side="right"))
            # The watermark stays just before the batch's last time, since the next batch may start with that time.
            watermark = min(due_until, int(times[min(end, len(times) - 1)]) - 1)
            yield events[start:end], watermark, TICK_S if end < len(times) else 0
            start = end
