"""The words of a thread's replies and quotes."""

from collections.abc import Iterator
from functools import partial

from rumorwatch.features.ragged import Ragged
from rumorwatch.features.sparse import SparseRows
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.fusion.evidence_sources.base import EvidenceSource, LinearLearner, TrainingWindows
from rumorwatch.models.fusion.linear_learners import ridge
from rumorwatch.models.fusion.vectorizers import TfidfFeatures, bags_of


def _words(evidence: Evidence) -> Ragged:
    return bags_of([b"".join([post.vector for post in thread[1:]]) for thread in evidence.threads or []])


def _learners(windows: TrainingWindows) -> Iterator[LinearLearner]:
    both = windows.first_and_last
    vocabulary = TfidfFeatures.fit("replies", _words(windows.evidence[-1]), windows.shareable)
    yield LinearLearner("replies", vocabulary, partial(ridge, strength=2 * len(both)), both)


def _transform(features: TfidfFeatures, evidence: Evidence) -> SparseRows:
    return features.transform(_words(evidence))


SOURCE = EvidenceSource("replies", _learners, _transform, (TfidfFeatures,), reads_text=True)
