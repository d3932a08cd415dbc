"""Cross-validation: fits a detector to each training part, and predicts the fold's test part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.errors import RumorwatchError
from rumorwatch.evaluation.figures import PooledPredictions
from rumorwatch.evaluation.splits import make_folds
from rumorwatch.features.compiled import Array
from rumorwatch.models.detector import Detector, checked_predict
from rumorwatch.models.folds import Fold
from rumorwatch.models.learners import boosted
from rumorwatch.models.parallel import in_parallel, in_turn
from rumorwatch.models.thresholds import OutOfFoldRecord
from rumorwatch.models.training_data import TrainingData
from rumorwatch.training.examples import Examples

MIN_CASCADES = 10
# A control must be as strong as its one feature allows, and dates fall into many short runs of one class.
_ONE_FEATURE = {"rounds": 60, "num_leaves": 31, "min_data_in_leaf": 5, "feature_fraction": 1, "lambda_l2": 1}


class Fit(NamedTuple):
    """The result of fitting a detector to one training part."""

    test: Array
    classes: list[str]
    """The classes that the training part has."""
    probabilities: dict[str, Array]
    """By window, the probabilities of those classes for the test part."""
    report: Any = None
    out_of_fold: OutOfFoldRecord | None = None


@dataclass(frozen=True)
class Validation:
    """The folds of some examples. Every detector and every control is tested on the same ones."""

    examples: Examples
    split: str
    repeats: int
    seed: int
    focus: str | None = None
    """The class whose F1 training should maximise. With None, it should minimise the log loss."""

    @cached_property
    def folds(self) -> list[list[Fold]]:
        """The folds of each repeat."""
        if len(self.examples) < MIN_CASCADES:
            raise RumorwatchError(
                f"{self.examples.name}: too few cascades: {len(self.examples)} have a label of the task and are "
                f"large enough, and an evaluation needs {MIN_CASCADES}"
            )
        return [make_folds(self.examples, self.split, self.seed + repeat) for repeat in range(self.repeats)]

    def training_data(self, examples: Examples) -> TrainingData:
        """Returns the data that `fit` splits. `examples` must be this validation's cascades, with any evidence."""
        return replace(examples.training_data(self.seed), split=self.split, focus=self.focus, is_final=False)

    def fit(self, detector: Detector, data: TrainingData, job: str = "") -> list[Fit]:
        """Fits a copy of the detector in each fold of each repeat."""

        def fit_fold(fold: Fold, seed: int) -> Fit:
            fitted, part = detector.clone(), replace(data.take(fold.train), seed=seed)
            fitted.fit(part)
            probabilities = {
                name: checked_predict(fitted, evidence.take(fold.test), name, len(part.classes))
                for name, evidence in data.windows.items()
            }
            return Fit(fold.test, part.classes, probabilities, fitted.fit_report, fitted.out_of_fold())

        return self._in_each_fold(job or detector.name, fit_fold, detector.is_thread_safe)

    def fit_one_feature(self, job: str, values: Sequence[int], is_smooth: bool) -> list[Fit]:
        """Fits a control: boosted trees on one number for each cascade. Its predictions are under the window `""`.

        If the number `is_smooth`, inner folds choose the number of rounds. Otherwise the trees fit it closely.
        """
        column = csr_matrix((np.array(values) - min(values) + 1.0)[:, None])
        labels = replace(self.training_data(self.examples), windows={}, hindsight=None)

        def fit_fold(fold: Fold, seed: int) -> Fit:
            part = replace(labels.take(fold.train), seed=seed)
            matrix = part.training_matrix(column[fold.train], patterns=0)
            fitted = boosted.fit(matrix, boosted.choose(matrix) if is_smooth else _ONE_FEATURE)
            return Fit(fold.test, part.classes, {"": fitted.predictor()(column[fold.test])})

        return self._in_each_fold(job, fit_fold, is_thread_safe=True)

    def _in_each_fold[R](self, job: str, work: Callable[[Fold, int], R], is_thread_safe: bool) -> list[R]:
        items = [(fold, self.seed + repeat) for repeat, folds in enumerate(self.folds) for fold in folds]
        return (in_parallel if is_thread_safe else in_turn)(job, lambda item: work(*item), items)

    def tested(self, fits: list[Fit], window: str = "") -> list[PooledPredictions]:
        """Pools the folds of each repeat. A class that a fold could not learn has the probability 0 there."""
        classes = self.examples.classes

        def with_all_classes(fit: Fit) -> Array:
            probabilities = np.zeros((len(fit.test), len(classes)))
            probabilities[:, list(map(classes.index, fit.classes))] = fit.probabilities[window]
            return probabilities

        found = map(with_all_classes, fits)
        return [
            PooledPredictions(
                np.concatenate([fold.test for fold in folds]),
                np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds]),
                np.vstack([next(found) for _ in folds]),
            )
            for folds in self.folds
        ]
