"""What a feed must remember across a crash: each post's cascades and author, waiting events, and the cursor.

All changes since the last `commit` are one SQLite transaction. Times are the feed's, in Unix microseconds.
"""

import sqlite3
from collections.abc import Iterable, Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from rumorwatch.events import Event
from rumorwatch.windows import SECOND, UNITS

REMEMBER = 5 * UNITS["d"]
WAIT = 10 * UNITS["m"]
MAX_WAITING = 1_000_000
_SWEEPS_PER_RETENTION = 8
_KEYS = 2**64
UNWANTED = ""
# A Bluesky post's id contains its author's id. In the table of authors this character stands for that part, which would
# otherwise double the row's length.
_THE_AUTHOR = "\x01"
# The table of authors is ordered by period, so that a commit writes few pages. A look-up has to try each period, but
# look-ups are rare.
_PERIOD = 10 * UNITS["m"]

_EMPTY_HASH = blake2b(digest_size=8)
_IN_JSON_ARRAY = "IN (SELECT value FROM json_each(?))"
_decode = msgspec.json.Decoder(Event).decode


class PostLinks(NamedTuple):
    """What the index stores for one post. The field names are those of its columns."""

    top: str | None
    """The furthest known ancestor. It is not kept if its cascade is unwanted."""
    wanted: bool | None
    """Whether the top's cascade is wanted, or None while its root has not been seen."""
    counted: bool
    """Whether the post came with its author's follower count."""
    quote: str | None = None
    """The nearest ancestor that is a quote with a cascade of its own, or UNWANTED if that cascade is filtered out."""
    starts: bool | None = None
    """None unless the post is itself such a quote, and then whether its cascade is wanted."""


_LINK_COLUMNS = ", ".join(PostLinks._fields)


@lru_cache(1 << 15)
def _key(post: str) -> int:
    """Hashes an id. Authors choose their ids, so the hash must be one that they cannot make collide with another's."""
    digest = _EMPTY_HASH.copy()  # quicker than making a new one
    digest.update(post.encode())
    return int.from_bytes(digest.digest(), signed=True)


def _json_array(keys: Iterable[int]) -> str:
    return msgspec.json.encode(list(keys)).decode()


