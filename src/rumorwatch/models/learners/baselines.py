"""Two baselines that need no tuning: the class shares, and a threshold on one attribute."""

from itertools import product

import msgspec
import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.features.compiled import Array
from rumorwatch.models.learners.training_matrix import Predict, TrainingMatrix
from rumorwatch.models.metrics import f1_scores


class Prior(msgspec.Struct, tag="prior"):
    """Gives every cascade the same probabilities."""

    probabilities: list[float]

    def predictor(self) -> Predict:
        return lambda matrix: np.tile(self.probabilities, (matrix.shape[0], 1))


class Threshold(msgspec.Struct, tag="threshold"):
    """Gives the probabilities `high` if the attribute exceeds `value`, and `low` if it does not or is not defined."""

    value: float
    low: list[float]
    high: list[float]

    def predictor(self) -> Predict:
        def predict(matrix: csr_matrix) -> Array:
            return np.where(matrix.toarray() > self.value, self.high, self.low)

        return predict


def fit_prior(data: TrainingMatrix) -> Prior:
    """Predicts the class shares. With a focus it always predicts that class, which gives its best possible F1."""
    if data.focus is not None:
        return Prior(_nearly_certain(data.focus, data.classes))
    return Prior((np.bincount(data.targets) / len(data.targets)).tolist())


def fit_threshold(data: TrainingMatrix) -> Threshold:
    """Tries every threshold with every class on each side, and keeps the best.

    The best has the highest F1 of the focus, or without a focus the highest macro-F1.
    """
    lowest = float(np.finfo(np.float32).min)
    values, level = np.unique(np.nan_to_num(data.matrix.toarray()[:, 0], nan=lowest), return_inverse=True)
    below = np.zeros((len(values), data.classes))
    np.add.at(below, (level, data.targets), 1)
    below = below.cumsum(axis=0)

    choices = []
    for low, high in product(range(data.classes), repeat=2):
        confusions = np.zeros((len(values), data.classes, data.classes))
        confusions[:, :, low] += below
        confusions[:, :, high] += below[-1] - below
        f1 = f1_scores(confusions)
        scores = f1.mean(axis=1) if data.focus is None else f1[:, data.focus]
        choices.append((scores.max(), int(scores.argmax()), low, high))
    _, level_index, low, high = max(choices, key=lambda choice: choice[0])
    value = float(values[level_index] + values[min(level_index + 1, len(values) - 1)]) / 2
    return Threshold(value, _nearly_certain(low, data.classes), _nearly_certain(high, data.classes))


def _nearly_certain(chosen: int, classes: int) -> list[float]:
    """Returns probabilities for a rule that gives only a class.

    None of them is 0, so that the veracity and the log loss are defined.
    """
    return [0.99 if number == chosen else 0.01 / (classes - 1) for number in range(classes)]
