"""Fits on each training part and predicts its test part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.errors import RumorwatchError
from rumorwatch.evaluation.figures import Tested
from rumorwatch.evaluation.splits import make_folds
from rumorwatch.features.compiled import Array
from rumorwatch.models import boosted
from rumorwatch.models.config import TrainConfig
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.folds import Fold
from rumorwatch.models.training_set import TrainingSet
from rumorwatch.models.window_model import WindowModel, fit_window
from rumorwatch.training.examples import Examples
from rumorwatch.training.parallel import in_parallel

MIN_CASCADES = 10
# A control must be as strong as its one feature allows, and dates fall into many short runs of one class.
_ONE_FEATURE = {"rounds": 60, "num_leaves": 31, "min_data_in_leaf": 5, "feature_fraction": 1, "lambda_l2": 1}

FitPredict = Callable[[Fold, Array, list[str], int], Array]
"""From a fold, its training targets, their classes and a seed, to probabilities for its test part."""


@dataclass(frozen=True)
class Validation:
    """Every contender meets the same folds."""

    examples: Examples
    split: str
    repeats: int
    seed: int

    @cached_property
    def folds(self) -> list[list[Fold]]:
        """Of each repeat."""
        if len(self.examples) < MIN_CASCADES:
            raise RumorwatchError(
                f"{self.examples.name}: too few cascades: {len(self.examples)} have a label of the task and are "
                f"large enough, and an evaluation needs {MIN_CASCADES}"
            )
        return [make_folds(self.examples, self.split, self.seed + repeat) for repeat in range(self.repeats)]

    def run(self, job: str, contender: FitPredict) -> list[Tested]:
        targets, classes = self.examples.targets, self.examples.classes

        def predict(work: tuple[int, Fold]) -> Array:
            repeat, fold = work
            learned, own = np.unique(targets[fold.train], return_inverse=True)
            probabilities = np.zeros((len(fold.test), len(classes)))
            probabilities[:, learned] = contender(fold, own, [classes[k] for k in learned], self.seed + repeat)
            return probabilities

        found = iter(in_parallel(job, predict, [(n, fold) for n, folds in enumerate(self.folds) for fold in folds]))
        return [
            Tested(
                np.concatenate([fold.test for fold in folds]),
                np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds]),
                np.vstack([next(found) for _ in folds]),
            )
            for folds in self.folds
        ]

    def detector(self, config: TrainConfig, evidence: Evidence) -> FitPredict:
        def contend(fold: Fold, targets: Array, classes: list[str], seed: int) -> Array:
            groups = self.examples.groups[fold.train]
            stored = fit_window(replace(config, seed=seed), evidence.take(fold.train), targets, groups, classes)
            return WindowModel(stored).predict(evidence.take(fold.test))

        return contend

    def one_feature(self, values: Sequence[int], focus: str | None, is_smooth: bool) -> FitPredict:
        """Boosted trees on one number, regularised on inner folds if it `is_smooth`."""
        column = csr_matrix((np.array(values) - min(values) + 1.0)[:, None])

        def contend(fold: Fold, targets: Array, classes: list[str], seed: int) -> Array:
            aim = classes.index(focus) if focus in classes else None
            data = TrainingSet(
                column[fold.train], 0, targets, self.examples.groups[fold.train], len(classes), aim, seed
            )
            settings = boosted.choose(data) if is_smooth else _ONE_FEATURE
            return boosted.fit(data, settings).predictor()(column[fold.test])

        return contend
