"""All that a detector may see of some cascades at the end of a window."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np
from scipy.sparse import csr_matrix

from rumorwatch.errors import RumorwatchError
from rumorwatch.features.attributes import ATTRIBUTES, attributes_of
from rumorwatch.features.compiled import Array
from rumorwatch.features.hashing import positions
from rumorwatch.features.posts import Thread
from rumorwatch.features.ragged import Counts
from rumorwatch.features.snapshot import Trees
from rumorwatch.features.sparse import SparseRows, side_by_side, to_scipy
from rumorwatch.models.graphs import Graph, graphs_of, in_graph_order

_COPIES_AT_A_TIME = 50
_COLUMN_OF = {name: column for column, name in enumerate(ATTRIBUTES)}


@dataclass(frozen=True)
class Evidence:
    """Some cascades, each as it stood when its window closed.

    A detector of your own reads them through `graphs`, `root_texts`, `matrix` and `attributes`. None of those
    holds a post's id or a clock time.
    """

    counts: Counts
    """The WL pattern counts of each cascade."""
    trees: Trees | None = None
    threads: list[Thread] | None = None
    _selected_from: tuple[Evidence, Array] | None = None

    def __len__(self) -> int:
        return len(self.counts)

    def take(self, rows: Array) -> Evidence:
        """Selects some cascades by their positions."""
        trees = None if self.trees is None else self.trees.take(rows)
        threads = None if self.threads is None else list(map(self.threads.__getitem__, rows.tolist()))
        return Evidence(self.counts.take(rows), trees, threads, (self, rows))

    @staticmethod
    def join(parts: Sequence[Evidence], order: Array) -> Evidence:
        """Concatenates the parts, and then selects the cascades at the positions in `order`."""
        counts = Counts.join([part.counts for part in parts])
        trees = [part.trees for part in parts if part.trees is not None]
        threads = [thread for part in parts for thread in part.threads or []]
        whole = Evidence(counts, Trees.join(trees) if trees else None, None if parts[0].threads is None else threads)
        return whole.take(order).detached()

    def detached(self) -> Evidence:
        """Returns the same cascades, without keeping those that they were selected from in memory."""
        return replace(self, _selected_from=None)

    def graphs(self) -> list[Graph]:
        """Returns each cascade as a graph. Its nodes have texts and authors if the detector sets `reads_text`."""
        assert self.trees is not None
        return list(graphs_of(in_graph_order(self.trees), self.threads))

    def root_texts(self) -> list[str]:
        """Returns the text of each root, which is empty if it has none. The detector must set `reads_text`."""
        if self.threads is None:
            raise RumorwatchError("a detector that calls `root_texts` must set `reads_text = True`")
        return [thread[0].vector.decode() for thread in self.threads]

    @cached_property
    def attributes(self) -> Array:
        """A row for each cascade and a column for each of `ATTRIBUTES`, with NaN where one is not defined."""
        if self._selected_from:  # so that all folds share one computation
            whole, rows = self._selected_from
            return np.asarray(whole.attributes[rows])
        assert self.trees is not None
        return attributes_of(self.trees)

    def common_patterns(self, least: int = 1) -> Array:
        """Returns the WL patterns that occur in `least` cascades or more, sorted."""
        patterns, trees = np.unique(self.counts.entries["pattern"], return_counts=True)
        return patterns[trees >= least]

    def matrix(self, patterns: Array, attributes: Sequence[str] = ()) -> csr_matrix:
        """Returns a row for each cascade, with a column of counts for each pattern and then one for each attribute.

        `patterns` must be sorted, as `common_patterns` returns them.
        """
        matrix = to_scipy(self.sparse_rows(patterns, attributes))
        matrix.sort_indices()  # so that sums over a row do not depend on the order in which events came
        return matrix

    def sparse_rows(self, patterns: Array, attributes: Sequence[str] = ()) -> SparseRows:
        """Returns the same as `matrix` at less cost, but with the entries of each row in no fixed order."""
        columns, values = positions(patterns, self.counts.entries["pattern"]), self.counts.entries["count"]
        counts = SparseRows(values.astype(np.float64), columns, self.counts.ends, (len(self), len(patterns)))
        if not attributes:
            return side_by_side(counts, np.empty((len(self), 0)))
        return side_by_side(counts, self.attributes.take(list(map(_COLUMN_OF.__getitem__, attributes)), axis=1))

    def without_texts(self, posts: Sequence[int]) -> Iterator[Evidence]:
        """Yields copies of a single cascade, a few at a time. Each copy lacks the text of one of these posts."""
        (thread,) = self.threads or []
        for start in range(0, len(posts), _COPIES_AT_A_TIME):
            threads = [_without_text(thread, number) for number in posts[start : start + _COPIES_AT_A_TIME]]
            yield replace(self.take(np.zeros(len(threads), int)), threads=threads)


def _without_text(thread: Thread, number: int) -> Thread:
    """Drops a reply from the thread. The root is blanked instead, because a thread always starts with its root."""
    blank = [] if number else [msgspec.structs.replace(thread[0], vector=b"", summary=b"")]
    return [*thread[:number], *blank, *thread[number + 1 :]]
