"""What alerts achieve on the test parts, each at the threshold that its own training part set."""

from contextlib import suppress

import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.evaluation.shared_fits import Fit
from rumorwatch.models.risk import is_risky, risks
from rumorwatch.models.thresholds import Achieved, OutOfFoldPredictions
from rumorwatch.training.examples import Examples


def achieved(examples: Examples, fits: list[Fit], precision: float) -> tuple[Achieved, list[str]]:
    """With its notes."""
    thresholds = np.full(len(fits), np.inf)
    for number, fit in enumerate(fits):
        assert fit.held_out
        with suppress(RumorwatchError):
            thresholds[number] = fit.held_out.threshold(precision)
    rows = np.concatenate([fit.test for fit in fits])
    tested = OutOfFoldPredictions(
        np.hstack([risks(np.array(fit.probabilities), fit.classes) for fit in fits]),
        examples.windows,
        is_risky(examples.classes)[examples.targets[rows]],
        examples.trees[-1].spread_seconds()[rows],
    )
    found, notes = tested.achieved(np.repeat(thresholds, [len(fit.test) for fit in fits])), []
    if lacking := int(np.isinf(thresholds).sum()):
        notes.append(
            f"a precision of {precision:g} cannot be had in {lacking} of {len(fits)} folds, which raise no alerts"
        )
    if found.precision is not None and found.precision < precision:
        notes.append(f"the alerts fall short of a precision of {precision:g} on the tested cascades")
    return found, notes
