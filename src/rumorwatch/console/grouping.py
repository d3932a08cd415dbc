"""Assigns each new cascade to a story, by the same rule that groups cascades for evaluation."""

from rumorwatch.claims.stories import find_stories
from rumorwatch.console.intake import stored_event
from rumorwatch.console.store import Store

# These bound the time and memory of one pass.
NEW_AT_A_TIME = 10_000
COMPARED_WITH = 20_000


def group_stories(store: Store) -> int:
    """Assigns a batch of ungrouped cascades to stories, and returns their number.

    A cascade never moves to another story, so that a group does not change while someone reviews it.
    """
    with store.reading() as db:
        waiting = "SELECT id FROM cascades WHERE story IS NULL AND root_time NOT NULL ORDER BY number LIMIT ?"
        if not (new := [row[0] for row in db.execute(waiting, [NEW_AT_A_TIME])]):
            return 0
        latest = "SELECT id, story FROM cascades NOT INDEXED WHERE story NOT NULL ORDER BY number DESC LIMIT ?"
        placed = db.execute(latest, [COMPARED_WITH]).fetchall()[::-1]
        known = [*map(tuple, placed), *zip(new, new, strict=True)]
        texts = [(root and root.text) or "" for root in (stored_event(db, id, id) for id, _ in known)]
    first: dict[int, str] = {}
    numbers = find_stories([None] * len(texts), texts).tolist()
    stories = [first.setdefault(number, story) for number, (_, story) in zip(numbers, known, strict=True)]
    with store.writing() as db:
        db.executemany("UPDATE cascades SET story = ? WHERE id = ?", zip(stories[len(placed) :], new, strict=True))
    return len(new)
