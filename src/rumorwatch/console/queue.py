"""The review queue: which cascades pass the filters, and in what order."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from rumorwatch.console.intake import folded, stored_event
from rumorwatch.console.store import Db
from rumorwatch.windows import SECOND

PREVIEW_CHARACTERS = 280
LATEST, UNSCORED = "latest", "none"

# A cascade's pace rises from 0 towards 1 with its growth. It is 0.5 at 30 events in the last hour.
_PACE = "(growth / (growth + 30.0))"
# A cascade with no score yet ranks by its pace alone. At full pace it ranks like one whose risk is 0.5.
_ORDERS = {
    "priority": f"coalesce({{table}}.risk * (1 + 3 * {_PACE}), 2 * {_PACE})",
    "risk": "coalesce({table}.risk, -1)",
    "growth": "growth",
    "size": "size",
    "newest": "coalesce(root_time, 0)",
}


class Filters(msgspec.Struct, forbid_unknown_fields=True):
    """The query parameters of /api/queue."""

    window: str = LATEST
    predicted: Literal["", "non-rumor", "true", "false", "unverified", "rumor"] = ""
    min_size: Annotated[int, Meta(ge=0, le=2**31)] = 0
    state: Literal["open", "reviewed", "all", "non-rumor", "true", "false", "unverified"] = "open"
    search: Annotated[str, Meta(max_length=600)] = ""
    order: Literal["priority", "risk", "growth", "size", "newest"] = "priority"
    grouped: bool = True
    offset: Annotated[int, Meta(ge=0, le=2**31)] = 0
    limit: Annotated[int, Meta(ge=1, le=200)] = 50


class QueueRow(msgspec.Struct):
    cascade: str
    text: str | None
    deleted: bool
    time: float | None
    size: int
    growth: int
    window: str | None
    risk: float | None
    predicted: str | None
    label: str | None
    alike: int
    """The number of other cascades in its story."""
    story_label: str | None
    """The verdict of one of those other cascades, if any has one."""


class QueuePage(msgspec.Struct):
    total: int
    """The number of rows on all pages. When grouped, each story has one row: that of its highest-ranked cascade."""
    rows: list[QueueRow]


def page(db: Db, filters: Filters) -> QueuePage:
    table = "cascades" if filters.window in (LATEST, UNSCORED) else "scores"
    matching, values = _matching(filters, table)
    rank = _ORDERS[filters.order].format(table=table)
    # In a query with max(), SQLite takes a group's other columns from the row that has the maximum.
    ranked, grouping = (f"max({rank})", "GROUP BY coalesce(story, id)") if filters.grouped else (rank, "")
    counted = "DISTINCT coalesce(story, id)" if filters.grouped else "*"
    (total,) = db.execute(f"SELECT count({counted}) {matching}", values).fetchone()
    first = db.execute(
        f"SELECT number, {ranked} AS rank {matching} {grouping} ORDER BY rank DESC, number DESC LIMIT ? OFFSET ?",
        [*values, filters.limit, filters.offset],
    ).fetchall()
    return QueuePage(total, [row_of(db, number, filters.window if table == "scores" else None) for number, _ in first])


def _matching(filters: Filters, table: str) -> tuple[str, list[Any]]:
    """Returns the FROM and WHERE clauses for the filters, and their parameters. Scores are read from `table`."""
    conditions: list[tuple[Any, ...]] = [("(root_time IS NOT NULL OR cascades.risk IS NOT NULL)",)]
    if table == "scores":
        conditions.append(("scores.cascade = id AND scores.window = ?", filters.window))
    elif filters.window == UNSCORED:
        conditions.append(("risk IS NULL",))
    if filters.predicted:
        conditions.append((f"{table}.class = ?", filters.predicted))
    if filters.min_size > 1:
        conditions.append(("size >= ?", filters.min_size))
    states = {"open": ("label IS NULL",), "reviewed": ("label IS NOT NULL",), "all": ("1",)}
    conditions.append(states.get(filters.state, ("label = ?", filters.state)))
    in_notes = "id IN (SELECT cascade FROM verdicts WHERE note != '' AND instr(lower(note), ?))"
    in_root = "instr(coalesce((SELECT content FROM slots WHERE slot = words), CAST(lower(id) AS BLOB)), ?)"
    for word in folded(filters.search).split():
        conditions.append((f"({in_root} OR {in_notes})", word.encode(), word))
    # Reading the table in its stored order is several times as fast as following the index of stories.
    tables = "cascades NOT INDEXED" + " CROSS JOIN scores" * (table == "scores")
    where = " AND ".join(condition for condition, *_ in conditions)
    return f"FROM {tables} WHERE {where}", [value for _, *values in conditions for value in values]


def row_of(db: Db, number: int, window: str | None = None) -> QueueRow:
    """Returns a cascade's row, with its score at `window`, or by default at its latest window."""
    stored = db.execute("SELECT * FROM cascades WHERE number = ?", [number]).fetchone()
    cascade = stored["id"]
    score = db.execute("SELECT * FROM scores WHERE cascade = ? AND window = ?", (cascade, window)).fetchone() or stored
    alike, story_label = db.execute(
        "SELECT count(*), max(label) FROM cascades WHERE story = ? AND number != ?", (stored["story"], number)
    ).fetchone()
    root = stored_event(db, cascade, cascade)
    return QueueRow(
        cascade=cascade,
        text=root.text[:PREVIEW_CHARACTERS] if root and root.text else None,
        deleted=bool(db.execute("SELECT 1 FROM deletes WHERE cascade = ?1 AND id = ?1", [cascade]).fetchone()),
        time=None if stored["root_time"] is None else stored["root_time"] / SECOND,
        size=stored["size"],
        growth=stored["growth"],
        window=score["window"],
        risk=score["risk"],
        predicted=score["class"],
        label=stored["label"],
        alike=alike,
        story_label=story_label,
    )
