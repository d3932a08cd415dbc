"""Who posted the root, and who else took part. A shareable model does without this source."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.features.rows import NOBODY
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.fusion.evidence_sources.base import EvidenceSource, LinearLearner, TrainingWindows
from rumorwatch.models.fusion.linear_learners import ridge, track_records
from rumorwatch.models.fusion.vectorizers import TfidfFeatures, count_tokens

POSTER, SPREADERS = "poster", "spreaders"


def _accounts(bag: str, evidence: Evidence) -> csr_matrix:
    assert evidence.trees is not None
    nodes = evidence.trees.entries
    chosen = (nodes["author"] != NOBODY) & ((nodes["depth"] == 0) == (bag == POSTER))
    rows = np.repeat(np.arange(len(evidence)), np.diff(evidence.trees.ends))
    return count_tokens(nodes["author"][chosen], rows[chosen], len(evidence)).sign()


def _learners(windows: TrainingWindows) -> Iterator[LinearLearner]:
    if windows.shareable:
        return
    both = windows.first_and_last
    posters = TfidfFeatures.fit(POSTER, _accounts(POSTER, windows.evidence[0]), use_idf=False)
    spreaders = TfidfFeatures.fit(SPREADERS, _accounts(SPREADERS, windows.evidence[-1]), use_idf=False)
    yield LinearLearner(POSTER, posters, partial(ridge, strength=1), (0,))
    yield LinearLearner(SPREADERS, spreaders, partial(ridge, strength=len(both)), both)
    yield LinearLearner("records", spreaders, track_records, both[-1:])


def _transform(features: TfidfFeatures, evidence: Evidence) -> csr_matrix:
    return features.transform(_accounts(features.bag, evidence))


SOURCE = EvidenceSource("accounts", _learners, _transform, (TfidfFeatures,), reads_text=False)
