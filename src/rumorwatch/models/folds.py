"""Folds for cross-validation that never divide a group."""

from typing import NamedTuple

import numpy as np

from rumorwatch.features.compiled import Array

# The assumed correlation between the cascades of one story.
INTRACLASS_CORRELATION = 0.1


class Fold(NamedTuple):
    """The positions of the cascades to train on, and of those to test."""

    train: Array
    test: Array


def effective_sample_size(cascades: Array) -> Array:
    """Returns how many independent cascades carry as much information as this many of one story.

    The result never exceeds 1 / INTRACLASS_CORRELATION, which is ten.
    """
    return np.asarray(cascades / (1 + (cascades - 1) * INTRACLASS_CORRELATION))


def each_left_out(fold: Array) -> list[Fold]:
    """Given each cascade's fold number, returns one fold for each number, which tests the cascades that have it."""
    return [Fold(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def learnable_folds(targets: Array, groups: Array, classes: int, folds: int, seed: int) -> list[Fold]:
    """Returns the grouped folds whose training part has every class.

    A fold that tests a class it could not learn says nothing about hyperparameters.
    """
    every = each_left_out(grouped_folds(targets, groups, folds, seed))
    return [fold for fold in every if len(set(targets[fold.train])) == classes]


def grouped_folds(labels: Array, groups: Array, folds: int, seed: int) -> Array:
    """Returns a fold number for each cascade, with each class spread as evenly as whole groups allow."""
    _, label = np.unique(labels, return_inverse=True)
    _, group = np.unique(groups, return_inverse=True)
    sizes = np.zeros((group.max() + 1, label.max() + 1))
    np.add.at(sizes, (group, label), 1)
    shares = sizes / sizes.sum(axis=0)

    rng = np.random.default_rng(seed)
    order = rng.permutation(len(shares))
    filled = np.zeros((folds, shares.shape[1]))
    fold_of_group = np.empty(len(shares), int)
    # Each group goes to the fold that has the least of its classes. Large groups go first, so that the small ones can
    # even out the folds.
    for chosen in order[np.argsort(-sizes[order].sum(axis=1), kind="stable")]:
        fold = np.lexsort((filled.sum(axis=1), filled @ shares[chosen]))[0]
        filled[fold] += shares[chosen]
        fold_of_group[chosen] = fold
    return rng.permutation(folds)[fold_of_group[group]]
