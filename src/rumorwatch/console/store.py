"""The SQLite file that holds the console's cascades, scores and verdicts."""

import fcntl
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from rumorwatch.errors import RumorwatchError

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"rmrw")

Db = sqlite3.Connection


class Store:
    """An open store, which any thread may use. Writes take a lock, and reads never wait."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.wal_has_erased_text = True
        """Whether the write-ahead log may hold pages with erased text. It starts true, in case of an earlier crash."""
        self._write_lock = threading.Lock()
        self._writer = self._connect()

    def _connect(self) -> Db:
        db = sqlite3.connect(self.path, timeout=30, isolation_level=None, check_same_thread=False)
        db.row_factory = sqlite3.Row
        db.executescript("PRAGMA secure_delete = ON; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY")
        return db

    @contextmanager
    def reading(self) -> Iterator[Db]:
        """Opens a read transaction on a connection of its own."""
        with closing(self._connect()) as db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[Db]:
        """Opens a write transaction, which is on disk when the block ends."""
        with self._write_lock, self._writer as db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def truncate_wal(self) -> None:
        """Empties the write-ahead log if it may hold erased text. If a reader prevents that, a later call retries."""
        with self._write_lock:
            if self.wal_has_erased_text:
                self._writer.execute("PRAGMA busy_timeout = 500")
                self.wal_has_erased_text = bool(self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])
                self._writer.execute("PRAGMA busy_timeout = 30000")

    def prepare(self, origin: str | None) -> None:
        """Checks the store's format. With an `origin`, also creates or migrates its tables and checks its origin."""
        db = self._writer
        kind, version = (db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version"))
        if origin and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            db.execute("PRAGMA journal_mode = WAL")
            self._migrate(version := 1)
        elif kind != _APPLICATION_ID:
            raise RumorwatchError(f"{self.path}: is not a console's store")
        elif version > FORMAT_VERSION:
            raise RumorwatchError(
                f"{self.path}: the store has format version {version}, and this release reads "
                f"versions up to {FORMAT_VERSION}; upgrade rumorwatch"
            )
        if origin:
            db.execute("PRAGMA cache_size = -65536")
            if (stored_origin := get_meta(db, "origin", origin)) != origin:
                raise RumorwatchError(f"{self.path}: holds {stored_origin}, not {origin}; give another --store")
            set_meta(db, "origin", origin)
            for later in range(version + 1, FORMAT_VERSION + 1):
                self._migrate(later)

    def _migrate(self, version: int) -> None:
        """Upgrades the store from the previous format version to `version`, in one transaction."""
        script = Path(__file__).with_name(f"schema-{version}.sql").read_text()
        pragmas = f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {version}"
        self._writer.executescript(f"BEGIN; {script}; {pragmas}; COMMIT")

    def close(self) -> None:
        with self._write_lock:
            self._writer.close()


@contextmanager
def open_store(path: Path, origin: str | None = None) -> Iterator[Store]:
    """Opens a store. Without an `origin`, the store must exist and is only to be read.

    A console gives its feed's `origin`. The store is then created if necessary, and locked against other consoles.
    """
    with ExitStack() as stack:
        if path.is_dir():
            raise RumorwatchError(f"{path}: is a folder, and a store is a file")
        if origin:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.touch(0o600)
            # The lock is on a separate file, because closing any handle of the store would drop SQLite's own locks.
            lock = stack.enter_context(Path(f"{path.resolve()}-lock").open("w"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise RumorwatchError(f"{path}: another console is using it") from None
        elif not path.exists():
            raise RumorwatchError(f"{path}: no such store; `rumorwatch console` makes one")
        try:
            store = stack.enter_context(closing(Store(path)))
            store.prepare(origin)
            yield store
        except sqlite3.DatabaseError as error:
            raise RumorwatchError(f"{path}: {error}") from None


def get_meta(db: Db, name: str, default: Any = None) -> Any:
    """Reads a value from the key-value table, which has the name `facts` in the file."""
    row = db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
    return row[0] if row else default


def set_meta(db: Db, name: str, value: str | int) -> None:
    db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", [name, value])


def invalidate_feedback(db: Db) -> None:
    """Tells `LatestFeedback` that its cached figures are out of date."""
    set_meta(db, "feedback edits", get_meta(db, "feedback edits", 0) + 1)
