"""The data that the page shows for one cascade."""

import msgspec
import numpy as np

from rumorwatch.console import reviews, verdicts
from rumorwatch.console.intake import decode_score, stored_event, stored_events
from rumorwatch.console.queue import PREVIEW_CHARACTERS, QueueRow, row_of
from rumorwatch.console.store import Db
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import Event, Score
from rumorwatch.features.batch import to_batch
from rumorwatch.features.posts import MAX_CHARACTERS
from rumorwatch.sources.repairs import find_repairs
from rumorwatch.windows import SECOND, TIMELESS


class UnknownCascadeError(RumorwatchError):
    """No such cascade is in the store."""


class StoredScore(msgspec.Struct):
    score: Score
    risk: float
    seen: bool
    """Whether the model that gave the score was trained on the cascade."""


class StoryMember(msgspec.Struct):
    cascade: str
    text: str | None
    size: int
    label: str | None


class CascadeView(msgspec.Struct):
    row: QueueRow
    root: Event | None
    edits: int
    """Counts the changes to the cascade's events, so that the page knows when to fetch the tree again."""
    scores: list[StoredScore]
    verdict: verdicts.Verdict | None
    replaced: verdicts.Verdict | None
    """The verdict before the current one, while an undo can still restore it."""
    story: list[StoryMember]
    """The other cascades of its story, unreviewed ones first, up to as many as one review can cover."""


class TreeView(msgspec.Struct):
    """A cascade's nodes as columns, with the root first and the others in order of time."""

    ids: list[str] = []
    parents: list[int] = []
    seconds: list[float | None] = []
    kinds: list[str] = []
    texts: list[str] = []
    deleted: list[int] = []


def describe(db: Db, cascade: str) -> CascadeView:
    if not (stored := db.execute("SELECT number, story, edits FROM cascades WHERE id = ?", [cascade]).fetchone()):
        raise UnknownCascadeError(f"there is no cascade {cascade!r}; it may have expired")
    scores = db.execute("SELECT json, risk, seen FROM scores WHERE cascade = ? ORDER BY as_of", [cascade])
    others = db.execute(
        "SELECT id, size, label FROM cascades WHERE story = ? AND id != ? ORDER BY label NOT NULL, size DESC LIMIT ?",
        (stored["story"], cascade, reviews.MAX_AT_ONCE - 1),
    ).fetchall()
    return CascadeView(
        row=row_of(db, stored["number"]),
        root=stored_event(db, cascade, cascade),
        edits=stored["edits"],
        scores=[StoredScore(decode_score(json), risk, bool(seen)) for json, risk, seen in scores],
        verdict=verdicts.current(db, cascade),
        replaced=reviews.replaced_verdict(db, cascade),
        story=[
            StoryMember(id, _preview(stored_event(db, id, id), MAX_CHARACTERS), size, label)
            for id, size, label in others
        ],
    )


def _preview(event: Event | None, characters: int = PREVIEW_CHARACTERS) -> str:
    text = (event and event.text) or ""
    return text if len(text) <= characters else f"{text[:characters]}\u2026"


def tree(db: Db, cascade: str) -> TreeView:
    """Returns a cascade's tree, with missing parents and cycles repaired as the engine repairs them."""
    events = stored_events(db, cascade)
    nodes = [event for event in events if event.kind != "delete"]
    is_root = np.array([node.kind == "post" for node in nodes])
    if not is_root.any():
        return TreeView()
    repairs = find_repairs(to_batch(nodes).rows)
    order = np.lexsort((~is_root, repairs.times))
    nodes, times = [nodes[row] for row in order.tolist()], repairs.times[order].tolist()
    on_root = (repairs.trees.lacks_parent | repairs.trees.is_on_cycle)[order].tolist()
    positions = {node.id: position for position, node in enumerate(nodes)}
    parents = [
        0 if is_on_root else positions.get(node.parent or cascade, 0)
        for node, is_on_root in zip(nodes, on_root, strict=True)
    ]
    return TreeView(
        ids=[str(node.id) for node in nodes],
        parents=[-1, *parents[1:]],
        seconds=[None if time == TIMELESS else round((time - times[0]) / SECOND, 3) for time in times],
        kinds=[node.kind for node in nodes],
        texts=list(map(_preview, nodes)),
        deleted=[positions[event.id] for event in events if event.kind == "delete" and event.id in positions],
    )
