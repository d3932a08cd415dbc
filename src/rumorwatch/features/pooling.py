"""Pools the vectors of a post's tokens into vectors for the whole post."""

import numpy as np

from rumorwatch.features.compiled import Array, compiled


@compiled
def pool(vectors: Array, tokens: Array, ends: Array) -> tuple[Array, Array]:
    """Returns the elementwise maximum and the mean of each post's token vectors. Both are 0 for a post without tokens.

    Post k has the tokens that end at `ends[k]`. The maximum is equation 1 of the Semantic Graph paper.
    """
    maxima = np.zeros((len(ends), vectors.shape[1]), np.float32)
    means = np.zeros_like(maxima)
    start = 0
    for post, end in enumerate(ends):
        if start < end:
            maxima[post] = -np.inf
            for token in tokens[start:end]:
                for column in range(vectors.shape[1]):
                    maxima[post, column] = max(maxima[post, column], vectors[token, column])
                    means[post, column] += vectors[token, column]
            means[post] /= end - start
        start = end
    return maxima, means
