"""Finds each event's cascade as it comes, by the rules that link an export, and keeps the wanted cascades."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from rumorwatch.events import Event
from rumorwatch.platforms.parsed import Parsed, as_first_versions
from rumorwatch.stream.feeds.choice import Choice
from rumorwatch.stream.feeds.index import Index, Place
from rumorwatch.windows import SECOND

OUTCOMES = ("sent", "unwanted", "held", "repeated", "circular")


def time_of(event: Event) -> int:
    seconds = event.time.timestamp() if isinstance(event.time, datetime) else event.time
    return round((seconds or 0) * SECOND)


class Linker:
    def __init__(self, index: Index, choice: Choice, drops_repeats: bool = True) -> None:
        self._index, self._choice, self._drops_repeats = index, choice, drops_repeats
        self._outgoing: dict[tuple[str | int, bool], Event] = {}
        self._outcomes: dict[tuple[str | int, bool], str] = {}

    def link(self, events: list[Event], parsed: Parsed) -> tuple[list[Event], Counter[str]]:
        """The events to send, with any that waited for them, and how many had each outcome."""
        index, tally = self._index, Counter[str]()
        self._outgoing, self._outcomes = {}, {}
        index.note_edits(parsed.first_versions)
        as_first_versions(events, index.first_versions(_named(events)))
        index.load({str(post) for event in events for post in (event.id, event.cascade)})
        for event in events:
            known = None if event.kind == "delete" else index.get(str(event.id))
            # X includes a post with each one that points at it, and only the post's own record has the counts.
            if known and self._drops_repeats and (known.counted or event.followers is None):
                tally["repeated"] += 1
                continue
            self._place(event, known, parsed.languages or {}, is_sent=False)
            for waiting, is_sent in index.release(str(event.id)) if event.kind != "delete" else ():
                self._place(waiting, None, {}, is_sent)
        tally.update(self._outcomes.values())
        tally["sent"] = len(self._outgoing)
        return sorted(self._outgoing.values(), key=time_of), tally

    def _place(self, event: Event, known: Place | None, languages: Mapping[str, Sequence[str]], is_sent: bool) -> None:
        own, named, is_delete = str(event.id), str(event.cascade), event.kind == "delete"
        wanted: bool | None
        if event.kind == "post" and not known:
            top, wanted = own, self._choice.wants(event, languages.get(own, ()))
        else:
            top, wanted = self._climb(own if known else named)
        slot = (own, is_delete)
        self._outcomes.pop(slot, None)
        # Only a root is its own top. Any other is on a cycle, or is a copy that disagrees with the first.
        if top and not is_delete and (top == own) != (event.kind == "post"):
            self._outcomes[slot] = "repeated" if known else "circular"
            return
        if top != named:
            # What was sent under another name is an orphan there, which the workers drop in time.
            is_sent = False
            self._outgoing.pop(slot, None)

        event.cascade = top
        if not is_delete:
            self._index.put(own, Place(top if wanted or wanted is None else None, wanted, event.followers is not None))
        if not (self._choice.wants_unseen(top) if wanted is None else wanted):
            self._outcomes[slot] = "held" if wanted is None else "unwanted"
        elif not is_sent:
            self._outgoing[slot], is_sent = event, True
        if wanted is None:
            self._index.hold(event, is_sent)

    def _climb(self, post: str) -> tuple[str, bool | None]:
        """The furthest ancestor that is known, and whether its cascade is wanted, if its root has been seen.

        No post is stored as its own ancestor, so this ends.
        """
        while place := self._index.get(post):
            if place.wanted is not None:
                return place.top or "", bool(place.wanted)
            post = str(place.top)
        return post, None


def _named(events: list[Event]) -> Iterator[str]:
    return (str(post) for event in events for post in (event.id, event.cascade, event.parent) if post is not None)
