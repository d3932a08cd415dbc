"""The detectors that read no text: a learner for each window, on WL patterns, attributes or both."""

from typing import Literal, NamedTuple, Self

import msgspec
import numpy as np

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.attributes import ATTRIBUTES, PAPER_ATTRIBUTES
from rumorwatch.features.compiled import Array
from rumorwatch.features.tags import DELAY, FOLLOWEES, Spec
from rumorwatch.features.wl import parse_pattern, pattern_name
from rumorwatch.models.config import PATTERN_OPTIONS, TrainConfig, pattern_settings
from rumorwatch.models.detector import Detector, Saved
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.learners import boosted, linear
from rumorwatch.models.learners.baselines import Prior, Threshold, fit_prior, fit_threshold
from rumorwatch.models.learners.training_matrix import Learner, leaf_size
from rumorwatch.models.learners.tuning import tune
from rumorwatch.models.manifest import Manifest
from rumorwatch.models.motifs import Motif, find_motifs
from rumorwatch.models.training_data import TrainingData
from rumorwatch.windows import TIMELESS

WEIGHTS = "weights.json"


class Design(NamedTuple):
    """A learner and the features that it reads."""

    learner: Literal["boosted", "linear", "threshold", "prior"]
    tag: str | None = None
    """The default tag, or None if the learner reads no WL patterns."""
    attributes: tuple[str, ...] = ()


DESIGNS = {
    "wl": Design("boosted", "children"),
    "wl-linear": Design("linear", "children"),
    "wl-followees": Design("boosted", "followees"),
    "wl-linear-followees": Design("linear", "followees"),
    "shape": Design("boosted", "children+kind+delay", ATTRIBUTES),
    "attributes": Design("boosted", None, PAPER_ATTRIBUTES),
    "attributes-linear": Design("linear", None, PAPER_ATTRIBUTES),
    "no-information": Design("prior"),
}
PAPER_NAMES = {
    "wl-nonlin-c": "wl",
    "wl-lin-c": "wl-linear",
    "wl-nonlin-g": "wl-followees",
    "wl-lin-g": "wl-linear-followees",
    "features-nonlin": "attributes",
    "features-lin": "attributes-linear",
}


def find_design(name: str) -> Design | None:
    """Returns the design that a name stands for, or None if the name is not one of this module's."""
    family, _, attribute = name.partition(":")
    if family != "attribute":
        return DESIGNS.get(PAPER_NAMES.get(name, name))
    if attribute not in ATTRIBUTES:
        raise RumorwatchError(f"the attribute {attribute!r} is not one of {', '.join(ATTRIBUTES)}")
    return Design("threshold", None, (attribute,))


class StoredWindow(msgspec.Struct):
    """What a model folder stores for one window."""

    patterns: list[str]
    attributes: list[str]
    """`fitted` takes a column for each pattern, and then one for each attribute."""
    fitted: boosted.Booster | linear.Linear | Threshold | Prior
    motifs: dict[str, Motif] = {}


class _Window:
    """One window's fitted learner, ready to predict."""

    def __init__(self, stored: StoredWindow) -> None:
        self.stored = stored
        self._patterns = np.array([parse_pattern(name) for name in stored.patterns], np.uint64)
        self._predict = stored.fitted.predictor()

    def predict(self, evidence: Evidence) -> Array:
        if self.stored.attributes:
            return self._predict(evidence.matrix(self._patterns, self.stored.attributes))
        # Most cascades of a real stream are tiny, and tiny cascades come in few shapes. Each shape is predicted once.
        _, first, shape = np.unique(evidence.counts.fingerprints(), return_index=True, return_inverse=True)
        return np.asarray(self._predict(Evidence(evidence.counts.take(first)).matrix(self._patterns))[shape])


class PerWindowDetector(Detector):
    """Fits one learner for each window. Its name, such as `wl-linear`, chooses a `Design`."""

    kind = "per-window"
    fits_each_window_alone = is_thread_safe = True

    def __init__(self, name: str, config: TrainConfig) -> None:
        if not (design := find_design(name)):
            raise RumorwatchError(f"the detector {name!r} is not one of {', '.join(DESIGNS)}")
        self._name, self.design, self.config = name, design, config
        self._windows: dict[str, _Window] = {}
        self.options = PATTERN_OPTIONS - ({"tag"} if design.tag is None else set()) | {"trials"}
        if design.tag == "followees" and not self.spec.tags & FOLLOWEES:
            raise RumorwatchError(f"the detector {self.name} needs `followees` in its --tag; or use wl or wl-linear")

    @property
    def name(self) -> str:
        return self._name

    @property
    def spec(self) -> Spec:
        spec = self.config.spec(self.design.tag) if self.design.tag else Spec(iterations=0)
        return spec._replace(with_trees=bool(self.design.attributes))

    def settings(self) -> dict[str, str | int]:
        return pattern_settings(self.spec) if self.design.tag else {}

    def check(self, data: TrainingData) -> None:
        evidence = data.last_window
        assert evidence.trees is not None
        nodes = evidence.trees.entries
        delays = nodes["delay"][nodes["depth"] > 0]
        if self.spec.tags & DELAY and len(delays) and (delays == TIMELESS).all():
            raise RumorwatchError(f"{data.name}: no reply has a time, which the tag `delay` needs; give another --tag")
        if self.design.learner == "threshold":
            (name,) = self.design.attributes
            if np.isnan(evidence.attributes[:, ATTRIBUTES.index(name)]).all():
                raise RumorwatchError(f"{data.name}: no cascade has the attribute `{name}`")

    def fit(self, data: TrainingData) -> None:
        fitted = data.map(lambda evidence: _Window(self._fit_window(data, evidence)), list(data.windows.values()))
        self._windows = dict(zip(data.windows, fitted, strict=True))

    def _fit_window(self, data: TrainingData, evidence: Evidence) -> StoredWindow:
        patterns = evidence.common_patterns(leaf_size(len(data))) if self.design.tag else np.empty(0, np.uint64)
        matrix = data.training_matrix(evidence.matrix(patterns, self.design.attributes), len(patterns))
        fitted: boosted.Booster | linear.Linear | Threshold | Prior
        if not matrix.matrix.shape[1]:
            fitted = fit_prior(matrix)
        elif self.design.learner == "threshold":
            fitted = fit_threshold(matrix)
        else:
            learner: Learner = boosted if self.design.learner == "boosted" else linear
            fitted = learner.fit(matrix, tune(learner, matrix, self.config.trials))  # type: ignore[assignment]
        stored = StoredWindow(list(map(pattern_name, patterns.tolist())), list(self.design.attributes), fitted)
        if data.is_final and evidence.trees is not None:
            stored.motifs = find_motifs(patterns, evidence.trees, self.spec)
        return stored

    def predict(self, evidence: Evidence, window: str) -> Array:
        return self._windows[window].predict(evidence)

    def motifs(self, window: str) -> dict[str, Motif]:
        return self._windows[window].stored.motifs

    def save(self) -> Saved:
        return Saved({WEIGHTS: msgspec.json.encode({name: one.stored for name, one in self._windows.items()})})

    @classmethod
    def load(cls, saved: Saved, manifest: Manifest) -> Self:
        stored = msgspec.json.decode(saved.files[WEIGHTS], type=dict[str, StoredWindow])
        detector = cls(manifest.detector, manifest.features.config())
        detector._windows = {name: _Window(one) for name, one in stored.items()}
        return detector
