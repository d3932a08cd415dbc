"""Computes rows of unit length for the linear learners: TF-IDF weights of tokens, and directions of embeddings."""

import numpy as np

from rumorwatch.features.compiled import Array, compiled
from rumorwatch.features.hashing import u64
from rumorwatch.features.pooling import from_half
from rumorwatch.features.ragged import Ragged
from rumorwatch.features.sparse import SparseRows

_TOKEN_BITS = 32
_SHORTEST = 1e-6


class Vocabulary:
    """Sorted tokens with their inverse document frequencies. The last of `idf` is that of an unknown token.

    Tokens are hashes, so they are spread evenly. A table of their leading bits tells where to look for each.
    """

    def __init__(self, tokens: Array, idf: Array) -> None:
        self._shift = _TOKEN_BITS - len(tokens).bit_length()
        self._starts = np.searchsorted(tokens, np.arange(0, 1 << _TOKEN_BITS, 1 << self._shift)).astype(np.uint32)
        self._tokens = np.append(tokens, 2**_TOKEN_BITS - 1).astype(np.uint32)  # every search stops at the last
        self._idf = idf.astype(np.float32)

    def tfidf(self, bags: Ragged) -> SparseRows:
        """Returns a row for each sorted bag of tokens.

        Unknown tokens count towards a row's norm, so that an unfamiliar cascade gets a less confident prediction.
        """
        arrays = _tfidf(bags.entries, bags.ends, self._tokens, self._starts, self._shift, self._idf)
        return SparseRows(*arrays, (len(bags), len(self._tokens) - 1))


@compiled
def _tfidf(
    tokens: Array, ends: Array, known: Array, starts: Array, shift: int, idf: Array
) -> tuple[Array, Array, Array]:
    longest, unknown = 0, u64(len(known) - 1)
    for row in range(len(ends) - 1):
        longest = max(longest, ends[row + 1] - ends[row])
    places, weights = np.empty(longest, np.uint32), np.empty(longest)
    values, columns = np.empty(len(tokens), np.float32), np.empty(len(tokens), np.int32)
    indptr = np.zeros(len(ends), np.int64)
    for row in range(len(ends) - 1):
        bag, own_values, own_columns = tokens[ends[row] : ends[row + 1]], values[indptr[row] :], columns[indptr[row] :]
        # These short loops seldom branch, so the processor can wait for many reads of memory at once.
        for at in range(len(bag)):
            places[at] = starts[u64(bag[at]) >> u64(shift)]
        for at in range(len(bag)):
            place, token = u64(places[at]), bag[at]
            place += u64(known[place] < token)
            place += u64(known[place] < token)
            while known[place] < token:
                place += u64(1)
            places[at] = min(unknown, place + unknown * u64(known[place] != token))
        squares, repeats, count = 0.0, 0, u64(0)
        for at in range(len(bag)):
            if at + 1 < len(bag) and bag[at + 1] == bag[at]:
                repeats += 1
                continue
            weight = np.float64(idf[places[at]])
            if repeats:
                weight, repeats = weight * (1 + np.log(1 + repeats)), 0
            squares += weight * weight
            weights[count], own_columns[count] = weight, places[at]
            count += u64(places[at] != unknown)
        scale = 1 / max(np.sqrt(squares), _SHORTEST)
        for at in range(np.int64(count)):
            own_values[at] = weights[at] * scale
        indptr[row + 1] = indptr[row] + np.int64(count)
    return values[: indptr[-1]], columns[: indptr[-1]], indptr


def directions(vectors: Array, centre: Array) -> SparseRows:
    """Returns the direction from `centre` to each vector of float16. A vector of zeros gets a row of zeros."""
    return SparseRows(*_directions(vectors.view(np.uint16), centre), (len(vectors), len(centre)))


@compiled
def _directions(halves: Array, centre: Array) -> tuple[Array, Array, Array]:
    values, columns = np.empty(halves.size, np.float32), np.empty(halves.size, np.int32)
    indptr, offsets = np.zeros(len(halves) + 1, np.int64), np.empty(len(centre))
    for row in range(len(halves)):
        nonzero, squares = 0, 0.0
        for at in range(len(centre)):
            value = from_half(halves[row, at])
            offsets[at] = value - centre[at]
            nonzero += value != 0
        for at in range(len(centre)):
            squares += offsets[at] * offsets[at]
        scale = 1 / max(np.sqrt(squares), _SHORTEST)
        own_values, own_columns = values[indptr[row] :], columns[indptr[row] :]
        for at in range(len(centre)):
            own_values[at], own_columns[at] = offsets[at] * scale, at
        indptr[row + 1] = indptr[row] + len(centre) * (nonzero > 0 and squares > 0)
    return values[: indptr[-1]], columns[: indptr[-1]], indptr
