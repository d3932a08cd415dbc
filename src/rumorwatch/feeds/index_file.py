"""The SQLite file of a feed's index: its default path, its schema, and its lock."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rumorwatch.errors import RumorwatchError
from rumorwatch.feeds.index import REMEMBER, FeedIndex
from rumorwatch.files import state_home

_APPLICATION_ID = int.from_bytes(b"rwfi")
# Each script makes the next version of the format from the one before it.
_MIGRATIONS = (
    f"""
CREATE TABLE feed (name TEXT NOT NULL, topic TEXT NOT NULL, start INTEGER, cursor INTEGER, clock INTEGER NOT NULL);
CREATE TABLE posts (key INTEGER PRIMARY KEY, top TEXT, wanted INTEGER, counted INTEGER NOT NULL, seen INTEGER NOT NULL);
CREATE TABLE edits (key INTEGER PRIMARY KEY, first TEXT NOT NULL, seen INTEGER NOT NULL);
CREATE TABLE waiting (awaited INTEGER NOT NULL, event BLOB NOT NULL, sent INTEGER NOT NULL, seen INTEGER NOT NULL);
CREATE INDEX waiting_for ON waiting (awaited);
PRAGMA application_id = {_APPLICATION_ID};
""",
    """
ALTER TABLE feed ADD COLUMN resyncs TEXT NOT NULL DEFAULT '{}';
ALTER TABLE posts ADD COLUMN quote TEXT;
ALTER TABLE posts ADD COLUMN starts INTEGER;
CREATE TABLE authored (
    period INTEGER, author INTEGER, post TEXT, time INTEGER NOT NULL, PRIMARY KEY (period, author, post)
) WITHOUT ROWID;
""",
)
VERSION = len(_MIGRATIONS)


def default_path(feed: str, prefix: str) -> Path:
    return state_home() / f"{prefix}.{feed}.sqlite"


@contextmanager
def open_index(path: Path, feed: str, topic: str, remember: int = REMEMBER) -> Iterator[FeedIndex]:
    """Opens or creates the index, and locks it against other processes. On exit, uncommitted changes are dropped."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.touch(0o600)  # private, because it holds the text of waiting events
    try:
        with closing(sqlite3.connect(path, timeout=1)) as database:
            _prepare(database, path, feed, topic)
            yield FeedIndex(database, remember)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise RumorwatchError(f"{path}: another ingest is using it; stop that, or give another --state") from None
        raise RumorwatchError(f"{path}: {error}") from None


def _prepare(database: sqlite3.Connection, path: Path, feed: str, topic: str) -> None:
    """Takes the lock, checks that the file belongs to this feed, and migrates it to the current format."""
    database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
    version = database.execute("PRAGMA user_version").fetchone()[0]
    if is_new := not database.execute("SELECT 1 FROM sqlite_master").fetchone():
        version = 0
    elif database.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
        raise RumorwatchError(f"{path}: not the state of a feed; give another --state")
    elif version > VERSION:
        raise RumorwatchError(f"{path}: its format is version {version}, and this release reads {VERSION}; upgrade")
    elif (owner := database.execute("SELECT name, topic FROM feed").fetchone()) != (feed, topic):
        raise RumorwatchError(f"{path}: it is the state of {owner[0]} into {owner[1]}; give another --state")
    database.executescript(f"BEGIN; {''.join(_MIGRATIONS[version:])} PRAGMA user_version = {VERSION}")
    if is_new:
        database.execute("INSERT INTO feed (name, topic, clock) VALUES (?, ?, 0)", (feed, topic))
    database.commit()
    # A power cut may undo the last commits, but only whole ones, and then the cursor goes back with them.
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;"
        "PRAGMA cache_size = -65536; PRAGMA wal_autocheckpoint = 16384"
    )
