"""Parses Reddit's submissions and comments, as its API gives them."""

import html

import msgspec

from rumorwatch.events import Event

_GONE = (None, "", "[deleted]", "[removed]")


class Data(msgspec.Struct, gc=False):
    id: str | None = None
    parent_id: str | None = None
    created_utc: float | None = None
    author: str | None = None
    title: str | None = None
    selftext: str | None = None
    body: str | None = None
    children: list[Thing | str] = []


class Thing(msgspec.Struct, gc=False):
    """Reddit's wrapper around a submission, a comment or a listing of them."""

    data: Data

    def event(self, cascade: str) -> Event:
        """Of a listing, the first post is used. The stub of a comment that was not loaded has no text and no time."""
        data = self.data
        if data.id is None:  # a listing
            if not data.children or isinstance(first := data.children[0], str):
                raise ValueError("the listing holds no post")
            return first.event(cascade)
        # The marks of removal are left out of the text, because the removal became known only later.
        text = "\n\n".join(part for part in (data.title, data.selftext, data.body) if part and part not in _GONE)
        return Event(
            cascade=cascade,
            id=data.id,
            parent=data.parent_id.rpartition("_")[2] if data.parent_id else None,
            kind="reply" if data.parent_id else "post",
            time=data.created_utc,
            author=None if data.author in _GONE else data.author,
            text=html.unescape(text) or None,
        )
