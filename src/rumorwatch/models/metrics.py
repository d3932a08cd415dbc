"""The metrics that training, replay and evaluation share. Classes are given as numbers."""

import numpy as np

from rumorwatch.features.compiled import Array


def confusion(truth: Array, predicted: Array, classes: int) -> Array:
    """Returns the confusion matrix, with a row for each true class and a column for each predicted one."""
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def ratio(numerator: Array, denominator: Array) -> Array:
    """Divides, and gives NaN where the denominator is 0."""
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))


def accuracy(confusions: Array) -> Array:
    return ratio(np.trace(confusions, axis1=-2, axis2=-1), confusions.sum(axis=(-2, -1)))


def f1_scores(confusions: Array) -> Array:
    """Returns the F1 of each class. It is NaN for a class that is neither among the labels nor the predictions."""
    return ratio(2 * np.diagonal(confusions, axis1=-2, axis2=-1), confusions.sum(axis=-1) + confusions.sum(axis=-2))


def mean_of_defined(values: Array, axis: int = -1) -> Array:
    return ratio(np.nansum(values, axis=axis), (~np.isnan(values)).sum(axis=axis))


def log_loss(truth: Array, probabilities: Array) -> Array:
    """Returns each cascade's log loss."""
    return np.asarray(-np.log(probabilities[np.arange(len(truth)), truth].clip(min=1e-15)))
