"""Raises an alert, with its reasons, for the first score of a cascade that reaches the threshold."""

from collections.abc import Iterator

import numpy as np

from rumorwatch.engine.fired import FiredWindows
from rumorwatch.engine.scoring import ScoredWindows, evidence_at, predict_windows
from rumorwatch.events import Alert
from rumorwatch.features.compiled import Array
from rumorwatch.models.model import Model
from rumorwatch.models.risk import is_risky, risks

# The rows that are explained at once. Each needs memory for a number for every pattern and class.
_AT_A_TIME = 256


def score_and_alert(
    fired: FiredWindows, model: Model, threshold: float | None, run: str | None = None
) -> Iterator[tuple[ScoredWindows, list[Alert]]]:
    """Yields the scored windows in slices, each with the alerts that it raises. With no threshold there are none.

    The fired windows are in order of time, so a cascade's alert comes from its earliest window that qualifies.
    Once all slices have been taken, `fired.alerts.withdrawn` has the cascades whose alert no longer holds.
    """
    if threshold is not None:
        fired.alerts.reconsider(fired)
    for scored in predict_windows(fired, model, run):
        alerts = []
        if threshold is not None:
            crossing = scored.take(np.flatnonzero(risks(scored.probabilities, model.classes) >= threshold)).alertable()
            keys, windows = fired.keys[crossing.rows].tolist(), fired.windows[crossing.rows].tolist()
            is_first = list(map(fired.alerts.claim, keys, windows, strict=True))
            alerting = crossing.take(np.flatnonzero(is_first))
            for score, evidence in zip(alerting.scores(), reasons(fired, alerting.rows, model), strict=True):
                fields = (score.cascade, score.window, score.as_of, score.size, score.risk, threshold, score.veracity)
                alerts.append(Alert(*fields, score.rumor_class, score.model, evidence, run))
        yield scored, alerts


def reasons(fired: FiredWindows, rows: Array, model: Model) -> list[dict[str, float] | None]:
    """Returns for each row what each source of evidence added to the risk, largest first.

    The entries are None if the detector cannot tell.
    """
    found: list[dict[str, float] | None] = [None] * len(rows)
    for number, (window, _) in enumerate(model.windows):
        own = np.flatnonzero(fired.windows[rows] == number)
        for some in (own[start : start + _AT_A_TIME] for start in range(0, len(own), _AT_A_TIME)):
            if not (contributions := model.detector.contributions(evidence_at(fired, rows[some]), window)):
                return found
            prior = model.at_base_rate(model.prior(window), window)
            values = contributions.shapley_values(prior, is_risky(model.classes)).round(4)
            for row, own_values in zip(some.tolist(), values.tolist(), strict=True):
                pairs = zip(contributions.names, own_values, strict=True)
                found[row] = dict(sorted(pairs, key=lambda pair: -abs(pair[1])))
    return found
