"""The measures that training, replay and evaluation share. Classes are numbers."""

import numpy as np

from rumorwatch.features.compiled import Array


def confusion(truth: Array, predicted: Array, classes: int) -> Array:
    """A row for each true class, and a column for each predicted one."""
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def ratio(numerator: Array, denominator: Array) -> Array:
    """NaN where there is nothing to divide by."""
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))


def accuracy(confusions: Array) -> Array:
    return ratio(np.trace(confusions, axis1=-2, axis2=-1), confusions.sum(axis=(-2, -1)))


def f1_scores(confusions: Array) -> Array:
    """Of each class, and NaN for one that is neither among the labels nor among the predictions."""
    return ratio(2 * np.diagonal(confusions, axis1=-2, axis2=-1), confusions.sum(axis=-1) + confusions.sum(axis=-2))


def mean_of_defined(values: Array, axis: int = -1) -> Array:
    return ratio(np.nansum(values, axis=axis), (~np.isnan(values)).sum(axis=axis))


def log_loss(truth: Array, probabilities: Array) -> Array:
    """Each cascade's log loss."""
    return np.asarray(-np.log(probabilities[np.arange(len(truth)), truth].clip(min=1e-15)))
