"""Saves and undoes the decisions that reviewers make on the page.

A review may replace only the verdict that its page showed. Requests are idempotent, so the page can repeat one whose
response was lost.
"""

import secrets
import sqlite3
from typing import Annotated

import msgspec
from msgspec import Meta

from rumorwatch.console import verdicts
from rumorwatch.console.store import Db
from rumorwatch.console.verdicts import LabelName, Note, Verdict
from rumorwatch.errors import RumorwatchError
from rumorwatch.stream.wallclock import wall_clock

MAX_AT_ONCE = 1000
_REPLACED_BY_CURRENT = "SELECT replaced.* FROM replaced JOIN verdicts USING (review, cascade)"


class Review(msgspec.Struct, forbid_unknown_fields=True):
    """One decision about the first of `cascades`. Any further cascades are unreviewed members of the same story."""

    cascades: Annotated[list[str], Meta(min_length=1, max_length=MAX_AT_ONCE)]
    label: LabelName | None
    note: Note = ""
    seen: Verdict | None = None
    """The verdict that the page showed for the first cascade."""
    id: Annotated[str, Meta(min_length=1, max_length=64)] = msgspec.field(default_factory=lambda: secrets.token_hex(8))
    reviewer: str = ""
    """The name typed on the page. It is ignored if the browser has signed in with a name."""


class SavedReview(msgspec.Struct):
    review: str
    verdict: Verdict | None
    """The current verdict of the review's first cascade."""


class ConflictError(RumorwatchError):
    """Nothing was saved, because the verdicts in `found` differ from those that the page showed."""

    def __init__(self, found: dict[str, Verdict | None]) -> None:
        super().__init__(f"someone else has changed the verdict on {', '.join(found)}")
        self.found = found


def review(db: Db, decision: Review, reviewer: str) -> SavedReview:
    """Saves a review, unless it is already saved. Raises ConflictError if the page showed an outdated verdict."""
    first = decision.cascades[0]
    if not db.execute("SELECT 1 FROM replaced WHERE review = ?", [decision.id]).fetchone():
        found = {cascade: verdicts.current(db, cascade) for cascade in decision.cascades}
        seen = dict.fromkeys(found) | {first: decision.seen}
        if conflicts := {cascade: now for cascade, now in found.items() if _content(now) != _content(seen[cascade])}:
            raise ConflictError(conflicts)
        for cascade, before in found.items():
            _remember_for_undo(db, decision.id, cascade)
            verdicts.save(db, _attributed_verdict(cascade, decision, reviewer, before, found[first]), decision.id)
    return SavedReview(decision.id, verdicts.current(db, first))


def _content(verdict: Verdict | None) -> tuple[object, ...] | None:
    """Returns what verdicts are compared by. The time is left out, so that an undo restores an equal verdict."""
    return (verdict.label, verdict.note, verdict.reviewer) if verdict else None


def _attributed_verdict(
    cascade: str, decision: Review, reviewer: str, before: Verdict | None, shown: Verdict | None
) -> Verdict:
    """Builds the new verdict. An unchanged label and an unchanged note each stay attributed to their author.

    `before` is this cascade's previous verdict, and `shown` is the one whose note the page showed.
    """
    judged_by = before.reviewer if before and before.label == decision.label else reviewer
    noted_by: str | None = reviewer
    if shown and shown.note == decision.note:
        noted_by = shown.reviewer if shown.noted_by is None else shown.noted_by
    is_by_another = decision.note and noted_by != judged_by
    return Verdict(cascade, decision.label, None, decision.note, judged_by, noted_by if is_by_another else None)


def _remember_for_undo(db: Db, name: str, cascade: str) -> None:
    if not db.execute("SELECT 1 FROM cascades WHERE id = ?", [cascade]).fetchone():
        raise RumorwatchError(f"there is no cascade {cascade!r}")
    before = db.execute("SELECT label, note, reviewer, review, noted_by FROM verdicts WHERE cascade = ?", [cascade])
    row = (name, cascade, wall_clock(), *(before.fetchone() or (None, "", "", None, None)))
    db.execute("INSERT INTO replaced VALUES (?, ?, ?, ?, ?, ?, ?, ?, FALSE)", row)


def undo(db: Db, name: str) -> list[str]:
    """Undoes a review, and returns the cascades that it restored. A verdict that someone has given since is kept."""
    for row in db.execute(f"{_REPLACED_BY_CURRENT} WHERE review = ?", [name]).fetchall():
        verdicts.save(db, _earlier_verdict(row), row["earlier_review"])
        db.execute("UPDATE replaced SET undone = TRUE WHERE review = ? AND cascade = ?", (name, row["cascade"]))
    if undone := [row[0] for row in db.execute("SELECT cascade FROM replaced WHERE review = ? AND undone", [name])]:
        return undone
    if later := verdicts.find(db, "cascade IN (SELECT cascade FROM replaced WHERE review = ?)", name):
        raise RumorwatchError(f"{later[0].noted_by or later[0].reviewer or 'someone'} has changed that verdict since")
    raise RumorwatchError("that review is more than a day old")


def replaced_verdict(db: Db, cascade: str) -> Verdict | None:
    """Returns the verdict that a cascade had before its current one, as long as an undo can still restore it."""
    row = db.execute(f"{_REPLACED_BY_CURRENT} WHERE cascade = ? AND replaced.label NOT NULL", [cascade]).fetchone()
    return _earlier_verdict(row) if row else None


def _earlier_verdict(row: sqlite3.Row) -> Verdict:
    return Verdict(row["cascade"], row["label"], None, row["note"], row["reviewer"], row["noted_by"])
