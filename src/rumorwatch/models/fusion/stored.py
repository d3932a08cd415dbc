"""What a model folder holds of a fitted `fused` detector. Some fields are stored under other names."""

from functools import reduce
from operator import or_
from typing import Any

import msgspec

from rumorwatch.errors import RumorwatchError
from rumorwatch.models.fusion.evidence_sources import EVIDENCE_SOURCES
from rumorwatch.models.motifs import Motif


class BaseLearner(msgspec.Struct):
    """A fitted linear learner."""

    name: str
    source: str
    """The name of its source of evidence."""
    features: int = msgspec.field(name="channel")
    """A position in `Fusion.features`."""
    weights: bytes
    """For each column of the learner's matrix, a row of logits that sum to 0."""


class WindowFusion(msgspec.Struct):
    """The parts of the detector that differ from window to window."""

    prior: list[float]
    """The probabilities without any evidence."""
    stacking_weights: dict[str, list[float]] = msgspec.field(name="trust")
    """By the name of a base learner, the factor for its logit of each class."""
    patterns: list[str]
    attributes: list[str]
    booster: str
    """The shape learner, which takes a column for each pattern and then one for each attribute."""
    motifs: dict[str, Motif] = {}


class StoredOutOfFold(msgspec.Struct):
    """The stored form of an `OutOfFoldRecord`."""

    targets: list[int]
    data_sets: list[int] = msgspec.field(name="sources")
    stories: list[int]
    probabilities: bytes
    """An array of float32 with the axes window, cascade and class."""
    spread_s: list[int]
    data_set_names: dict[int, str] = msgspec.field(name="names", default_factory=dict)


class Fusion[F](msgspec.Struct):
    features: list[F] = msgspec.field(name="channels")
    learners: list[BaseLearner] = msgspec.field(name="experts")
    windows: dict[str, WindowFusion]
    out_of_fold: StoredOutOfFold = msgspec.field(name="held_out")


def decode_fusion(data: bytes) -> Fusion[Any]:
    """Decodes the stored detector, and refuses one that reads a source of evidence which this release lacks."""
    features = reduce(or_, (kind for source in EVIDENCE_SOURCES for kind in source.feature_types))
    fusion: Fusion[Any] = msgspec.msgpack.decode(data, type=Fusion[msgspec.Raw])
    if unknown := {learner.source for learner in fusion.learners} - {source.name for source in EVIDENCE_SOURCES}:
        raise RumorwatchError(
            f"the model reads the evidence {min(unknown)!r}, which this release lacks; upgrade rumorwatch"
        )
    fusion.features = [msgspec.msgpack.decode(raw, type=features) for raw in fusion.features]
    return fusion
