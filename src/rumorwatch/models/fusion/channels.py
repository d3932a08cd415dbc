"""What the linear experts read, as matrices. A cascade that lacks it has a row of zeros, on which they say nothing."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import positions
from rumorwatch.features.posts import VECTOR, stacked
from rumorwatch.features.rows import NOBODY
from rumorwatch.features.tokens import TOKEN
from rumorwatch.models.evidence import Evidence

HALF = np.dtype("<f2")


def _bags(tokens: Array, rows: Array, count: int) -> csr_matrix:
    """A row for each cascade, and a column for every token that there could be."""
    pairs, times = np.unique(rows.astype(np.int64) << 32 | tokens, return_counts=True)
    return csr_matrix((times, pairs & 0xFFFFFFFF, np.searchsorted(pairs >> 32, np.arange(count + 1))), (count, 2**32))


def _of_texts(sets: list[bytes]) -> csr_matrix:
    lengths = np.fromiter(map(len, sets), int, len(sets)) // TOKEN.itemsize
    return _bags(np.frombuffer(b"".join(sets), TOKEN), np.repeat(np.arange(len(sets)), lengths), len(sets))


def _wording(evidence: Evidence) -> csr_matrix:
    return _of_texts([thread[0].vector for thread in evidence.threads or []])


def _replies(evidence: Evidence) -> csr_matrix:
    return _of_texts([b"".join([post.vector for post in thread[1:]]) for thread in evidence.threads or []])


def _accounts(evidence: Evidence, of_root: bool) -> csr_matrix:
    assert evidence.trees is not None
    nodes, count = evidence.trees.entries, len(evidence.trees)
    chosen = (nodes["author"] != NOBODY) & ((nodes["depth"] == 0) == of_root)
    return _bags(
        nodes["author"][chosen], np.repeat(np.arange(count), np.diff(evidence.trees.ends))[chosen], count
    ).sign()


class Bag(NamedTuple):
    read: Callable[[Evidence], csr_matrix]
    is_text: bool


BAGS = {
    "wording": Bag(_wording, True),
    "replies": Bag(_replies, True),
    "poster": Bag(lambda evidence: _accounts(evidence, of_root=True), False),
    "spreaders": Bag(lambda evidence: _accounts(evidence, of_root=False), False),
}


class TfidfFeatures(msgspec.Struct, tag="tokens"):
    bag: str
    tokens: bytes
    rarities: bytes
    """Each token's inverse document frequency, and last that of a token that it lacks."""

    @staticmethod
    def of(bag: str, found: csr_matrix, least: int, most: int) -> "TfidfFeatures":
        """The `most` commonest tokens that `least` cascades have."""
        tokens, cascades = np.unique(found.indices, return_counts=True)
        kept = np.sort(np.argsort(-cascades, kind="stable")[: min(most, int((cascades >= least).sum()))])
        rarities = 1 + np.log((1 + found.shape[0]) / (1 + np.append(cascades[kept], 1))) * BAGS[bag].is_text
        return TfidfFeatures(bag, tokens[kept].astype(TOKEN).tobytes(), rarities.astype(HALF).tobytes())

    def matrix(self, evidence: Evidence) -> csr_matrix:
        found, tokens = BAGS[self.bag].read(evidence), np.frombuffer(self.tokens, TOKEN)
        columns = positions(tokens, found.indices)
        values = (1 + np.log(found.data)) * np.frombuffer(self.rarities, HALF)[columns]
        # Unknown tokens count towards the length, so that an unfamiliar cascade is judged less surely.
        rows = np.repeat(np.arange(found.shape[0]), np.diff(found.indptr))
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        known = columns >= 0
        ends = np.concatenate([[0], known.cumsum()])[found.indptr]
        return csr_matrix((values[known].astype(np.float32), columns[known], ends), (found.shape[0], len(tokens)))


class EmbeddingFeatures(msgspec.Struct, tag="meaning"):
    """One encoder's part of the root's summary, as its direction from the mean of those in training."""

    start: int
    centre: list[float]

    @staticmethod
    def of(start: int, width: int, evidence: Evidence) -> "EmbeddingFeatures":
        vectors = _summaries(evidence, start, width)
        return EmbeddingFeatures(start, (vectors.sum(axis=0) / max(1, vectors.any(axis=1).sum())).tolist())

    def matrix(self, evidence: Evidence) -> csr_matrix:
        vectors = _summaries(evidence, self.start, len(self.centre))
        directions = (vectors - self.centre) * vectors.any(axis=1, keepdims=True)
        directions /= np.sqrt((directions**2).sum(axis=1, keepdims=True)).clip(min=1e-6)
        return csr_matrix(directions.astype(np.float32))


def _summaries(evidence: Evidence, start: int, width: int) -> Array:
    part = slice(start * VECTOR.itemsize, (start + width) * VECTOR.itemsize)
    return stacked([thread[0].summary[part] for thread in evidence.threads or []], width).astype(float)


def meanings(widths: Sequence[int], evidence: Evidence) -> list[EmbeddingFeatures]:
    return [EmbeddingFeatures.of(sum(widths[:number]), width, evidence) for number, width in enumerate(widths)]
