"""Puts history in time order and deals it out at a chosen speed."""

import logging
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rumorwatch.events import Event
from rumorwatch.features.batch import DELETE, POST, to_batch
from rumorwatch.features.compiled import Array
from rumorwatch.stream.clock import TICK_S
from rumorwatch.windows import END_OF_TIME, SECOND

log = logging.getLogger("rumorwatch")

EVENTS_AT_A_TIME = 20_000


class Stretch(NamedTuple):
    events: list[Event]
    watermark: int
    """Every event up to this time has now been dealt out."""
    pause_s: float
    """How long to wait before asking for more."""


def stretches(events: list[Event], speed: float | None) -> Iterator[Stretch]:
    """`speed` is seconds of history per second; None is as fast as possible. The last watermark ends time."""
    due = _due_times(events)
    order = np.argsort(due, kind="stable")
    due = due[order]
    start, began = 0, time.monotonic()
    while start < len(events):
        end, reached = min(start + EVENTS_AT_A_TIME, len(events)), END_OF_TIME
        if speed:
            reached = int(due[0]) + round(min(END_OF_TIME, (time.monotonic() - began) * speed * SECOND))
            end = min(end, int(np.searchsorted(due, reached, side="right")))
        watermark = min(reached, int(due[end]) - 1) if end < len(events) else END_OF_TIME
        pause_s = TICK_S if watermark == reached != END_OF_TIME else 0
        yield Stretch([events[row] for row in order[start:end].tolist()], watermark, pause_s)
        start = end


def _due_times(events: list[Event]) -> Array:
    """Each event's own time, but none before its root's, and every copy of a root at the first one's.

    So no event waits for its root, and no copy comes after the cascade was freed, as in a whole file.
    """
    rows = to_batch(events).rows
    _, cascade = np.unique(rows["cascade"], return_inverse=True)
    is_root = rows["kind"] == POST
    root_times = np.full(len(rows), END_OF_TIME)
    np.minimum.at(root_times, cascade[is_root], rows["time"][is_root])
    is_orphan = root_times[cascade] == END_OF_TIME
    if orphans := int((is_orphan & (rows["kind"] != DELETE)).sum()):
        log.warning("events that cannot be scored because their cascade has no root: %d", orphans)
    root_time = np.where(is_orphan, rows["time"], root_times[cascade])
    return np.where(is_root, root_time, np.maximum(rows["time"], root_time))
