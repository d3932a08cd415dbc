"""Removes cascades from the store when their retention has passed."""

from dataclasses import dataclass

from rumorwatch.console import slots
from rumorwatch.console.store import Db, Store
from rumorwatch.errors import RumorwatchError
from rumorwatch.windows import END_OF_TIME, UNITS

UNDO_WITHIN = UNITS["d"]
_AT_A_TIME = 1000
# A verdict that was withdrawn by mistake can be restored by an undo. Its cascade counts as reviewed until that expires.
_UNREVIEWED = "label IS NULL AND id NOT IN (SELECT cascade FROM replaced WHERE label NOT NULL AND NOT undone)"


@dataclass(frozen=True)
class Retention:
    """How long cascades are kept, in microseconds from when the console first saw them."""

    unreviewed: int = 14 * UNITS["d"]
    reviewed: int = 365 * UNITS["d"]
    """This applies to a reviewed cascade's events. Its verdict and scores are kept for good."""

    def __post_init__(self) -> None:
        if not 0 < self.unreviewed <= self.reviewed:
            raise RumorwatchError("--keep must be more than 0, and no longer than --keep-reviewed")


def expire(store: Store, retention: Retention, now: int) -> None:
    with store.writing() as db:
        db.execute("DELETE FROM replaced WHERE time < ?", [now - UNDO_WITHIN])
    _forget(store, _UNREVIEWED, now - retention.unreviewed)
    _forget(store, "label NOT NULL AND size > 0", now - retention.reviewed)


def forget_unreviewed(store: Store) -> None:
    """Removes all unreviewed cascades and resets the stream's clock, before a source is replayed from its start."""
    _forget(store, _UNREVIEWED, END_OF_TIME)
    with store.writing() as db:
        db.execute("DELETE FROM recent")
        db.execute("DELETE FROM facts WHERE name = 'now'")
        db.execute("UPDATE cascades SET growth = 0")


def _forget(store: Store, condition: str, arrived_before: int) -> None:
    """Removes the matching cascades in short transactions, so that no review has to wait long."""
    while True:
        with store.writing() as db:
            due = f"SELECT id FROM cascades WHERE arrived < ? AND {condition} LIMIT {_AT_A_TIME}"
            if not (ids := db.execute(due, [arrived_before]).fetchall()):
                return
            _drop(db, list(map(tuple, ids)))
            store.wal_has_erased_text = True


def _drop(db: Db, ids: list[tuple[str]]) -> None:
    held = "SELECT slot FROM events WHERE cascade = ?1 UNION ALL SELECT words FROM cascades WHERE id = ?1"
    for (cascade,) in ids:
        slots.erase(db, held, cascade)
    for statement in (
        "DELETE FROM events WHERE cascade = ?",
        "UPDATE cascades SET size = 0, growth = 0, words = NULL, edits = edits + 1 WHERE id = ?",
        "DELETE FROM cascades WHERE id = ? AND label IS NULL",
        "DELETE FROM scores WHERE cascade = ?1 AND NOT EXISTS (SELECT 1 FROM cascades WHERE id = ?1)",
        "DELETE FROM deletes WHERE cascade = ?1 AND NOT EXISTS (SELECT 1 FROM cascades WHERE id = ?1)",
    ):
        db.executemany(statement, ids)
