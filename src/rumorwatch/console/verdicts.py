"""What people decided: given here or arriving as labels, undone, and waiting to be sent. The later one wins."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from rumorwatch.console.intake import open_cascades
from rumorwatch.console.store import Db, note_change_of_feedback
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Id, Time, as_datetime
from rumorwatch.stream.wall import wall_clock
from rumorwatch.windows import SECOND

MAX_NOTE = 2000
MAX_AT_ONCE = 1000

Note = Annotated[str, Meta(max_length=MAX_NOTE)]


class Verdict(msgspec.Struct):
    """Also a record of the labels topic. One without a label withdraws an earlier one."""

    cascade: Id
    label: Literal["non-rumor", "true", "false", "unverified", "rumor"] | None
    time: Time | None = None
    note: Note = ""
    reviewer: Note = ""

    @property
    def micros(self) -> int:
        if self.time is None:
            return wall_clock()
        return round((self.time if isinstance(self.time, float | int) else self.time.timestamp()) * SECOND)


class Review(msgspec.Struct, forbid_unknown_fields=True):
    """One decision on the page, which may be about all cascades of a story."""

    cascades: Annotated[list[str], Meta(min_length=1, max_length=MAX_AT_ONCE)]
    label: Literal["non-rumor", "true", "false", "unverified"] | None
    note: Note = ""


def review(db: Db, decision: Review, reviewer: str = "") -> str:
    """Returns the name by which it can be undone."""
    name = secrets.token_hex(8)
    for cascade in dict.fromkeys(decision.cascades):
        if not db.execute("SELECT 1 FROM cascades WHERE id = ?", [cascade]).fetchone():
            raise RumorwatchError(f"there is no cascade {cascade!r}")
        before = db.execute(
            "SELECT label, note, reviewer, review FROM verdicts WHERE cascade = ?", [cascade]
        ).fetchone()
        row = (name, cascade, wall_clock(), *(before or (None, "", "", None)))
        db.execute("INSERT INTO replaced VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        _decide(db, Verdict(cascade, decision.label, None, decision.note, reviewer), name)
    return name


def undo(db: Db, name: str) -> list[str]:
    """Returns the cascades that it changed. A verdict that someone has given since then stays."""
    rows = db.execute(
        "SELECT replaced.* FROM replaced JOIN verdicts USING (review, cascade) WHERE review = ?", [name]
    ).fetchall()
    if not rows:
        raise RumorwatchError("that review cannot be undone: it has been replaced, or is more than a day old")
    for row in rows:
        _decide(db, Verdict(row["cascade"], row["label"], None, row["note"], row["reviewer"]), row["earlier_review"])
    db.execute("DELETE FROM replaced WHERE review = ?", [name])
    return [row["cascade"] for row in rows]


def _decide(db: Db, verdict: Verdict, name: str | None) -> None:
    # Later than what it replaces even if the clock of that one's author was ahead.
    _put(db, verdict, max(wall_clock(), _time_of(db, verdict) + 1), True, name)


def receive(db: Db, verdicts: Iterable[Verdict]) -> None:
    """Labels from elsewhere. The console's own come back too, and change nothing since they are no later."""
    for verdict in verdicts:
        if verdict.micros > _time_of(db, verdict):
            open_cascades(db, [str(verdict.cascade)])
            _put(db, verdict, verdict.micros, False, None)


def _time_of(db: Db, verdict: Verdict) -> int:
    row = db.execute("SELECT time FROM verdicts WHERE cascade = ?", [str(verdict.cascade)]).fetchone()
    return int(row[0]) if row else -1


def _put(db: Db, verdict: Verdict, time: int, unsent: bool, name: str | None) -> None:
    row = (str(verdict.cascade), verdict.label, verdict.note, verdict.reviewer, time, unsent, name)
    db.execute("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    db.execute("UPDATE cascades SET label = ? WHERE id = ?", (verdict.label, str(verdict.cascade)))
    note_change_of_feedback(db)


def find(db: Db, condition: str, *values: object) -> list[Verdict]:
    rows = db.execute(f"SELECT cascade, label, time, note, reviewer FROM verdicts WHERE {condition}", values)
    return [Verdict(cascade, label, as_datetime(time / SECOND), note, by) for cascade, label, time, note, by in rows]


def unsent(db: Db) -> list[Verdict]:
    return find(db, "unsent ORDER BY time LIMIT ?", MAX_AT_ONCE)


def mark_sent(db: Db, verdicts: Sequence[Verdict]) -> None:
    """One that has changed meanwhile is still to be sent."""
    rows = [(verdict.cascade, verdict.micros) for verdict in verdicts]
    db.executemany("UPDATE verdicts SET unsent = 0 WHERE cascade = ? AND time = ?", rows)
