"""What a split does that its user might not expect."""

from collections.abc import Iterator

import numpy as np

from rumorwatch.evaluation.splits import GROUPED
from rumorwatch.evaluation.validation import Validation


def cautions(validation: Validation) -> list[str]:
    """Making the folds also fails early, if the split cannot be made."""
    return [*_of_leaks(validation), *_of_folds(validation)]


def _of_leaks(validation: Validation) -> Iterator[str]:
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


def _of_folds(validation: Validation) -> Iterator[str]:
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
