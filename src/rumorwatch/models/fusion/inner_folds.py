"""The folds within the training data, on which stacking learns the weight of each base learner."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from rumorwatch.features.compiled import Array
from rumorwatch.models.folds import Fold, each_left_out, grouped_folds
from rumorwatch.models.fusion.linear_learners import Labels

INNER_FOLDS = 5
# With at most this many groups, each is left out in turn.
FEW_GROUPS = 10
PERIODS, FIRST_TESTED_PERIOD = 6, 2


def comparable_data_sets(data_sets: Array, targets: Array, count: int) -> Array:
    """For each of `count` data sets, returns the first of the data sets that count as one with it.

    Base learners compare cascades within a data set. A data set of a single class does not allow that, as with a
    folder of fake news beside one of real news, so all such data sets are merged. If some classes could still
    never be compared, all data sets are merged.
    """
    has = np.zeros((count, targets.max() + 1), int)
    has[data_sets, targets] = 1
    is_single = has.sum(axis=1) == 1
    strata = np.where(is_single, is_single.argmax(), np.arange(count))
    joined = np.array([has[strata == number].any(axis=0) for number in np.unique(strata[data_sets])], int)
    is_enough = joined.sum(axis=1).min() > 1 and connected_components(joined.T @ joined)[0] == 1
    return strata if is_enough else 0 * strata


def inner_folds(labels: Labels, split: str, seed: int) -> list[Fold]:
    """Splits the cascades, which are in order of time, as `split` does. A published split is taken to be by group."""
    count, stories = len(labels.targets), fold_units(labels, split)
    if split == "time":
        period = np.arange(count) * PERIODS // count
        tested = np.unique(period[period >= FIRST_TESTED_PERIOD])
        return [Fold(np.flatnonzero(period < k), np.flatnonzero(period == k)) for k in tested]
    if len(np.unique(stories)) <= FEW_GROUPS:
        return each_left_out(stories)
    return each_left_out(grouped_folds(labels.targets, stories, INNER_FOLDS, seed))


def fold_units(labels: Labels, split: str) -> Array:
    """Numbers the units that no inner fold divides: the groups, or else single cascades."""
    is_by_cascade = split == "random" or len(np.unique(labels.groups)) == 1
    return np.arange(len(labels.groups)) if is_by_cascade else labels.groups
