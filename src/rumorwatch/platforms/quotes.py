"""A quote that says something may make a claim of its own, so it is also the root of a cascade.

Exports and feeds follow one rule. An event is in the cascade of its furthest ancestor, and also in that of the
nearest such quote above it. Joining those of all quotes above it would take quadratic room in a chain of quotes.
"""

import re

from msgspec.structs import replace

from rumorwatch.events import Event

# X ends a quote's text with a link to the quoted post, even if its author wrote nothing.
_ONLY_LINKS = re.compile(r"\s*+(https?://\S++\s*+)*+")


def starts_cascade(event: Event) -> bool:
    return event.kind == "quote" and not _ONLY_LINKS.fullmatch(event.text or "")


def in_own_cascade(event: Event) -> Event:
    """Such a quote as a root, or its delete as that of the root."""
    return replace(event, cascade=event.id, parent=None, kind="delete" if event.kind == "delete" else "post")
