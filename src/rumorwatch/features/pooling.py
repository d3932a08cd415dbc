"""Pools the vectors of a post's tokens into vectors for the whole post."""

import numpy as np

from rumorwatch.features.compiled import Array, compiled, inlined


def pool(vectors: Array, tokens: Array, ends: Array) -> tuple[Array, Array]:
    """Returns the elementwise maximum and the mean of each post's token vectors. Both are 0 for a post without tokens.

    The vectors are float16 or float32. Post k has the tokens that end at `ends[k]`. The maximum is equation 1 of the
    Semantic Graph paper.
    """
    return _pool(vectors.view(np.uint16) if vectors.dtype == np.float16 else vectors, tokens, ends)


@compiled
def _pool(vectors: Array, tokens: Array, ends: Array) -> tuple[Array, Array]:
    maxima = np.zeros((len(ends), vectors.shape[1]), np.float32)
    means = np.zeros((len(ends), vectors.shape[1]), np.float32)
    start = 0
    for post, end in enumerate(ends):
        if start < end:
            maximum, mean = maxima[post], means[post]
            for column in range(len(mean)):
                maximum[column] = -np.inf
            for token in tokens[start:end]:
                vector = vectors[token]
                for column in range(len(mean)):
                    value = from_half(vector[column]) if isinstance(vector[column], np.uint16) else vector[column]
                    maximum[column] = max(maximum[column], value)
                    mean[column] += value
            for column in range(len(mean)):
                mean[column] /= np.float32(end - start)
        start = end
    return maxima, means


@inlined
def from_half(bits: np.uint16) -> np.float32:
    """Returns the float16 with these bits as a float32. Numba has no float16, and NumPy converts it slowly."""
    magnitude = np.uint32(bits & 0x7FFF)
    # The exponent's bias grows from 15 to 127. The largest exponent, which marks infinity and NaN, stays the largest.
    normal = np.uint32((magnitude << 13) + ((224 if magnitude >= 0x7C00 else 112) << 23)).view(np.float32)
    value = normal if magnitude >= 0x400 else np.float32(np.int32(magnitude)) * np.float32(2.0**-24)
    return -value if bits & 0x8000 else value
