"""Chooses the alert threshold that a user asked for, and raises the alerts of a whole source."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rumorwatch.engine.alerts import score_and_alert
from rumorwatch.engine.config import EngineConfig
from rumorwatch.engine.scoring import predict_windows
from rumorwatch.errors import RumorwatchError
from rumorwatch.events import RISKY, Alert
from rumorwatch.features.compiled import Array
from rumorwatch.models.model import Model
from rumorwatch.models.risk import is_risky, reweighting
from rumorwatch.models.thresholds import OutOfFoldPredictions, threshold_for_count
from rumorwatch.rejections import printable
from rumorwatch.replay.embedded import fire_windows
from rumorwatch.sources.source import Source
from rumorwatch.windows import UNITS

log = logging.getLogger("rumorwatch")

MIN_SAMPLE_CASCADES = 20
ASK_FOR_ONE = "ask for one of --alert-precision, --alerts-per-day and --alert-risk"


def choose_threshold(
    model: Model,
    precision: float | None = None,
    per_day: float | None = None,
    sample: Source | None = None,
    risk: float | None = None,
    min_size: int = 1,
) -> float | None:
    """Returns the risk at which to alert, given one of `precision`, `per_day` and `risk`, or None given none.

    It logs what the threshold achieved on the model's held-out stories, if the model has such predictions.
    """
    if (requested := sum(value is not None for value in (precision, per_day, risk))) > 1:
        raise RumorwatchError(ASK_FOR_ONE)
    if sample and per_day is None:
        raise RumorwatchError("--alert-sample is for --alerts-per-day")
    if not requested:
        return None
    out_of_fold = out_of_fold_as_served(model)
    if precision is not None:
        if not out_of_fold:
            raise RumorwatchError(
                f"only a `fused` model knows its precision, not {model.id}; use --alerts-per-day or --alert-risk"
            )
        risk = out_of_fold.threshold(precision)
    elif per_day is not None:
        if not sample:
            raise RumorwatchError("--alerts-per-day needs --alert-sample SOURCE: all your traffic of some days")
        risk = _threshold_for_rate(model, per_day, sample, EngineConfig(min_size))
    assert risk is not None
    if not is_risky(model.classes).any():
        raise RumorwatchError(f"the model {model.id} has no class that is a risk: {', '.join(RISKY)}")
    log.info("alerts are raised at a risk of %.4g", risk)
    if out_of_fold:
        for number, name in out_of_fold.data_set_names.items():
            achieved = out_of_fold.of_data_set(number).achieved(risk)
            log.info("on held-out stories of %s: %s", printable(name), achieved.text())
    return risk


def out_of_fold_as_served(model: Model) -> OutOfFoldPredictions | None:
    """Returns the model's out-of-fold predictions, in the windows that it serves and at its base rate."""
    if not (record := model.detector.out_of_fold()):
        return None
    if model.base_rate is None:
        return record.predictions(model.windows, model.classes)
    adjusted = {name: model.at_base_rate(record.probabilities[name], name) for name, _ in model.windows}
    weights = reweighting(model.trained_on, model.classes, model.base_rate)[record.targets]
    return replace(replace(record, probabilities=adjusted).predictions(model.windows, model.classes), weights=weights)


def _threshold_for_rate(model: Model, per_day: float, sample: Source, config: EngineConfig) -> float:
    """Returns the threshold at which the sample would raise about `per_day` alerts a day."""
    peaks: dict[str, float] = {}
    starts = [np.empty(0, int)]
    for fired in fire_windows(sample, model.windows, model.spec, config):
        starts.append(fired.root_times[np.unique(fired.keys, return_index=True)[1]])
        for score in (score for some in predict_windows(fired, model) for score in some.alertable().scores()):
            peaks[score.cascade] = max(score.risk, peaks.get(score.cascade, 0))
    if len(peaks) < MIN_SAMPLE_CASCADES:
        raise RumorwatchError(f"{sample.name}: a sample needs {MIN_SAMPLE_CASCADES} cascades, and it has {len(peaks)}")
    # The span is estimated from the 5th and 95th percentiles, so that one wrong clock cannot stretch it over years.
    first, last = np.quantile(np.concatenate(starts), [0.05, 0.95])
    days = (last - first) / 0.9 / UNITS["d"]
    if (count := per_day * days) < 1:
        raise RumorwatchError(
            f"{sample.name}: its roots span {24 * days:.2g} hours, too few for one alert at {per_day:g} a day"
        )
    threshold = threshold_for_count(np.array(list(peaks.values())), count)
    reaching = sum(peak >= threshold for peak in peaks.values())
    log.info("%s: %d of its %d cascades, over %.1f days, would raise an alert", sample.name, reaching, len(peaks), days)
    return threshold


def alerts_of(source: Source, model: Model, config: EngineConfig) -> Iterator[Alert]:
    """Yields the alerts of a source. At the end it logs their figures on the labelled cascades new to the model."""
    assert config.alert_risk is not None
    unseen = model.manifest.seen.exclude_from(source.labels)
    found: dict[str, Array] = {}
    spread: dict[str, int] = {}
    numbers = {window.name: number for number, window in enumerate(model.windows)}
    for fired in fire_windows(source, model.windows, model.spec._replace(with_trees=True), config):
        assert fired.trees is not None
        # A cascade's later windows overwrite its earlier ones.
        spread.update(zip(fired.cascades, fired.trees.spread_seconds().tolist(), strict=True))
        for scored, alerts in score_and_alert(
            fired if model.spec.with_trees else replace(fired, trees=None), model, config.alert_risk
        ):
            yield from alerts
            for score in (score for score in scored.alertable().scores() if score.cascade in unseen):
                found.setdefault(score.cascade, np.full(len(numbers), -1.0))[numbers[score.window]] = score.risk
    if found:
        labels = is_risky([source.labels[cascade].name for cascade in found])
        predictions = OutOfFoldPredictions(
            np.array(list(found.values())).T, model.windows, labels, np.array([spread[c] for c in found])
        )
        log.info("on the labelled cascades that it has not seen: %s", predictions.achieved(config.alert_risk).text())
