"""From a vector for each token to two for each post."""

import numpy as np

from rumorwatch.features.compiled import Array, compiled


@compiled
def pool(vectors: Array, tokens: Array, ends: Array) -> tuple[Array, Array]:
    """The elementwise maximum, which is the Semantic Graph's equation 1, and the mean. Without tokens both are 0."""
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
