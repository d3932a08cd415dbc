"""Compares a new model with the live scores, on the reviewed cascades that neither model was trained on."""

import logging
from dataclasses import replace

import msgspec

from rumorwatch.console.exporting import reviewed_source
from rumorwatch.console.feedback import WindowFeedback, as_tested, measure, reviewed_scores
from rumorwatch.console.store import Db
from rumorwatch.engine.config import DEFAULT_CONFIG
from rumorwatch.errors import RumorwatchError
from rumorwatch.evaluation.figures import MIN_GROUPS, interval, resampled
from rumorwatch.models.model import Model
from rumorwatch.replay.embedded import score_source
from rumorwatch.replay.report import aligned, decimal
from rumorwatch.windows import parse_windows

log = logging.getLogger("rumorwatch")


class WindowComparison(msgspec.Struct):
    """The figures of the live scores and of the new model at one window."""

    live: WindowFeedback
    new: WindowFeedback
    gain: float
    """The new model's macro-F1 minus that of the live scores."""
    gain_interval: tuple[float, float] | None
    """The 95% interval of the gain, from a paired bootstrap over stories. It is None if there are too few stories."""


class Comparison(msgspec.Struct):
    """How a new model and the live scores did on the same reviewed cascades. `table()` formats it for reading."""

    live_models: list[str]
    new_model: str
    left_out: int
    """The number of reviewed cascades that were left out, because the new model was trained on their story."""
    windows: list[WindowComparison]

    def table(self) -> str:
        cells = [["window", "model", "cascades", "stories", "accuracy", "macro-F1", "calibration error", "log loss"]]
        conclusions = []
        for one in self.windows:
            for name, side in (("live", one.live), ("new", one.new)):
                found = side.figures
                figures = map(decimal, (found.accuracy, found.macro_f1, found.calibration_error, found.log_loss))
                cells.append([side.window, name, str(side.cascades), str(side.stories), *figures])
            conclusions.append(f"{one.live.window}: macro-F1 {one.gain:+.3f}, {_conclusion(one.gain_interval)}")
        heading = f"Reviewed cascades only. Live: {', '.join(self.live_models)}. New: {self.new_model}."
        return "\n\n".join([heading, aligned(cells, left=2), "\n".join(conclusions)])


def _conclusion(bounds: tuple[float, float] | None) -> str:
    if bounds is None:
        return f"on fewer than {MIN_GROUPS} stories, which is too few to tell"
    low, high = bounds
    finding = "the new model is better" if low > 0 else "the new model is worse" if high < 0 else "no clear difference"
    return f"95% interval {low:+.3f} to {high:+.3f}: {finding}"


def compare(db: Db, name: str, model: Model) -> Comparison:
    source = reviewed_source(db, name)
    seen = source.labels.keys() - model.manifest.seen.exclude_from(source.labels)
    seen_stories = {source.labels[cascade].group for cascade in seen}
    unseen = {cascade for cascade, label in source.labels.items() if label.group not in seen_stories}
    if not unseen:
        raise RumorwatchError(
            f"{model.id} was trained on every reviewed story; review more, or train on `rumorwatch reviews --hold-out`"
        )
    trained = {window.length: window.name for window in parse_windows(model.manifest.windows)}
    live_scores = {
        name_in_model: rows
        for window, of_window in reviewed_scores(db).items()
        if (name_in_model := trained.get(parse_windows([window])[0].length))
        and (rows := [row for row in of_window if row.score.cascade in unseen])
    }
    if not live_scores:
        raise RumorwatchError(
            f"{name}: no reviewed cascade that is new to both models has a live score at {', '.join(trained.values())}"
        )
    if any(row.score.rumor_class.keys() != set(model.classes) for rows in live_scores.values() for row in rows):
        log.warning("the models have different classes, and a verdict that a model has no class for counts as a miss")
    events = replace(source, read=lambda: ([e for e in some if e.cascade in unseen] for some in source.read()))
    scored = score_source(events, model.adjusted(list(live_scores)), DEFAULT_CONFIG)
    new_scores = {(score.cascade, score.window): score for scores in scored for score in scores}

    windows = []
    for window, live in live_scores.items():
        new = [row._replace(score=new_scores[row.score.cascade, window]) for row in live]
        before, after = (resampled(*as_tested(rows), seed=0)["macro_f1"] for rows in (live, new))
        gains = after - before
        windows.append(WindowComparison(measure(window, live), measure(window, new), float(gains[0]), interval(gains)))
    models = sorted({row.score.model for rows in live_scores.values() for row in rows})
    return Comparison(models, model.id, len(source.labels) - len(unseen), windows)
