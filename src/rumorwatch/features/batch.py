"""Batches of events as arrays, which is the only form in which the engine sees events.

Texts and authors are left out unless the caller asks for them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rumorwatch.events import Event
from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import MAX_CHARACTERS
from rumorwatch.features.ragged import concatenated
from rumorwatch.features.rows import ACCOUNT, KINDS, LINK, NOBODY, ROW, UNKNOWN, to_rows

POST, DELETE = KINDS.index("post"), KINDS.index("delete")
# A tombstone is a delete that is stored. Its id is the bitwise complement of its target's id, so it can be stored like
# a node without colliding with the target. It never enters a tree.
TOMBSTONE = len(KINDS)


@dataclass(frozen=True)
class Batch:
    """Events as an array of ROW, with the strings that the rows cannot hold."""

    rows: Array
    names: dict[int, str]
    """Maps a cascade's key to its id, for each cascade whose root is among the rows."""
    texts: list[str] = field(default_factory=list)
    """The text of each row. The list is empty if texts were not asked for, or if no event has one."""

    def take(self, selection: Array | slice) -> Batch:
        """Selects rows by index array, mask or slice, as NumPy does."""
        rows = take_rows(self.rows, selection)
        roots = rows["cascade"][rows["kind"] == POST].tolist()
        texts = []
        if isinstance(selection, slice):
            texts = self.texts[selection]
        elif self.texts:
            at = np.flatnonzero(selection) if selection.dtype == bool else selection
            texts = list(map(self.texts.__getitem__, at.tolist()))
        return Batch(rows, {key: self.names[key] for key in roots}, texts)

    @staticmethod
    def join(parts: Sequence[Batch]) -> Batch:
        names = {key: name for part in parts for key, name in part.names.items()}
        with_texts = parts if any(part.texts for part in parts) else []
        texts = [text for part in with_texts for text in part.texts or [""] * len(part.rows)]
        return Batch(join_rows([part.rows for part in parts]), names, texts)


def to_batch(events: Sequence[Event], with_texts: bool = False, with_authors: bool = False) -> Batch:
    """Converts events to a batch. `with_texts` implies `with_authors`."""
    return batch_of(events, to_rows(events, with_texts or with_authors)[0], with_texts)


def batch_of(events: Sequence[Event], rows: Array, with_texts: bool) -> Batch:
    """Makes a batch from events whose `rows` have already been computed."""
    roots = np.flatnonzero(rows["kind"] == POST)
    names = [str(events[row].cascade) for row in roots.tolist()]
    texts = [text_of(event) if event.text else "" for event in events] if with_texts else []
    return Batch(rows, dict(zip(rows["cascade"][roots].tolist(), names, strict=True)), texts if any(texts) else [])


def text_of(event: Event) -> str:
    """Returns the part of an event's text that models read: the first MAX_CHARACTERS, without surrounding space."""
    return event.text.strip()[:MAX_CHARACTERS] if event.text and event.kind != "delete" else ""


def with_tombstones(rows: Array, of_roots_only: bool) -> Array:
    """Returns the rows with each delete turned into a tombstone, or only each delete of a root."""
    is_delete = rows["kind"] == DELETE
    if not is_delete.any():
        return rows
    if of_roots_only:
        is_delete &= rows["id"] == rows["cascade"]
    rows = rows.copy()
    rows["kind"][is_delete], rows["id"][is_delete] = TOMBSTONE, ~rows["id"][is_delete]
    return rows


def take_rows(rows: Array, selection: Array | slice) -> Array:
    if isinstance(selection, slice):
        return rows[selection]
    return rows.take(np.flatnonzero(selection) if selection.dtype == bool else selection)


def join_rows(parts: Sequence[Array]) -> Array:
    return concatenated([np.empty(0, ROW), *parts])


def pack_rows(rows: Array) -> tuple[bytes, bytes, bytes]:
    """Serializes rows for storing or forwarding, as three byte strings: links, follower counts and authors.

    The second and third are empty if no row has such a value.
    """
    links, accounts = _parts(rows)
    has_counts = (rows["followers"] != UNKNOWN).any() or (rows["followees"] != UNKNOWN).any()
    return links.tobytes(), accounts.tobytes() * bool(has_counts), rows["author"].tobytes() * bool(rows["author"].any())


def unpack_rows(links: bytes, accounts: bytes, authors: bytes) -> Array:
    rows = np.empty(len(links) // LINK.itemsize, ROW)
    rows["followers"] = rows["followees"] = UNKNOWN
    for part, packed in zip(_parts(rows), (links, accounts), strict=True):
        if packed:
            part[:] = np.frombuffer(packed, part.dtype)
    rows["author"] = np.frombuffer(authors, "<u4") if authors else NOBODY
    return rows


def _parts(rows: Array) -> tuple[Array, Array]:
    parts = rows.view([("link", np.void, LINK.itemsize), ("account", np.void, ACCOUNT.itemsize), ("author", "<u4")])
    return parts["link"], parts["account"]


def event_times(events: Sequence[Event]) -> Array:
    """Returns each event's time in Unix microseconds, or TIMELESS if it has none."""
    return to_rows(events)[0]["time"].copy()
