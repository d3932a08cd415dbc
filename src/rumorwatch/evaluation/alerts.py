"""Measures alerts on the test parts. Each fold uses the threshold that its own training part set."""

from contextlib import suppress

import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.evaluation.validation import Fit
from rumorwatch.models.risk import is_risky, risks
from rumorwatch.models.thresholds import AlertFigures, OutOfFoldPredictions
from rumorwatch.training.examples import Examples


def achieved(examples: Examples, fits: list[Fit], precision: float) -> tuple[AlertFigures, list[str]]:
    """Returns the figures, and notes on where they fall short."""
    thresholds = np.full(len(fits), np.inf)
    for number, fit in enumerate(fits):
        if not fit.out_of_fold:
            raise RumorwatchError("--alert-precision needs a detector whose `out_of_fold` gives predictions")
        with suppress(RumorwatchError):
            thresholds[number] = fit.out_of_fold.predictions(examples.windows, fit.classes).threshold(precision)
    rows = np.concatenate([fit.test for fit in fits])
    trees = (examples.hindsight or examples.evidence[-1]).trees
    assert trees is not None
    tested = OutOfFoldPredictions(
        np.hstack([risks(np.array(list(fit.probabilities.values())), fit.classes) for fit in fits]),
        examples.windows,
        is_risky(examples.classes)[examples.targets[rows]],
        trees.spread_seconds()[rows],
    )
    found, notes = tested.achieved(np.repeat(thresholds, [len(fit.test) for fit in fits])), []
    if lacking := int(np.isinf(thresholds).sum()):
        notes.append(
            f"a precision of {precision:g} cannot be had in {lacking} of {len(fits)} folds, which raise no alerts"
        )
    if found.precision is not None and found.precision < precision:
        notes.append(f"the alerts fall short of a precision of {precision:g} on the tested cascades")
    return found, notes
