"""Lays cascades out in the table: one entry for each, and chunks for what does not fit in it. This is a stored format.

New events and posts go into the entry, until they are enough to be moved to a *chunk*. So an event costs a bounded
write however large its cascade is. A chunk is rewritten only to remove a post that has changed or been erased.
"""

from collections import defaultdict
from collections.abc import Iterator

import msgspec
import numpy as np

from rumorwatch.engine.stored import EVENT, StoredCascade, unpack_events
from rumorwatch.errors import RumorwatchError
from rumorwatch.features.batch import Batch
from rumorwatch.features.posts import Post
from rumorwatch.stream.state import keys
from rumorwatch.stream.state.table import Table

# An entry holds this much of events and posts, and as much of WL state. An embedding alone is more.
INLINE_BYTES = 512
CHUNK_BYTES = 64 * 1024
_CHUNK_EVENT_BYTES = CHUNK_BYTES // EVENT.itemsize * EVENT.itemsize
_POST_FIELD_BYTES = 40


class Waiting(msgspec.Struct, array_like=True, gc=False):
    """Events that the engine has yet to see, each with its text."""

    events: bytes = b""
    texts: list[str] = []


class Entry(msgspec.Struct, array_like=True, gc=False):
    """A live cascade's entry. That of a cascade which has ended is just the time of its root."""

    name: str = ""
    status: bytes = b""
    chunks: int = 0
    events: bytes = b""
    """The events that came after those in the chunks."""
    posts: list[Post] = []
    wl: bytes | int = b""
    """The WL state, or the number of pieces that it is stored in."""
    waiting: int = 0
    """The number of events in its inbox, which came while it was not loaded."""
    inbox_pieces: int = 0
    inbox: Waiting | None = None
    """The events that came after those in the pieces."""


class Chunk(msgspec.Struct, array_like=True, gc=False):
    events: bytes
    posts: list[Post]


_encode = msgspec.msgpack.Encoder().encode
_decode_entry = msgspec.msgpack.Decoder(Entry | int).decode
_decode_waiting = msgspec.msgpack.Decoder(Waiting).decode
_decode_chunk = msgspec.msgpack.Decoder(Chunk).decode


