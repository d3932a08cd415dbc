"""The risk at which a cascade raises an alert, and what alerts at that risk achieve."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.compiled import Array
from rumorwatch.models.folds import effective_sample_size
from rumorwatch.models.risk import is_risky, risks
from rumorwatch.windows import FOREVER, SECOND, Window

MIN_ALERTS = 10
# The z of a one-sided 90% confidence bound. A threshold that was set by the observed precision alone would fall short
# of it half of the time.
CONFIDENCE_Z = 1.28


def require_precision(precision: float) -> None:
    if not 0 < precision < 1:
        raise RumorwatchError(f"a precision is a share between 0 and 1, not {precision}")


class AlertFigures(msgspec.Struct):
    """How well the alerts at one threshold did on labelled cascades. A figure that is not defined is None."""

    alerts: int
    cascades: int
    precision: float | None
    recall: float | None
    delay_s: float | None
    """The median time from a root to its alert, over the alerts that are right."""
    lead_s: float | None
    """The median time from those alerts until the cascade had nine tenths of its size. It may be negative."""

    def text(self) -> str:
        if self.precision is None:
            return f"no alerts on {self.cascades:,} cascades"
        found = f"{self.alerts:,} alerts on {self.cascades:,} cascades: precision {self.precision:.2f}"
        if self.recall is None or self.delay_s is None or self.lead_s is None:
            return found
        return (
            f"{found}, recall {self.recall:.2f}, {self.delay_s / 3600:.3g} h after the root, "
            f"with a lead time of {self.lead_s / 3600:.1f} h"
        )


@dataclass(frozen=True)
class OutOfFoldPredictions:
    """The risks of labelled cascades, as predicted by a detector that had not seen their stories."""

    risks: Array
    """A row for each window, and a column for each cascade."""
    windows: Sequence[Window]
    is_risky: Array
    spread_s: Array
    """How many seconds each cascade took to reach nine tenths of its size."""
    weights: Array | None = None
    """Each cascade's weight, if the model is served at a base rate that differs from these cascades'."""
    data_sets: Array | None = None
    stories: Array | None = None
    data_set_names: dict[int, str] = field(default_factory=dict)

    @property
    def _weights(self) -> Array:
        return np.ones(len(self.is_risky)) if self.weights is None else self.weights

    def of_data_set(self, number: int) -> OutOfFoldPredictions:
        at = self.data_sets == number
        return OutOfFoldPredictions(
            self.risks[:, at], self.windows, self.is_risky[at], self.spread_s[at], self._weights[at]
        )

    def threshold(self, precision: float) -> float:
        """Returns the lowest risk at which alerts have this precision, with 90% confidence.

        The precision must hold over all cascades and within each data set, so that an easy data set cannot make up
        for a hard one.
        """
        require_precision(precision)
        peaks = self.risks.max(axis=0)
        order = np.argsort(-peaks, kind="stable")
        bound = np.nan_to_num(self._precision_lower_bound(order, np.ones(len(order), bool)))
        for data_set in () if self.data_sets is None else np.unique(self.data_sets):
            bound = np.fmin(bound, self._precision_lower_bound(order, self.data_sets == data_set))
        bound[np.diff(peaks[order], append=-1) == 0] = 0  # no threshold can separate equal risks
        if not (bound >= precision).any():
            raise RumorwatchError(
                f"a precision of {precision:g} cannot be had: on {len(order):,} cascades of stories that the model had "
                f"not seen, the best that can be vouched for is {np.floor(100 * bound.max(initial=0)) / 100:.2f}"
            )
        return float(peaks[order][np.flatnonzero(bound >= precision)[-1]])

    def _precision_lower_bound(self, order: Array, is_counted: Array) -> Array:
        """Returns the lower end of Wilson's interval for the precision, at each cascade of `order`.

        The precision is that of alerts on this cascade and on all before it. It is NaN if those are too few.
        """
        hits, alerts = (self.is_risky & is_counted)[order].cumsum(), is_counted[order].cumsum()
        alerts = np.where(alerts < MIN_ALERTS, np.nan, alerts)
        independent = np.zeros(len(order))
        independent[is_counted[order]] = self._added_sample_size(order[is_counted[order]])
        seen, slack = hits / alerts, CONFIDENCE_Z**2 / independent.cumsum().clip(min=1)
        bound = (seen + slack / 2 - np.sqrt(slack * seen * (1 - seen) + slack**2 / 4)) / (1 + slack)
        # Where rumors are rarer than in these cascades, a false alarm stands for more cascades than a hit does.
        right, wrong = (self._weights[at].mean() if at.any() else 1 for at in (self.is_risky, ~self.is_risky))
        return np.asarray(bound * right / (bound * right + (1 - bound) * wrong))

    def _added_sample_size(self, rows: Array) -> Array:
        """Returns what each row adds to the effective sample size. Each further row of one story adds less."""
        if self.stories is None:
            return np.ones(len(rows))
        by_story, earlier = np.argsort(self.stories[rows], kind="stable"), np.empty(len(rows))
        in_order = self.stories[rows][by_story]
        earlier[by_story] = np.arange(len(rows)) - np.searchsorted(in_order, in_order)
        return np.asarray(effective_sample_size(earlier + 1) - effective_sample_size(earlier))

    def achieved(self, threshold: Array | float) -> AlertFigures:
        """Measures the alerts at a threshold, which is one number or one for each cascade."""
        crosses = self.risks >= threshold
        is_alert = crosses.any(axis=0)
        is_hit = is_alert & self.is_risky
        lengths = np.array([window.length for window in self.windows])[crosses.argmax(axis=0)]
        delays = np.where(lengths == FOREVER, self.spread_s, lengths / SECOND)[is_hit]
        hits = self._weights[is_hit].sum()
        return AlertFigures(
            alerts=int(is_alert.sum()),
            cascades=len(self.is_risky),
            precision=float(hits / self._weights[is_alert].sum()) if is_alert.any() else None,
            recall=float(hits / self._weights[self.is_risky].sum()) if self.is_risky.any() else None,
            delay_s=float(np.median(delays)) if is_hit.any() else None,
            lead_s=float(np.median(self.spread_s[is_hit] - delays)) if is_hit.any() else None,
        )


@dataclass(frozen=True)
class OutOfFoldRecord:
    """A detector's predictions for its training cascades, each made without the cascade's story."""

    probabilities: dict[str, Array]
    """By the window's name, a row of class probabilities for each cascade."""
    targets: Array
    data_sets: Array
    stories: Array
    spread_s: Array
    """How long each cascade took to reach nine tenths of its size."""
    data_set_names: dict[int, str]

    def predictions(self, windows: Sequence[Window], classes: Sequence[str]) -> OutOfFoldPredictions:
        """Turns the class probabilities of these windows into risks."""
        found = risks(np.array([self.probabilities[window.name] for window in windows]), classes)
        labels = is_risky(classes)[self.targets]
        return OutOfFoldPredictions(
            found, windows, labels, self.spread_s, None, self.data_sets, self.stories, self.data_set_names
        )


def threshold_for_count(peaks: Array, count: float) -> float:
    """Returns the lowest threshold that at most `count` cascades reach. `peaks` has each cascade's highest risk."""
    in_order = np.sort(peaks)[::-1]
    return float(np.nextafter(in_order[int(count)], 2)) if count < len(peaks) else 0.0
