"""What a feed must remember across a crash: each post's cascade, the events that wait for one, and the cursor.

All changes since the last `commit` are one SQLite transaction. Times are the feed's, in Unix microseconds.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

import msgspec

from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.windows import UNITS

VERSION = 1
REMEMBER = 5 * UNITS["d"]
WAIT = 10 * UNITS["m"]
MAX_WAITING = 1_000_000
_APPLICATION_ID = int.from_bytes(b"rwfi")
_SWEEPS_PER_LIFE = 8
_KEYS = 2**64

_SCHEMA = f"""
BEGIN;
CREATE TABLE feed (name TEXT NOT NULL, topic TEXT NOT NULL, start INTEGER, cursor INTEGER, clock INTEGER NOT NULL);
CREATE TABLE posts (key INTEGER PRIMARY KEY, top TEXT, wanted INTEGER, counted INTEGER NOT NULL, seen INTEGER NOT NULL);
CREATE TABLE edits (key INTEGER PRIMARY KEY, first TEXT NOT NULL, seen INTEGER NOT NULL);
CREATE TABLE waiting (awaited INTEGER NOT NULL, event BLOB NOT NULL, sent INTEGER NOT NULL, seen INTEGER NOT NULL);
CREATE INDEX waiting_for ON waiting (awaited);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {VERSION};
"""
_AMONG = "IN (SELECT value FROM json_each(?))"
_decode = msgspec.json.Decoder(Event).decode


class Place(NamedTuple):
    top: str | None
    """The furthest ancestor that is known. That of an unwanted post is not kept."""
    wanted: bool | None
    """None while the root has not been seen."""
    counted: bool
    """Whether the post came with its author's follower count."""


@lru_cache(1 << 15)
def _key(post: str) -> int:
    """Authors choose their ids, so the hash must be one that they cannot steer onto another post."""
    return int.from_bytes(blake2b(post.encode(), digest_size=8).digest(), signed=True)


def _array(keys: Iterable[int]) -> str:
    return msgspec.json.encode(list(keys)).decode()


