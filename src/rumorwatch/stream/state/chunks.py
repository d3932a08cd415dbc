"""Lays one run's posts out as table entries, beside its journal.

A *chunk* has posts that came with one delta, and it is recovered only if that delta is. It is rewritten only
to remove a post that was replaced or deleted. Kafka's compaction then drops the old entry.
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
    """Every post that the stored entry holds, including those of freed cascades."""


def _post_key(cascade: int, node: int) -> int:
    return cascade << 64 | node


class Chunks:
    """Tracks which chunk holds each post, and which chunks need to be rewritten."""

    def __init__(self) -> None:
        self._by_post: dict[int, _Chunk] = {}
        self._stale: dict[Key, _Chunk] = {}

    def __bool__(self) -> bool:
        return bool(self._by_post)

    def recover(self, entries: dict[Key, bytes]) -> list[Post]:
        """Loads stored chunks, and returns the latest version of each post."""
        chunks = [self._register(key, _decode(entries[key])) for key in sorted(entries)]
        return [post for chunk in chunks for post in chunk.live.values()]

    def update(self, changes: PostChanges, delta_key: Key) -> list[tuple[Key, bytes]]:
        """Returns the entries of the new posts. They must be written before the delta whose key is given."""
        latest = {_post_key(post.cascade, post.id): post for post in changes.stored}
        entries = []
        for page, posts in enumerate(_split_by_size(list(latest.values()))):
            key = delta_key._replace(page=page, holds=POSTS)
            self._register(key, posts)
            entries.append((key, msgspec.msgpack.encode(posts)))
        for post in changes.freed:
            chunk = self._by_post[post_key := _post_key(post.cascade, post.id)]
            if chunk.live.get(post_key) is post:
                del chunk.live[post_key]
                if not chunk.live:
                    self._stale[chunk.key] = chunk
        for cascade, node in changes.deleted:
            if holder := self._by_post.get(_post_key(cascade, node)):
                self._stale[holder.key] = holder
        return entries

    def drain_rewrites(self, everything: bool = False) -> list[tuple[Key, bytes | None]]:
        """Returns the entries to replace or delete. They may be written only once the last delta is stored."""
        for chunk in set(self._by_post.values()) if everything else ():
            self._stale[chunk.key], chunk.live = chunk, {}
        stale, self._stale = self._stale, {}
        for chunk in stale.values():
            for post_key in chunk.written:
                if post_key not in chunk.live and self._by_post.get(post_key) is chunk:
                    del self._by_post[post_key]
            chunk.written = list(chunk.live)
        return [
            (key, msgspec.msgpack.encode(list(chunk.live.values())) if chunk.live else None)
            for key, chunk in stale.items()
        ]

    def _register(self, key: Key, posts: list[Post]) -> _Chunk:
        live = {_post_key(post.cascade, post.id): post for post in posts}
        chunk = _Chunk(key, live, list(live))
        for post_key in live:
            if older := self._by_post.get(post_key):
                older.live.pop(post_key, None)
                self._stale[older.key] = older
            self._by_post[post_key] = chunk
        return chunk


def _split_by_size(posts: list[Post]) -> Iterator[list[Post]]:
    start = size = 0
    for end, post in enumerate(posts, 1):
        size += _FIELD_BYTES + len(post.vector) + len(post.summary)
        if size >= CHUNK_BYTES or end == len(posts):
            yield posts[start:end]
            start, size = end, 0
