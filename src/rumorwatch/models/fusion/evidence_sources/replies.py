"""The words of a thread's replies and quotes."""

from collections.abc import Iterator
from functools import partial

from scipy.sparse import csr_matrix

from rumorwatch.models.evidence import Evidence
from rumorwatch.models.fusion.evidence_sources.base import EvidenceSource, LinearLearner, TrainingWindows
from rumorwatch.models.fusion.linear_learners import ridge
from rumorwatch.models.fusion.vectorizers import TfidfFeatures, count_packed_tokens


def _count_words(evidence: Evidence) -> csr_matrix:
    return count_packed_tokens([b"".join([post.vector for post in thread[1:]]) for thread in evidence.threads or []])


def _learners(windows: TrainingWindows) -> Iterator[LinearLearner]:
    both = windows.first_and_last
    vocabulary = TfidfFeatures.fit("replies", _count_words(windows.evidence[-1]), windows.shareable)
    yield LinearLearner("replies", vocabulary, partial(ridge, strength=2 * len(both)), both)


def _transform(features: TfidfFeatures, evidence: Evidence) -> csr_matrix:
    return features.transform(_count_words(evidence))


SOURCE = EvidenceSource("replies", _learners, _transform, (TfidfFeatures,), reads_text=True)
