"""Turns the first score of a cascade that crosses the line into an alert, with the short form of its reasons."""

from collections.abc import Iterator

import numpy as np

from rumorwatch.events import Alert, Score
from rumorwatch.models.fusion.fused import SOURCES, shapley_values
from rumorwatch.models.model import Model
from rumorwatch.models.risk import is_risky
from rumorwatch.stream.engine import Cuts
from rumorwatch.stream.scoring import evidence_at, score_cuts


def score_and_alert(
    cuts: Cuts, model: Model, threshold: float | None, run: str | None = None
) -> Iterator[tuple[list[Score], list[Alert]]]:
    """Cuts are in order of time, so of a cascade's windows the earliest comes first."""
    start, serials = 0, cuts.serials.tolist()
    for scores in score_cuts(cuts, model, run):
        alerts = []
        for row, score in enumerate(scores, start) if threshold is not None else ():
            if threshold is not None and score.risk >= threshold and cuts.alerted.claim(serials[row]):
                fields = (score.cascade, score.window, score.as_of, score.size, score.risk, threshold, score.veracity)
                alerts.append(Alert(*fields, score.rumor_class, score.model, why(cuts, row, model), run))
        start += len(scores)
        yield scores, alerts


def why(cuts: Cuts, row: int, model: Model) -> dict[str, float] | None:
    """What each source of evidence added to the risk, the weightiest first."""
    if not model.fused:
        return None
    window = model.windows[cuts.windows[row]].name
    prior = model.at_base_rate(np.array(model.fused.stored.windows[window].prior))
    parts, _ = model.fused.parts(window, evidence_at(cuts, np.array([row])))
    (values,) = shapley_values(prior, parts, is_risky(model.classes)).round(4).tolist()
    return dict(sorted(zip(SOURCES, values, strict=True), key=lambda pair: -abs(pair[1])))
