"""All that a detector may see of a window, and its layout as a matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix, hstack

from rumorwatch.features.attributes import ATTRIBUTES, attributes_of
from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import positions
from rumorwatch.features.posts import Thread
from rumorwatch.features.ragged import Counts
from rumorwatch.features.snapshot import Trees


@dataclass(frozen=True)
class Evidence:
    counts: Counts
    attributes: Array | None
    threads: list[Thread] | None = None
    trees: Trees | None = None
    """Kept only beside threads, for their authors."""

    @staticmethod
    def of(counts: Counts, trees: Trees | None, threads: list[Thread] | None = None) -> "Evidence":
        return Evidence(
            counts, None if trees is None else attributes_of(trees), threads, None if threads is None else trees
        )

    def take(self, rows: Array) -> "Evidence":
        threads = None if self.threads is None else list(map(self.threads.__getitem__, rows.tolist()))
        attributes = None if self.attributes is None else self.attributes[rows]
        return Evidence(
            self.counts.take(rows), attributes, threads, None if self.trees is None else self.trees.take(rows)
        )

    def common_patterns(self, least: int) -> Array:
        """Those that at least this many trees have, sorted."""
        patterns, trees = np.unique(self.counts.entries["pattern"], return_counts=True)
        return patterns[trees >= least]

    def matrix(self, patterns: Array, attributes: Sequence[str]) -> csr_matrix:
        """A column for each pattern, and then one for each attribute."""
        columns = positions(patterns, self.counts.entries["pattern"])
        known = columns >= 0
        ends = np.concatenate([[0], known.cumsum()])[self.counts.ends]
        values = self.counts.entries["count"][known].astype(np.float64)
        counts = csr_matrix((values, columns[known], ends), shape=(len(self.counts), len(patterns)))
        counts.sort_indices()  # so that sums over a row do not depend on the order in which events came
        if not attributes or self.attributes is None:
            return counts
        return hstack([counts, csr_matrix(self.attributes[:, list(map(ATTRIBUTES.index, attributes))])], "csr")
