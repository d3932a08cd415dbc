"""Turns tokens and embeddings into the matrices that the linear base learners read.

A cascade that lacks the evidence gets a row of zeros, so a learner says nothing about it.
"""

from functools import cached_property

import msgspec
import numpy as np

from rumorwatch.features.compiled import Array
from rumorwatch.features.posts import VECTOR, stacked
from rumorwatch.features.ragged import Ragged, ends_of, sort_each
from rumorwatch.features.sparse import SparseRows
from rumorwatch.features.tokens import TOKEN, distinct_tokens
from rumorwatch.features.weighting import Vocabulary, directions
from rumorwatch.models.evidence import Evidence

HALF = np.dtype("<f2")
# Each pair is the fewest cascades that must have a token, and the most tokens that one vocabulary may have.
OWN_VOCABULARY, SHAREABLE_VOCABULARY = (1, 1_000_000), (5, 120_000)


def bags_of(packed: list[bytes]) -> Ragged:
    """Returns each cascade's tokens as a sorted bag. It takes them as bytes, which is how posts hold them."""
    tokens, ends = np.frombuffer(bytearray().join(packed), TOKEN), ends_of(packed) // TOKEN.itemsize
    sort_each(tokens, ends)
    return Ragged(tokens, ends)


class TfidfFeatures(msgspec.Struct, tag="tokens", dict=True):
    """A vocabulary that turns sorted bags of tokens into TF-IDF rows."""

    bag: str
    """The bag of tokens that the vocabulary is for, since one source of evidence may have several."""
    tokens: bytes
    idf: bytes = msgspec.field(name="rarities")
    """Each token's inverse document frequency, and last that of an unknown token."""

    @staticmethod
    def fit(bag: str, bags: Ragged, shareable: bool = False, use_idf: bool = True) -> TfidfFeatures:
        least, most = SHAREABLE_VOCABULARY if shareable else OWN_VOCABULARY
        tokens, cascades = np.unique(distinct_tokens(bags.entries.copy(), bags.ends.copy()).entries, return_counts=True)
        kept = np.sort(np.argsort(-cascades, kind="stable")[: min(most, int((cascades >= least).sum()))])
        idf = 1 + np.log((1 + len(bags)) / (1 + np.append(cascades[kept], 1))) * use_idf
        return TfidfFeatures(bag, tokens[kept].astype(TOKEN).tobytes(), idf.astype(HALF).tobytes())

    def transform(self, bags: Ragged) -> SparseRows:
        return self._vocabulary.tfidf(bags)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(np.frombuffer(self.tokens, TOKEN), np.frombuffer(self.idf, HALF))


class EmbeddingFeatures(msgspec.Struct, tag="meaning", dict=True):
    """One encoder's embedding of the root, as its direction from the mean embedding of the training roots."""

    start: int
    """The embedding's offset in the root's summary, which holds the embeddings of all encoders end to end."""
    centre: list[float]

    @staticmethod
    def fit(start: int, width: int, evidence: Evidence) -> EmbeddingFeatures:
        vectors = _root_embeddings(evidence, start, width).astype(float)
        return EmbeddingFeatures(start, (vectors.sum(axis=0) / max(1, vectors.any(axis=1).sum())).tolist())

    def transform(self, evidence: Evidence) -> SparseRows:
        return directions(_root_embeddings(evidence, self.start, len(self.centre)), self._centre)

    @cached_property
    def _centre(self) -> Array:
        return np.array(self.centre)


def _root_embeddings(evidence: Evidence, start: int, width: int) -> Array:
    part = slice(start * VECTOR.itemsize, (start + width) * VECTOR.itemsize)
    return stacked([thread[0].summary[part] for thread in evidence.threads or []], width)
