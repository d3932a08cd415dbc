"""Rules with nothing to tune: no information, and one attribute with its best threshold."""

from itertools import product

import msgspec
import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.features.compiled import Array
from rumorwatch.models.lesson import Lesson, Predict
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


def fit_prior(lesson: Lesson) -> Prior:
    """Without information, a class's F1 is highest if it is always the answer."""
    if lesson.focus is not None:
        return Prior(_answer(lesson.focus, lesson.classes))
    return Prior((np.bincount(lesson.targets) / len(lesson.targets)).tolist())


def fit_threshold(lesson: Lesson) -> Threshold:
    """Tries every threshold, with every answer on each side, for the F1 of the focus or else the macro-F1."""
    lowest = float(np.finfo(np.float32).min)
    values, level = np.unique(np.nan_to_num(lesson.matrix.toarray()[:, 0], nan=lowest), return_inverse=True)
    below = np.zeros((len(values), lesson.classes))
    np.add.at(below, (level, lesson.targets), 1)
    below = below.cumsum(axis=0)

    choices = []
    for low, high in product(range(lesson.classes), repeat=2):
        confusions = np.zeros((len(values), lesson.classes, lesson.classes))
        confusions[:, :, low] += below
        confusions[:, :, high] += below[-1] - below
        f1 = f1_scores(confusions)
        merits = f1.mean(axis=1) if lesson.focus is None else f1[:, lesson.focus]
        choices.append((merits.max(), int(merits.argmax()), low, high))
    _, cut, low, high = max(choices, key=lambda choice: choice[0])
    value = float(values[cut] + values[min(cut + 1, len(values) - 1)]) / 2
    return Threshold(value, _answer(low, lesson.classes), _answer(high, lesson.classes))


def _answer(chosen: int, classes: int) -> list[float]:
    """A rule has no probabilities. These leave room for a veracity and a log loss."""
    return [0.99 if number == chosen else 0.01 / (classes - 1) for number in range(classes)]
