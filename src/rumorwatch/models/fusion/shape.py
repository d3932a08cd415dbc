"""The base learner on a cascade's shape and timing: boosted trees that start from each data set's class shares."""

import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.features.attributes import ATTRIBUTES, PAPER_ATTRIBUTES
from rumorwatch.features.compiled import Array
from rumorwatch.models.fusion.linear_learners import Labels, centred
from rumorwatch.models.learners import boosted
from rumorwatch.models.learners.training_matrix import Hyperparameters, TrainingMatrix

SHAPE, TIMING = "shape", "timing"
# Follower counts added nothing on the one public set that has them.
SHAPE_ATTRIBUTES = [name for name in ATTRIBUTES if not name.startswith("follow")]
TIMING_ATTRIBUTES = {*ATTRIBUTES} - {*PAPER_ATTRIBUTES, "retweets", "replies", "quotes"} | {"nodes_1d", "nodes_1w"}
"""Explanations count these attributes as timing, and all other columns as shape."""
SETTINGS = {"rounds": 60, "feature_fraction": 0.3, "max_bin": 63}


def fit_shape(data: TrainingMatrix, labels: Labels, settings: Hyperparameters) -> str:
    """Fits the boosted trees, and returns them in LightGBM's text format."""
    start = np.log(labels.shares(labels.data_sets))
    return boosted.fit(data, SETTINGS | settings, start[:, 1] - start[:, 0] if data.classes == 2 else start).text


class ShapeLearner:
    def __init__(self, text: str, classes: int) -> None:
        import lightgbm

        self._booster, self._classes = lightgbm.Booster(model_str=text), classes

    def logits(self, matrix: csr_matrix) -> Array:
        return self._by_class(self._booster.predict(matrix, raw_score=True, num_threads=1), 1)[:, 0]

    def contributions(self, matrix: csr_matrix) -> Array:
        """Returns TreeSHAP's contributions, with the axes cascade, input column and class.

        One extra column holds the bias, which the trees give to every cascade.
        """
        found = self._booster.predict(matrix.toarray(), pred_contrib=True, num_threads=1)
        return self._by_class(found, matrix.shape[1] + 1)

    def used_columns(self) -> Array:
        return np.asarray(self._booster.feature_importance() > 0)

    def _by_class(self, found: object, columns: int) -> Array:
        logits = np.asarray(found).reshape(-1, 1 if self._classes == 2 else self._classes, columns).transpose(0, 2, 1)
        return centred(np.concatenate([0 * logits, logits], axis=2) if self._classes == 2 else logits)
