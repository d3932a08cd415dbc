"""Fits the linear base learners. Each learns how a cascade differs from the others of its own data set.

That way, neither a data set's class shares nor a field that only some data sets have can pass for evidence.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.features.compiled import Array

MAX_ITERATIONS = 25
TOLERANCE = 1e-4
# The slope of the logit function at one half. It brings a least-squares prediction to the scale of a logit.
LOGIT_SCALE = 4
RECORD_SMOOTHING = 3.0


@dataclass(frozen=True)
class Labels:
    """The class, group and data set of each training cascade, as numbers."""

    targets: Array
    groups: Array
    data_sets: Array
    classes: int

    def take(self, rows: Array) -> Labels:
        return replace(self, targets=self.targets[rows], groups=self.groups[rows], data_sets=self.data_sets[rows])

    @property
    def one_hot(self) -> Array:
        return np.asarray(np.eye(self.classes)[self.targets])

    def shares(self, data_sets: Array, weights: Array | None = None) -> Array:
        """Returns a row for each entry of `data_sets`, with the class shares among our cascades of that data set."""
        totals = np.full((1 + max(data_sets.max(initial=0), self.data_sets.max(initial=0)), self.classes), 1e-9)
        np.add.at(totals, (self.data_sets, self.targets), 1 if weights is None else weights)
        return np.asarray((totals / totals.sum(axis=1, keepdims=True))[data_sets])


def centred(logits: Array) -> Array:
    """Makes each row sum to 0. Each logit is then the evidence for its own class, and can be weighted separately."""
    return np.asarray(logits - logits.mean(axis=-1, keepdims=True))


def ridge(matrix: csr_matrix, labels: Labels, strength: float) -> Array:
    """Fits a ridge regression for all classes at once, by conjugate gradients.

    Its time is linear in the number of the matrix's entries.
    """
    present = np.flatnonzero(np.diff(matrix.indptr))
    matrix, labels = matrix[present], labels.take(present)
    residual = (labels.one_hot - labels.shares(labels.data_sets)).astype(np.float32)
    dual, direction, left = np.zeros_like(residual), residual.copy(), (residual**2).sum(axis=0)
    enough = TOLERANCE * left.sum()
    for _ in range(MAX_ITERATIONS):
        if left.sum() <= enough:
            break
        image = matrix @ (matrix.T @ direction) + strength * direction
        step = left / ((direction * image).sum(axis=0) + 1e-20)
        dual += step * direction
        residual -= step * image
        before, left = left, (residual**2).sum(axis=0)
        direction[:] = residual + left / (before + 1e-20) * direction
    return centred(LOGIT_SCALE * (matrix.T @ dual))


def track_records(matrix: csr_matrix, labels: Labels) -> Array:
    """Returns a logit for each account and class, from the classes of the cascades that the account spread.

    It is the log of the observed count over the count that is expected of any account. An account's cascades of one
    story count as the square root of their number.
    """
    kinds = np.column_stack([labels.groups, labels.targets, labels.data_sets])
    _, first, story = np.unique(kinds, axis=0, return_index=True, return_inverse=True)
    by_story = (csr_matrix((np.ones(len(story)), (story, np.arange(len(story))))) @ matrix.sign()).sqrt()
    stories = labels.take(first)
    usual = stories.shares(stories.data_sets, np.asarray(by_story.sum(axis=1))[:, 0])
    seen, expected = by_story.T @ stories.one_hot, by_story.T @ usual
    smoothing = RECORD_SMOOTHING * expected / expected.sum(axis=1, keepdims=True).clip(min=1e-9) + 1e-4
    return centred(np.log((seen + smoothing) / (expected + smoothing)))
