"""What a detector can say about why it made a prediction. `explain/` turns that into effects on the score."""

from dataclasses import dataclass, field
from math import factorial
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from rumorwatch.features.compiled import Array

# The most replies that are left out in turn. Each may cost a detector a pass over the whole thread.
MAX_LEFT_OUT = 250


class Attention(NamedTuple):
    """The Semantic Graph's attention within one thread."""

    matrix: Array
    """A row for each post, which sums to 1 over the posts that it attends to."""
    weights: Array
    """Each post's share in the thread's vector: the attention to it from the rows that max-pooling selected."""


@dataclass(frozen=True)
class Attribution:
    """Why one cascade has its class probabilities."""

    posts: list[int]
    """The positions in the thread of the posts that were left out, one at a time. The root, 0, comes first."""
    without_post: Array
    """For each of those posts, the class probabilities without its text."""
    without_pattern: dict[str, Array] = field(default_factory=dict)
    """The class probabilities without the contribution of each WL pattern."""
    attention: Attention | None = None
    explains_risk: bool = True
    """Whether effects are measured on the risk, or else on the probability of the predicted class."""


class Contributions(NamedTuple):
    """What each source of evidence adds to the logits of the prior."""

    names: list[str]
    logits: Array
    """An array with the axes cascade, source of evidence and class."""

    def shapley_values(self, prior: Array, is_counted: Array) -> Array:
        """Returns how much each source moves the summed probability of the counted classes, for each cascade.

        A source's Shapley value is its mean effect over all orders in which the sources could be added.
        """
        count = len(self.names)
        has = np.arange(2**count)[:, None] >> np.arange(count) & 1
        logits = np.log(prior) + (has[None, :, :, None] * self.logits[:, None]).sum(axis=2)
        payoff = softmax(logits, axis=2)[..., is_counted].sum(axis=2)
        orders = np.array([factorial(others) * factorial(count - 1 - others) for others in range(count)])
        weights = orders / factorial(count)
        values = []
        for source in range(count):
            without = np.flatnonzero(has[:, source] == 0)
            gains = payoff[:, without + (1 << source)] - payoff[:, without]
            values.append((gains * weights[has[without].sum(axis=1)]).sum(axis=1))
        return np.column_stack(values)
