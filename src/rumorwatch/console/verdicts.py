"""Stores verdicts, whether given in this console or elsewhere, and tracks which are still to be sent to Kafka.

Of two verdicts on a cascade, the later one wins.
"""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from rumorwatch.console.intake import ensure_cascades
from rumorwatch.console.store import Db, invalidate_feedback
from rumorwatch.events import Id, Time, as_datetime, seconds_of
from rumorwatch.stream.wallclock import wall_clock
from rumorwatch.windows import SECOND

MAX_NOTE = 2000
SENT_AT_ONCE = 1000

Note = Annotated[str, Meta(max_length=MAX_NOTE)]
LabelName = Literal["non-rumor", "true", "false", "unverified", "rumor"]


class Verdict(msgspec.Struct):
    """A person's judgement of a cascade, and a record of the labels topic. A `label` of None withdraws a verdict."""

    cascade: Id
    label: LabelName | None
    time: Time | None = None
    note: Note | None = ""
    reviewer: Note | None = ""
    noted_by: Note | None = None
    """Who wrote the note, if that was not the reviewer."""

    @property
    def micros(self) -> int:
        """The verdict's time in Unix microseconds, or the present time if it has none."""
        return wall_clock() if self.time is None else round(seconds_of(self.time) * SECOND)


def save(db: Db, verdict: Verdict, review: str | None) -> None:
    """Stores a verdict that was given in this console by the named review, and queues it for sending."""
    # The verdict must be later than the one it replaces, even if that one's author had a clock that was ahead.
    _put(db, verdict, max(wall_clock(), _time_of(db, verdict) + 1), True, review)


def receive(db: Db, verdicts: Iterable[Verdict]) -> None:
    """Stores verdicts from elsewhere. The console's own also come back here, and are ignored as they are no later."""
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
    ensure_cascades(db, [cascade])
    db.execute("UPDATE cascades SET label = ? WHERE id = ?", (verdict.label, cascade))
    invalidate_feedback(db)


def find(db: Db, condition: str, *values: object) -> list[Verdict]:
    """Returns the verdicts that match an SQL condition.

    This must also work on a store of version 1, because only a console migrates a store, and an export does not.
    """
    rows = map(dict, db.execute(f"SELECT * FROM verdicts WHERE {condition}", values))
    return [msgspec.convert(row | {"time": as_datetime(row["time"] / SECOND)}, Verdict) for row in rows]


def current(db: Db, cascade: str) -> Verdict | None:
    """Returns a cascade's verdict, or None if it has none or it was withdrawn."""
    return next(iter(find(db, "cascade = ? AND label NOT NULL", cascade)), None)


def unsent(db: Db) -> list[Verdict]:
    return find(db, "unsent ORDER BY time LIMIT ?", SENT_AT_ONCE)


def mark_sent(db: Db, verdicts: Sequence[Verdict]) -> None:
    """Marks verdicts as sent. A verdict that has changed in the meantime stays unsent."""
    rows = [(verdict.cascade, verdict.micros) for verdict in verdicts]
    db.executemany("UPDATE verdicts SET unsent = 0 WHERE cascade = ? AND time = ?", rows)
