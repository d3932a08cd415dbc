"""The detector `fused`. Its logits are those of the prior plus a weighted sum of its base learners' logits."""

import copy
import logging
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import msgspec
import numpy as np
from scipy.special import softmax

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.compiled import Array
from rumorwatch.features.sparse import distinct_rows, product, to_scipy
from rumorwatch.features.tags import Spec
from rumorwatch.features.wl import parse_pattern
from rumorwatch.models.attribution import Attribution, Contributions
from rumorwatch.models.config import PATTERN_OPTIONS, TrainConfig, pattern_settings
from rumorwatch.models.detector import Detector, OpenEncoder, Saved
from rumorwatch.models.encoders.bag_encoder import BagEncoder
from rumorwatch.models.encoders.encoder import STATIC, Encoder
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.fusion.evidence_sources import EVIDENCE_SOURCES
from rumorwatch.models.fusion.shape import SHAPE, TIMING, TIMING_ATTRIBUTES, ShapeLearner
from rumorwatch.models.fusion.stored import Fusion, decode_fusion
from rumorwatch.models.fusion.vectorizers import HALF, EmbeddingFeatures
from rumorwatch.models.manifest import Manifest
from rumorwatch.models.motifs import Motif, find_motifs
from rumorwatch.models.thresholds import OutOfFoldRecord
from rumorwatch.models.training_data import TrainingData
from rumorwatch.windows import UNITS

log = logging.getLogger("rumorwatch")

WEIGHTS = "fusion.msgpack"


def evidence_names() -> list[str]:
    return [SHAPE, TIMING, *(source.name for source in EVIDENCE_SOURCES)]


