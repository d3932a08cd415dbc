"""The root's text: its character n-grams, and its embedding by each encoder."""

from collections.abc import Iterator
from functools import partial

from rumorwatch.features.ragged import Ragged
from rumorwatch.features.sparse import SparseRows
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.fusion.evidence_sources.base import EvidenceSource, LinearLearner, TrainingWindows
from rumorwatch.models.fusion.linear_learners import ridge
from rumorwatch.models.fusion.vectorizers import EmbeddingFeatures, TfidfFeatures, bags_of


def _ngrams(evidence: Evidence) -> Ragged:
    return bags_of([thread[0].vector for thread in evidence.threads or []])


def _learners(windows: TrainingWindows) -> Iterator[LinearLearner]:
    first, widths = windows.evidence[0], windows.encoder_widths
    vocabulary = TfidfFeatures.fit("wording", _ngrams(first), windows.shareable)
    yield LinearLearner("wording", vocabulary, partial(ridge, strength=0.3), (0,))
    for number, width in enumerate(widths):
        embedding = EmbeddingFeatures.fit(sum(widths[:number]), width, first)
        yield LinearLearner(f"meaning {number}", embedding, partial(ridge, strength=20), (0,))


def _transform(features: TfidfFeatures | EmbeddingFeatures, evidence: Evidence) -> SparseRows:
    if isinstance(features, EmbeddingFeatures):
        return features.transform(evidence)
    return features.transform(_ngrams(evidence))


SOURCE = EvidenceSource("root text", _learners, _transform, (TfidfFeatures, EmbeddingFeatures), reads_text=True)
