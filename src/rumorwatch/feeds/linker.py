"""Finds each event's cascades as it comes, by the rules that link an export, and keeps the wanted cascades."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from rumorwatch.events import Event, seconds_of
from rumorwatch.feeds.choice import Choice
from rumorwatch.feeds.index import UNWANTED, FeedIndex, PostLinks
from rumorwatch.platforms.edits import as_first_versions
from rumorwatch.platforms.parsed import Parsed
from rumorwatch.platforms.quotes import in_own_cascade, starts_cascade
from rumorwatch.windows import SECOND

OUTCOMES = ("sent", "unwanted", "held", "repeated", "circular")
_NOT_SEEN = PostLinks(None, None, False)


def time_of(event: Event) -> int:
    return round(seconds_of(event.time) * SECOND)


class Linker:
    def __init__(self, index: FeedIndex, choice: Choice, drops_repeats: bool = True) -> None:
        self._index, self._choice, self._drops_repeats = index, choice, drops_repeats
        self._languages: Mapping[str, Sequence[str]] = {}
        self._outgoing: dict[tuple[str, str, bool], Event] = {}
        """By cascade, id, and whether it is a delete."""
        self._outcomes: dict[tuple[str, bool], str] = {}

    def link(self, events: list[Event], parsed: Parsed) -> tuple[list[Event], Counter[str]]:
        """The events to send, with any that waited for them, and how many had each outcome."""
        index, tally = self._index, Counter[str]()
        self._languages, self._outgoing, self._outcomes = parsed.languages or {}, {}, {}
        index.note_edits(parsed.first_versions)
        first_versions = index.first_versions(_named(events))
        # Edits come last, so that the first text is the one that is sent.
        ordered = sorted(((event.id in first_versions, event) for event in events), key=lambda pair: pair[0])
        as_first_versions(events, first_versions)
        index.load({str(post) for event in events for post in (event.id, event.cascade)})
        for is_edit, event in ordered:
            known = None if event.kind == "delete" else index.get(str(event.id))
            # X includes a post with each one that points at it, and only the post's own record has the counts.
            if known and (is_edit or (self._drops_repeats and (known.counted or event.followers is None))):
                tally["repeated"] += 1
                continue
            self._place(event, is_repeat=bool(known))
            for waiting, is_sent in index.release(str(event.id)) if event.kind != "delete" else ():
                self._place(waiting, is_released=True, is_sent=is_sent)
        for account, time in parsed.deleted_accounts.items():
            for post in index.pop_posts_of(account, round(time * SECOND)):
                self._place(Event(cascade=post, id=post, kind="delete", time=time))
        tally.update(self._outcomes.values())
        tally["sent"] = len(self._outgoing)
        return sorted(self._outgoing.values(), key=time_of), tally

    def _place(self, event: Event, is_repeat: bool = False, is_released: bool = False, is_sent: bool = False) -> None:
        """A released event has waited for the post that is its `cascade`, and may have been sent under that."""
        own, named, is_delete = str(event.id), str(event.cascade), event.kind == "delete"
        wanted: bool | None
        if event.kind == "post" and not is_repeat:
            top, wanted = own, self._wants(event)
        else:
            top, wanted = self._climb(own if is_repeat else named)
        self._outcomes.pop((own, is_delete), None)
        # Only a root is its own top. Any other is on a cycle, or is a copy that disagrees with the first.
        if top and not is_delete and (top == own) != (event.kind == "post"):
            self._outcomes[own, is_delete] = "repeated" if is_repeat else "circular"
            return

        # A delete goes wherever its target has gone.
        before = (self._index.get(own) if is_repeat or is_released or is_delete else None) or _NOT_SEEN
        above = named if before is _NOT_SEEN else before.top
        quote = self._nearest_quote(above) if before.quote is None and event.kind != "post" else before.quote
        starts = self._wants(event) if before.starts is None and starts_cascade(event) else before.starts
        is_wanted = self._choice.wants_unseen(top) if wanted is None else wanted
        cascades = {top if is_wanted else None, quote, own if starts else None}
        if is_released and not is_delete:
            cascades -= {before.quote, own}  # these were known, and served, when it came
        # What was sent under a post that turns out to be no root is an orphan there, which workers drop in time.
        if is_sent and not self._outgoing.pop((named, own, is_delete), None):
            cascades.discard(named)
        for cascade in filter(None, cascades):
            copy = in_own_cascade(event) if cascade == own else replace(event, cascade=cascade)
            self._outgoing[cascade, own, is_delete] = copy

        if not (is_wanted or quote or starts):
            self._outcomes[own, is_delete] = "held" if wanted is None else "unwanted"
        if wanted is None:
            self._index.hold(replace(event, cascade=top), is_wanted)
        if not is_delete:
            place = PostLinks(
                top if wanted or wanted is None else None, wanted, event.followers is not None, quote, starts
            )
            self._index.put(own, place)
            if event.author is not None and (place.top or quote or starts):
                self._index.note_author(own, str(event.author), time_of(event))

    def _wants(self, root: Event) -> bool:
        return self._choice.wants(root, self._languages.get(str(root.id), ()))

    def _climb(self, post: str) -> tuple[str, bool | None]:
        """The furthest ancestor that is known, and whether its cascade is wanted, if its root has been seen.

        No post is stored as its own ancestor, so this ends.
        """
        while place := self._index.get(post):
            if place.wanted is not None:
                return place.top or "", bool(place.wanted)
            post = str(place.top)
        return post, None

    def _nearest_quote(self, post: str | None) -> str | None:
        """The post or its nearest known ancestor that is a quote with a cascade of its own, as a PostLinks has it."""
        while post and (place := self._index.get(post)):
            if place.starts is not None:
                return post if place.starts else UNWANTED
            if place.quote is not None or place.wanted is not None:
                return place.quote
            post = place.top
        return None


def _named(events: list[Event]) -> Iterator[str]:
    return (str(post) for event in events for post in (event.id, event.cascade, event.parent) if post is not None)
