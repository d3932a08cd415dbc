"""Events as arrays: all that the engine ever sees of them. Text and authors stay behind unless asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rumorwatch.events import Event
from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import MAX_CHARACTERS
from rumorwatch.features.ragged import concatenated
from rumorwatch.features.rows import ACCOUNT, KINDS, LINK, NOBODY, ROW, UNKNOWN, to_rows

POST, DELETE = KINDS.index("post"), KINDS.index("delete")
# A delete that is kept. Its id is the complement of its target's, so it is filed like a node, but enters no tree.
TOMBSTONE = len(KINDS)


@dataclass(frozen=True)
class Batch:
    rows: Array
    names: dict[int, str]
    """The id, by key, of each cascade whose root is among the rows."""
    texts: list[str] = field(default_factory=list)
    """One for each row, or none at all."""

    def take(self, selection: Array | slice) -> "Batch":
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
    def join(parts: Sequence["Batch"]) -> "Batch":
        names = {key: name for part in parts for key, name in part.names.items()}
        worded = parts if any(part.texts for part in parts) else []
        texts = [text for part in worded for text in part.texts or [""] * len(part.rows)]
        return Batch(join_rows([part.rows for part in parts]), names, texts)


def to_batch(events: Sequence[Event], with_texts: bool = False, with_authors: bool = False) -> Batch:
    """Texts bring their authors."""
    return batch_of(events, to_rows(events, with_texts or with_authors)[0], with_texts)


def batch_of(events: Sequence[Event], rows: Array, with_texts: bool) -> Batch:
    roots = np.flatnonzero(rows["kind"] == POST)
    names = [str(events[row].cascade) for row in roots.tolist()]
    texts = list(map(text_of, events)) if with_texts else []
    return Batch(rows, dict(zip(rows["cascade"][roots].tolist(), names, strict=True)), texts if any(texts) else [])


def text_of(event: Event) -> str:
    """As much as is read of it."""
    return event.text.strip()[:MAX_CHARACTERS] if event.text and event.kind != "delete" else ""


def with_tombstones(rows: Array, of_roots_only: bool) -> Array:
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
    """As they are stored and forwarded: the links, and apart the follower counts and the authors, if any is known."""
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
    """Unix microseconds."""
    return to_rows(events)[0]["time"].copy()
