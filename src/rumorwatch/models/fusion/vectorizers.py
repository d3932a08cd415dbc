"""Turns tokens and embeddings into the matrices that the linear base learners read.

A cascade that lacks the evidence gets a row of zeros, so a learner says nothing about it.
"""

import msgspec
import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import positions
from rumorwatch.features.posts import VECTOR, stacked
from rumorwatch.features.tokens import TOKEN
from rumorwatch.models.evidence import Evidence

HALF = np.dtype("<f2")
# Each pair is the fewest cascades that must have a token, and the most tokens that one vocabulary may have.
OWN_VOCABULARY, SHAREABLE_VOCABULARY = (1, 1_000_000), (5, 120_000)


def count_tokens(tokens: Array, rows: Array, cascades: int) -> csr_matrix:
    """Returns a row for each cascade, and a column for every possible token. `rows` gives each token's cascade."""
    pairs, times = np.unique(rows.astype(np.int64) << 32 | tokens, return_counts=True)
    ends = np.searchsorted(pairs >> 32, np.arange(cascades + 1))
    return csr_matrix((times, pairs & 0xFFFFFFFF, ends), (cascades, 2**32))


def count_packed_tokens(packed: list[bytes]) -> csr_matrix:
    """Like `count_tokens`, but takes each cascade's tokens as bytes, which is how posts hold them."""
    lengths = np.fromiter(map(len, packed), int, len(packed)) // TOKEN.itemsize
    return count_tokens(np.frombuffer(b"".join(packed), TOKEN), np.repeat(np.arange(len(packed)), lengths), len(packed))


class TfidfFeatures(msgspec.Struct, tag="tokens"):
    """A vocabulary that turns token counts into TF-IDF rows."""

    bag: str
    """The bag of tokens that the vocabulary is for, since one source of evidence may have several."""
    tokens: bytes
    idf: bytes = msgspec.field(name="rarities")
    """Each token's inverse document frequency, and last that of an unknown token."""

    @staticmethod
    def fit(bag: str, counts: csr_matrix, shareable: bool = False, use_idf: bool = True) -> "TfidfFeatures":
        least, most = SHAREABLE_VOCABULARY if shareable else OWN_VOCABULARY
        tokens, cascades = np.unique(counts.indices, return_counts=True)
        kept = np.sort(np.argsort(-cascades, kind="stable")[: min(most, int((cascades >= least).sum()))])
        idf = 1 + np.log((1 + counts.shape[0]) / (1 + np.append(cascades[kept], 1))) * use_idf
        return TfidfFeatures(bag, tokens[kept].astype(TOKEN).tobytes(), idf.astype(HALF).tobytes())

    def transform(self, counts: csr_matrix) -> csr_matrix:
        tokens = np.frombuffer(self.tokens, TOKEN)
        columns = positions(tokens, counts.indices)
        values = (1 + np.log(counts.data)) * np.frombuffer(self.idf, HALF)[columns]
        # Unknown tokens count towards a row's norm, so that an unfamiliar cascade gets a less confident prediction.
        rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        known = columns >= 0
        ends = np.concatenate([[0], known.cumsum()])[counts.indptr]
        return csr_matrix((values[known].astype(np.float32), columns[known], ends), (counts.shape[0], len(tokens)))


class EmbeddingFeatures(msgspec.Struct, tag="meaning"):
    """One encoder's embedding of the root, as its direction from the mean embedding of the training roots."""

    start: int
    """The embedding's offset in the root's summary, which holds the embeddings of all encoders end to end."""
    centre: list[float]

    @staticmethod
    def fit(start: int, width: int, evidence: Evidence) -> "EmbeddingFeatures":
        vectors = _root_embeddings(evidence, start, width)
        return EmbeddingFeatures(start, (vectors.sum(axis=0) / max(1, vectors.any(axis=1).sum())).tolist())

    def transform(self, evidence: Evidence) -> csr_matrix:
        vectors = _root_embeddings(evidence, self.start, len(self.centre))
        directions = (vectors - self.centre) * vectors.any(axis=1, keepdims=True)
        directions /= np.sqrt((directions**2).sum(axis=1, keepdims=True)).clip(min=1e-6)
        return csr_matrix(directions.astype(np.float32))


def _root_embeddings(evidence: Evidence, start: int, width: int) -> Array:
    part = slice(start * VECTOR.itemsize, (start + width) * VECTOR.itemsize)
    return stacked([thread[0].summary[part] for thread in evidence.threads or []], width).astype(float)
