"""Who posted the root, and who else took part. A shareable model does without this source."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from rumorwatch.features.ragged import Ragged
from rumorwatch.features.rows import NOBODY
from rumorwatch.features.sparse import SparseRows
from rumorwatch.features.tokens import distinct_tokens
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.fusion.evidence_sources.base import EvidenceSource, LinearLearner, TrainingWindows
from rumorwatch.models.fusion.linear_learners import ridge, track_records
from rumorwatch.models.fusion.vectorizers import TfidfFeatures

POSTER, SPREADERS = "poster", "spreaders"


def _accounts(bag: str, evidence: Evidence) -> Ragged:
    """Returns each cascade's set of accounts: the author of its root, or the authors of its other nodes."""
    assert evidence.trees is not None
    authors, roots = evidence.trees.entries["author"], evidence.trees.ends[:-1]
    if bag == POSTER:
        authors, ends = authors[roots], np.arange(len(roots) + 1)
    else:
        authors, ends = authors.copy(), evidence.trees.ends
        authors[roots] = NOBODY
    is_named = authors != NOBODY
    return distinct_tokens(authors[is_named], ends - np.searchsorted(np.flatnonzero(~is_named), ends))


def _learners(windows: TrainingWindows) -> Iterator[LinearLearner]:
    if windows.shareable:
        return
    both = windows.first_and_last
    posters = TfidfFeatures.fit(POSTER, _accounts(POSTER, windows.evidence[0]), use_idf=False)
    spreaders = TfidfFeatures.fit(SPREADERS, _accounts(SPREADERS, windows.evidence[-1]), use_idf=False)
    yield LinearLearner(POSTER, posters, partial(ridge, strength=1), (0,))
    yield LinearLearner(SPREADERS, spreaders, partial(ridge, strength=len(both)), both)
    yield LinearLearner("records", spreaders, track_records, both[-1:])


def _transform(features: TfidfFeatures, evidence: Evidence) -> SparseRows:
    return features.transform(_accounts(features.bag, evidence))


SOURCE = EvidenceSource("accounts", _learners, _transform, (TfidfFeatures,), reads_text=False)
