"""Decides which events can wait in their cascade's entry, so that one event does not load a whole cascade.

An event can wait if it changes no closed window and no delete concerns it. The engine gets it when the cascade is
next loaded, at the latest for its next window, and only then finds out whether it is a repeat.
"""

import numpy as np

from rumorwatch.engine.stored import stored_status
from rumorwatch.features.batch import DELETE, POST
from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import positions
from rumorwatch.stream.state.entries import Entry
from rumorwatch.windows import START_OF_TIME, Window

MAX_AT_A_TIME = 32
"""A cascade that gets more events at once is loaded. This also keeps a piece of an inbox within a record's size."""


def can_wait(rows: Array, entries: dict[int, Entry], windows: tuple[Window, ...], max_size: int) -> tuple[Array, Array]:
    """Returns two masks: the rows whose cascades need not be loaded, and those among them that are in no window.

    `entries` are those of the rows' live cascades that are not in memory. One without chunks is as cheap to load.
    """
    may_wait, is_after = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
    if not (cascades := sorted(cascade for cascade, entry in entries.items() if entry.chunks)):
        return may_wait, is_after
    status = np.frombuffer(b"".join([entries[cascade].status for cascade in cascades]), stored_status(len(windows)))
    sizes = status["size"] + np.array([entries[cascade].waiting for cascade in cascades])
    lengths = np.array([0, *(window.length for window in windows)])
    closed_until = np.where(status["closed"] > 0, status["root_time"] + lengths[status["closed"]], START_OF_TIME)

    places = positions(np.array(cascades, np.uint64), rows["cascade"])
    own = np.flatnonzero(places >= 0)
    places, times = places[own], rows["time"][own]
    is_pressing = np.isin(rows["kind"][own], (POST, DELETE))
    is_pressing |= times <= np.maximum(closed_until, status["last_delete"])[places]
    counts = np.bincount(places, minlength=len(cascades))
    must_load = (counts > MAX_AT_A_TIME) | (sizes + counts > max_size) | (status["root_time"] == START_OF_TIME)
    must_load[places[is_pressing]] = True
    may_wait[own] = ~must_load[places]
    is_after[own] = may_wait[own] & (times > status["root_time"][places] + lengths[-1])
    return may_wait, is_after
