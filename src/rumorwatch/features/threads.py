"""The store of the encoded posts of all live cascades.

It decides which duplicate's text counts, which posts a window sees, and when a delete erases a post.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from rumorwatch.features.batch import TOMBSTONE
from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import keys_of
from rumorwatch.features.insert import APPLIED, TIED
from rumorwatch.features.posts import MAX_CHARACTERS, MAX_POSTS, Encoding, Post, Thread

# The `length` of an erased post. It is longer than any text, so a duplicate cannot bring the text back.
_ERASED = MAX_CHARACTERS + 1
_IN_ORDER = attrgetter("time", "digest")


@dataclass
class PostChanges:
    """The changes to posts that a durable host has yet to store."""

    stored: list[Post] = field(default_factory=list)
    """New and changed posts. Each replaces any earlier post with the same cascade and id."""
    freed: list[Post] = field(default_factory=list)
    deleted: list[tuple[int, int]] = field(default_factory=list)
    """The cascade and id of each deleted post that is not in memory, for example because its cascade was freed."""


class Threads:
    """The posts of each live cascade, which is addressed by its serial number."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self._posts: defaultdict[int, dict[int, Post]] = defaultdict(dict)
        self._deleted_at: defaultdict[int, dict[int, int]] = defaultdict(dict)
        self._pending_deletes: list[tuple[int, int, int]] = []
        self._erase_next: list[tuple[int, int, int]] = []
        self._changes = PostChanges()

    def add(self, rows: Array, serials: Array, outcomes: Array, texts: list[str]) -> Array:
        """Adds the texts of rows that the forest stored, or that tied with its stored copy.

        Among tied duplicates the longer text wins, and only the winners are encoded. Returns a mask of the rows that
        changed their node's text.
        """
        lengths = list(map(len, texts))
        digests = (keys_of(texts) * np.array(lengths, bool)).tolist()
        winners: dict[tuple[int, int], int] = {}
        node_keys = zip(serials.tolist(), rows["id"].tolist(), strict=True)
        for at, (node_key, outcome) in enumerate(zip(node_keys, outcomes.tolist(), strict=True)):
            held = None
            if node_key in winners:
                held = lengths[winners[node_key]], digests[winners[node_key]]
            elif outcome != APPLIED and (post := self._posts[node_key[0]].get(node_key[1])):
                held = post.length, post.digest
            if outcome == TIED and held and held >= (lengths[at], digests[at]):
                continue
            if held or lengths[at]:
                winners[node_key] = at

        won = list(winners.values())
        with_text = [at for at in won if lengths[at]]
        is_root = (rows["id"] == rows["cascade"])[with_text].tolist()
        vectors = iter(self._encoding.encode([texts[at] for at in with_text], is_root))
        columns = (column[won].tolist() for column in (rows["cascade"], rows["time"]))
        for ((serial, node), at), cascade, time in zip(winners.items(), *columns, strict=True):
            vector, summary = next(vectors) if lengths[at] else (b"", b"")
            self._store(Post(serial, cascade, node, time, lengths[at], digests[at], vector, summary))
        is_new = np.zeros(len(rows), bool)
        is_new[won] = True
        return is_new

    def delete(self, rows: Array, serials: Array) -> None:
        """Records the tombstones among the rows. Their targets are erased later, by `erase`."""
        at = rows["kind"] == TOMBSTONE
        for serial, cascade, node, time in zip(
            *(column.tolist() for column in (serials[at], rows["cascade"][at], ~rows["id"][at], rows["time"][at])),
            strict=True,
        ):
            self._deleted_at[serial][node] = min(time, self._deleted_at[serial].get(node, time))
            if node in self._posts[serial]:
                heapq.heappush(self._pending_deletes, (time, serial, node))
            else:
                self._changes.deleted.append((cascade, node))

    def erase(self, deleted_by: int) -> None:
        """Erases the posts that the previous call marked, and marks those that were deleted by the time `deleted_by`.

        Erasing waits for one call, because a crash before this tick's scores are delivered needs the posts again.
        """
        for _, serial, node in self._erase_next:
            if (post := self._posts.get(serial, {}).get(node)) and post.vector:
                self._store(Post(serial, post.cascade, node, post.time, _ERASED))
        self._erase_next = []
        while self._pending_deletes and self._pending_deletes[0][0] <= deleted_by:
            self._erase_next.append(heapq.heappop(self._pending_deletes))

    def materialize(self, serial: int, cascade: int, root_time: int, cutoff: int) -> Thread:
        """Returns a cascade's thread at the time `cutoff`, without the posts that were deleted by then."""
        seen = {node: post for node, post in self._posts[serial].items() if post.time <= cutoff and post.vector}
        for node, time in self._deleted_at.get(serial, {}).items():
            if time <= cutoff:
                seen.pop(node, None)
        root = seen.pop(cascade, None) or Post(serial, cascade, cascade, root_time)
        replies = sorted(seen.values(), key=_IN_ORDER)
        if replies and replies[0].time < root_time:
            replies.sort(key=lambda post: (max(post.time, root_time), post.digest))
        return [root, *replies[: MAX_POSTS - 1]]

    def free(self, serials: list[int]) -> None:
        for serial in serials:
            posts, deleted = self._posts.pop(serial, {}), self._deleted_at.pop(serial, {})
            self._changes.freed += posts.values()
            self._changes.deleted += [(posts[node].cascade, node) for node in deleted if node in posts]

    def drain_changes(self) -> PostChanges:
        """Returns the changes since the last call, and forgets them."""
        changes, self._changes = self._changes, PostChanges()
        return changes

    def restore(self, posts: Sequence[Post], rows: Array, serials: Array) -> None:
        """Loads stored posts, and then the tombstones among `rows`."""
        for post in posts:
            self._posts[post.serial][post.id] = post
        self.delete(rows, serials)

    def _store(self, post: Post) -> None:
        self._posts[post.serial][post.id] = post
        self._changes.stored.append(post)
        if (deleted_at := self._deleted_at.get(post.serial)) and post.vector and post.id in deleted_at:
            heapq.heappush(self._pending_deletes, (deleted_at[post.id], post.serial, post.id))
