"""One detector in each window, beside its controls, with what its reader must be told."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.evaluation.ablation import ablate
from rumorwatch.evaluation.alerts import achieved
from rumorwatch.evaluation.cautions import cautions
from rumorwatch.evaluation.figures import MIN_GROUPS, Tested, measure
from rumorwatch.evaluation.protocol import Protocol
from rumorwatch.evaluation.results import Ablated, Evaluation, Prediction, WindowFigures
from rumorwatch.evaluation.shared_fits import SharedFits
from rumorwatch.evaluation.tasks import for_task, minority
from rumorwatch.evaluation.validation import FitPredict, Validation
from rumorwatch.features.tags import tag_names
from rumorwatch.models.config import TrainConfig
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.semantic.settings import COLLAPSED
from rumorwatch.training.examples import Example, Examples
from rumorwatch.training.train import evidence_of, require_learnable


def evaluate(examples: Examples, protocol: Protocol, config: TrainConfig, with_predictions: bool) -> Evaluation:
    examples = for_task(examples, protocol.task)
    require_learnable(examples, config)
    # A cascade is large enough by its size within the window, which is all that is known by then.
    chosen = [examples.at_least(protocol.min_size, window) for window in range(len(examples.windows))]
    validations = [Validation(some, protocol.split, protocol.repeats, config.seed) for some in chosen]
    notes: list[str] = []
    for window, validation in zip(examples.windows, validations, strict=True):
        try:
            notes += cautions(validation)
        except RumorwatchError as error:
            if protocol.min_size == 1:
                raise
            raise RumorwatchError(
                f"in the window {window.name}, with --min-size {protocol.min_size}: {error}"
            ) from None
    rarest = minority(chosen[-1])
    config = replace(config, focus=rarest if protocol.goal == "minority-f1" else None)

    windows = []
    predictions: list[Prediction] = []
    ablation: list[Ablated] = []
    # Windows that have the same cascades share their fits, by variant.
    fits: defaultdict[tuple[Example, ...], dict[str, SharedFits]] = defaultdict(dict)
    for number, validation in enumerate(validations):
        some = validation.examples
        if examples.encoding:
            if not (shared := fits[tuple(some.rows)]):
                shared[config.variant] = SharedFits(validation, config)
            detector = shared[config.variant].contender(number)
            ablation += ablate(validation, number, config, shared) if protocol.ablation else []
        else:
            detector = validation.detector(config, evidence_of(some, number, config))
        figures, tested = _window(validation, number, detector, config, rarest)
        windows.append(figures)
        predictions += _predictions(validation.examples, figures.window, tested) if with_predictions else []
    if not any(row.root_time for row in examples.rows):
        notes.append("the cascades have no dates, so the date-only control cannot show whether dates give labels away")
    notes += _comparisons(windows, protocol.goal)
    trainings = [one for shared in fits.values() for one in shared[config.variant].trainings]
    if collapsed := sum(one.has_collapsed for one in trainings):
        notes.append(f"in {collapsed} of {len(trainings)} fits {COLLAPSED}")
    alerts = None
    if protocol.alert_precision:
        alerts, own_notes = achieved(chosen[0], shared[config.variant].fits, protocol.alert_precision)
        notes += own_notes
    if config.is_semantic and all(len(thread) == 1 for thread in examples.threads[-1]):
        notes.append(f"no reply within the window {examples.windows[-1].name} has text, so only roots are read")

    settings: dict[str, str | int] = {name: getattr(protocol, name) for name in ("min_size", "repeats", "goal")}
    settings |= {"trials": config.trials, "seed": config.seed}
    if config.parts.tag:
        tag = "+".join(tag_names(config.spec.tags))
        settings |= {"iterations": config.iterations, "tag": tag, "neighbours": config.neighbours}
    if config.is_semantic:
        of_posts, of_root = config.encoder_names
        settings |= {"preset": config.preset or "tuned", "variant": config.variant}
        settings |= {"encoder": Path(of_posts).name, "root_encoder": Path(of_root or "none").name}
    return Evaluation(
        *(examples.sources, config.detector, settings, protocol.task, protocol.split, rarest),
        notes=list(dict.fromkeys(notes)),
        windows=windows,
        predictions=predictions if with_predictions else None,
        trainings=trainings or None,
        ablation=ablation or None,
        alerts=alerts,
    )


def _window(
    validation: Validation, number: int, detector: FitPredict, config: TrainConfig, rarest: str
) -> tuple[WindowFigures, list[Tested]]:
    examples, name = validation.examples, validation.examples.windows[number].name
    evidence = Evidence(examples.counts[number], None)
    sizes, dates = np.diff(examples.trees[number].ends).tolist(), [row.root_time for row in examples.rows]
    contenders = {
        "detector": detector,
        "no_information": validation.detector(TrainConfig("no-information", focus=config.focus), evidence),
        "size_only": validation.one_feature(sizes, config.focus, is_smooth=True),
        "date_only": validation.one_feature(dates, config.focus, is_smooth=False),
    }
    tested = {who: validation.run(f"window {name}, {who}", contender) for who, contender in contenders.items()}
    figures = {
        who: measure(repeats, examples.targets, examples.groups, examples.classes, rarest, config.seed)
        for who, repeats in tested.items()
    }
    rows = np.unique(np.concatenate([repeat.rows for repeat in tested["detector"]]))
    labels = Counter(examples.rows[row].label for row in rows.tolist())
    return WindowFigures(
        **msgspec.structs.asdict(figures.pop("detector")),
        window=name,
        cascades=len(rows),
        groups=len(set(examples.groups[rows].tolist())),
        classes={label: labels[label] for label in examples.classes},
        controls=figures,
    ), tested["detector"]


def _predictions(examples: Examples, window: str, repeats: list[Tested]) -> Iterator[Prediction]:
    classes = examples.classes
    for repeat, (rows, folds, probabilities) in enumerate(repeats):
        for at, fold, found in zip(rows.tolist(), folds.tolist(), probabilities.tolist(), strict=True):
            row = examples.rows[at]
            yield Prediction(
                *(examples.sources[row.source], row.cascade, window, repeat, fold),
                *(row.group or f"story {examples.groups[at]}", row.label, classes[found.index(max(found))]),
                dict(zip(classes, found, strict=True)),
            )


def _comparisons(windows: list[WindowFigures], goal: str) -> Iterator[str]:
    figure, called = ("minority_f1", "minority F1") if goal == "minority-f1" else ("accuracy", "accuracy")
    if any(window.groups < MIN_GROUPS for window in windows):
        yield f"fewer than {MIN_GROUPS} groups are tested, which is too few for intervals"
    if abs((area := windows[0].controls["no_information"].roc_auc or 0.5) - 0.5) > 0.05:
        yield f"the folds differ in their shares of the classes, so a guess has a pooled ROC-AUC of {area:.2f}, not 0.5"
    for control, meaning in (
        ("no_information", "a guess does as well"),
        ("size_only", "the size alone does as well"),
        ("date_only", "the posting date alone does as well, since the classes differ in their dates"),
    ):
        matched = [
            window.window
            for window in windows
            if (getattr(window.controls[control], figure) or 0) >= (getattr(window, figure) or 0)
            and (control == "no_information" or _is_informative(window, control, figure))
        ]
        if matched:
            yield f"by {called} at {', '.join(matched)}, {meaning}"


def _is_informative(window: WindowFigures, control: str, figure: str) -> bool:
    """Whether a control is clearly better than a guess."""
    low, _ = window.controls[control].intervals.get(figure, (0, 0))
    return bool(low > (getattr(window.controls["no_information"], figure) or 0))
