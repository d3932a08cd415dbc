"""The posts of the cascades in memory.

This decides which duplicate's text counts, which posts a window sees, and when a delete erases a post.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec.structs import replace

from rumorwatch.features.batch import TOMBSTONE
from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import keys_of
from rumorwatch.features.insert import APPLIED, TIED
from rumorwatch.features.posts import (
    MAX_CHARACTERS,
    MAX_POSTS,
    QUICK_POSTS_AT_A_TIME,
    Encoding,
    Post,
    Thread,
    identity_code,
)
from rumorwatch.windows import START_OF_TIME

# The `length` of an erased post. It is longer than any text, so a duplicate cannot bring the text back.
_ERASED = MAX_CHARACTERS + 1
_IN_ORDER = attrgetter("time", "digest")


class Threads:
    """The posts of each cascade, which is addressed by its key. Without an `encoding`, they are only kept."""

    def __init__(self, encoding: Encoding | None, tracks_changes: bool = False) -> None:
        self._encoding, self._tracks_changes = encoding, tracks_changes
        self._posts: defaultdict[int, dict[int, Post]] = defaultdict(dict)
        self._deleted_at: defaultdict[int, dict[int, int]] = defaultdict(dict)
        # For each cascade, a heap of the deletes whose posts are still here, and the posts to erase next.
        self._pending_deletes: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        self._erase_next: dict[int, list[int]] = {}
        # For a long thread, its root's time and the ids of the only replies that a window could see.
        self._shortlists: dict[int, tuple[int, set[int]]] = {}
        self._changes: defaultdict[int, dict[int, Post]] = defaultdict(dict)

    def sizes(self, cascades: Array) -> Array:
        """The number of posts in each of these cascades."""
        return np.array([len(self._posts.get(cascade, ())) for cascade in cascades.tolist()], np.int64)

    def add(self, rows: Array, outcomes: Array, texts: list[str]) -> Array:
        """Adds the texts of rows that the forest stored, or that tied with its stored copy.

        Among tied duplicates the longer text wins. Returns a mask of the rows that changed their node's text.
        """
        lengths = list(map(len, texts))
        digests = (keys_of(texts) * np.array(lengths, bool)).tolist()
        posts = map(Post, rows["id"].tolist(), rows["time"].tolist(), lengths, digests, texts, strict=True)
        is_new = []
        for cascade, outcome, post in zip(rows["cascade"].tolist(), outcomes.tolist(), posts, strict=True):
            held = None if outcome == APPLIED else self._posts[cascade].get(post.id)
            loses = outcome == TIED and held is not None and (held.length, held.digest) >= (post.length, post.digest)
            is_new.append(not loses and (held is not None or post.length > 0))
            if is_new[-1]:
                if held is not None:
                    self._drop_shortlist_with(cascade, post.id)
                self._store(cascade, post)
                if cascade in self._shortlists:
                    self._shortlists[cascade][1].add(post.id)
                if cascade in self._deleted_at:
                    self._await_erasure(cascade, post.id)
        return np.array(is_new, bool)

    def delete(self, rows: Array) -> None:
        """Records the tombstones among the rows. Their targets are erased later, by `erase`."""
        for cascade, tombstone, time in rows[rows["kind"] == TOMBSTONE][["cascade", "id", "time"]].tolist():
            node, deleted_at = tombstone ^ (2**64 - 1), self._deleted_at[cascade]
            deleted_at[node] = min(time, deleted_at.get(node, time))
            self._drop_shortlist_with(cascade, node)
            self._await_erasure(cascade, node)

    def _await_erasure(self, cascade: int, node: int) -> None:
        post = self._posts[cascade].get(node)
        if post and (post.text or post.vector) and node in self._deleted_at[cascade]:
            heapq.heappush(self._pending_deletes[cascade], (self._deleted_at[cascade][node], node))

    def erase(self, cascades: Array, deleted_by: int) -> None:
        """Erases the posts that an earlier call marked in these cascades, and marks those deleted by `deleted_by`.

        Erasing waits for one call, because a crash before this tick's scores are delivered needs the posts again.
        """
        if not (self._erase_next or self._pending_deletes):
            return
        for cascade in cascades.tolist():
            for node in self._erase_next.pop(cascade, ()):
                self._store(cascade, Post(node, self._posts[cascade][node].time, _ERASED))
            if pending := self._pending_deletes.get(cascade):
                while pending and pending[0][0] <= deleted_by:
                    self._erase_next.setdefault(cascade, []).append(heapq.heappop(pending)[1])
                if not pending:
                    del self._pending_deletes[cascade]

    def next_erasures(self, cascades: Array, never: int) -> Array:
        """For each cascade, the earliest `deleted_by` at which `erase` has something to do."""
        times = np.full(len(cascades), never)
        for at, cascade in enumerate(cascades.tolist() if self._erase_next or self._pending_deletes else ()):
            if cascade in self._erase_next:
                times[at] = START_OF_TIME
            elif cascade in self._pending_deletes:
                times[at] = self._pending_deletes[cascade][0][0]
        return times

    def materialize(self, cascades: Array, root_times: Array, cutoffs: Array, sizes: Array) -> list[Thread] | None:
        """Returns each cascade's thread at its cutoff, encoded, and without the posts that were deleted by then.

        `sizes` are those of the trees at these cutoffs.
        """
        if not self._encoding:
            return None
        keys = cascades.tolist()
        threads = list(map(self._select, keys, root_times.tolist(), cutoffs.tolist(), strict=True))
        # A cascade's windows share most of their posts, which are encoded once. `id` tells the objects apart.
        distinct = {id(post): (key, post) for key, thread in zip(keys, threads, strict=True) for post in thread}
        spread = set(cascades[sizes > 1].tolist())
        encoded = dict(zip(distinct, self._encode(self._encoding, list(distinct.values()), spread), strict=True))
        return [[encoded[id(post)] for post in thread] for thread in threads]

    def _select(self, cascade: int, root_time: int, cutoff: int) -> list[Post]:
        posts, deleted_at = self._posts.get(cascade, {}), self._deleted_at.get(cascade)
        root = posts.get(cascade)
        if not (root and self._is_readable(root)) or (deleted_at and deleted_at.get(cascade, cutoff + 1) <= cutoff):
            root = Post(cascade, root_time)
        if len(posts) == (cascade in posts):
            return [root]
        candidates = self._shortlist(cascade, root_time) if len(posts) > 2 * MAX_POSTS else posts.values()
        replies = self._in_order([post for post in candidates if post.time <= cutoff], cascade, root_time)
        if deleted_at:
            replies = [post for post in replies if deleted_at.get(post.id, cutoff + 1) > cutoff]
        return [root, *replies[: MAX_POSTS - 1]]

    def _in_order(self, posts: Iterable[Post], cascade: int, root_time: int) -> list[Post]:
        """Sorts the replies that a model can read. One that is older than its root counts as coming with it."""
        replies = [post for post in posts if post.id != cascade and (post.text or self._is_readable(post))]
        replies.sort(key=_IN_ORDER)
        if replies and replies[0].time < root_time:
            replies.sort(key=lambda post: (max(post.time, root_time), post.digest))
        return replies

    def _is_readable(self, post: Post) -> bool:
        return bool(post.text or (post.vector and post.embedded_by == self._identity_code))

    def _shortlist(self, cascade: int, root_time: int) -> list[Post]:
        """Returns the earliest replies, with enough that are never deleted to fill a thread.

        It starts from the last shortlist and the posts added since, so a late reply does not cost a sort of them all.
        """
        posts, deleted_at = self._posts[cascade], self._deleted_at.get(cascade, {})
        made_for, listed = self._shortlists.get(cascade, (None, set()))
        replies = self._in_order(map(posts.__getitem__, listed if made_for == root_time else posts), cascade, root_time)
        is_lasting = [post.id not in deleted_at for post in replies[: MAX_POSTS + len(deleted_at)]]
        replies = replies[: np.searchsorted(np.cumsum(is_lasting), MAX_POSTS) + 1]
        self._shortlists[cascade] = root_time, {post.id for post in replies}
        return replies

    def _drop_shortlist_with(self, cascade: int, node: int) -> None:
        if cascade in self._shortlists and node in self._shortlists[cascade][1]:
            del self._shortlists[cascade]

    def _encode(self, encoding: Encoding, posts: list[tuple[int, Post]], spread: set[int]) -> list[Post]:
        """Returns the model's copy of each post, given with its cascade. New embeddings are kept for later windows.

        The exception is a quick embedding of a root that has not `spread`. Most roots never do, and such an embedding
        takes several times the space of its text, and as long to store as to make again.
        """

        def texts_at(places: list[int]) -> tuple[list[str], list[bool]]:
            return [posts[at][1].text for at in places], [posts[at][1].id == posts[at][0] for at in places]

        vectors, summaries = [post.vector for _, post in posts], [post.summary for _, post in posts]
        with_text = [at for at, (_, post) in enumerate(posts) if post.text]
        if new := [at for at in with_text if posts[at][1].embedded_by != self._identity_code]:
            is_costly = encoding.posts_at_a_time < QUICK_POSTS_AT_A_TIME
            for at, (vector, summary) in zip(new, encoding.embed(*texts_at(new)), strict=True):
                vectors[at], summaries[at], (cascade, post) = vector, summary, posts[at]
                if (vector or summary) and (is_costly or cascade in spread):
                    self._store(cascade, replace(post, vector=vector, summary=summary, embedded_by=self._identity_code))
        if plain := [at for at in with_text if not vectors[at]]:
            for at, tokens in zip(plain, encoding.tokenize(*texts_at(plain)), strict=True):
                vectors[at] = tokens
        return [
            Post(post.id, post.time, post.length, post.digest, "", vector, summary)
            for (_, post), vector, summary in zip(posts, vectors, summaries, strict=True)
        ]

    @cached_property
    def _identity_code(self) -> int:
        """It is computed only once there is a text, since an encoding may have to open its encoders for it."""
        assert self._encoding
        return identity_code(self._encoding.identity)

    def load(self, cascade: int, posts: Sequence[Post]) -> None:
        """Takes a cascade's stored posts. Pass its tombstones to `delete` afterwards."""
        self._posts[cascade] = {post.id: post for post in posts}

    def free(self, cascades: Array) -> None:
        kept: list[dict[int, Any]] = [self._posts, self._deleted_at, self._pending_deletes, self._erase_next]
        for by_cascade in filter(None, [*kept, self._shortlists, self._changes]):
            for cascade in cascades.tolist():
                by_cascade.pop(cascade, None)

    def drain_changes(self) -> dict[int, dict[int, Post]]:
        """Returns the posts that are new or changed since the last call, by cascade and id."""
        changes, self._changes = self._changes, defaultdict(dict)
        return changes

    def _store(self, cascade: int, post: Post) -> None:
        self._posts[cascade][post.id] = post
        if self._tracks_changes:
            self._changes[cascade][post.id] = post
