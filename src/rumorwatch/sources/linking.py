"""Finds each post's cascades in an export, whose records name only a parent or a conversation."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from rumorwatch.events import Event
from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import keys_of, positions
from rumorwatch.platforms.quotes import in_own_cascade, starts_cascade
from rumorwatch.sources.read_report import ReadReport
from rumorwatch.sources.source import ReadEvents


class _Ancestry:
    """The links of a whole export. Posts are known by the keys of their ids."""

    def __init__(self, read: ReadEvents) -> None:
        own, named, quotes, roots = ([keys_of([])] for _ in range(4))
        for events in read():
            linked = [event for event in events if event.id != event.cascade]
            own.append(keys_of([event.id for event in linked]))
            named.append(keys_of([event.cascade for event in linked]))
            quotes.append(keys_of([event.id for event in filter(starts_cascade, linked)]))
            roots.append(keys_of([event.id for event in events if event.kind == "post"]))
        self._posts, first = np.unique(np.concatenate(own), return_index=True)
        self._named = np.concatenate(named)[first]
        self._quotes, self._roots = np.unique(np.concatenate(quotes)), np.unique(np.concatenate(roots))
        del own, named, quotes, roots, first
        self._tops = self._climb(stop_at=keys_of([]))
        self.has_quotes = len(self._quotes) > 0
        self._nearest = self._climb(stop_at=self._quotes) if self.has_quotes else self._tops
        self.names = _names(read, np.union1d(self._tops, self._quotes))
        """The id of each post that is the root of others."""

    def _climb(self, stop_at: Array) -> Array:
        """For each post that has an ancestor, the nearest of these among its ancestors, or else the furthest."""
        reached, rising = self._named.copy(), np.arange(len(self._posts), dtype=np.int32)
        # Each round doubles the distance, and a bound on the rounds ends a cycle.
        for _ in range(len(self._posts).bit_length() + 1):
            above = positions(self._posts, reached[rising])
            goes_on = (above >= 0) & (positions(stop_at, reached[rising]) < 0)
            rising = rising[goes_on]
            reached[rising] = reached[above[goes_on]]
        return reached

    def _look_up(self, column: Array, keys: Array) -> Array:
        at = positions(self._posts, keys)
        return np.where(at >= 0, column[at], keys) if len(self._posts) else keys

    def top(self, keys: Array) -> Array:
        """The furthest ancestor, or the post itself."""
        return self._look_up(self._tops, keys)

    def nearest_above(self, keys: Array) -> Array:
        """The nearest ancestor that is a quote with a cascade of its own, or else the same as `top`."""
        return self._look_up(self._nearest, keys)

    def has_ancestor(self, keys: Array) -> Array:
        return positions(self._posts, keys) >= 0

    def is_quote(self, keys: Array) -> Array:
        return positions(self._quotes, keys) >= 0

    def is_root(self, keys: Array) -> Array:
        return positions(self._roots, keys) >= 0


def link(read: ReadEvents, report: ReadReport) -> Iterator[list[Event]]:
    """Follows each event's `cascade` up to a post that has no ancestor, or that is not in the export.

    It adds the copies that the cascades of quotes need.
    """
    ancestry, copies = _Ancestry(read), _Copies(report)
    for events in read():
        own, named = keys_of([event.id for event in events]), keys_of([event.cascade for event in events])
        tops = ancestry.top(named)
        if unusable := _unusable(events, tops == own, report):
            events = [event for row, event in enumerate(events) if row not in unusable]
            own, named, tops = (np.delete(keys, list(unusable)) for keys in (own, named, tops))
        is_known = ancestry.has_ancestor(keys_of([event.parent or "" for event in events]))
        for row in np.flatnonzero(tops != named).tolist():
            event = events[row]
            if event.kind != "delete" and not is_known[row]:
                event.parent = event.cascade  # its nearest ancestor that is here
            event.cascade = ancestry.names[int(tops[row])]
        if ancestry.has_quotes:
            _add_copies(events, own, tops, ancestry)
            copies.count(events[len(own) :])
        yield events
    copies.report()


def _unusable(events: list[Event], is_own_top: Array, report: ReadReport) -> set[int]:
    """Only a root is its own top."""
    is_root = np.array([event.kind == "post" for event in events], bool)
    rows = {row for row in np.flatnonzero(is_own_top != is_root).tolist() if events[row].kind != "delete"}
    for row in rows:
        if is_root[row]:
            report.skipped["copies of a post that lack the link of another copy"] += 1
        else:
            report.skipped["posts that are their own ancestor"] += 1
    return rows


def _add_copies(events: list[Event], own: Array, tops: Array, ancestry: _Ancestry) -> None:
    """Appends the events that are also in the cascade of a quote, as they are in it."""
    nearest = ancestry.nearest_above(own)
    is_quote, is_below_quote, has_root = ancestry.is_quote(own), ancestry.is_quote(nearest), ancestry.is_root(tops)
    for row in np.flatnonzero(is_quote | is_below_quote).tolist():
        event = events[row]
        # A cascade whose root is absent cannot be scored, so the event leaves it for the quote's.
        places = [event] if has_root[row] else []
        if is_below_quote[row] and nearest[row] not in (own[row], tops[row]):
            places.append(replace(event, cascade=ancestry.names[int(nearest[row])]))
        if is_quote[row]:
            places.append(in_own_cascade(event))
        events[row], *others = places or [event]
        events += others


class _Copies:
    """Counts the events that are no records of their own, and how many of them are repeats."""

    def __init__(self, report: ReadReport) -> None:
        self._report, self._total, self._nodes = report, 0, [keys_of([])]

    def count(self, copies: list[Event]) -> None:
        self._total += len(copies)
        self._nodes.append(keys_of([f"{copy.cascade} {copy.id}" for copy in copies if copy.kind != "delete"]))

    def report(self) -> None:
        nodes = np.concatenate(self._nodes)
        repeats = len(nodes) - len(np.unique(nodes))
        self._report.derive("copies of events, in the cascades that quotes start", self._total, repeats)


def _names(read: ReadEvents, keys: Array) -> dict[int, str]:
    names: dict[int, str] = {}
    for events in read():
        named = keys_of([event.cascade for event in events])
        rows = np.unique(named, return_index=True)[1]
        rows = rows[positions(keys, named[rows]) >= 0]
        names.update(zip(named[rows].tolist(), (str(events[row].cascade) for row in rows.tolist()), strict=True))
    return names
