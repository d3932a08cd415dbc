"""Events as arrays: all that the engine ever sees of them. Text and authors stay behind unless asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, get_args

import numpy as np

from rumorwatch.events import Event, Kind, Time
from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import keys_of
from rumorwatch.features.posts import MAX_CHARACTERS
from rumorwatch.windows import SECOND, TIMELESS

KINDS: tuple[str, ...] = get_args(Kind)
POST, DELETE = KINDS.index("post"), KINDS.index("delete")
# A delete that is kept. Its id is the complement of its target's, so it is filed like a node, but enters no tree.
TOMBSTONE = len(KINDS)
_KIND_CODES = {kind: code for code, kind in enumerate(KINDS)}

# Ids are hashed to keys. An event that names no parent has the root as its parent.
_LINK = np.dtype([("cascade", "<u8"), ("id", "<u8"), ("parent", "<u8"), ("time", "<i8"), ("kind", "u1")])
_ACCOUNT = np.dtype([("followers", "<i4"), ("followees", "<i4")])
ROW = np.dtype([*_LINK.descr, *_ACCOUNT.descr, ("author", "<u4")])
UNKNOWN, NOBODY = -1, 0


@dataclass(frozen=True)
class Batch:
    rows: Array
    names: dict[int, str]
    """The id, by key, of each cascade whose root is among the rows."""
    texts: list[str] = field(default_factory=list)
    """One for each row, or none at all."""

    def take(self, selection: Array | slice) -> "Batch":
        rows = self.rows[selection]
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
        return Batch(np.concatenate([part.rows for part in parts]), names, texts)


def to_batch(events: Sequence[Event], with_texts: bool = False, with_authors: bool = False) -> Batch:
    """Texts bring their authors."""
    rows = np.empty(len(events), ROW)
    rows["cascade"] = keys_of([event.cascade for event in events])
    rows["id"] = keys_of([event.id for event in events])
    parents = [event.cascade if event.parent is None else event.parent for event in events]
    rows["parent"] = keys_of(parents)
    rows["time"] = event_times(events)
    rows["kind"] = np.frombuffer(bytes([_KIND_CODES[event.kind] for event in events]), np.uint8)
    rows["followers"] = _counts([event.followers for event in events])
    rows["followees"] = _counts([event.followees for event in events])
    rows["author"] = _authors(events) if with_texts or with_authors else NOBODY
    roots = np.flatnonzero(rows["kind"] == POST)
    names = [str(events[row].cascade) for row in roots.tolist()]
    texts = list(map(text_of, events)) if with_texts else []
    return Batch(rows, dict(zip(rows["cascade"][roots].tolist(), names, strict=True)), texts if any(texts) else [])


def text_of(event: Event) -> str:
    """As much as is read of it."""
    return event.text.strip()[:MAX_CHARACTERS] if event.text and event.kind != "delete" else ""


def with_tombstones(rows: Array) -> Array:
    rows, is_delete = rows.copy(), rows["kind"] == DELETE
    rows["kind"][is_delete], rows["id"][is_delete] = TOMBSTONE, ~rows["id"][is_delete]
    return rows


def _authors(events: Sequence[Event]) -> Array:
    names = ["" if event.author is None else event.author for event in events]
    keys = keys_of([*names, ""])
    return np.where(keys[:-1] == keys[-1], NOBODY, keys[:-1] >> np.uint64(32))


def _counts(counts: list[int | None]) -> Array | int:
    if counts.count(None) == len(counts):
        return UNKNOWN
    return np.array([UNKNOWN if n is None or n < 0 else n if n < 2**31 else 2**31 - 1 for n in counts])


def pack_rows(rows: Array) -> tuple[bytes, bytes, bytes]:
    """As they are stored and forwarded: the links, and apart the follower counts and the authors, if any is known."""
    links, accounts = (rows[list(part.names or ())].astype(part) for part in (_LINK, _ACCOUNT))
    counts = accounts.tobytes() if (accounts.view("<i4") != UNKNOWN).any() else b""
    return links.tobytes(), counts, rows["author"].tobytes() if rows["author"].any() else b""


def unpack_rows(links: bytes, accounts: bytes, authors: bytes) -> Array:
    rows = np.empty(len(links) // _LINK.itemsize, ROW)
    rows[list(_LINK.names or ())] = np.frombuffer(links, _LINK)
    rows[list(_ACCOUNT.names or ())] = np.frombuffer(accounts, _ACCOUNT) if accounts else UNKNOWN
    rows["author"] = np.frombuffer(authors, "<u4") if authors else NOBODY
    return rows


def event_times(events: Sequence[Event]) -> Array:
    """Unix microseconds."""
    times: list[Any] = [event.time for event in events]
    # A batch nearly always spells its times in one way, which spares a Python call per event.
    all_dates = bool(times) and isinstance(times[0], datetime)
    try:
        seconds = np.fromiter(map(datetime.timestamp, times) if all_dates else times, float, len(times))
    except TypeError:
        seconds = np.fromiter(map(_seconds, times), float, len(times))
    # NumPy reads None as NaN.
    return np.where(np.isnan(seconds), TIMELESS, np.rint(seconds * SECOND)).astype(np.int64)


def _seconds(time: Time | None) -> float | None:
    return time.timestamp() if isinstance(time, datetime) else time
