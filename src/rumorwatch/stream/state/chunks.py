"""Lays one run's posts out as table entries, beside its journal.

A *chunk* has posts that came in one step, and counts only if that step does. It is written once, and
again only to be rid of a post that was replaced or deleted: compaction then drops the old entry.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from rumorwatch.features.posts import Post
from rumorwatch.features.threads import PostChanges
from rumorwatch.stream.state.journal import POSTS, Key

CHUNK_BYTES = 64 * 1024
_FIELD_BYTES = 50

_decode = msgspec.msgpack.Decoder(list[Post]).decode


@dataclass(eq=False, slots=True)
class _Chunk:
    key: Key
    live: dict[int, Post]
    written: list[int]
    """All that its entry holds, those of freed cascades included."""


def _name(cascade: int, node: int) -> int:
    return cascade << 64 | node


class Chunks:
    def __init__(self) -> None:
        self._by_post: dict[int, _Chunk] = {}
        self._stale: dict[Key, _Chunk] = {}

    def __bool__(self) -> bool:
        return bool(self._by_post)

    def recover(self, entries: dict[Key, bytes]) -> list[Post]:
        """The latest of each post."""
        chunks = [self._hold(key, _decode(entries[key])) for key in sorted(entries)]
        return [post for chunk in chunks for post in chunk.live.values()]

    def update(self, changes: PostChanges, step: Key) -> list[tuple[Key, bytes]]:
        """The new entries, to be written before their step."""
        latest = {_name(post.cascade, post.id): post for post in changes.stored}
        entries = []
        for page, posts in enumerate(_bounded(list(latest.values()))):
            key = step._replace(page=page, holds=POSTS)
            self._hold(key, posts)
            entries.append((key, msgspec.msgpack.encode(posts)))
        for post in changes.freed:
            chunk = self._by_post[name := _name(post.cascade, post.id)]
            if chunk.live.get(name) is post:
                del chunk.live[name]
                if not chunk.live:
                    self._stale[chunk.key] = chunk
        for cascade, node in changes.deleted:
            if holder := self._by_post.get(_name(cascade, node)):
                self._stale[holder.key] = holder
        return entries

    def take_rewrites(self, everything: bool = False) -> list[tuple[Key, bytes | None]]:
        """Entries to replace or delete, but only once the last step is safely written."""
        for chunk in set(self._by_post.values()) if everything else ():
            self._stale[chunk.key], chunk.live = chunk, {}
        stale, self._stale = self._stale, {}
        for chunk in stale.values():
            for name in chunk.written:
                if name not in chunk.live and self._by_post.get(name) is chunk:
                    del self._by_post[name]
            chunk.written = list(chunk.live)
        return [
            (key, msgspec.msgpack.encode(list(chunk.live.values())) if chunk.live else None)
            for key, chunk in stale.items()
        ]

    def _hold(self, key: Key, posts: list[Post]) -> _Chunk:
        live = {_name(post.cascade, post.id): post for post in posts}
        chunk = _Chunk(key, live, list(live))
        for name in live:
            if older := self._by_post.get(name):
                older.live.pop(name, None)
                self._stale[older.key] = older
            self._by_post[name] = chunk
        return chunk


def _bounded(posts: list[Post]) -> Iterator[list[Post]]:
    start = size = 0
    for end, post in enumerate(posts, 1):
        size += _FIELD_BYTES + len(post.vector) + len(post.summary)
        if size >= CHUNK_BYTES or end == len(posts):
            yield posts[start:end]
            start, size = end, 0
