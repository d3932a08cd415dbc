"""Measures the scores that were given live against the verdicts that came later."""

import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from rumorwatch.console.intake import decode_score
from rumorwatch.console.store import Db, Store, get_meta
from rumorwatch.evaluation import figures
from rumorwatch.evaluation.figures import Figures, PooledPredictions
from rumorwatch.events import CLASSES, Score
from rumorwatch.features.compiled import Array
from rumorwatch.windows import parse_windows


class ReviewedScore(NamedTuple):
    """A live score, with its cascade's verdict as `truth`."""

    score: Score
    truth: str
    story: str


class WindowFeedback(msgspec.Struct):
    """How well the scores of one window agree with the verdicts."""

    window: str
    cascades: int
    stories: int
    figures: Figures


class Feedback(msgspec.Struct):
    """How well the live scores agree with the verdicts. Reviewed cascades are not a random sample of the stream."""

    verdicts: dict[str, int]
    trained_on: int
    """The number of reviewed cascades that were left out, because the model that scored them was trained on them."""
    models: list[str]
    classes: tuple[str, ...]
    windows: list[WindowFeedback]


def shortest_first(windows: Sequence[str]) -> list[str]:
    return sorted(windows, key=lambda name: parse_windows([name])[0].length)


def reviewed_scores(db: Db) -> dict[str, list[ReviewedScore]]:
    """Returns the scores of reviewed cascades that their model was not trained on, by window, shortest first."""
    found = defaultdict(list)
    for json, label, story in db.execute(
        """SELECT json, verdicts.label, coalesce(story, id) FROM verdicts CROSS JOIN scores USING (cascade)
        CROSS JOIN cascades ON id = cascade WHERE verdicts.label NOT NULL AND NOT seen"""
    ):
        score = decode_score(json)
        if truth := _as_model_class(label, score):
            found[score.window].append(ReviewedScore(score, truth, story))
    return {window: found[window] for window in shortest_first(list(found))}


def _as_model_class(label: str, score: Score) -> str | None:
    """Maps a verdict to one of the model's classes. A verdict that maps to none is kept, and so counts as a miss.

    Returns None if the verdict is too coarse to judge the score by.
    """
    classes = score.rumor_class
    if label in classes:
        return label
    if label == "rumor":  # the model tells kinds of rumor apart, and this verdict does not
        return None
    if "rumor" in classes and label != "non-rumor":
        return "rumor"
    substitute = {"true": "non-rumor", "non-rumor": "true"}.get(label)
    return substitute if substitute in classes else label


def as_tested(rows: Sequence[ReviewedScore]) -> tuple[list[PooledPredictions], Array, Array, Sequence[str]]:
    """Converts scores to the first four arguments of the functions in `figures`."""
    probabilities = np.array([[row.score.rumor_class.get(name, 0.0) for name in CLASSES] for row in rows])
    tested = PooledPredictions(np.arange(len(rows)), np.zeros(len(rows), int), probabilities)
    stories = np.unique([row.story for row in rows], return_inverse=True)[1]
    return [tested], np.array([CLASSES.index(row.truth) for row in rows]), stories, CLASSES


def measure(window: str, rows: Sequence[ReviewedScore]) -> WindowFeedback:
    found = figures.measure(*as_tested(rows), minority="", seed=0)
    return WindowFeedback(window, len(rows), len({row.story for row in rows}), found)


def feedback(db: Db) -> Feedback:
    by_window = reviewed_scores(db)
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
    """Caches the feedback until a verdict changes or a reviewed cascade gets a score."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._cached: tuple[int, Feedback] | None = None

    def __call__(self) -> Feedback:
        with self._lock, self._store.reading() as db:
            edits = get_meta(db, "feedback edits", 0)
            if not self._cached or self._cached[0] != edits:
                self._cached = edits, feedback(db)
            return self._cached[1]
