"""One window's detector: how it is fitted, and what is kept of it."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from rumorwatch.features.compiled import Array
from rumorwatch.features.wl import parse_pattern, pattern_name
from rumorwatch.models import boosted, linear
from rumorwatch.models.baselines import Prior, Threshold, fit_prior, fit_threshold
from rumorwatch.models.config import TrainConfig
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.motifs import Motif
from rumorwatch.models.training_set import Learner, TrainingSet, leaf_size
from rumorwatch.models.tuning import tune


class Stored(msgspec.Struct):
    patterns: list[str]
    attributes: list[str]
    """With the patterns before them, the columns that `fitted` takes."""
    fitted: boosted.Booster | linear.Linear | Threshold | Prior
    motifs: dict[str, Motif] = {}


class WindowModel:
    def __init__(self, stored: Stored) -> None:
        self.stored = stored
        self.patterns = np.array([parse_pattern(name) for name in stored.patterns], np.uint64)
        self._predict = stored.fitted.predictor()

    def predict(self, evidence: Evidence) -> Array:
        """A row of class probabilities per tree."""
        return self._predict(evidence.matrix(self.patterns, self.stored.attributes))


def prepare(
    config: TrainConfig, evidence: Evidence, targets: Array, groups: Array, classes: Sequence[str]
) -> tuple[TrainingSet, Array]:
    """The lesson, and the patterns that are its first columns. `targets` are positions in `classes`."""
    patterns = evidence.common_patterns(leaf_size(len(targets))) if config.parts.tag else np.empty(0, np.uint64)
    matrix = evidence.matrix(patterns, config.parts.attributes)
    focus = classes.index(config.focus) if config.focus and config.focus in classes else None
    return TrainingSet(matrix, len(patterns), targets, groups, len(classes), focus, config.seed), patterns


def fit_window(
    config: TrainConfig, evidence: Evidence, targets: Array, groups: Array, classes: Sequence[str]
) -> Stored:
    data, patterns = prepare(config, evidence, targets, groups, classes)
    fitted: Any
    if not data.matrix.shape[1]:
        fitted = fit_prior(data)
    elif config.parts.learner == "threshold":
        fitted = fit_threshold(data)
    else:
        learner: Learner = boosted if config.parts.learner == "boosted" else linear
        fitted = learner.fit(data, tune(learner, data, config.trials))
    return Stored(list(map(pattern_name, patterns.tolist())), list(config.parts.attributes), fitted)


class _StoredVersion1(msgspec.Struct):
    patterns: list[str]
    booster: str


def decode_weights(weights: bytes, version: int) -> dict[str, Stored]:
    if version == 1:
        old = msgspec.json.decode(weights, type=dict[str, _StoredVersion1])
        return {window: Stored(one.patterns, [], boosted.Booster(one.booster)) for window, one in old.items()}
    return msgspec.json.decode(weights, type=dict[str, Stored])
