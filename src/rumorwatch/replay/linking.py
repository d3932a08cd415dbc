"""Finds each post's cascade in an export, whose records name only a parent or a conversation."""

from collections.abc import Iterable, Iterator

import numpy as np

from rumorwatch.events import Event
from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import keys_of, positions
from rumorwatch.platforms.parsed import as_first_versions
from rumorwatch.replay.ledger import Ledger
from rumorwatch.replay.source import Read
from rumorwatch.replay.spool import spooled


def link(batches: Iterable[list[Event]], first_versions: dict[str, str], ledger: Ledger) -> Iterator[list[Event]]:
    """Follows each event's `cascade` up to a post that has no ancestor, or that is not in the export.

    `first_versions` need be complete only when `batches` ends.
    """
    parsed = spooled(batches)

    def read() -> Iterator[list[Event]]:
        return (as_first_versions(events, first_versions) for events in parsed())

    posts, tops = _tops(read)
    roots = _names(read, np.unique(tops))
    for events in read():
        named = keys_of([event.cascade for event in events])
        found = _look_up(posts, tops, named)
        is_known = positions(posts, keys_of([event.parent or "" for event in events])) >= 0
        unusable = set()
        for row in np.flatnonzero(found != named).tolist():
            event, root = events[row], roots[int(found[row])]
            if event.kind == "post":
                ledger.skipped["copies of a post that lack the link of another copy"] += 1
                unusable.add(row)
            elif event.kind != "delete" and not is_known[row]:
                event.parent = event.cascade  # its nearest ancestor that is here
            event.cascade = root
        for row, event in enumerate(events):
            if event.id == event.cascade and event.kind not in ("post", "delete"):
                ledger.skipped["posts that are their own ancestor"] += 1
                unusable.add(row)
        yield [event for row, event in enumerate(events) if row not in unusable] if unusable else events


def _tops(read: Read) -> tuple[Array, Array]:
    """The sorted keys of the posts that have an ancestor, and the key of each one's furthest."""
    own, named = [keys_of([])], [keys_of([])]
    for events in read():
        linked = [event for event in events if event.id != event.cascade]
        own.append(keys_of([event.id for event in linked]))
        named.append(keys_of([event.cascade for event in linked]))
    posts, first = np.unique(np.concatenate(own), return_index=True)
    tops = np.concatenate(named)[first]
    del own, named, first
    # Each round doubles the distance, and a bound on the rounds ends a cycle.
    rising = np.arange(len(posts), dtype=np.int32)
    for _ in range(len(posts).bit_length() + 1):
        above = positions(posts, tops[rising])
        rising = rising[above >= 0]
        tops[rising] = tops[above[above >= 0]]
    return posts, tops


def _look_up(posts: Array, tops: Array, keys: Array) -> Array:
    at = positions(posts, keys)
    return np.where(at >= 0, tops[at], keys) if len(posts) else keys


def _names(read: Read, keys: Array) -> dict[int, str]:
    names: dict[int, str] = {}
    for events in read():
        named = keys_of([event.cascade for event in events])
        rows = np.flatnonzero(positions(keys, named) >= 0)
        names.update(zip(named[rows].tolist(), (str(events[row].cascade) for row in rows.tolist()), strict=True))
    return names
