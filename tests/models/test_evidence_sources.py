"""A new source of evidence needs one module and one line in the registry."""

from functools import partial

import msgspec
import numpy as np
import pytest
from scipy.sparse import csr_matrix

from made_up import changed, telling
from rumorwatch import api
from rumorwatch.models.fusion.evidence_sources import EVIDENCE_SOURCES
from rumorwatch.models.fusion.evidence_sources.base import EvidenceSource, LinearLearner
from rumorwatch.models.fusion.linear_learners import ridge


class Reach(msgspec.Struct, tag="reach"):
    mean: float


def followers(evidence):
    return np.log1p(evidence.trees.entries["followers"][evidence.trees.ends[:-1]])


def learners(windows):
    yield LinearLearner("reach", Reach(float(followers(windows.evidence[0]).mean())), partial(ridge, strength=1), (0,))


def transform(features, evidence):
    return csr_matrix((followers(evidence) - features.mean)[:, None].astype(np.float32))


def by_small_accounts(seed):
    source = telling(120, seed)
    return changed(source, lambda event: {"followers": 5 if source.labels[event.cascade].name == "false" else 5000})


def test_a_registered_source_is_learned_stored_and_explained(tmp_path):
    fresh = by_small_accounts(seed=1)
    EVIDENCE_SOURCES.append(EvidenceSource("reach", learners, transform, (Reach,), reads_text=False))
    try:
        api.train(by_small_accounts(seed=0), windows=["1h"], root_encoder="static").save(tmp_path)
        assert api.replay(fresh, tmp_path).results[0].accuracy > 0.95
        assert next(iter(api.explain(fresh, "1-0", tmp_path).evidence)) == "reach"
    finally:
        EVIDENCE_SOURCES.pop()
    with pytest.raises(api.RumorwatchError, match="upgrade rumorwatch"):
        api.Model.load(tmp_path)
