"""The detectors that read text as contenders: one fit for each training part, which all windows share."""

from dataclasses import replace
from typing import NamedTuple

from rumorwatch.evaluation.validation import FitPredict, Validation
from rumorwatch.features.compiled import Array
from rumorwatch.models.config import TrainConfig
from rumorwatch.models.folds import Fold
from rumorwatch.models.fusion.fused import Fused
from rumorwatch.models.semantic.settings import Training
from rumorwatch.models.thresholds import OutOfFoldPredictions
from rumorwatch.replay.alerting import held_out
from rumorwatch.training.fusing import evidences_of, fuse
from rumorwatch.training.train import fit_graph


class Fit(NamedTuple):
    test: Array
    classes: list[str]
    probabilities: list[Array]
    """Of the test part, in each window."""
    training: Training | None = None
    held_out: OutOfFoldPredictions | None = None


class SharedFits:
    def __init__(self, validation: Validation, config: TrainConfig) -> None:
        self._examples, self._split, self._recipe = validation.examples, validation.split, config
        self._evidences = evidences_of(self._examples) if config.is_fused else []
        self._fits: dict[tuple[int, bytes], Fit] = {}

    @property
    def fits(self) -> list[Fit]:
        return [self._fits[key] for key in sorted(self._fits)]

    @property
    def trainings(self) -> list[Training]:
        return [fit.training for fit in self.fits if fit.training]

    def contender(self, window: int) -> FitPredict:
        def contend(fold: Fold, targets: Array, classes: list[str], seed: int) -> Array:
            if (key := (seed, fold.test.tobytes())) not in self._fits:
                self._fits[key] = self._fit(fold, targets, classes, replace(self._recipe, seed=seed))
            return self._fits[key].probabilities[window]

        return contend

    def _fit(self, fold: Fold, targets: Array, classes: list[str], config: TrainConfig) -> Fit:
        examples = self._examples
        if config.is_fused:
            fused = Fused(fuse(examples, self._evidences, fold.train, targets, config, self._split))
            found = [
                fused.predict(name, evidence.take(fold.test))
                for (name, _), evidence in zip(examples.windows, self._evidences, strict=False)
            ]
            return Fit(fold.test, classes, found, held_out=held_out(fused, examples.windows, classes))
        fitted = fit_graph(examples, fold.train, targets, config)
        tested = [[threads[row] for row in fold.test.tolist()] for threads in examples.threads]
        return Fit(fold.test, classes, list(map(fitted.predict, tested)), fitted.training)