class Index:
    def __init__(self, database: sqlite3.Connection, remember: int) -> None:
        self._execute, self._database, self._remember = database.execute, database, remember
        self.cursor: int | None
        self._start: int | None
        self._start, self.cursor, self._clock = self._execute("SELECT start, cursor, clock FROM feed").fetchone()
        self._swept_at: int = self._clock
        self._known: dict[int, Place | None] = {}
        self._changed: set[int] = set()
        self._awaited: set[int] = set()

    @property
    def resumes_at(self) -> int | None:
        return self.cursor or self._start

    def begin(self, time: int) -> None:
        """Notes where the first connection began, for a crash that comes before there is a cursor."""
        if not self.resumes_at:
            self._execute("UPDATE feed SET start = ?", [time])
            self._database.commit()
            self._start = time

    def advance(self, time: int) -> None:
        self._clock = max(self._clock, time)

    def load(self, posts: Iterable[str]) -> None:
        """Fetches at once what a batch will ask about."""
        self._known = dict.fromkeys(map(_key, posts))
        keys = _array(self._known)
        query = f"SELECT key, top, wanted, counted FROM posts WHERE key {_AMONG} AND seen >= ?"
        for key, *place in self._execute(query, (keys, self._clock - self._remember)):
            self._known[key] = Place(*place)
        self._awaited = {key for (key,) in self._execute(f"SELECT awaited FROM waiting WHERE awaited {_AMONG}", [keys])}

    def get(self, post: str) -> Place | None:
        if (key := _key(post)) not in self._known:
            query = "SELECT top, wanted, counted FROM posts WHERE key = ? AND seen >= ?"
            row = self._execute(query, (key, self._clock - self._remember)).fetchone()
            self._known[key] = row and Place(*row)
        return self._known[key]

    def put(self, post: str, place: Place) -> None:
        self._known[key := _key(post)] = place
        self._changed.add(key)

    def hold(self, event: Event, is_sent: bool) -> None:
        """Keeps it until the post that is its `cascade` comes."""
        self._awaited.add(key := _key(str(event.cascade)))
        row = (key, msgspec.json.encode(event), is_sent, self._clock)
        self._execute("INSERT INTO waiting VALUES (?, ?, ?, ?)", row)

    def release(self, post: str) -> list[tuple[Event, bool]]:
        """What was held for this post."""
        if (key := _key(post)) not in self._awaited:
            return []
        rows = self._execute("SELECT event, sent FROM waiting WHERE awaited = ? ORDER BY rowid", [key]).fetchall()
        self._execute("DELETE FROM waiting WHERE awaited = ?", [key])
        return [(_decode(event), bool(sent)) for event, sent in rows]

    def note_edits(self, first_versions: Mapping[str, str]) -> None:
        rows = ((_key(later), first, self._clock) for later, first in first_versions.items())
        self._database.executemany("INSERT OR REPLACE INTO edits VALUES (?, ?, ?)", rows)

    def first_versions(self, posts: Iterable[str]) -> dict[str, str]:
        """Of those that are later versions."""
        if not self._execute("SELECT 1 FROM edits LIMIT 1").fetchone():
            return {}
        named = {_key(post): post for post in posts}
        rows = self._execute(f"SELECT key, first FROM edits WHERE key {_AMONG}", [_array(named)])
        return {named[key]: first for key, first in rows}

    def commit(self, cursor: int | None = None) -> None:
        cursor = max(cursor or 0, self.cursor or 0) or None
        # In the order of their keys, rows that share a page are written together.
        rows = ((key, *self._known[key], self._clock) for key in sorted(self._changed))  # type: ignore[misc]
        self._database.executemany("INSERT OR REPLACE INTO posts VALUES (?, ?, ?, ?, ?)", rows)
        self._expire_waiting()
        self._sweep()
        self._execute("UPDATE feed SET cursor = ?, clock = ?", (cursor, self._clock))
        self._database.commit()
        self.cursor, self._known, self._changed = cursor, {}, set()

    def _expire_waiting(self) -> None:
        (last,) = self._execute("SELECT coalesce(max(rowid), 0) FROM waiting").fetchone()
        query = "SELECT rowid FROM waiting WHERE rowid > ? AND seen >= ? ORDER BY rowid LIMIT 1"
        (kept,) = self._execute(query, (last - MAX_WAITING, self._clock - WAIT)).fetchone() or (last + 1,)
        self._execute("DELETE FROM waiting WHERE rowid < ?", [kept])

    def _sweep(self) -> None:
        """The clock is a hand that goes round the keys. An index on `seen` would double the cost of each write."""
        turn = max(1, self._remember // _SWEEPS_PER_LIFE)
        start, end = (time * _KEYS // turn for time in (max(self._swept_at, self._clock - turn), self._clock))
        while start < end:
            length = min(end - start, _KEYS - start % _KEYS)
            low = start % _KEYS - _KEYS // 2
            for table in ("posts", "edits"):
                query = f"DELETE FROM {table} WHERE key BETWEEN ? AND ? AND seen < ?"
                self._execute(query, (low, low + length - 1, self._clock - self._remember))
            start += length
        self._swept_at = self._clock


def default_path(feed: str, prefix: str) -> Path:
    states = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(states, "rumorwatch", f"{prefix}.{feed}.sqlite")


@contextmanager
def open_index(path: Path, feed: str, topic: str, remember: int = REMEMBER) -> Iterator[Index]:
    """Only one process can have it open. What was not committed is dropped."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.touch(0o600)  # waiting events have their text
    try:
        with closing(sqlite3.connect(path, timeout=1)) as database:
            _prepare(database, path, feed, topic)
            yield Index(database, remember)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise RumorwatchError(f"{path}: another ingest is using it; stop that, or give another --state") from None
        raise RumorwatchError(f"{path}: {error}") from None


def _prepare(database: sqlite3.Connection, path: Path, feed: str, topic: str) -> None:
    database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
    if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
        database.executescript(_SCHEMA)
        database.execute("INSERT INTO feed VALUES (?, ?, NULL, NULL, 0)", (feed, topic))
        database.commit()
    if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
        raise RumorwatchError(f"{path}: not the state of a feed; give another --state")
    if (version := database.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
        raise RumorwatchError(f"{path}: its format is version {version}, and this release reads {VERSION}; upgrade")
    if (owner := database.execute("SELECT name, topic FROM feed").fetchone()) != (feed, topic):
        raise RumorwatchError(f"{path}: it is the state of {owner[0]} into {owner[1]}; give another --state")
    # A power cut may undo the last commits, but only whole ones, and then the cursor goes back with them.
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;"
        "PRAGMA cache_size = -65536; PRAGMA wal_autocheckpoint = 16384"
    )
