"""The queue: which cascades pass the filters, and in what order."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from rumorwatch.console.intake import folded, stored_event
from rumorwatch.console.store import Db
from rumorwatch.windows import SECOND

PREVIEW_CHARACTERS = 280
LATEST, UNSCORED = "latest", "none"

# From 0 towards 1, and a half at 30 events in the last hour.
_PACE = "(growth / (growth + 30.0))"
# A cascade with no score yet ranks by its pace alone: at full pace, like one whose risk is a half.
_ORDERS = {
    "priority": f"coalesce({{of}}.risk * (1 + 3 * {_PACE}), 2 * {_PACE})",
    "risk": "coalesce({of}.risk, -1)",
    "growth": "growth",
    "size": "size",
    "newest": "coalesce(root_time, 0)",
}


class Filters(msgspec.Struct, forbid_unknown_fields=True):
    window: str = LATEST
    predicted: Literal["", "non-rumor", "true", "false", "unverified", "rumor"] = ""
    min_size: Annotated[int, Meta(ge=0, le=2**31)] = 0
    state: Literal["open", "reviewed", "all", "non-rumor", "true", "false", "unverified"] = "open"
    search: Annotated[str, Meta(max_length=600)] = ""
    order: Literal["priority", "risk", "growth", "size", "newest"] = "priority"
    grouped: bool = True
    offset: Annotated[int, Meta(ge=0, le=2**31)] = 0
    limit: Annotated[int, Meta(ge=1, le=200)] = 50


class Row(msgspec.Struct):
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
    """Other cascades of its story."""
    story_label: str | None
    """A verdict that one of those has."""


class Page(msgspec.Struct):
    total: int
    """Stories, if they are grouped. The first cascade of each in the order stands for it."""
    rows: list[Row]


def page(db: Db, filters: Filters) -> Page:
    of = "cascades" if filters.window in (LATEST, UNSCORED) else "scores"
    matching, values = _matching(filters, of)
    rank = _ORDERS[filters.order].format(of=of)
    # Beside max(), SQLite takes a group's other columns from the row that has the maximum.
    ranked, grouping = (f"max({rank})", "GROUP BY coalesce(story, id)") if filters.grouped else (rank, "")
    counted = "DISTINCT coalesce(story, id)" if filters.grouped else "*"
    (total,) = db.execute(f"SELECT count({counted}) {matching}", values).fetchone()
    first = db.execute(
        f"SELECT number, {ranked} AS rank {matching} {grouping} ORDER BY rank DESC, number DESC LIMIT ? OFFSET ?",
        [*values, filters.limit, filters.offset],
    ).fetchall()
    return Page(total, [row_of(db, number, filters.window if of == "scores" else None) for number, _ in first])


def _matching(filters: Filters, of: str) -> tuple[str, list[Any]]:
    conditions: list[tuple[Any, ...]] = [("(root_time IS NOT NULL OR cascades.risk IS NOT NULL)",)]
    if of == "scores":
        conditions.append(("scores.cascade = id AND scores.window = ?", filters.window))
    elif filters.window == UNSCORED:
        conditions.append(("risk IS NULL",))
    if filters.predicted:
        conditions.append((f"{of}.class = ?", filters.predicted))
    if filters.min_size > 1:
        conditions.append(("size >= ?", filters.min_size))
    states = {"open": ("label IS NULL",), "reviewed": ("label IS NOT NULL",), "all": ("1",)}
    conditions.append(states.get(filters.state, ("label = ?", filters.state)))
    in_notes = "id IN (SELECT cascade FROM verdicts WHERE note != '' AND instr(lower(note), ?))"
    in_root = "instr(coalesce((SELECT content FROM slots WHERE slot = words), CAST(lower(id) AS BLOB)), ?)"
    for word in folded(filters.search).split():
        conditions.append((f"({in_root} OR {in_notes})", word.encode(), word))
    # Reading the table in its own order is several times as fast as following the index of stories.
    tables = "cascades NOT INDEXED" + " CROSS JOIN scores" * (of == "scores")
    where = " AND ".join(condition for condition, *_ in conditions)
    return f"FROM {tables} WHERE {where}", [value for _, *values in conditions for value in values]


def row_of(db: Db, number: int, window: str | None = None) -> Row:
    """With the score of a window, by default its latest."""
    own = db.execute("SELECT * FROM cascades WHERE number = ?", [number]).fetchone()
    cascade = own["id"]
    score = db.execute("SELECT * FROM scores WHERE cascade = ? AND window = ?", (cascade, window)).fetchone() or own
    alike, story_label = db.execute(
        "SELECT count(*), max(label) FROM cascades WHERE story = ? AND number != ?", (own["story"], number)
    ).fetchone()
    root = stored_event(db, cascade, cascade)
    return Row(
        cascade=cascade,
        text=root.text[:PREVIEW_CHARACTERS] if root and root.text else None,
        deleted=bool(db.execute("SELECT 1 FROM deletes WHERE cascade = ?1 AND id = ?1", [cascade]).fetchone()),
        time=None if own["root_time"] is None else own["root_time"] / SECOND,
        size=own["size"],
        growth=own["growth"],
        window=score["window"],
        risk=score["risk"],
        predicted=score["class"],
        label=own["label"],
        alike=alike,
        story_label=story_label,
    )
