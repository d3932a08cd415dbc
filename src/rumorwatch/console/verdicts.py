"""What people decided, here or elsewhere, and what is still to be sent. Of two verdicts the later one holds."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from rumorwatch.console.intake import open_cascades
from rumorwatch.console.store import Db, note_change_of_feedback
from rumorwatch.events import Id, Time, as_datetime, seconds_of
from rumorwatch.stream.wallclock import wall_clock
from rumorwatch.windows import SECOND

MAX_NOTE = 2000
SENT_AT_ONCE = 1000

Note = Annotated[str, Meta(max_length=MAX_NOTE)]
LabelName = Literal["non-rumor", "true", "false", "unverified", "rumor"]


class Verdict(msgspec.Struct):
    """Also a record of the labels topic. One without a label withdraws an earlier one."""

    cascade: Id
    label: LabelName | None
    time: Time | None = None
    note: Note | None = ""
    reviewer: Note | None = ""
    noted_by: Note | None = None
    """Who wrote the note, if that was not the reviewer."""

    @property
    def micros(self) -> int:
        return wall_clock() if self.time is None else round(seconds_of(self.time) * SECOND)


def give(db: Db, verdict: Verdict, review: str | None) -> None:
    """Stores a verdict that is given here, by the named review."""
    # Later than what it replaces even if the clock of that one's author was ahead.
    _put(db, verdict, max(wall_clock(), _time_of(db, verdict) + 1), True, review)


def receive(db: Db, verdicts: Iterable[Verdict]) -> None:
    """Labels from elsewhere. The console's own come back too, and change nothing since they are no later."""
    for verdict in verdicts:
        if verdict.micros > _time_of(db, verdict):
            _put(db, verdict, verdict.micros, False, None)


def _time_of(db: Db, verdict: Verdict) -> int:
    row = db.execute("SELECT time FROM verdicts WHERE cascade = ?", [str(verdict.cascade)]).fetchone()
    return int(row[0]) if row else -1


def _put(db: Db, verdict: Verdict, time: int, unsent: bool, review: str | None) -> None:
    cascade = str(verdict.cascade)
    row = (cascade, verdict.label, verdict.note or "", verdict.reviewer or "", time, unsent, review, verdict.noted_by)
    db.execute("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
    open_cascades(db, [cascade])
    db.execute("UPDATE cascades SET label = ? WHERE id = ?", (verdict.label, cascade))
    note_change_of_feedback(db)


def find(db: Db, condition: str, *values: object) -> list[Verdict]:
    """Also in a store of version 1, which only a console migrates."""
    rows = map(dict, db.execute(f"SELECT * FROM verdicts WHERE {condition}", values))
    return [msgspec.convert(row | {"time": as_datetime(row["time"] / SECOND)}, Verdict) for row in rows]


def standing(db: Db, cascade: str) -> Verdict | None:
    """The cascade's verdict, unless it has none or that was withdrawn."""
    return next(iter(find(db, "cascade = ? AND label NOT NULL", cascade)), None)


def unsent(db: Db) -> list[Verdict]:
    return find(db, "unsent ORDER BY time LIMIT ?", SENT_AT_ONCE)


def mark_sent(db: Db, verdicts: Sequence[Verdict]) -> None:
    """One that has changed meanwhile is still to be sent."""
    rows = [(verdict.cascade, verdict.micros) for verdict in verdicts]
    db.executemany("UPDATE verdicts SET unsent = 0 WHERE cascade = ? AND time = ?", rows)
