"""Notes on what flatters or limits an evaluation: its split, and controls that do as well as the detector."""

from collections.abc import Iterator

import numpy as np

from rumorwatch.evaluation.figures import MIN_GROUPS
from rumorwatch.evaluation.results import WindowFigures
from rumorwatch.evaluation.splits import GROUPED
from rumorwatch.evaluation.validation import Validation


def cautions(validation: Validation) -> list[str]:
    """Returns the notes on a validation's split. It makes the folds, so it fails early if they cannot be made."""
    return [*_leak_notes(validation), *_fold_notes(validation)]


def _leak_notes(validation: Validation) -> Iterator[str]:
    folds, examples = validation.folds[0], validation.examples
    if (note := examples.grouping_note()) and validation.split != "time":
        yield note
    if len(examples.sources) > 1 and any(row.root_time == 0 for row in examples.rows):
        yield "a sanitized source cannot be matched with another, so what they share may be on both sides"
    if validation.split not in GROUPED:
        shared = np.concatenate([np.isin(examples.groups[test], examples.groups[train]) for train, test in folds])
        if shared.any():
            yield (
                f"{shared.mean():.0%} of the tested cascades have their story in the training part too, which "
                "flatters the figures; --split event shows what to expect of new stories"
            )


def _fold_notes(validation: Validation) -> Iterator[str]:
    repeats, targets = validation.folds, validation.examples.targets
    if (distinct := len({frozenset(test.tobytes() for _, test in folds) for folds in repeats})) < len(repeats):
        yield f"different splits among the {len(repeats)} repeats: {distinct}"
    for number, name in enumerate(validation.examples.classes):
        if any(number in targets[test] and number not in targets[train] for folds in repeats for train, test in folds):
            yield f"a fold tests the class {name} without having any cascade of it to learn from"
        if (testing := sum(any(number in targets[test] for _, test in folds) for folds in repeats)) < len(repeats):
            yield f"the class {name} is tested in {testing} of {len(repeats)} repeats, and its F1 is of those alone"
    published = {part for folds in validation.examples.splits.values() for part in folds[0].values()}
    if validation.split.startswith("published") and "test" not in published:
        yield "the published split's test part is not here, so its development part is tested"


def comparisons_with_controls(windows: list[WindowFigures], goal: str) -> Iterator[str]:
    """Yields notes on the windows in which a control does as well as the detector, and on weak tests."""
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
