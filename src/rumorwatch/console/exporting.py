"""Exports reviews, as CSV for people and as a source for training."""

from collections.abc import Iterator
from typing import Any

from rumorwatch.console import verdicts
from rumorwatch.console.intake import stored_event, stored_events
from rumorwatch.console.store import Db
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event
from rumorwatch.sources.source import EVENTS_AT_A_TIME, Label, Source, regrouped
from rumorwatch.sources.tables.writing import write_csv

COLUMNS = ("cascade", "label", "group", "note", "reviewer", "reviewed_at", "size", "window", "risk", "text", "noted_by")

# A store of version 1 may have a verdict without its cascade.
_NOTHING_KNOWN: dict[str, Any] = {"story": None, "size": 0, "window": None, "risk": None}


def reviews_csv(db: Db) -> bytes:
    rows = []
    for verdict in verdicts.find(db, "label NOT NULL ORDER BY time"):
        cascade = str(verdict.cascade)
        stored = db.execute("SELECT * FROM cascades WHERE id = ?", [cascade]).fetchone() or _NOTHING_KNOWN
        root, risk = stored_event(db, cascade, cascade), "" if stored["risk"] is None else f"{stored['risk']:.3f}"
        from_verdict = [cascade, verdict.label, _group(stored["story"] or cascade), verdict.note, verdict.reviewer]
        from_cascade = [
            f"{verdict.time:%Y-%m-%dT%H:%M:%SZ}",
            str(stored["size"]),
            stored["window"],
            risk,
            root and root.text,
        ]
        cells = (*from_verdict, *from_cascade, verdict.noted_by)
        # Some spreadsheets start a new row at a lone carriage return, even inside quotes.
        rows.append([(cell or "").replace("\r\n", "\n").replace("\r", "\n") for cell in cells])
    # Without a byte order mark, Excel does not read the file as UTF-8.
    return b"\xef\xbb\xbf" + write_csv(COLUMNS, rows, ids="cascade")


def _group(story: str) -> str:
    return f"story {story}"


def reviewed_source(db: Db, name: str, hold_out: float = 0) -> Source:
    """Returns the reviewed cascades whose events are still stored, labelled with their verdicts.

    `hold_out` is the fraction of stories to leave out. The newest stories are the ones left out.
    """
    if not 0 <= hold_out < 1:
        raise RumorwatchError(f"the share to hold out must be from 0 to below 1, not {hold_out}")
    rows = db.execute(
        """SELECT id, label, coalesce(story, id) FROM cascades WHERE label NOT NULL
        AND EXISTS (SELECT 1 FROM events WHERE cascade = cascades.id AND events.id = cascades.id) ORDER BY root_time"""
    ).fetchall()
    if not rows:
        raise RumorwatchError(f"{name}: has no reviewed cascade with its events")
    stories = list(dict.fromkeys(story for *_, story in rows))
    kept = set(stories[: max(1, round(len(stories) * (1 - hold_out)))])
    labels = {id: Label(label, _group(story)) for id, label, story in rows if story in kept}

    def read() -> Iterator[list[Event]]:
        return regrouped((stored_events(db, cascade) for cascade in labels), EVENTS_AT_A_TIME)

    return Source(name, labels, read)
