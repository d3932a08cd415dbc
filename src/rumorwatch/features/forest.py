"""All live cascades of a run, in a few shared arrays."""

import numpy as np

from rumorwatch.features.compiled import Array
from rumorwatch.features.insert import ingest
from rumorwatch.features.layout import CASCADE, COUNT, FREED, LIVE, NODE, NONE, fill_index, node_times
from rumorwatch.features.ragged import Counts, concatenated
from rumorwatch.features.rows import ROW
from rumorwatch.features.snapshot import Trees, snapshot
from rumorwatch.features.tags import Spec
from rumorwatch.features.tree import cut_trees
from rumorwatch.features.wl_batch import count_patterns
from rumorwatch.windows import END_OF_TIME, FOREVER, START_OF_TIME

SMALL_TREE = 8
_SPARE_COUNTS = 1 << 16


def grown(array: Array, needed: int) -> Array:
    """The array, or a copy with room for `needed` rows and as many again."""
    if needed <= len(array):
        return array
    larger = np.empty((2 * needed, *array.shape[1:]), array.dtype)
    if array.dtype.names:  # as bytes, which is several times as fast as field by field
        larger[: len(array)].view(np.uint8)[:] = array.view(np.uint8)
    else:
        larger[: len(array)] = array
    return larger


class _Table:
    """Rows that are only appended, with a hash index that stays under two thirds full."""

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self.rows = np.empty(0, dtype)
        self.index = np.full(1, NONE, np.int32)
        self.count = 0

    def reserve(self, more: int) -> None:
        needed = self.count + more
        if needed > len(self.rows):
            self.rows = grown(self.rows[: self.count], needed)
        if 3 * needed > 2 * len(self.index):
            self.index = np.full(1 << (2 * needed).bit_length(), NONE, np.int32)
            fill_index(self.index, self.rows[: self.count])


class Forest:
    """Cascades sit in slots, numbered in order of arrival. A freed slot is not used again."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.live_nodes = 0
        self._cascades = _Table(CASCADE)
        self._nodes = _Table(NODE)
        self._sums = np.empty((0, 0 if spec.with_parent else spec.iterations), np.uint64)
        self._counts = np.empty(0, COUNT)
        self._counts_end = 0

    @property
    def cascades(self) -> Array:
        return self._cascades.rows[: self._cascades.count]

    @property
    def nodes(self) -> Array:
        return self._nodes.rows[: self._nodes.count]

    @property
    def node_index(self) -> Array:
        return self._nodes.index

    def add(
        self, rows: Array, last_window: int = FOREVER, oldest_root: int = START_OF_TIME, max_size: int = 2**31
    ) -> tuple[Array, Array]:
        """Stores events. Returns each one's outcome and, where it was applied, its cascade's slot."""
        cascades, nodes = self._cascades, self._nodes
        cascades.reserve(len(rows))
        nodes.reserve(len(rows))
        outcomes, slots = np.empty(len(rows), np.uint8), np.empty(len(rows), np.int64)
        before = nodes.count
        cascades.count, nodes.count = ingest(
            np.require(rows, requirements=["C", "W"]),  # any other kind of array would be compiled for anew
            *(cascades.rows, cascades.index, cascades.count),
            *(nodes.rows, nodes.index, nodes.count),
            *(last_window, oldest_root, max_size),
            *(outcomes, slots),
        )
        self.live_nodes += nodes.count - before
        return outcomes, slots

    def cut(self, slots: Array, cutoffs: Array) -> tuple[Counts, Array, Array, Trees | None]:
        """The counts, size and latest time of each rooted cascade's tree at its cutoff, and the tree if asked for.

        `slots` are in ascending order.
        """
        if not (self.spec.with_trees or self.spec.with_parent):
            return *self._cut(slots, cutoffs), None
        # A cascade has one tree, which must be copied before its next cut changes it.
        turns = np.arange(len(slots)) - np.searchsorted(slots, slots)
        rounds = [np.flatnonzero(turns == turn) for turn in range(turns.max(initial=0) + 1)]
        parts = [(*self._cut(slots[at], cutoffs[at]), snapshot(self.cascades, self.nodes, slots[at])) for at in rounds]
        counts, sizes, last_times, trees = zip(*parts, strict=True)
        order = np.argsort(np.concatenate(rounds))
        joined = Trees.join(trees).take(order)
        return (
            count_patterns(joined, self.spec) if self.spec.with_parent else Counts.join(counts).take(order),
            np.concatenate(sizes)[order],
            np.concatenate(last_times)[order],
            joined if self.spec.with_trees else None,
        )

    def _cut(self, slots: Array, cutoffs: Array) -> tuple[Counts, Array, Array]:
        self._sums = grown(self._sums, self._nodes.count)
        start = self._counts_end
        ends = np.full(len(slots) + 1, start, np.int64)
        sizes, last_times = np.empty(len(slots), np.int64), np.empty(len(slots), np.int64)
        self._counts = cut_trees(
            *(self._cascades.rows, self._nodes.rows, self._nodes.index, self._sums, self.spec.tags, self._counts),
            *(slots, cutoffs, ends, sizes, last_times),
        )
        counts = Counts(concatenated([self._counts[start : ends[-1]]]), ends - start)
        self._keep(slots, counts, sizes)
        return counts, sizes, last_times

    def _keep(self, slots: Array, counts: Counts, sizes: Array) -> None:
        """The counts of each cascade's last cut, for the next to go on from. A small tree is built anew instead."""
        is_kept = (np.diff(slots, append=-1) != 0) & (sizes > SMALL_TREE)
        cascades, kept, start = self.cascades, counts.take(np.flatnonzero(is_kept)), self._counts_end
        cutoffs, cascades["cutoff"][slots] = cascades["cutoff"][slots[is_kept]], END_OF_TIME
        slots, self._counts_end = slots[is_kept], start + len(kept.entries)
        cascades["cutoff"][slots] = cutoffs
        cascades["counts_start"][slots] = start + kept.ends[:-1]
        self._counts[start : self._counts_end] = kept.entries
        if len(self._counts) > 4 * self._counts_end + _SPARE_COUNTS:
            self._counts = self._counts[: self._counts_end].copy()

    def roots_deleted_at(self, slots: Array) -> Array:
        """The time of the tombstone of each cascade's root, or the end of time."""
        return node_times(self._nodes.index, self._nodes.rows, slots, ~self.cascades["key"][slots], END_OF_TIME)

    def free(self, slots: Array) -> None:
        self.cascades["owner"][slots] = FREED
        self.live_nodes -= int(self.cascades["stored"][slots].sum())

    @property
    def is_mostly_waste(self) -> bool:
        """Whether freed nodes and outdated counts take enough room to pay for a fresh forest."""
        outdated_counts = self._counts_end - 16 * self.live_nodes
        return self._nodes.count > 2 * self.live_nodes or outdated_counts > 0

    def live_rows(self) -> Array:
        """Events that rebuild the live cascades, in their present order, in a fresh forest."""
        nodes = self.nodes.compress(self.cascades["owner"][self.nodes["owner"]] == LIVE)
        rows = np.zeros(len(nodes), ROW)
        rows["cascade"] = self.cascades["key"][nodes["owner"]]
        rows["id"], rows["parent"], rows["time"] = nodes["key"], nodes["parent_key"], nodes["time"]
        for name in ("kind", "followers", "followees", "author"):
            rows[name] = nodes[name]
        return rows
