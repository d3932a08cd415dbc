"""A scikit-learn classifier as a detector."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.compiled import Array
from rumorwatch.features.tags import Spec
from rumorwatch.models.config import PATTERN_OPTIONS, TrainConfig, pattern_settings
from rumorwatch.models.detector import Detector
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.learners.training_matrix import leaf_size
from rumorwatch.models.training_data import TrainingData


class ClassifierDetector(Detector):
    """Fits a copy of the classifier in each window, to the WL counts that `wl` reads.

    A pipeline that starts with a text vectorizer is given the text of each root instead.
    """

    kind = "scikit-learn"
    fits_each_window_alone = True

    def __init__(self, classifier: Any, config: TrainConfig) -> None:
        if not is_classifier(classifier):
            raise RumorwatchError(f"a detector must be a classifier, and {type(classifier).__name__} is not one")
        self._classifier, self._config = classifier, config
        steps = _steps(classifier)
        self._name = type(steps[-1]).__name__
        self.reads_text = get_tags(steps[0]).input_tags.string and not get_tags(steps[0]).input_tags.two_d_array
        self.options = frozenset() if self.reads_text else PATTERN_OPTIONS
        self._fitted: dict[str, tuple[Array, Any]] = {}

    @property
    def name(self) -> str:
        return self._name

    @property
    def spec(self) -> Spec:
        return self._config.spec("children")._replace(encoding=super().spec.encoding)

    def settings(self) -> dict[str, str | int]:
        return {} if self.reads_text else pattern_settings(self.spec)

    def check(self, data: TrainingData) -> None:
        if self.reads_text and not any(data.last_window.root_texts()):
            raise RumorwatchError(f"{data.name}: no labelled root has text, which is all that {self.name} reads")

    def fit(self, data: TrainingData) -> None:
        for window, evidence in data.windows.items():
            classifier, patterns = clone(self._classifier), evidence.common_patterns(leaf_size(len(data)))
            parameters = classifier.get_params().items()
            unseeded = [name for name, value in parameters if name.endswith("random_state") and value is None]
            classifier.set_params(**dict.fromkeys(unseeded, data.seed))
            # It learns the names of the classes, so that a `class_weight` can use them.
            labels = np.array(data.classes)[data.targets]
            self._fitted[window] = patterns, classifier.fit(self._inputs(evidence, patterns), labels)
        self._columns = np.argsort(np.argsort(data.classes))

    def predict(self, evidence: Evidence, window: str) -> Array:
        patterns, classifier = self._fitted[window]
        inputs = self._inputs(evidence, patterns)
        if hasattr(classifier, "predict_proba"):
            probabilities = classifier.predict_proba(inputs)
        elif hasattr(classifier, "decision_function"):
            margins = classifier.decision_function(inputs)
            probabilities = softmax(np.column_stack([0 * margins, margins]) if margins.ndim == 1 else margins, axis=1)
        else:
            probabilities = classifier.predict(inputs)[:, None] == classifier.classes_
        return np.asarray(probabilities, float)[:, self._columns]  # scikit-learn sorts the classes by name

    def notes(self, data: TrainingData, fit_reports: Any) -> list[str]:
        if hasattr(self._classifier, "predict_proba"):
            return []
        return [f"{self.name} gives no probabilities, so its log loss and calibration error mean little"]

    def _inputs(self, evidence: Evidence, patterns: Array) -> Any:
        if self.reads_text:
            return evidence.root_texts()
        counts = evidence.matrix(patterns)
        takes_sparse = all(get_tags(step).input_tags.sparse for step in _steps(self._classifier))
        return counts if takes_sparse else counts.toarray()


def _steps(estimator: Any) -> list[Any]:
    """Returns the estimators that the input passes through, in order. It looks inside pipelines and searches."""
    if isinstance(estimator, Pipeline):
        return [inner for _, step in estimator.steps if step not in (None, "passthrough") for inner in _steps(step)]
    return _steps(estimator.estimator) if isinstance(getattr(estimator, "estimator", None), Pipeline) else [estimator]
