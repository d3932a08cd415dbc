"""The splits, which decide which cascades are trained on and which are tested."""

import logging

import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.compiled import Array
from rumorwatch.models.folds import Fold, each_left_out, grouped_folds
from rumorwatch.training.examples import Examples

log = logging.getLogger("rumorwatch")

SPLITS = ("event", "holdout", "leave-one-event-out", "random", "time", "published")
GROUPED = SPLITS[:3]
FOLDS = 5
MAX_EVENTS_LEFT_OUT = 500
TESTED_BY_TIME = 0.25


def require_known(split: str) -> None:
    if split not in SPLITS and not split.startswith("published:"):
        raise RumorwatchError(f"the split {split!r} is not one of {', '.join(SPLITS)}, or published:NAME")


def make_folds(examples: Examples, split: str, seed: int) -> list[Fold]:
    """Returns the folds of one repeat, or raises an error that says why the examples cannot be split this way."""
    stories = len(set(examples.groups.tolist()))
    least = {"event": FOLDS, "holdout": 2, "leave-one-event-out": 2}.get(split, 0)
    if stories < least:
        other = "leave-one-event-out" if stories > 1 else "time"
        raise _too_few(examples, split, f"groups: it has {stories}, and needs {least}; try --split {other}")

    if split.startswith("published"):
        folds = _published(examples, split.partition(":")[2])
    elif split == "time":
        times = np.array([row.root_time for row in examples.rows])
        is_late = times >= times[int(len(times) * (1 - TESTED_BY_TIME))]
        if is_late.all():
            raise _too_few(examples, split, "dates: most of its roots have one and the same time")
        folds = [Fold(np.flatnonzero(~is_late), np.flatnonzero(is_late))]
    else:
        folds = each_left_out(_fold_numbers(examples, split, stories, seed))
        folds = folds[:1] if split == "holdout" else folds

    targets = examples.targets
    for number, (train, _) in enumerate(folds):
        if len(set(targets[train].tolist())) < 2:
            raise _too_few(examples, split, f"classes: the training part of fold {number} has fewer than two")
    return folds


def _fold_numbers(examples: Examples, split: str, stories: int, seed: int) -> Array:
    if split != "leave-one-event-out":
        groups = np.arange(len(examples)) if split == "random" else examples.groups
        return grouped_folds(examples.targets, groups, FOLDS, seed)
    if stories > MAX_EVENTS_LEFT_OUT:
        raise RumorwatchError(
            f"{examples.name}: {stories} groups are more than the {MAX_EVENTS_LEFT_OUT} that are left out one by one; "
            "use --split event"
        )
    return examples.groups


def _published(examples: Examples, name: str) -> list[Fold]:
    """Returns the folds that were published with the data set.

    Tuning has inner folds of its own, so the development part is used only as a stand-in for a missing test part.
    """
    names = [own for own in examples.splits if name in ("", own) or own.endswith(f"-{name}")]
    if len(names) != 1:
        choices = " or ".join(f"--split published:{own}" for own in examples.splits)
        cause = "several published splits" if names else f"no published split {name}".strip()
        raise RumorwatchError(f"{examples.name}: has {cause}; give {choices or 'another --split'}")
    folds = []
    for given in examples.splits[names[0]]:
        parts = np.array([given.get(row.cascade, "") for row in examples.rows])
        test = np.flatnonzero(parts == ("test" if "test" in parts else "dev"))
        if not len(test):
            raise _too_few(examples, names[0], "cascades: none is in its test or development part")
        folds.append(Fold(np.flatnonzero(parts == "train"), test))
    return folds


def _too_few(examples: Examples, split: str, what: str) -> RumorwatchError:
    return RumorwatchError(f"{examples.name}: the split {split} has too few {what}")


def hold_out(examples: Examples, seed: int) -> Examples:
    """Returns about four fifths of the cascades, in whole groups: the training part of `evaluate --split holdout`."""
    if (stories := len(set(examples.groups.tolist()))) < 2:
        raise RumorwatchError(
            f"{examples.name}: replay needs labelled cascades of at least two groups, to train on some and "
            f"replay the others, and found {stories}; or give --model"
        )
    if note := examples.grouping_note():
        log.warning("%s", note)
    ((train, test),) = make_folds(examples, "holdout", seed)
    log.info("holding out %d cascades, whose groups are not trained on", len(test))
    return examples.take(train)
