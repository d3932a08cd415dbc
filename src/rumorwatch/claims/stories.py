"""Groups cascades that tell the same story, in time that is linear in their number."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from rumorwatch.features.compiled import Array

MIN_SIMILARITY = 0.4
SHINGLE = 4
MIN_LENGTH, MAX_LENGTH = 8, 500
BANDS, PER_BAND = 64, 2
_NOISE = re.compile(r"https?://\S+|@\w+|\burl\b|^rt\b|[\W_]+")


def find_stories(groups: Sequence[str | None], texts: Sequence[str], known: Sequence[tuple[int, int]] = ()) -> Array:
    """Returns a story number for each cascade.

    Two cascades are of one story if `known` has the pair of their positions, or if they have the same group. They also
    are if their texts are near-duplicates, unless both have a group.
    """
    first: dict[str, int] = {}
    links = [*known, *((first.setdefault(group, at), at) for at, group in enumerate(groups) if group)]
    links += [(one, other) for one, other in near_duplicates(texts).tolist() if not (groups[one] and groups[other])]
    ends = np.array(links, int).reshape(-1, 2).T
    return np.asarray(connected_components(coo_matrix((np.ones(len(links)), ends), (len(groups),) * 2), False)[1])


def near_duplicates(texts: Sequence[str]) -> Array:
    """Returns the pairs of positions of similar texts.

    Similarity is the Jaccard index of the texts' runs of four characters, as MinHash estimates it.
    """
    plain = [_NOISE.sub("", unicodedata.normalize("NFKC", text).casefold())[:MAX_LENGTH] for text in texts]
    # The texts are sorted, so that the order of the input does not change which pairs are compared.
    rows = np.array(
        sorted((row for row, text in enumerate(plain) if len(text) >= MIN_LENGTH), key=plain.__getitem__), int
    )
    if not len(rows):
        return np.empty((0, 2), int)
    signatures = _signatures([plain[row] for row in rows])
    pairs = []
    for band in range(BANDS):
        # Texts that agree on a whole band are candidates. Each is compared with the one before it, and with the first.
        keys = signatures[:, band * PER_BAND : (band + 1) * PER_BAND].copy().view(np.uint64)[:, 0]
        order = np.argsort(keys, kind="stable")
        later = np.flatnonzero(np.diff(keys[order]) == 0) + 1
        for earlier in (later - 1, np.searchsorted(keys[order], keys[order][later])):
            one, other = order[earlier], order[later]
            is_similar = (signatures[one] == signatures[other]).mean(axis=1) >= MIN_SIMILARITY
            pairs.append(one[is_similar] * len(rows) + other[is_similar])
        pairs = [np.unique(np.concatenate(pairs))]
    return np.asarray(rows[np.column_stack(np.divmod(pairs[0], len(rows)))])


def _signatures(texts: list[str]) -> Array:
    """Returns the MinHash signature of each text, as one row."""
    lengths = np.array(list(map(len, texts)))
    characters = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32).astype(np.uint64)
    is_start = np.repeat(lengths.cumsum(), lengths) - np.arange(len(characters)) >= SHINGLE
    starts = np.flatnonzero(is_start)
    multipliers = np.random.default_rng(0).integers(2**63, size=SHINGLE + BANDS * PER_BAND, dtype=np.uint64) * 2 + 1
    shingles = np.zeros(len(starts), np.uint64)
    for offset in range(SHINGLE):
        shingles = (shingles ^ shingles >> 32 ^ characters[starts + offset]) * multipliers[offset]
    firsts = np.concatenate([[0], (lengths - SHINGLE + 1).cumsum()[:-1]])
    columns = [np.minimum.reduceat(shingles * multiplier, firsts) >> 32 for multiplier in multipliers[SHINGLE:]]
    return np.column_stack(columns).astype(np.uint32)
