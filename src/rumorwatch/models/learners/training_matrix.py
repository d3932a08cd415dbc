"""What a learner is given, and what it is."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.features.compiled import Array
from rumorwatch.models.folds import Fold, learnable_folds

if TYPE_CHECKING:
    from optuna import Trial

Settings = dict[str, Any]
Predict = Callable[[csr_matrix], Array]
"""Gives a row of class probabilities for each row."""


@dataclass(frozen=True)
class TrainingMatrix:
    """Training cascades only. Every class from 0 to `classes` is among the targets."""

    matrix: csr_matrix
    patterns: int
    """The first columns are this many counts of patterns, and the rest are attributes."""
    targets: Array
    groups: Array
    classes: int
    focus: int | None
    seed: int

    def take(self, rows: Array) -> "TrainingMatrix":
        return replace(self, matrix=self.matrix[rows], targets=self.targets[rows], groups=self.groups[rows])

    def weights(self, settings: Settings) -> Array:
        """Where one class's F1 is the goal, all classes weigh the same, and that one `emphasis` times as much."""
        if self.focus is None:
            return np.ones(len(self.targets))
        weights = np.where(self.targets == self.focus, settings.get("emphasis", 1), 1)
        weights = weights / np.bincount(self.targets)[self.targets]
        return np.asarray(weights / weights.mean())

    def inner_folds(self, count: int) -> list[Fold]:
        return learnable_folds(self.targets, self.groups, self.classes, count, self.seed)


class Fitted(Protocol):
    def predictor(self) -> Predict: ...


class Learner(Protocol):
    def choose(self, data: TrainingMatrix) -> Settings:
        """Good settings, found quickly."""

    def suggest(self, trial: "Trial") -> Settings: ...

    def fit(self, data: TrainingMatrix, settings: Settings) -> Fitted: ...


def leaf_size(examples: int) -> int:
    """The fewest cascades that a rule may rest on. A rarer pattern is of no use."""
    return int(np.clip(examples // 20, 1, 20))
