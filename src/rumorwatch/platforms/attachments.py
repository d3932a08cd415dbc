"""Finds what a post says outside its text: in link cards, alt text and tags."""

from collections.abc import Iterable, Iterator
from typing import Any

MAX_CHARACTERS = 4000
"""The limit for all of a post's attachments. Alt text has none, and must not make an event too long to send."""


def strings_at(value: Any, *path: str) -> Iterator[str]:
    """Yields the strings at this path of keys, looking into any lists. A part of another shape is skipped."""
    if isinstance(value, list):
        for item in value:
            yield from strings_at(item, *path)
    elif path:
        if isinstance(value, dict) and path[0] in value:
            yield from strings_at(value[path[0]], *path[1:])
    elif isinstance(value, str):
        yield value


def card_texts(value: Any, *path: str) -> list[str]:
    """The texts of the link cards at this path. Titles come first, as a model reads only the start of a long text."""
    return [*strings_at(value, *path, "title"), *strings_at(value, *path, "description")]


def with_attachments(text: str | None, attached: Iterable[str]) -> str | None:
    """Appends each attached text on a line of its own, unless the post already contains it."""
    added = ""
    for part in map(str.strip, attached):
        if len(added) < MAX_CHARACTERS and part not in (text or "") and part not in added:
            added += f"\n{part}"
    return f"{text or ''}{added[:MAX_CHARACTERS]}".strip() if added else text