class Entries:
    """Reads and writes the cascades of one run. It keeps the entries of those that are loaded."""

    def __init__(self, table: Table, run: str) -> None:
        self._table, self._prefix = table, keys.cascade_prefix(run)
        self._loaded: dict[int, Entry] = {}
        self._chunk_of_post: dict[int, dict[int, int]] = {}

    def find(self, cascades: list[int]) -> tuple[dict[int, Entry], dict[int, int]]:
        """Returns the entries of the live cascades among these, and the root times of the ended ones."""
        live, ended = {}, {}
        values = self._table.get([self._prefix + cascade.to_bytes(8) for cascade in cascades])
        for cascade, value in zip(cascades, values, strict=True):
            if value is not None:
                if isinstance(entry := _decode_entry(value), int):
                    ended[cascade] = entry
                else:
                    live[cascade] = entry
        return live, ended

    def parts(self, cascade: int, entry: Entry) -> list[bytes]:
        """The keys of a cascade's chunks, and then those of the pieces of its WL state."""
        pieces = entry.wl if isinstance(entry.wl, int) else 0
        return [
            *(self._part(cascade, keys.EVENTS, number) for number in range(entry.chunks)),
            *(self._part(cascade, keys.WL, number) for number in range(pieces)),
        ]

    def _part(self, cascade: int, kind: bytes, number: int) -> bytes:
        return self._prefix + cascade.to_bytes(8) + kind + number.to_bytes(4)

    def load(self, entries: dict[int, Entry]) -> list[StoredCascade]:
        """Reads the rest of each cascade, and keeps what `save` needs until `unload`."""
        self._loaded |= entries
        large = [(cascade, entry) for cascade, entry in entries.items() if entry.chunks or isinstance(entry.wl, int)]
        parts = iter(self._get([key for cascade, entry in large for key in self.parts(cascade, entry)]))
        loaded = []
        for cascade, entry in entries.items():
            events, posts = entry.events, entry.posts
            if entry.chunks:
                chunks = [_decode_chunk(next(parts)) for _ in range(entry.chunks)]
                events = b"".join([*(chunk.events for chunk in chunks), events])
                posts = [post for chunk in chunks for post in chunk.posts] + posts
                self._chunk_of_post[cascade] = {post.id: at for at, chunk in enumerate(chunks) for post in chunk.posts}
            wl = b"".join([next(parts) for _ in range(entry.wl)]) if isinstance(entry.wl, int) else entry.wl
            loaded.append(StoredCascade(cascade, entry.name, entry.status, events, posts, wl))
        return loaded

    def inbox_parts(self, cascade: int, entry: Entry) -> list[bytes]:
        return [self._part(cascade, keys.INBOX, number) for number in range(entry.inbox_pieces)]

    def add_to_inbox(self, cascade: int, entry: Entry, events: bytes, texts: list[str]) -> None:
        """Stores events for a cascade that is not loaded."""
        inbox = entry.inbox or Waiting()
        entry.inbox, entry.waiting = Waiting(inbox.events + events, inbox.texts + texts), entry.waiting + len(texts)
        if len(piece := _encode(entry.inbox)) > INLINE_BYTES:
            self._table.writes[self._part(cascade, keys.INBOX, entry.inbox_pieces)] = piece
            entry.inbox, entry.inbox_pieces = None, entry.inbox_pieces + 1
        self._table.writes[self._prefix + cascade.to_bytes(8)] = _encode(entry)

    def read_inboxes(self, entries: dict[int, Entry]) -> Batch:
        """Returns the events that wait for these cascades. The next `save` of each cascade empties its inbox."""
        pieces = iter(
            self._get([key for cascade, entry in entries.items() for key in self.inbox_parts(cascade, entry)])
        )
        events, texts = [], []
        for entry in entries.values():
            inbox = [*(_decode_waiting(next(pieces)) for _ in range(entry.inbox_pieces)), entry.inbox or Waiting()]
            events.append(b"".join([piece.events for piece in inbox]))
            texts += [text for piece in inbox for text in piece.texts]
        return Batch(unpack_events(np.fromiter(entries, np.uint64, len(entries)), events), {}, texts)

    def _empty_inbox(self, cascade: int, entry: Entry) -> None:
        self._table.writes.update(dict.fromkeys(self.inbox_parts(cascade, entry)))
        entry.waiting, entry.inbox_pieces, entry.inbox = 0, 0, None

    def _get(self, wanted: list[bytes]) -> list[bytes]:
        values = self._table.get(wanted)
        if None in values:
            raise RumorwatchError("the stored state lacks a chunk; its topic must be compacted, never deleted from")
        return values  # type: ignore[return-value]

    def unload(self, cascades: list[int]) -> None:
        for cascade in cascades:
            self._loaded.pop(cascade, None)
            self._chunk_of_post.pop(cascade, None)

    def save(self, change: StoredCascade) -> None:
        """Writes a change to a cascade that is loaded or new."""
        cascade = change.key
        if (entry := self._loaded.get(cascade)) is None:
            entry = self._loaded[cascade] = Entry()
        entry.name, entry.status = change.name, change.status
        entry.events += change.events
        if entry.waiting:
            self._empty_inbox(cascade, entry)
        if change.posts:
            self._remove_earlier_versions(cascade, entry, {post.id for post in change.posts})
            entry.posts = entry.posts + change.posts
        if len(entry.events) + sum(map(_size, entry.posts)) > INLINE_BYTES:
            self._move_to_chunks(cascade, entry)
        if change.wl:
            self._save_wl(cascade, entry, change.wl)
        self._table.writes[self._prefix + cascade.to_bytes(8)] = _encode(entry)

    def _remove_earlier_versions(self, cascade: int, entry: Entry, ids: set[int]) -> None:
        entry.posts = [post for post in entry.posts if post.id not in ids]
        if chunk_of_post := self._chunk_of_post.get(cascade):
            numbers = {chunk_of_post.pop(one) for one in ids if one in chunk_of_post}
            holders = [self._part(cascade, keys.EVENTS, number) for number in numbers]
            for key, chunk in zip(holders, map(_decode_chunk, self._get(holders)), strict=True):
                kept = [post for post in chunk.posts if post.id not in ids]
                self._table.writes[key] = _encode(Chunk(chunk.events, kept))

    def _move_to_chunks(self, cascade: int, entry: Entry) -> None:
        chunks: defaultdict[int, Chunk] = defaultdict(lambda: Chunk(b"", []))
        for at, start in enumerate(range(0, len(entry.events), _CHUNK_EVENT_BYTES)):
            chunks[at].events = entry.events[start : start + _CHUNK_EVENT_BYTES]
        for at, posts in enumerate(_split_by_size(entry.posts)):
            chunks[at].posts = posts
            self._chunk_of_post.setdefault(cascade, {}).update({post.id: entry.chunks + at for post in posts})
        for at, chunk in chunks.items():
            self._table.writes[self._part(cascade, keys.EVENTS, entry.chunks + at)] = _encode(chunk)
        entry.chunks, entry.events, entry.posts = entry.chunks + len(chunks), b"", []

    def _save_wl(self, cascade: int, entry: Entry, state: bytes) -> None:
        starts = range(0, len(state), CHUNK_BYTES) if len(state) > INLINE_BYTES else range(0)
        for number, start in enumerate(starts):
            self._table.writes[self._part(cascade, keys.WL, number)] = state[start : start + CHUNK_BYTES]
        for number in range(len(starts), entry.wl if isinstance(entry.wl, int) else 0):
            self._table.writes[self._part(cascade, keys.WL, number)] = None
        entry.wl = len(starts) or state

    def remove(self, cascade: int, root_time: int | None = None) -> None:
        """Deletes a cascade that is loaded, or the mark of an ended one. With `root_time`, it leaves such a mark."""
        if entry := self._loaded.get(cascade):
            self._table.writes.update(dict.fromkeys(self.parts(cascade, entry)))
            self._empty_inbox(cascade, entry)
            self.unload([cascade])
        self._table.writes[self._prefix + cascade.to_bytes(8)] = None if root_time is None else _encode(root_time)


def _size(post: Post) -> int:
    text_bytes = len(post.text) if post.text.isascii() else len(post.text.encode())
    return _POST_FIELD_BYTES + text_bytes + len(post.vector) + len(post.summary)


def _split_by_size(posts: list[Post]) -> Iterator[list[Post]]:
    start = size = 0
    for end, post in enumerate(posts, 1):
        size += _size(post)
        if size >= CHUNK_BYTES or end == len(posts):
            yield posts[start:end]
            start, size = end, 0
