"""Rebuilds the model inside the package, and the figures in docs/model-card.md.

    .venv/bin/python benchmarks/default_model.py DATA

DATA is as for results.py. It takes about three minutes on two cores.
"""

import logging
import sys
from pathlib import Path

import numpy as np

from pages import DOCS, table, write_sections
from results import TWITTER
from rumorwatch import api
from rumorwatch.evaluation.figures import PooledPredictions, measure
from rumorwatch.evaluation.results import span
from rumorwatch.models.config import TrainConfig
from rumorwatch.models.fusion.inner_folds import inner_folds
from rumorwatch.models.fusion.linear_learners import Labels
from rumorwatch.models.metrics import log_loss
from rumorwatch.models.model import DEFAULT_FOLDER
from rumorwatch.models.risk import is_risky, risks
from rumorwatch.models.thresholds import MIN_ALERTS
from rumorwatch.replay.alerting import out_of_fold_as_served
from rumorwatch.training.collecting import collect
from rumorwatch.training.train import make_detectors, train
from rumorwatch.windows import parse_windows

# Twitter15/16 come first, so that the trees which PHEME has too keep their retweets.
SETS = {"Twitter15": f"{TWITTER}15", "Twitter16": f"{TWITTER}16", "PHEME": "pheme9", "Weibo CED": "weibo_ced"}
WINDOWS = "5m,15m,1h,24h,72h"
CONFIG = TrainConfig(root_encoder="static", shareable=True)


def area(scores, is_positive, groups):
    """Formats the ROC-AUC and its interval, with a mark if the interval reaches down to 0.5."""
    tested = PooledPredictions(np.arange(len(scores)), 0 * groups, np.column_stack([1 - scores, scores]))
    found = measure([tested], is_positive.astype(int), groups, ["no", "yes"], "yes", 0)
    bounds = found.intervals["roc_auc"]
    return f"{found.roc_auc:.2f} ({span(bounds)})" + ", **chance**" * (bounds[0] <= 0.5)


def figures(model, examples):
    """Tabulates the model's stored out-of-fold predictions, whose base learners had not seen the cascade's group."""
    sources = np.array([row.source for row in examples.rows])
    labels = Labels(examples.targets, examples.groups, sources, len(examples.classes))
    held = labels.take(np.concatenate([test for _, test in inner_folds(labels, "event", CONFIG.seed)]))
    record = model.detector.out_of_fold()
    assert np.array_equal(held.targets, record.targets)
    classes, rows = model.classes, []
    prior = np.tile(model.trained_on / model.trained_on.sum(), (len(sources), 1))
    for number, name in enumerate(SETS):
        at = np.flatnonzero(held.data_sets == number)
        targets, groups = held.targets[at], held.groups[at]
        truth = "true" if classes.index("true") in targets else "non-rumor"
        is_decided = np.isin(targets, [classes.index(truth), classes.index("false")])
        for window in ("5m", "1h", "24h"):
            found = record.probabilities[window][at]
            measured = measure(
                [PooledPredictions(np.arange(len(at)), 0 * at, found)], targets, groups, classes, "false", 0
            )
            rows.append(
                [
                    *(name, window, f"{measured.accuracy:.3f}", f"{np.bincount(targets).max() / len(at):.3f}"),
                    f"{measured.log_loss:.2f} / {log_loss(targets, prior[at]).mean():.2f}",
                    f"{measured.calibration_error:.2f}",
                    area(risks(found, classes), is_risky(classes)[targets], groups),
                    area(
                        model.veracity(found)[is_decided],
                        (targets != classes.index("false"))[is_decided],
                        groups[is_decided],
                    ),
                ]
            )
    header = ["Set", "Window", "Accuracy", "Share of the commonest class", "Log loss / that of a guess", "Cal. error"]
    return table([*header, "ROC-AUC of the risk", "ROC-AUC of the veracity"], rows)


def in_one_set(judged, number, threshold):
    found = judged.of_data_set(number).achieved(threshold)
    if found.alerts < MIN_ALERTS:
        return f"{found.alerts} alerts"
    return f"{found.precision:.2f} / {found.recall:.2f} / {found.lead_s / 3600:.1f} h"


def alerts(model):
    rows = []
    for base_rate in (None, 0.05):
        judged = out_of_fold_as_served(model.adjusted(base_rate=base_rate))
        for precision in (0.3, 0.5, 0.8):
            try:
                threshold = judged.threshold(precision)
                cells = [f"{threshold:.2f}", *(in_one_set(judged, number, threshold) for number in range(len(SETS)))]
            except api.RumorwatchError:
                cells = ["no threshold", *[""] * len(SETS)]
            rows.append([base_rate or "as in these sets", precision, *cells])
    return table(["`--base-rate`", "`--alert-precision`", "Threshold", *SETS], rows)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    sources = [api.open_source(Path(sys.argv[1]) / folder) for folder in SETS.values()]
    (detector,) = make_detectors(["fused"], CONFIG, {})
    (examples,) = collect(sources, parse_windows(WINDOWS), [detector])
    train(examples, detector, CONFIG).save(DEFAULT_FOLDER)
    model = api.Model.load()
    counts = [
        [name, *(f"{data.cascades.get(label, 0):,}" for label in model.classes)]
        for name, data in zip(SETS, model.manifest.training_data, strict=True)
    ]
    megabytes = sum(file.stat().st_size for file in DEFAULT_FOLDER.iterdir()) / 1e6
    groups = len(set(examples.groups.tolist()))
    sections = {
        "identity": table(
            ["Id", "Size", "Groups trained on"], [[f"`{model.id}`", f"{megabytes:.1f} MB", f"{groups:,}"]]
        ),
        "data": table(["Set", *model.classes], counts),
        "accuracy": figures(model, examples),
        "alerts": alerts(model),
    }
    write_sections(DOCS / "model-card.md", sections)