class FeedIndex:
    """A feed's state in SQLite. A post is forgotten `remember` microseconds after it was last stored."""

    def __init__(self, database: sqlite3.Connection, remember: int) -> None:
        self._execute, self._database, self._remember = database.execute, database, remember
        self.cursor: int | None
        self._start: int | None
        row = self._execute("SELECT start, cursor, clock, resyncs FROM feed").fetchone()
        self._start, self.cursor, self._clock, resyncs = row
        self.resyncs: dict[str, float] = msgspec.json.decode(resyncs)
        """The same as `Parsed.resyncs`. An entry that is added here is kept for as long as an event may wait."""
        self._authored: list[tuple[int, str, int]] = []
        self._swept_at: int = self._clock
        self._known: dict[int, PostLinks | None] = {}
        self._changed: set[int] = set()
        self._awaited: set[int] = set()

    @property
    def resumes_at(self) -> int | None:
        """The time from which the feed should be read again, or None if it has never been connected."""
        return self.cursor or self._start

    def begin(self, time: int) -> None:
        """Records where the first connection began, in case a crash comes before there is a cursor."""
        if not self.resumes_at:
            self._execute("UPDATE feed SET start = ?", [time])
            self._database.commit()
            self._start = time

    def advance(self, time: int) -> None:
        """Moves the index's clock, by which posts and waiting events expire. It never goes back."""
        self._clock = max(self._clock, time)

    def prefetch(self, posts: Iterable[str]) -> None:
        """Loads the posts that a batch will ask about, and which of them events wait for, in two queries."""
        self._known = dict.fromkeys(map(_key, posts))
        keys = _json_array(self._known)
        query = f"SELECT key, {_LINK_COLUMNS} FROM posts WHERE key {_IN_JSON_ARRAY} AND seen >= ?"
        for key, *place in self._execute(query, (keys, self._clock - self._remember)):
            self._known[key] = PostLinks(*place)
        self._awaited = {
            key for (key,) in self._execute(f"SELECT awaited FROM waiting WHERE awaited {_IN_JSON_ARRAY}", [keys])
        }

    def get(self, post: str) -> PostLinks | None:
        if (key := _key(post)) not in self._known:
            query = f"SELECT {_LINK_COLUMNS} FROM posts WHERE key = ? AND seen >= ?"
            row = self._execute(query, (key, self._clock - self._remember)).fetchone()
            self._known[key] = row and PostLinks(*row)
        return self._known[key]

    def put(self, post: str, place: PostLinks) -> None:
        self._known[key := _key(post)] = place
        self._changed.add(key)

    def note_author(self, post: str, author: str, time: int) -> None:
        """Records who wrote the post, so that it can be deleted with its account."""
        self._authored.append((_key(author), post.replace(author, _THE_AUTHOR, 1), time))

    def pop_posts_of(self, author: str, until: int) -> list[str]:
        """Returns and forgets the account's posts and reposts up to that time, of those that may have been sent."""
        self._write_authors()
        (first,) = self._execute("SELECT coalesce(min(period), ?) FROM authored", [self._clock]).fetchone()
        chosen = f"FROM authored WHERE period {_IN_JSON_ARRAY} AND author = ? AND time <= ?"
        values = (_json_array(range(first, self._clock // _PERIOD + 1)), _key(author), until)
        rows = self._execute(f"SELECT DISTINCT post {chosen}", values).fetchall()
        self._execute(f"DELETE {chosen}", values)
        return [post.replace(_THE_AUTHOR, author, 1) for (post,) in rows]

    def _write_authors(self) -> None:
        insert = f"INSERT OR IGNORE INTO authored VALUES ({self._clock // _PERIOD}, ?, ?, ?)"
        self._database.executemany(insert, self._authored)
        self._authored = []

    def hold(self, event: Event, was_sent: bool) -> None:
        """Keeps the event until the post that is its `cascade` comes."""
        self._awaited.add(key := _key(str(event.cascade)))
        row = (key, msgspec.json.encode(event), was_sent, self._clock)
        self._execute("INSERT INTO waiting VALUES (?, ?, ?, ?)", row)

    def release(self, post: str) -> list[tuple[Event, bool]]:
        """Returns and forgets the events that waited for this post, each with whether it was sent already."""
        if (key := _key(post)) not in self._awaited:
            return []
        rows = self._execute("SELECT event, sent FROM waiting WHERE awaited = ? ORDER BY rowid", [key]).fetchall()
        self._execute("DELETE FROM waiting WHERE awaited = ?", [key])
        return [(_decode(event), bool(sent)) for event, sent in rows]

    def note_edits(self, first_versions: Mapping[str, str]) -> None:
        rows = ((_key(later), first, self._clock) for later, first in first_versions.items())
        self._database.executemany("INSERT OR REPLACE INTO edits VALUES (?, ?, ?)", rows)

    def first_versions(self, posts: Iterable[str]) -> dict[str, str]:
        """Maps each of these posts that is a later version of an edited post to the id of the first version."""
        if not self._execute("SELECT 1 FROM edits LIMIT 1").fetchone():
            return {}
        named = {_key(post): post for post in posts}
        rows = self._execute(f"SELECT key, first FROM edits WHERE key {_IN_JSON_ARRAY}", [_json_array(named)])
        return {named[key]: first for key, first in rows}

    def commit(self, cursor: int | None = None) -> None:
        """Writes all changes and the cursor in one transaction, and drops what has expired."""
        cursor = max(cursor or 0, self.cursor or 0) or None
        # In the order of their keys, rows that share a page are written together.
        rows = ((key, *self._known[key], self._clock) for key in sorted(self._changed))  # type: ignore[misc]
        self._database.executemany(
            f"INSERT OR REPLACE INTO posts (key, {_LINK_COLUMNS}, seen) VALUES (?{', ?' * 6})", rows
        )
        self._write_authors()
        self._expire_waiting()
        self._sweep()
        self._execute("DELETE FROM authored WHERE period < ?", [(self._clock - self._remember) // _PERIOD])
        self.resyncs = {name: time for name, time in self.resyncs.items() if time * SECOND >= self._clock - WAIT}
        resyncs = msgspec.json.encode(self.resyncs).decode()
        self._execute("UPDATE feed SET cursor = ?, clock = ?, resyncs = ?", (cursor, self._clock, resyncs))
        self._database.commit()
        self.cursor, self._known, self._changed = cursor, {}, set()

    def _expire_waiting(self) -> None:
        """Drops the events that have waited too long, and the oldest ones if too many wait."""
        (last,) = self._execute("SELECT coalesce(max(rowid), 0) FROM waiting").fetchone()
        query = "SELECT rowid FROM waiting WHERE rowid > ? AND seen >= ? ORDER BY rowid LIMIT 1"
        (kept,) = self._execute(query, (last - MAX_WAITING, self._clock - WAIT)).fetchone() or (last + 1,)
        self._execute("DELETE FROM waiting WHERE rowid < ?", [kept])

    def _sweep(self) -> None:
        """Deletes the expired posts and edits in one range of keys.

        The range moves on with the clock, and passes over all keys several times in each retention period. An SQL index
        on `seen` would be simpler, but would double the cost of each write.
        """
        turn = max(1, self._remember // _SWEEPS_PER_RETENTION)
        start, end = (time * _KEYS // turn for time in (max(self._swept_at, self._clock - turn), self._clock))
        while start < end:
            length = min(end - start, _KEYS - start % _KEYS)
            low = start % _KEYS - _KEYS // 2
            for table in ("posts", "edits"):
                query = f"DELETE FROM {table} WHERE key BETWEEN ? AND ? AND seen < ?"
                self._execute(query, (low, low + length - 1, self._clock - self._remember))
            start += length
        self._swept_at = self._clock
