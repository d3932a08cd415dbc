"""Splits that keep every group whole."""

from typing import NamedTuple

import numpy as np

from rumorwatch.features.compiled import Array

# How alike the cascades of one story are taken to be, as a correlation.
INTRACLASS_CORRELATION = 0.1


class Fold(NamedTuple):
    train: Array
    test: Array


def effective_sample_size(cascades: Array) -> Array:
    """How many independent cascades this many of one story are worth: never more than ten."""
    return np.asarray(cascades / (1 + (cascades - 1) * INTRACLASS_CORRELATION))


def each_left_out(fold: Array) -> list[Fold]:
    """From each cascade's fold number."""
    return [Fold(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def learnable_folds(targets: Array, groups: Array, classes: int, folds: int, seed: int) -> list[Fold]:
    """Of whole groups. One that tests a class it could not learn says nothing about settings, and is left out."""
    every = each_left_out(grouped_folds(targets, groups, folds, seed))
    return [fold for fold in every if len(set(targets[fold.train])) == classes]


def grouped_folds(labels: Array, groups: Array, folds: int, seed: int) -> Array:
    """A fold number for each cascade, with each class spread as evenly as whole groups allow."""
    _, label = np.unique(labels, return_inverse=True)
    _, group = np.unique(groups, return_inverse=True)
    sizes = np.zeros((group.max() + 1, label.max() + 1))
    np.add.at(sizes, (group, label), 1)
    shares = sizes / sizes.sum(axis=0)

    rng = np.random.default_rng(seed)
    order = rng.permutation(len(shares))
    filled = np.zeros((folds, shares.shape[1]))
    fold_of_group = np.empty(len(shares), int)
    # Large groups first, each to the fold that has least of its classes, so that small ones even out.
    for chosen in order[np.argsort(-sizes[order].sum(axis=1), kind="stable")]:
        fold = np.lexsort((filled.sum(axis=1), filled @ shares[chosen]))[0]
        filled[fold] += shares[chosen]
        fold_of_group[chosen] = fold
    return rng.permutation(folds)[fold_of_group[group]]
