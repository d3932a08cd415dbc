"""Evaluates detectors in each window, beside three controls, and notes what a reader of the figures must know."""

from itertools import groupby

import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.evaluation.alerts import achieved
from rumorwatch.evaluation.cautions import cautions, comparisons_with_controls
from rumorwatch.evaluation.protocol import EvaluationProtocol
from rumorwatch.evaluation.results import Evaluation
from rumorwatch.evaluation.tasks import for_task, minority
from rumorwatch.evaluation.validation import Validation
from rumorwatch.evaluation.windows import Candidate, WindowResults
from rumorwatch.models.config import TrainConfig
from rumorwatch.training.examples import Examples
from rumorwatch.training.train import require_learnable


def evaluate(
    candidates: dict[str, Candidate], protocol: EvaluationProtocol, config: TrainConfig, with_predictions: bool
) -> Evaluation:
    """Cross-validates the detectors on the same folds. The others are compared with the first."""
    candidates = {
        name: Candidate(one.detector, for_task(one.examples, protocol.task)) for name, one in candidates.items()
    }
    main, (_, examples) = next(iter(candidates.items()))
    rarest = minority(large) if len(large := examples.at_least(protocol.min_size, -1)) else ""

    def validation_of(some: Examples) -> Validation:
        focus = rarest if protocol.goal == "minority-f1" else None
        return Validation(some, protocol.split, protocol.repeats, config.seed, focus)

    whole = validation_of(examples)
    for candidate in candidates.values():
        require_learnable(whole.training_data(candidate.examples), candidate.detector)
    # `min_size` applies to a cascade's size within the window, because its final size is not known by then.
    parts, notes = [], []
    for numbers in _windows_with_the_same_cascades(examples, protocol.min_size):
        chosen = {
            name: Candidate(one.detector, one.examples.at_least(protocol.min_size, numbers[0]))
            for name, one in candidates.items()
        }
        validation, windows = validation_of(chosen[main].examples), [examples.windows[n].name for n in numbers]
        notes += _cautions(validation, windows[0], protocol.min_size)
        parts.append((validation, chosen, windows))

    by_time = WindowResults(rarest, with_predictions, protocol.ablation)
    for part in parts:
        by_time.add(*part)
    by_posts = WindowResults(rarest, with_predictions, with_ablation=False)
    if protocol.posts:
        chosen = {
            name: Candidate(one.detector, one.examples.at_post_counts(with_hindsight=one.detector.hindsight > 0))
            for name, one in candidates.items()
        }
        counted = chosen[main].examples
        by_posts.add(validation_of(counted), chosen, [window.name for window in counted.windows])

    if not any(row.root_time for row in examples.rows):
        notes.append("the cascades have no dates, so the date-only control cannot show whether dates give labels away")
    notes += comparisons_with_controls(by_time.windows, protocol.goal)
    alerts = None
    if protocol.alert_precision:
        alerts, own_notes = achieved(examples, by_time.fits[main], protocol.alert_precision)
        notes += own_notes
    settings: dict[str, str | int] = {name: getattr(protocol, name) for name in ("min_size", "repeats", "goal")}
    settings |= {"trials": config.trials, "seed": config.seed}
    for name, (detector, own) in candidates.items():
        notes += detector.notes(whole.training_data(own), [fit.report for fit in by_time.fits[name]])
        settings |= {key if name == main else f"{name} {key}": value for key, value in detector.settings().items()}
    return Evaluation(
        *(examples.sources, main, settings, protocol.task, protocol.split, rarest),
        notes=list(dict.fromkeys(notes)),
        windows=by_time.windows,
        by_posts=by_posts.windows,
        predictions=by_time.predictions + by_posts.predictions if with_predictions else None,
        trainings=[fit.report for fit in by_time.fits[main] if fit.report is not None] or None,
        ablation=by_time.ablation or None,
        alerts=alerts,
    )


def _windows_with_the_same_cascades(examples: Examples, min_size: int) -> list[list[int]]:
    def large_enough(window: int) -> bytes:
        return (np.diff(examples.trees(window).ends) >= min_size).tobytes()

    return [list(numbers) for _, numbers in groupby(range(len(examples.windows)), large_enough)]


def _cautions(validation: Validation, window: str, min_size: int) -> list[str]:
    """Like `cautions`, but an error names the window and the minimum size that left too few cascades."""
    try:
        return cautions(validation)
    except RumorwatchError as error:
        if min_size == 1:
            raise
        raise RumorwatchError(f"in the window {window}, with --min-size {min_size}: {error}") from None
