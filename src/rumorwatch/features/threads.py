"""The posts of all live cascades: which copy's text counts, what a window sees, and when a delete erases."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rumorwatch.features.batch import TOMBSTONE
from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import keys_of
from rumorwatch.features.ingest import TIED
from rumorwatch.features.posts import MAX_CHARACTERS, MAX_POSTS, Encoding, Post, Thread
from rumorwatch.windows import END_OF_TIME

# As a length it outranks every text, so a repeat cannot bring an erased one back.
_ERASED = MAX_CHARACTERS + 1


@dataclass
class PostChanges:
    stored: list[Post] = field(default_factory=list)
    """Each replaces any earlier post of its cascade and id."""
    freed: list[Post] = field(default_factory=list)
    deleted: list[tuple[int, int]] = field(default_factory=list)
    """The cascade and id of each delete whose target is not live. It may have been freed."""


class Threads:
    """Cascades are known by their serials."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self._posts: defaultdict[int, dict[int, Post]] = defaultdict(dict)
        self._deleted_at: defaultdict[int, dict[int, int]] = defaultdict(dict)
        self._to_erase: list[tuple[int, int, int]] = []
        self._doomed: list[tuple[int, int, int]] = []
        self._changes = PostChanges()

    def add(self, rows: Array, serials: Array, outcomes: Array, texts: list[str]) -> Array:
        """Takes copies that the forest stored, or found to equal its own. Says which of them brought a new text.

        Of equal copies the longer text wins. Only the winners are encoded.
        """
        winners: dict[tuple[int, int], tuple[int, Post]] = {}
        each = zip(serials.tolist(), rows[["cascade", "id", "time"]].tolist(), keys_of(texts).tolist(), strict=True)
        for at, (serial, (cascade, node, time), digest) in enumerate(each):
            post = Post(serial, cascade, node, time, len(texts[at]), digest if texts[at] else 0)
            held = winners[serial, node][1] if (serial, node) in winners else self._posts[serial].get(node)
            if outcomes[at] == TIED and held and (held.length, held.digest) >= (post.length, post.digest):
                continue
            if held or post.length:
                winners[serial, node] = at, post

        worded = [(at, post) for at, post in winners.values() if post.length]
        is_root = [post.id == post.cascade for _, post in worded]
        vectors = iter(self._encoding.encode([texts[at] for at, _ in worded], is_root))
        for _, post in winners.values():
            encoded = next(vectors) if post.length else ()
            self._store(Post(post.serial, post.cascade, post.id, post.time, post.length, post.digest, *encoded))
        is_new = np.zeros(len(rows), bool)
        is_new[[at for at, _ in winners.values()]] = True
        return is_new

    def delete(self, rows: Array, serials: Array) -> None:
        """Takes the tombstones among the rows."""
        at = rows["kind"] == TOMBSTONE
        for serial, cascade, node, time in zip(
            *(column.tolist() for column in (serials[at], rows["cascade"][at], ~rows["id"][at], rows["time"][at])),
            strict=True,
        ):
            self._deleted_at[serial][node] = min(time, self._deleted_at[serial].get(node, time))
            if node in self._posts[serial]:
                heapq.heappush(self._to_erase, (time, serial, node))
            else:
                self._changes.deleted.append((cascade, node))

    def erase(self, deleted_by: int) -> None:
        """What was deleted by then goes at the next call: a crash before this tick's scores are out needs it again."""
        for _, serial, node in self._doomed:
            if (post := self._posts.get(serial, {}).get(node)) and post.vector:
                self._store(Post(serial, post.cascade, node, post.time, _ERASED))
        self._doomed = []
        while self._to_erase and self._to_erase[0][0] <= deleted_by:
            self._doomed.append(heapq.heappop(self._to_erase))

    def cut(self, serial: int, cascade: int, root_time: int, cutoff: int) -> Thread:
        posts, deleted_at = self._posts[serial], self._deleted_at.get(serial, {})
        seen = [
            post
            for post in posts.values()
            if post.vector and post.time <= cutoff < deleted_at.get(post.id, END_OF_TIME)
        ]
        root = next((post for post in seen if post.id == cascade), Post(serial, cascade, cascade, root_time))
        replies = [post for post in seen if post is not root]
        return [root, *heapq.nsmallest(MAX_POSTS - 1, replies, lambda post: (max(post.time, root_time), post.digest))]

    def free(self, serials: list[int]) -> None:
        for serial in serials:
            posts, deleted = self._posts.pop(serial, {}), self._deleted_at.pop(serial, {})
            self._changes.freed += posts.values()
            self._changes.deleted += [(posts[node].cascade, node) for node in deleted if node in posts]

    def take_changes(self) -> PostChanges:
        changes, self._changes = self._changes, PostChanges()
        return changes

    def restore(self, posts: Sequence[Post], rows: Array, serials: Array) -> None:
        for post in posts:
            self._posts[post.serial][post.id] = post
        self.delete(rows, serials)

    def _store(self, post: Post) -> None:
        self._posts[post.serial][post.id] = post
        self._changes.stored.append(post)
        if post.vector and (time := self._deleted_at.get(post.serial, {}).get(post.id)) is not None:
            heapq.heappush(self._to_erase, (time, post.serial, post.id))
