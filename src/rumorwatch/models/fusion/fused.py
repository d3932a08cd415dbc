"""A fitted fusion: what is stored of it, and the logits that each source of evidence adds."""

from functools import cache
from math import factorial

import msgspec
import numpy as np
from scipy.special import softmax

from rumorwatch.features.attributes import ATTRIBUTES, PAPER_ATTRIBUTES
from rumorwatch.features.compiled import Array
from rumorwatch.features.wl import parse_pattern
from rumorwatch.models.evidence import Evidence
from rumorwatch.models.fusion.channels import HALF, EmbeddingFeatures, TfidfFeatures
from rumorwatch.models.fusion.shape import ShapeExpert
from rumorwatch.models.motifs import Motif

SOURCES = SHAPE, TIMING, ROOT_TEXT, REPLIES, ACCOUNTS = ("shape", "timing", "root text", "replies", "accounts")
# Follower counts added nothing on the one public set that has them.
SHAPE_ATTRIBUTES = [name for name in ATTRIBUTES if not name.startswith("follow")]
_OF_TIMING = {*ATTRIBUTES} - {*PAPER_ATTRIBUTES, "retweets", "replies", "quotes"} | {"nodes_1d", "nodes_1w"}


class BaseLearner(msgspec.Struct):
    name: str
    source: str
    channel: int
    weights: bytes
    """For each of the channel's columns, a row of logits that sum to 0."""


class WindowFusion(msgspec.Struct):
    prior: list[float]
    """The probabilities without any evidence."""
    trust: dict[str, list[float]]
    """What each expert's logit of each class is multiplied by."""
    patterns: list[str]
    attributes: list[str]
    booster: str
    motifs: dict[str, Motif] = {}


class HeldOut(msgspec.Struct):
    """Each training cascade as experts that had not seen it judged it. Alerts are set by these."""

    targets: list[int]
    sources: list[int]
    stories: list[int]
    probabilities: bytes
    """By window, cascade and class."""
    spread_s: list[int]
    """How long each cascade took to reach nine tenths of its size in the last window."""
    names: dict[int, str] = {}
    """Of the sources."""


class Fusion(msgspec.Struct):
    channels: list[TfidfFeatures | EmbeddingFeatures]
    experts: list[BaseLearner]
    windows: dict[str, WindowFusion]
    held_out: HeldOut


class Fused:
    def __init__(self, stored: Fusion) -> None:
        self.stored = stored
        self._shapes = {name: ShapeExpert(one.booster, len(one.prior)) for name, one in stored.windows.items()}
        self._patterns = {
            name: np.array(list(map(parse_pattern, one.patterns)), np.uint64) for name, one in stored.windows.items()
        }
        self._classes = len(next(iter(stored.windows.values())).prior)
        self._weights = [
            np.frombuffer(expert.weights, HALF).astype(np.float32).reshape(-1, self._classes)
            for expert in stored.experts
        ]

    def held_out(self, window: str) -> Array:
        found = np.frombuffer(self.stored.held_out.probabilities, np.float32).astype(float)
        return np.asarray(found.reshape(len(self.stored.windows), -1, self._classes)[[*self._shapes].index(window)])

    def predict(self, window: str, evidence: Evidence) -> Array:
        own = self.stored.windows[window]
        logits = np.log(own.prior) + self.linear_parts(window, evidence).sum(axis=1)
        if any(trust := own.trust[SHAPE]):
            logits += trust * self._shapes[window].logits(evidence.matrix(self._patterns[window], own.attributes))
        return np.asarray(softmax(logits, axis=1))

    def linear_parts(self, window: str, evidence: Evidence, of_text: bool = False) -> Array:
        """Logits by cascade, source and class."""
        parts = np.zeros((len(evidence.counts), len(SOURCES), self._classes))
        matrix = cache(lambda channel: self.stored.channels[channel].matrix(evidence))
        for expert, weights in zip(self.stored.experts, self._weights, strict=True):
            if any(trust := self.stored.windows[window].trust[expert.name]) and not (
                of_text and expert.source == ACCOUNTS
            ):
                parts[:, SOURCES.index(expert.source)] += trust * (matrix(expert.channel) @ weights).astype(float)
        return parts

    def parts(self, window: str, evidence: Evidence) -> tuple[Array, Array]:
        """The logits of every source, which with the prior's are the score's; and those of each pattern."""
        own, parts = self.stored.windows[window], self.linear_parts(window, evidence)
        matrix = evidence.matrix(self._patterns[window], own.attributes)
        by_column = np.array(own.trust[SHAPE]) * self._shapes[window].contributions(matrix)
        is_timing = np.array([name in _OF_TIMING for name in (*own.patterns, *own.attributes, "")])
        parts[:, SOURCES.index(TIMING)] = by_column[:, is_timing].sum(axis=1)
        parts[:, SOURCES.index(SHAPE)] = by_column[:, ~is_timing].sum(axis=1)
        return parts, by_column[:, : len(own.patterns)]


def shapley_values(prior: Array, parts: Array, is_counted: Array) -> Array:
    """How much each source moves the probability of some classes, on average over the orders of adding them."""
    count = len(SOURCES)
    has = np.arange(2**count)[:, None] >> np.arange(count) & 1
    logits = np.log(prior) + (has[None, :, :, None] * parts[:, None]).sum(axis=2)
    worth = softmax(logits, axis=2)[..., is_counted].sum(axis=2)
    share = np.array([factorial(others) * factorial(count - 1 - others) for others in range(count)]) / factorial(count)
    values = []
    for source in range(count):
        without = np.flatnonzero(has[:, source] == 0)
        gains = worth[:, without + (1 << source)] - worth[:, without]
        values.append((gains * share[has[without].sum(axis=1)]).sum(axis=1))
    return np.column_stack(values)
