"""Measures final scores against labels, on cascades that the model has not seen."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rumorwatch.events import CLASSES, Score
from rumorwatch.models import metrics
from rumorwatch.models.model import Model
from rumorwatch.sources.source import Label


@dataclass(frozen=True)
class WindowResult:
    """The figures of one window. `f1` has the F1 of each class."""

    window: str
    cascades: int
    accuracy: float
    macro_f1: float
    """The mean over the classes that are among the labels or the predictions."""
    f1: dict[str, float]


@dataclass(frozen=True)
class Report:
    """The scores of a replay, and how well they match the labels. `api.replay` returns one.

    `scores` has the final score of every window. `results` has the accuracy and F1 of each window, on the labelled
    cascades that the model was not trained on, and `control` has those of a guess. `seen` counts the cascades that
    were left out for that reason. `in_seen_groups` counts the measured ones whose story the model knows.

    `table()` formats it for a terminal, and `api.to_frame` gives a data frame.
    """

    model: str
    scores: list[Score]
    """The final score of every window that was replayed, whether or not the model was trained on its cascade."""
    results: list[WindowResult]
    control: WindowResult | None
    """The figures of always predicting the most common class of the training data."""
    seen: int
    """The number of labelled cascades that were left out of the results because the model was trained on them."""
    in_seen_groups: int
    """The number of measured cascades whose story the model was trained on."""

    def table(self) -> str:
        """Returns the table that `rumorwatch replay` prints."""
        rows = [*self.results, *filter(None, [self.control])]
        classes = [name for name in CLASSES if any(name in row.f1 for row in rows)]
        cells = [["window", "cascades", "accuracy", "macro-F1", *(f"F1 {name}" for name in classes)]]
        for row in rows:
            figures = [row.accuracy, row.macro_f1, *map(row.f1.get, classes)]
            cells.append([row.window, str(row.cascades), *map(decimal, figures)])
        return aligned(cells, left=1)


def decimal(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.3f}"


def aligned(cells: list[list[str]], left: int) -> str:
    """Formats rows as a text table. The first `left` columns are aligned left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            [
                *map(str.ljust, row[:left], widths[:left], strict=True),
                *map(str.rjust, row[left:], widths[left:], strict=True),
            ]
        )
        for row in cells
    )


def final_scores(scores: Iterable[Score]) -> list[Score]:
    """Keeps the highest revision of each window, and sorts the scores by time."""
    finals = {(score.cascade, score.window): score for score in sorted(scores, key=lambda s: s.revision)}
    return sorted(finals.values(), key=lambda score: (score.as_of, score.cascade))


def predicted_class(score: Score) -> str:
    return max(score.rumor_class, key=score.rumor_class.__getitem__)


def measure(scores: Iterable[Score], labels: dict[str, Label], model: Model) -> Report:
    finals = final_scores(scores)
    labelled = {score.cascade for score in finals} & labels.keys()
    unseen = model.manifest.seen.exclude_from(labelled)
    results = []
    for window in model.windows:
        pairs = [
            (labels[score.cascade].name, predicted_class(score))
            for score in finals
            if score.window == window.name and score.cascade in unseen
        ]
        if pairs:
            results.append(window_result(window.name, pairs))

    commonest = model.classes[model.trained_on.argmax()]
    control = window_result("guessing", [(labels[cascade].name, commonest) for cascade in unseen]) if unseen else None
    in_seen_groups = model.manifest.seen.count_in_groups(labels[cascade].group for cascade in unseen)
    return Report(model.id, finals, results, control, len(labelled - unseen), in_seen_groups)


def window_result(window: str, pairs: list[tuple[str, str]]) -> WindowResult:
    """Computes a window's figures from pairs of the true and the predicted class."""
    truth, predicted = np.array([list(map(CLASSES.index, pair)) for pair in pairs]).T
    counts = metrics.confusion(truth, predicted, len(CLASSES))
    scores = metrics.f1_scores(counts)
    f1 = {name: score for name, score in zip(CLASSES, scores.tolist(), strict=True) if not np.isnan(score)}
    return WindowResult(window, len(pairs), float(metrics.accuracy(counts)), float(metrics.mean_of_defined(scores)), f1)
