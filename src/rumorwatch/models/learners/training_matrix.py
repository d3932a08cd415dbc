"""The training matrix, and the `Learner` protocol that is fitted to it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.features.compiled import Array
from rumorwatch.models.folds import Fold, learnable_folds

if TYPE_CHECKING:
    from optuna import Trial

Hyperparameters = dict[str, Any]
Predict = Callable[[csr_matrix], Array]
"""A function that returns a row of class probabilities for each row of a matrix."""


@dataclass(frozen=True)
class TrainingMatrix:
    """The features and labels of the training cascades. Every class number below `classes` is among the targets."""

    matrix: csr_matrix
    patterns: int
    """The number of leading columns that count patterns. The other columns are attributes."""
    targets: Array
    groups: Array
    classes: int
    focus: int | None
    """The class whose F1 is the goal, or None for the log loss."""
    seed: int

    def take(self, rows: Array) -> TrainingMatrix:
        return replace(self, matrix=self.matrix[rows], targets=self.targets[rows], groups=self.groups[rows])

    def weights(self, settings: Hyperparameters) -> Array:
        """Returns each cascade's weight, which is 1 without a focus.

        With a focus, the classes are balanced, and then the focus is multiplied by the setting `emphasis`.
        """
        if self.focus is None:
            return np.ones(len(self.targets))
        weights = np.where(self.targets == self.focus, settings.get("emphasis", 1), 1)
        weights = weights / np.bincount(self.targets)[self.targets]
        return np.asarray(weights / weights.mean())

    def inner_folds(self, count: int) -> list[Fold]:
        return learnable_folds(self.targets, self.groups, self.classes, count, self.seed)


class FittedLearner(Protocol):
    def predictor(self) -> Predict: ...


class Learner(Protocol):
    """A way to fit a matrix. The modules `boosted` and `linear` are learners."""

    def choose(self, data: TrainingMatrix) -> Hyperparameters:
        """Finds good hyperparameters quickly, without Bayesian tuning."""

    def suggest(self, trial: Trial) -> Hyperparameters: ...

    def fit(self, data: TrainingMatrix, settings: Hyperparameters) -> FittedLearner: ...


def leaf_size(examples: int) -> int:
    """Returns the fewest cascades that a tree's leaf may hold. A pattern that fewer cascades have is of no use."""
    return int(np.clip(examples // 20, 1, 20))
