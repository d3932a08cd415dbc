"""Infers the path of each retweet from who follows whom: time-inferred diffusion (Goel, Watts and Goldstein, 2012)."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from rumorwatch.events import Event
from rumorwatch.features.batch import to_batch
from rumorwatch.features.compiled import Array
from rumorwatch.features.exposure import latest_followees
from rumorwatch.features.hashing import keys_of, positions
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.source import ReadEvents

INFERRED = "parents of retweets, from who follows whom"
_RETWEET = np.dtype([("key", "u8"), ("original", "u8"), ("author", "u8"), ("time", "i8")])


def infer_paths(read: ReadEvents, follows: Array, report: ReadReport) -> Iterator[list[Event]]:
    """Gives each retweet a new parent: the latest earlier retweet of the same post by someone whom its author follows.

    If there is no such retweet, the post stays its parent. A retweet whose parent is already a retweet is left alone,
    because its path is known.
    """
    retweets = np.concatenate([np.empty(0, _RETWEET), *(_retweets(events)[1] for events in read())])
    retweets = retweets[np.lexsort((retweets["time"], retweets["key"]))]
    keys, first = np.unique(retweets["key"], return_index=True)
    retweets = retweets[first]
    retweets = retweets[positions(keys, retweets["original"]) < 0]

    order = np.lexsort((retweets["time"], retweets["original"]))
    through = np.full(len(retweets), -1)
    originals, authors, times = (retweets[name][order] for name in ("original", "author", "time"))
    sources = latest_followees(originals, authors, times, follows)
    through[order[sources >= 0]] = order[sources[sources >= 0]]
    moved, parents = retweets["key"][through >= 0], retweets["key"][through[through >= 0]]

    names, wanted = {}, np.unique(parents)
    for events in read():
        rows, found = _retweets(events)
        for at in np.flatnonzero(positions(wanted, found["key"]) >= 0).tolist():
            names[int(found["key"][at])] = events[rows[at]].id
    for events in map(list, read()):
        rows, found = _retweets(events)
        for row, at in zip(rows, positions(moved, found["key"]).tolist(), strict=True):
            if at >= 0:
                events[row] = replace(events[row], parent=names[int(parents[at])])
                report.inferred[INFERRED] += 1
        yield events


def _retweets(events: list[Event]) -> tuple[list[int], Array]:
    """Returns the positions of the retweets among the events, and a `_RETWEET` row for each."""
    rows = [row for row, event in enumerate(events) if event.kind == "retweet"]
    batch = to_batch([events[row] for row in rows]).rows
    found = np.empty(len(rows), _RETWEET)
    # An id need be unique only within its cascade.
    within = batch["cascade"] * np.uint64(3)
    found["key"], found["original"], found["time"] = within + batch["id"], within + batch["parent"], batch["time"]
    found["author"] = keys_of(["" if (author := events[row].author) is None else author for row in rows])
    return rows, found