class FusedDetector(Detector):
    kind = "fused"
    is_thread_safe = True
    # Training looks at the accounts and replies of at least the first three days of each cascade.
    hindsight = 3 * UNITS["d"]
    options = PATTERN_OPTIONS | {"trials", "root_encoder", "shareable", "alert_precision"}

    def __init__(self, config: TrainConfig, encoding: BagEncoder) -> None:
        self._config, self._encoding = config, encoding

    @classmethod
    def from_config(cls, config: TrainConfig, open_encoder: OpenEncoder) -> Self:
        return cls(config, BagEncoder(partial(open_encoders, config.root_encoder, open_encoder)))

    def clone(self) -> Self:
        return copy.copy(self)  # the encoders are large, and never change

    @property
    def spec(self) -> Spec:
        return self._config.spec("children+kind+delay")._replace(with_trees=True, encoding=self._encoding)

    def settings(self) -> dict[str, str | int]:
        return pattern_settings(self.spec)

    def notes(self, data: TrainingData, fit_reports: Sequence[Any]) -> list[str]:
        is_one_story = data.is_final and len(set(data.groups.tolist())) == 1
        return ["all cascades are of one group, so the model will be too sure of other stories"] * is_one_story

    def fit(self, data: TrainingData) -> None:
        from rumorwatch.models.fusion.stacking import fit_fusion  # it imports parts of SciPy that serving does not need

        # The encoders have not been opened if no root has text, and need not be.
        has_text = any(thread[0].summary for thread in next(iter(data.windows.values())).threads or [])
        encoders = self._encoding.encoders if has_text else []
        widths = [encoder.runner.width for encoder in encoders]
        self._set_fitted(fit_fusion(data, widths, self._config))
        # A root's embeddings lie end to end, so only unused encoders at the end of the list can be dropped.
        last = max([0, *(one.start for one in self.stored.features if isinstance(one, EmbeddingFeatures))])
        self._encoders = [encoder for number, encoder in enumerate(encoders) if sum(widths[:number]) <= last]
        for name, evidence in data.windows.items() if data.is_final else ():
            assert evidence.trees is not None
            used = self._patterns[name][self._shapes[name].used_columns()[: len(self._patterns[name])]]
            self.stored.windows[name].motifs = find_motifs(used, evidence.trees, self.spec)

    def _set_fitted(self, stored: Fusion[Any]) -> None:
        self.stored = stored
        self._classes = len(next(iter(stored.windows.values())).prior)
        self._shapes = {name: ShapeLearner(one.booster, self._classes) for name, one in stored.windows.items()}
        self._patterns = {
            name: np.array(list(map(parse_pattern, one.patterns)), np.uint64) for name, one in stored.windows.items()
        }
        self._weights = [
            np.frombuffer(learner.weights, HALF).astype(np.float32).reshape(-1, self._classes)
            for learner in stored.learners
        ]

    def predict(self, evidence: Evidence, window: str) -> Array:
        own = self.stored.windows[window]
        logits = np.log(own.prior) + self._linear_logits(evidence, window).sum(axis=1)
        if any(weights := own.stacking_weights[SHAPE]):
            # Most cascades are lone posts, which all have the same shape.
            shapes, places = distinct_rows(evidence.sparse_rows(self._patterns[window], own.attributes))
            logits += weights * self._shapes[window].logits(to_scipy(shapes))[places]
        return np.asarray(softmax(logits, axis=1))

    def _linear_logits(self, evidence: Evidence, window: str, only_text: bool = False) -> Array:
        """Returns the linear learners' weighted logits, with the axes cascade, source of evidence and class.

        Those of shape and timing are left at zero.
        """
        names, matrices = evidence_names(), {}
        logits = np.zeros((len(evidence), len(names), self._classes))
        sources = {source.name: source for source in EVIDENCE_SOURCES}
        for learner, weights in zip(self.stored.learners, self._weights, strict=True):
            source, stacking = sources[learner.source], self.stored.windows[window].stacking_weights[learner.name]
            if any(stacking) and (source.reads_text or not only_text):
                if learner.features not in matrices:
                    matrices[learner.features] = source.transform(self.stored.features[learner.features], evidence)
                logits[:, names.index(source.name)] += stacking * product(matrices[learner.features], weights)
        return logits

    def _shape_logits(self, evidence: Evidence, window: str) -> Array:
        """Returns the shape learner's weighted logits, with the axes cascade, input column and class.

        One extra column holds the bias, which the trees give to every cascade.
        """
        own = self.stored.windows[window]
        by_column = self._shapes[window].contributions(evidence.matrix(self._patterns[window], own.attributes))
        return np.asarray(own.stacking_weights[SHAPE] * by_column)

    def prior(self, window: str) -> Array:
        return np.array(self.stored.windows[window].prior)

    def contributions(self, evidence: Evidence, window: str) -> Contributions:
        own, names = self.stored.windows[window], evidence_names()
        logits, by_column = self._linear_logits(evidence, window), self._shape_logits(evidence, window)
        is_timing = np.array([name in TIMING_ATTRIBUTES for name in (*own.patterns, *own.attributes, "")])
        logits[:, names.index(TIMING)] = by_column[:, is_timing].sum(axis=1)
        logits[:, names.index(SHAPE)] = by_column[:, ~is_timing].sum(axis=1)
        return Contributions(names, logits)

    def explain(self, evidence: Evidence, window: str) -> Attribution:
        """Leaves out every post in turn. That is cheap, because only the learners on text must predict again."""
        (thread,), patterns = evidence.threads or [], self.stored.windows[window].patterns
        logits, posts = np.log(self.predict(evidence, window)), list(range(len(thread)))
        text_only = Evidence(evidence.counts, threads=[thread])
        with_all, *without = (
            self._linear_logits(some, window, only_text=True).sum(axis=1)
            for some in (text_only, *text_only.without_texts(posts))
        )
        without_pattern = softmax(logits - self._shape_logits(evidence, window)[0, : len(patterns)], axis=1)
        without_post = softmax(logits + (np.vstack(without) - with_all), axis=1)
        return Attribution(posts, without_post, dict(zip(patterns, without_pattern, strict=True)))

    def motifs(self, window: str) -> dict[str, Motif]:
        return self.stored.windows[window].motifs

    def out_of_fold(self) -> OutOfFoldRecord:
        stored, windows = self.stored.out_of_fold, self.stored.windows
        found = np.frombuffer(stored.probabilities, np.float32).astype(float).reshape(len(windows), -1, self._classes)
        columns = (np.array(one, int) for one in (stored.targets, stored.data_sets, stored.stories, stored.spread_s))
        targets, data_sets, stories, spread_s = columns
        by_window = dict(zip(windows, found, strict=True))
        return OutOfFoldRecord(by_window, targets, data_sets, stories, spread_s, stored.data_set_names)

    def save(self) -> Saved:
        return Saved({WEIGHTS: msgspec.msgpack.encode(self.stored)}, list(self._encoders))

    @classmethod
    def load(cls, saved: Saved, manifest: Manifest) -> Self:
        encoders = list(filter(None, saved.encoders))
        detector = cls(manifest.features.config(), BagEncoder(lambda: encoders))
        detector._encoders = encoders
        detector._set_fitted(decode_fusion(saved.files[WEIGHTS]))
        return detector


def open_encoders(root_encoder: str | None, open_encoder: OpenEncoder) -> list[Encoder]:
    """Opens the static vectors, and beside them the encoder that the user named, or else MiniLM."""
    if root_encoder and str(root_encoder).lower() in (STATIC, "none"):
        return [Encoder.static()]
    try:
        return [Encoder.static(), open_encoder(str(root_encoder or "minilm"))]
    except RumorwatchError as error:
        if root_encoder:
            raise
        # Training with the defaults must not need a network. The manifest says which encoders the model has.
        log.warning("going on with the static vectors alone, which are less accurate on new stories: %s", error)
        return [Encoder.static()]
