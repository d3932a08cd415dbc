"""Rules with nothing to tune: no information, and one attribute with its best threshold."""

from itertools import product

import msgspec
import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.features.compiled import Array
from rumorwatch.models.learners.training_matrix import Predict, TrainingMatrix
from rumorwatch.models.metrics import f1_scores


class Prior(msgspec.Struct, tag="prior"):
    probabilities: list[float]

    def predictor(self) -> Predict:
        return lambda matrix: np.tile(self.probabilities, (matrix.shape[0], 1))


class Threshold(msgspec.Struct, tag="threshold"):
    """An attribute that is not defined counts as low."""

    value: float
    low: list[float]
    high: list[float]

    def predictor(self) -> Predict:
        def predict(matrix: csr_matrix) -> Array:
            return np.where(matrix.toarray() > self.value, self.high, self.low)

        return predict


def fit_prior(data: TrainingMatrix) -> Prior:
    """Without information, a class's F1 is highest if it is always the answer."""
    if data.focus is not None:
        return Prior(_answer(data.focus, data.classes))
    return Prior((np.bincount(data.targets) / len(data.targets)).tolist())


def fit_threshold(data: TrainingMatrix) -> Threshold:
    """Tries every threshold, with every answer on each side, for the F1 of the focus or else the macro-F1."""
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
        merits = f1.mean(axis=1) if data.focus is None else f1[:, data.focus]
        choices.append((merits.max(), int(merits.argmax()), low, high))
    _, cut, low, high = max(choices, key=lambda choice: choice[0])
    value = float(values[cut] + values[min(cut + 1, len(values) - 1)]) / 2
    return Threshold(value, _answer(low, data.classes), _answer(high, data.classes))


def _answer(chosen: int, classes: int) -> list[float]:
    """A rule has no probabilities. These leave room for a veracity and a log loss."""
    return [0.99 if number == chosen else 0.01 / (classes - 1) for number in range(classes)]
