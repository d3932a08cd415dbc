"""The rules that put a platform's events into cascades. Exports and live feeds both apply them from here.

A record names only a parent or a conversation, so an event first has that ancestor as its `cascade`. Following these
links upwards gives two posts:

    top     The furthest ancestor. A root is its own top.
    quote   The nearest ancestor that starts a cascade of its own, if there is one.

An export finds both in arrays of all its links (`ancestry.Ancestry`), and a feed in its index (`feeds.linker`).
A delete has the top and the quote of the post that it deletes.
"""

import re

from msgspec.structs import replace

from rumorwatch.events import Event, Kind

# X ends a quote's text with a link to the quoted post, even if its author wrote nothing.
_ONLY_LINKS = re.compile(r"\s*+(https?://\S++\s*+)*+")


def starts_cascade(event: Event) -> bool:
    """A quote that says something may make a claim of its own, so it is also the root of a cascade."""
    return event.kind == "quote" and not _ONLY_LINKS.fullmatch(event.text or "")


def contradicts_top(event: Event, top: str) -> bool:
    """Whether the event must be dropped, because a root is its own top and no other post is.

    Such an event is on a cycle of links, or is a copy of a post that disagrees with the first copy.
    """
    return event.kind != "delete" and (top == str(event.id)) != (event.kind == "post")


def in_cascades(event: Event, top: str | None, quote: str | None, starts: bool | None) -> dict[str, Event]:
    """Returns the event as it appears in each of its cascades, by the cascade's id.

    An event is in at most three: that of its top, that of its quote, and its own if it `starts` one. Joining those of
    all quotes above it would take quadratic room in a chain of quotes. The caller leaves out any that it does not want.
    """
    own, copies = str(event.id), {}
    for cascade in filter(None, (top, quote, own if starts else None)):
        if cascade == own and event.kind != "post":
            # In its own cascade a quote is the root, and its delete is that of the root.
            kind: Kind = "delete" if event.kind == "delete" else "post"
            copies[cascade] = replace(event, cascade=event.id, parent=None, kind=kind)
        else:
            copies[cascade] = event if cascade == event.cascade else replace(event, cascade=cascade)
    return copies


def unlinked_delete(post: str, time: float) -> Event:
    """The delete of a post whose account was deleted. Linking then takes it to each of the post's cascades."""
    return Event(cascade=post, id=post, kind="delete", time=time)
