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
    """Any thread may read or write. Writers take turns, and readers wait for nobody."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.holds_erased = True
        """Whether the log may still have pages with erased text, as it may after a crash."""
        self._turn = threading.Lock()
        self._writer = self._connect()

    def _connect(self) -> Db:
        db = sqlite3.connect(self.path, timeout=30, isolation_level=None, check_same_thread=False)
        db.row_factory = sqlite3.Row
        db.executescript("PRAGMA secure_delete = ON; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY")
        return db

    @contextmanager
    def reading(self) -> Iterator[Db]:
        with closing(self._connect()) as db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[Db]:
        """One transaction, which is on the disk when the block ends."""
        with self._turn, self._writer as db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def scrub(self) -> None:
        """Empties the log, whose old pages keep erased text. If a reader is in the way, a later call does it."""
        with self._turn:
            if self.holds_erased:
                self._writer.execute("PRAGMA busy_timeout = 500")
                self.holds_erased = bool(self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])
                self._writer.execute("PRAGMA busy_timeout = 30000")

    def prepare(self, origin: str | None) -> None:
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
            if (own := fact(db, "origin", origin)) != origin:
                raise RumorwatchError(f"{self.path}: holds {own}, not {origin}; give another --store")
            set_fact(db, "origin", origin)
            for later in range(version + 1, FORMAT_VERSION + 1):
                self._migrate(later)

    def _migrate(self, version: int) -> None:
        """Makes this version of the format from the one before it, in one transaction."""
        script = Path(__file__).with_name(f"schema-{version}.sql").read_text()
        marks = f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {version}"
        self._writer.executescript(f"BEGIN; {script}; {marks}; COMMIT")

    def close(self) -> None:
        with self._turn:
            self._writer.close()


@contextmanager
def open_store(path: Path, origin: str | None = None) -> Iterator[Store]:
    """With an `origin`, which says what feeds it, for the one console that writes it. Without, to read."""
    with ExitStack() as stack:
        if path.is_dir():
            raise RumorwatchError(f"{path}: is a folder, and a store is a file")
        if origin:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.touch(0o600)
            # A file of its own, since closing any handle of the store would drop SQLite's locks.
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


def fact(db: Db, name: str, default: Any = None) -> Any:
    row = db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
    return row[0] if row else default


def set_fact(db: Db, name: str, value: str | int) -> None:
    db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", [name, value])


def note_change_of_feedback(db: Db) -> None:
    set_fact(db, "feedback edits", fact(db, "feedback edits", 0) + 1)
