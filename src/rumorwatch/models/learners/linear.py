"""Logistic regression on the logarithms of counts and attributes. Only fitting needs scikit-learn."""

from typing import TYPE_CHECKING

import msgspec
import numpy as np
from scipy.sparse import csr_matrix, hstack

from rumorwatch.features.compiled import Array
from rumorwatch.models.learners.training_matrix import Hyperparameters, Predict, TrainingMatrix

if TYPE_CHECKING:
    from optuna import Trial

STRENGTHS = (0.003, 0.03, 0.3, 3.0)


class Linear(msgspec.Struct, tag="linear"):
    centres: list[float]
    scales: list[float]
    """`centres` and `scales` standardise the attributes, which are the last columns."""
    weights: list[list[float]]
    intercepts: list[float]

    def predictor(self) -> Predict:
        centres, scales, weights = np.array(self.centres), np.array(self.scales), np.array(self.weights).T

        def predict(matrix: csr_matrix) -> Array:
            logits = _inputs(matrix, centres, scales) @ weights + self.intercepts
            odds = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(min=-700))
            return np.asarray(odds / odds.sum(axis=1, keepdims=True))

        return predict


def choose(data: TrainingMatrix, penalty: str = "l2") -> Hyperparameters:
    """Chooses the strength of regularisation by the log loss on three inner folds."""

    def loss(settings: Hyperparameters) -> float:
        total = 0.0
        for train, test in folds:
            found = fit(data.take(train), settings).predictor()(data.matrix[test])
            total -= data.weights({})[test] @ np.log(found[np.arange(len(test)), data.targets[test]])
        return total

    folds = data.inner_folds(3)
    choices: list[Hyperparameters] = [{"C": strength, "penalty": penalty} for strength in STRENGTHS]
    return min(choices, key=loss) if folds else choices[2]


def suggest(trial: Trial) -> Hyperparameters:
    return {"C": trial.suggest_float("C", 1e-3, 100, log=True)}


def fit(data: TrainingMatrix, settings: Hyperparameters) -> Linear:
    """Fits a logistic regression. The `penalty` l1 works with two classes only."""
    from sklearn.linear_model import LogisticRegression

    attributes = np.ma.masked_invalid(_logarithms(data.matrix[:, data.patterns :].toarray()))
    centres, scales = attributes.mean(axis=0).filled(0), attributes.std(axis=0).filled(1)
    scales[scales < 1e-9] = 1
    sparse = {"l1_ratio": 1, "solver": "liblinear", "intercept_scaling": 100} if settings.get("penalty") == "l1" else {}
    fitted = LogisticRegression(alpha=1 / settings["C"], max_iter=500, random_state=data.seed, **sparse)
    fitted.fit(_inputs(data.matrix, centres, scales), data.targets, data.weights(settings))
    weights, intercepts = fitted.coef_, fitted.intercept_
    if data.classes == 2:  # scikit-learn then stores only the second class's log odds
        weights, intercepts = np.vstack([0 * weights, weights]), np.append(0, intercepts)
    return Linear(centres.tolist(), scales.tolist(), weights.tolist(), intercepts.tolist())


def _logarithms(values: Array) -> Array:
    return np.asarray(np.sign(values) * np.log1p(np.abs(values)))


def _inputs(matrix: csr_matrix, centres: Array, scales: Array) -> csr_matrix:
    """Takes logarithms, and standardises the attributes. An attribute that is not defined gets its mean."""
    if not len(centres):
        return matrix.log1p()
    attributes = np.nan_to_num((_logarithms(matrix[:, -len(centres) :].toarray()) - centres) / scales)
    return hstack([matrix[:, : -len(centres)].log1p(), csr_matrix(attributes)], "csr")
