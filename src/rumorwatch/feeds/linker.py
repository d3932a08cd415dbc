"""Links the events of a live feed as they come, and keeps those of the wanted cascades.

The rules are those of `sources.linking.rules`. This module adds what only a feed needs: an event may come before its
ancestors, or twice, and a filter can judge a cascade only when its root has come.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter

from msgspec.structs import replace

from rumorwatch.events import Event, seconds_of
from rumorwatch.feeds.cascade_filter import CascadeFilter
from rumorwatch.feeds.index import UNWANTED, FeedIndex, PostLinks
from rumorwatch.platforms.edits import as_first_versions
from rumorwatch.platforms.parsed import Parsed
from rumorwatch.sources.linking.rules import contradicts_top, in_cascades, starts_cascade, unlinked_delete
from rumorwatch.windows import SECOND

OUTCOMES = ("sent", "unwanted", "held", "repeated", "circular")
_NOT_SEEN = PostLinks(None, None, False)


def time_of(event: Event) -> int:
    """The event's time in Unix microseconds."""
    return round(seconds_of(event.time) * SECOND)


class Linker:
    """Links one batch at a time. It changes the index, and leaves the commit to its caller."""

    def __init__(self, index: FeedIndex, cascade_filter: CascadeFilter, drops_repeats: bool = True) -> None:
        self._index, self._filter, self._drops_repeats = index, cascade_filter, drops_repeats
        self._languages: Mapping[str, Sequence[str]] = {}
        self._outgoing: dict[tuple[str, str, bool], Event] = {}
        """The batch's events to send, by cascade, id, and whether the event is a delete."""
        self._outcomes: dict[tuple[str, bool], str] = {}
        """Why each of the batch's other events is not sent, by id and whether the event is a delete."""

    def link(self, events: list[Event], parsed: Parsed) -> tuple[list[Event], Counter[str]]:
        """Returns the events to send, including any that waited for these, and how many had each outcome."""
        index, counts = self._index, Counter[str]()
        self._languages, self._outgoing, self._outcomes = parsed.languages or {}, {}, {}
        index.note_edits(parsed.first_versions)
        first_versions = index.first_versions(_ids_in(events))
        # Edits come last, so that the first text is the one that is sent.
        ordered = sorted([(event.id in first_versions, event) for event in events], key=itemgetter(0))
        as_first_versions(events, first_versions)
        index.prefetch({str(post) for event in events for post in (event.id, event.cascade)})
        for is_edit, event in ordered:
            known = None if event.kind == "delete" else index.get(str(event.id))
            # X includes a post with each one that points at it, and only the post's own record has the counts.
            if known and (is_edit or (self._drops_repeats and (known.counted or event.followers is None))):
                counts["repeated"] += 1
                continue
            self._link_event(event, is_repeat=bool(known))
            for waiting, was_sent in index.release(str(event.id)) if event.kind != "delete" else ():
                self._link_event(waiting, is_released=True, was_sent=was_sent)
        for account, time in parsed.deleted_accounts.items():
            for post in index.pop_posts_of(account, round(time * SECOND)):
                self._link_event(unlinked_delete(post, time))
        counts.update(self._outcomes.values())
        counts["sent"] = len(self._outgoing)
        return sorted(self._outgoing.values(), key=time_of), counts

    def _link_event(
        self, event: Event, is_repeat: bool = False, is_released: bool = False, was_sent: bool = False
    ) -> None:
        """A released event has waited for the post that is its `cascade`, and may have been sent under that post."""
        own, named, is_delete = str(event.id), str(event.cascade), event.kind == "delete"
        self._outcomes.pop((own, is_delete), None)

        # 1. Find the top. `wanted` is None until the top is known to be a root.
        wanted: bool | None
        if event.kind == "post" and not is_repeat:
            top, wanted = own, self._wants(event)
        else:
            top, wanted = self._find_top(own if is_repeat else named)
        if top and contradicts_top(event, top):
            self._outcomes[own, is_delete] = "repeated" if is_repeat else "circular"
            return

        # 2. Find the quote. What the index already has for the post holds, so a delete goes where its target went.
        before = (self._index.get(own) if is_repeat or is_released or is_delete else None) or _NOT_SEEN
        above = named if before is _NOT_SEEN else before.top
        quote = self._find_quote(above) if before.quote is None and event.kind != "post" else before.quote
        starts = self._wants(event) if before.starts is None and starts_cascade(event) else before.starts

        # 3. Send a copy to each wanted cascade that has none yet.
        is_wanted = self._filter.wants_unseen(top) if wanted is None else wanted
        copies = in_cascades(event, top if is_wanted else None, quote, starts)
        if is_released and not is_delete:
            for cascade in (before.quote or "", own):  # these were known when the event came, and have it already
                copies.pop(cascade, None)
        # What was sent under a post that turns out to be no root is an orphan there, which workers drop in time.
        if was_sent and not self._outgoing.pop((named, own, is_delete), None):
            copies.pop(named, None)
        for cascade, copy in copies.items():
            self._outgoing[cascade, own, is_delete] = copy
        if not (is_wanted or quote or starts):
            self._outcomes[own, is_delete] = "held" if wanted is None else "unwanted"

        # 4. Remember the post, and hold the event if its root has not come.
        if wanted is None:
            self._index.hold(replace(event, cascade=top), is_wanted)
        if not is_delete:
            kept_top = top if wanted or wanted is None else None
            self._index.put(own, PostLinks(kept_top, wanted, event.followers is not None, quote, starts))
            if event.author is not None and (kept_top or quote or starts):
                self._index.note_author(own, str(event.author), time_of(event))

    def _wants(self, root: Event) -> bool:
        return self._filter.wants(root, self._languages.get(str(root.id), ()))

    def _find_top(self, post: str) -> tuple[str, bool | None]:
        """Returns the furthest known ancestor, and whether its cascade is wanted, or None if its root is unseen.

        The index keeps no top for an unwanted cascade, so that top is "". No post is stored as its own ancestor, so
        the loop ends.
        """
        while links := self._index.get(post):
            if links.wanted is not None:
                return links.top or "", bool(links.wanted)
            post = str(links.top)
        return post, None

    def _find_quote(self, post: str | None) -> str | None:
        """Returns the post or its nearest known ancestor that starts a cascade, in the form of `PostLinks.quote`."""
        while post and (links := self._index.get(post)):
            if links.starts is not None:
                return post if links.starts else UNWANTED
            if links.quote is not None or links.wanted is not None:
                return links.quote
            post = links.top
        return None


def _ids_in(events: list[Event]) -> Iterator[str]:
    return (str(post) for event in events for post in (event.id, event.cascade, event.parent) if post is not None)
