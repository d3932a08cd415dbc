"""Joins verdicts to the scores that were given at the time, and measures those."""

import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from rumorwatch.console.intake import decode_score
from rumorwatch.console.store import Db, Store, fact
from rumorwatch.evaluation import figures
from rumorwatch.evaluation.figures import Figures, Tested
from rumorwatch.events import CLASSES, Score
from rumorwatch.features.compiled import Array
from rumorwatch.windows import parse_windows


class Judged(NamedTuple):
    score: Score
    truth: str
    story: str


class WindowFeedback(msgspec.Struct):
    window: str
    cascades: int
    stories: int
    figures: Figures


class Feedback(msgspec.Struct):
    """It covers reviewed cascades only, which are no fair sample of the stream."""

    verdicts: dict[str, int]
    trained_on: int
    """Reviewed cascades that are left out because the model that scored them was trained on them."""
    models: list[str]
    classes: tuple[str, ...]
    windows: list[WindowFeedback]


def in_order(windows: Sequence[str]) -> list[str]:
    return sorted(windows, key=lambda name: parse_windows([name])[0].length)


def judged(db: Db) -> dict[str, list[Judged]]:
    """By window, shortest first."""
    found = defaultdict(list)
    for json, label, story in db.execute(
        """SELECT json, verdicts.label, coalesce(story, id) FROM verdicts CROSS JOIN scores USING (cascade)
        CROSS JOIN cascades ON id = cascade WHERE verdicts.label NOT NULL AND NOT seen"""
    ):
        score = decode_score(json)
        if truth := _among_classes(label, score):
            found[score.window].append(Judged(score, truth, story))
    return {window: found[window] for window in in_order(list(found))}


def _among_classes(label: str, score: Score) -> str | None:
    """The verdict in the model's own terms. One that it has no term for counts as a miss."""
    classes = score.rumor_class
    if label in classes:
        return label
    if label == "rumor":  # does not say which kind
        return None
    if "rumor" in classes and label != "non-rumor":
        return "rumor"
    stand_in = {"true": "non-rumor", "non-rumor": "true"}.get(label)
    return stand_in if stand_in in classes else label


def as_tested(rows: Sequence[Judged]) -> tuple[list[Tested], Array, Array, Sequence[str]]:
    """What the functions of `figures` take first."""
    probabilities = np.array([[row.score.rumor_class.get(name, 0.0) for name in CLASSES] for row in rows])
    tested = Tested(np.arange(len(rows)), np.zeros(len(rows), int), probabilities)
    stories = np.unique([row.story for row in rows], return_inverse=True)[1]
    return [tested], np.array([CLASSES.index(row.truth) for row in rows]), stories, CLASSES


def measure(window: str, rows: Sequence[Judged]) -> WindowFeedback:
    found = figures.measure(*as_tested(rows), minority="", seed=0)
    return WindowFeedback(window, len(rows), len({row.story for row in rows}), found)


def feedback(db: Db) -> Feedback:
    by_window = judged(db)
    (trained_on,) = db.execute(
        "SELECT count(DISTINCT cascade) FROM verdicts CROSS JOIN scores USING (cascade) WHERE label NOT NULL AND seen"
    ).fetchone()
    return Feedback(
        verdicts=dict(Counter(row[0] for row in db.execute("SELECT label FROM verdicts WHERE label NOT NULL"))),
        trained_on=trained_on,
        models=sorted({row.score.model for rows in by_window.values() for row in rows}),
        classes=CLASSES,
        windows=[measure(window, rows) for window, rows in by_window.items()],
    )


class LatestFeedback:
    """Measures again only after a verdict, or a score of a reviewed cascade, has come."""

    def __init__(self, store: Store) -> None:
        self._store, self._turn = store, threading.Lock()
        self._held: tuple[int, Feedback] | None = None

    def __call__(self) -> Feedback:
        with self._turn, self._store.reading() as db:
            edits = fact(db, "feedback edits", 0)
            if not self._held or self._held[0] != edits:
                self._held = edits, feedback(db)
            return self._held[1]
