"""What the page shows of one cascade."""

import msgspec
import numpy as np

from rumorwatch.console import reviews, verdicts
from rumorwatch.console.intake import decode_score, stored_event, stored_events
from rumorwatch.console.queue import PREVIEW_CHARACTERS, Row, row_of
from rumorwatch.console.store import Db
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event, Score
from rumorwatch.features.batch import to_batch
from rumorwatch.features.posts import MAX_CHARACTERS
from rumorwatch.sources.repairs import find_repairs
from rumorwatch.windows import SECOND, TIMELESS


class Unknown(RumorwatchError):
    """No such cascade is in the store."""


class Given(msgspec.Struct):
    score: Score
    risk: float
    seen: bool


class Relative(msgspec.Struct):
    cascade: str
    text: str | None
    size: int
    label: str | None


class Cascade(msgspec.Struct):
    row: Row
    root: Event | None
    edits: int
    scores: list[Given]
    verdict: verdicts.Verdict | None
    replaced: verdicts.Verdict | None
    story: list[Relative]
    """The others, those without a verdict first, and as many as one review can take."""


class Tree(msgspec.Struct):
    """A column for each field, with the nodes in order of time. The root is the first."""

    ids: list[str] = []
    parents: list[int] = []
    seconds: list[float | None] = []
    kinds: list[str] = []
    texts: list[str] = []
    deleted: list[int] = []


def describe(db: Db, cascade: str) -> Cascade:
    if not (own := db.execute("SELECT number, story, edits FROM cascades WHERE id = ?", [cascade]).fetchone()):
        raise Unknown(f"there is no cascade {cascade!r}; it may have expired")
    scores = db.execute("SELECT json, risk, seen FROM scores WHERE cascade = ? ORDER BY as_of", [cascade])
    others = db.execute(
        "SELECT id, size, label FROM cascades WHERE story = ? AND id != ? ORDER BY label NOT NULL, size DESC LIMIT ?",
        (own["story"], cascade, reviews.MAX_AT_ONCE - 1),
    ).fetchall()
    return Cascade(
        row=row_of(db, own["number"]),
        root=stored_event(db, cascade, cascade),
        edits=own["edits"],
        scores=[Given(decode_score(json), risk, bool(seen)) for json, risk, seen in scores],
        verdict=verdicts.standing(db, cascade),
        replaced=reviews.replaced_by_standing(db, cascade),
        story=[
            Relative(id, _preview(stored_event(db, id, id), MAX_CHARACTERS), size, label) for id, size, label in others
        ],
    )


def _preview(event: Event | None, characters: int = PREVIEW_CHARACTERS) -> str:
    text = (event and event.text) or ""
    return text if len(text) <= characters else f"{text[:characters]}\u2026"


def tree(db: Db, cascade: str) -> Tree:
    """Repaired as the engine repairs it."""
    events = stored_events(db, cascade)
    nodes = [event for event in events if event.kind != "delete"]
    is_root = np.array([node.kind == "post" for node in nodes])
    if not is_root.any():
        return Tree()
    repairs = find_repairs(to_batch(nodes).rows)
    order = np.lexsort((~is_root, repairs.times))
    nodes, times = [nodes[row] for row in order.tolist()], repairs.times[order].tolist()
    on_root = (repairs.trees.lacks_parent | repairs.trees.is_on_cycle)[order].tolist()
    places = {node.id: place for place, node in enumerate(nodes)}
    parents = [0 if hung else places.get(node.parent or cascade, 0) for node, hung in zip(nodes, on_root, strict=True)]
    return Tree(
        ids=[str(node.id) for node in nodes],
        parents=[-1, *parents[1:]],
        seconds=[None if time == TIMELESS else round((time - times[0]) / SECOND, 3) for time in times],
        kinds=[node.kind for node in nodes],
        texts=list(map(_preview, nodes)),
        deleted=[places[event.id] for event in events if event.kind == "delete" and event.id in places],
    )
