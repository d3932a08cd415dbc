"""Measures detectors and controls in each window, on the same folds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import msgspec
import numpy as np

from rumorwatch.evaluation.ablation import ablate
from rumorwatch.evaluation.figures import PooledPredictions, differences, samples_of, summarise
from rumorwatch.evaluation.results import AblationRow, Prediction, WindowFigures
from rumorwatch.evaluation.validation import Fit, Validation
from rumorwatch.models.config import TrainConfig
from rumorwatch.models.detector import Detector
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.per_window import PerWindowDetector
from rumorwatch.training.examples import Examples


class Candidate(NamedTuple):
    """A detector to be evaluated, and the examples with its evidence."""

    detector: Detector
    examples: Examples


@dataclass
class WindowResults:
    """Accumulates the results of an evaluation. `add` extends them by the windows of one validation."""

    minority: str
    with_predictions: bool
    with_ablation: bool
    windows: list[WindowFigures] = field(default_factory=list)
    predictions: list[Prediction] = field(default_factory=list)
    ablation: list[AblationRow] = field(default_factory=list)
    fits: dict[str, list[Fit]] = field(default_factory=dict)
    """The fits of each detector, by its name."""

    def add(self, validation: Validation, candidates: dict[str, Candidate], windows: list[str]) -> None:
        """Measures `windows`, which must have the same cascades. One fit of a detector in each fold serves them all."""
        fits = {name: _fit(validation, name, candidate, windows) for name, candidate in candidates.items()}
        for name, own in fits.items():
            self.fits[name] = self.fits.get(name, []) + own
        examples, (first, *_) = validation.examples, candidates
        variants = _fit_variants(validation, candidates[first], fits[first]) if self.with_ablation else {}

        # Neither a guess nor the date changes from window to window.
        no_evidence = replace(validation.training_data(examples), windows={"": Evidence(examples.evidence[0].counts)})
        guesses = validation.fit(
            PerWindowDetector("no-information", TrainConfig()), replace(no_evidence, hindsight=None)
        )
        by_date = validation.fit_one_feature("date only", [row.root_time for row in examples.rows], is_smooth=False)
        for number, (window, _) in enumerate(examples.windows):
            if window not in windows:
                continue
            sizes = np.diff(examples.trees(number).ends).tolist()
            by_size = validation.fit_one_feature(f"size only at {window}", sizes, is_smooth=True)
            controls = {"no_information": guesses, "size_only": by_size, "date_only": by_date}
            tested = {name: validation.tested(own, window) for name, own in fits.items()}
            self.windows.append(self._figures(validation, window, tested, controls))
            self.ablation += ablate(validation, window, variants)
            for name, repeats in tested.items() if self.with_predictions else ():
                self.predictions += _predictions(examples, window, repeats, name if len(tested) > 1 else None)

    def _figures(
        self,
        validation: Validation,
        window: str,
        tested: dict[str, list[PooledPredictions]],
        controls: dict[str, list[Fit]],
    ) -> WindowFigures:
        examples = validation.examples
        results = [*tested.values(), *map(validation.tested, controls.values())]
        samples = [
            samples_of(one, examples.targets, examples.groups, examples.classes, self.minority, validation.seed)
            for one in results
        ]
        first, *figures = (
            summarise(own, one, examples.targets, examples.classes) for own, one in zip(samples, results, strict=True)
        )
        others = list(tested)[1:]
        rows = np.unique(np.concatenate([repeat.rows for repeat in results[0]]))
        labels = Counter(examples.rows[row].label for row in rows.tolist())
        return WindowFigures(
            **msgspec.structs.asdict(first),
            window=window,
            cascades=len(rows),
            groups=len(set(examples.groups[rows].tolist())),
            classes={label: labels[label] for label in examples.classes},
            controls=dict(zip(controls, figures[len(others) :], strict=True)),
            others=dict(zip(others, figures, strict=False)),
            differences={name: differences(own, samples[0]) for name, own in zip(others, samples[1:], strict=False)},
        )


def _fit(validation: Validation, name: str, candidate: Candidate, windows: list[str]) -> list[Fit]:
    data = validation.training_data(candidate.examples)
    if candidate.detector.fits_each_window_alone:
        data = replace(data, windows={window: data.windows[window] for window in windows})
    return validation.fit(candidate.detector, data, name)


def _fit_variants(validation: Validation, candidate: Candidate, own_fits: list[Fit]) -> dict[str, list[Fit]]:
    detector, data = candidate.detector, validation.training_data(candidate.examples)
    return {
        name: own_fits if variant is detector else validation.fit(variant, data, name)
        for name, variant in detector.variants().items()
    }


def _predictions(
    examples: Examples, window: str, repeats: list[PooledPredictions], detector: str | None
) -> Iterator[Prediction]:
    classes = examples.classes
    for repeat, (rows, folds, probabilities) in enumerate(repeats):
        for at, fold, found in zip(rows.tolist(), folds.tolist(), probabilities.tolist(), strict=True):
            row = examples.rows[at]
            yield Prediction(
                *(examples.sources[row.source], row.cascade, window, repeat, fold),
                *(row.group or f"story {examples.groups[at]}", row.label, classes[found.index(max(found))]),
                *(dict(zip(classes, found, strict=True)), detector),
            )
