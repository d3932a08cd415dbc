"""The posts of all live cascades: which copy's text counts, what a window sees, and when a delete erases."""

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

# As a length it outranks every text, so a repeat cannot bring an erased one back.
_ERASED = MAX_CHARACTERS + 1
_IN_ORDER = attrgetter("time", "digest")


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
        lengths = list(map(len, texts))
        digests = (keys_of(texts) * np.array(lengths, bool)).tolist()
        winners: dict[tuple[int, int], int] = {}
        names = zip(serials.tolist(), rows["id"].tolist(), strict=True)
        for at, (name, outcome) in enumerate(zip(names, outcomes.tolist(), strict=True)):
            held = None
            if name in winners:
                held = lengths[winners[name]], digests[winners[name]]
            elif outcome != APPLIED and (post := self._posts[name[0]].get(name[1])):
                held = post.length, post.digest
            if outcome == TIED and held and held >= (lengths[at], digests[at]):
                continue
            if held or lengths[at]:
                winners[name] = at

        won = list(winners.values())
        worded = [at for at in won if lengths[at]]
        is_root = (rows["id"] == rows["cascade"])[worded].tolist()
        vectors = iter(self._encoding.encode([texts[at] for at in worded], is_root))
        columns = (column[won].tolist() for column in (rows["cascade"], rows["time"]))
        for ((serial, node), at), cascade, time in zip(winners.items(), *columns, strict=True):
            vector, summary = next(vectors) if lengths[at] else (b"", b"")
            self._store(Post(serial, cascade, node, time, lengths[at], digests[at], vector, summary))
        is_new = np.zeros(len(rows), bool)
        is_new[won] = True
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
        if (deleted_at := self._deleted_at.get(post.serial)) and post.vector and post.id in deleted_at:
            heapq.heappush(self._to_erase, (deleted_at[post.id], post.serial, post.id))
