"""The cascades in memory, held in a few shared arrays."""

from itertools import pairwise

import numpy as np

from rumorwatch.features.compiled import Array
from rumorwatch.features.insert import insert_events
from rumorwatch.features.layout import CASCADE, COUNT, FREED, LIVE, NODE, NONE, fill_index, find_slots, node_times
from rumorwatch.features.ragged import Counts, concatenated
from rumorwatch.features.rows import ROW
from rumorwatch.features.snapshot import Trees, snapshot
from rumorwatch.features.tags import Spec
from rumorwatch.features.tree import update_trees
from rumorwatch.features.wl_batch import count_patterns
from rumorwatch.features.wl_state import WORD, pack_states, resume_states
from rumorwatch.windows import END_OF_TIME, FOREVER, START_OF_TIME

_SPARE_COUNTS = 1 << 16


def grown(array: Array, needed: int) -> Array:
    """Returns the array itself if it has `needed` rows, and otherwise a copy with room for twice that many."""
    if needed <= len(array):
        return array
    larger = np.empty((2 * needed, *array.shape[1:]), array.dtype)
    if array.dtype.names:  # copying bytes is several times as fast as copying field by field
        larger[: len(array)].view(np.uint8)[:] = array.view(np.uint8)
    else:
        larger[: len(array)] = array
    return larger


class _IndexedRows:
    """An append-only array of records, with a hash index that is kept under two thirds full."""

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
    """Stores the events of many cascades, and materializes their trees and WL counts on request.

    A cascade is addressed by its slot, which is its position in `cascades`. Slots are given out in order of arrival,
    and a freed slot is never used again.
    """

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.live_nodes = 0
        self._cascades = _IndexedRows(CASCADE)
        self._nodes = _IndexedRows(NODE)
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

    def slots_of(self, keys: Array) -> Array:
        """Returns the slot of the cascade with each key, or NONE."""
        return find_slots(self._cascades.index, self._cascades.rows, np.require(keys, np.uint64, ["C", "W", "A"]))

    def add(
        self, rows: Array, last_window: int = FOREVER, oldest_root: int = START_OF_TIME, max_size: int = 2**31
    ) -> tuple[Array, Array]:
        """Stores events. Returns each event's outcome and, if it was applied, the slot of its cascade.

        See `insert_events` for the outcomes and the limits.
        """
        cascades, nodes = self._cascades, self._nodes
        cascades.reserve(len(rows))
        nodes.reserve(len(rows))
        outcomes, slots = np.empty(len(rows), np.uint8), np.empty(len(rows), np.int64)
        before = nodes.count
        cascades.count, nodes.count = insert_events(
            np.require(rows, requirements=["C", "W"]),  # any other array type would trigger a new compilation
            *(cascades.rows, cascades.index, cascades.count),
            *(nodes.rows, nodes.index, nodes.count),
            *(last_window, oldest_root, max_size),
            *(outcomes, slots),
        )
        self.live_nodes += nodes.count - before
        return outcomes, slots

    def materialize(self, slots: Array, cutoffs: Array) -> tuple[Counts, Array, Array, Trees | None]:
        """Brings the tree of cascade `slots[k]` to the time `cutoffs[k]`, for each k.

        `slots` must be in ascending order and may repeat. Each of these cascades must have a root. Returns each tree's
        WL counts, its size and the time of its latest node, and the trees themselves if the spec asks for them.
        """
        if not (self.spec.with_trees or self.spec.with_parent):
            return *self._update_trees(slots, cutoffs), None
        # A cascade has only one tree, which must be copied before its next cutoff changes it. So the work is done in
        # rounds, each of which has at most one cutoff for a cascade.
        turns = np.arange(len(slots)) - np.searchsorted(slots, slots)
        rounds = [np.flatnonzero(turns == turn) for turn in range(turns.max(initial=0) + 1)]
        parts = [
            (*self._update_trees(slots[at], cutoffs[at]), snapshot(self.cascades, self.nodes, slots[at]))
            for at in rounds
        ]
        counts, sizes, last_times, trees = zip(*parts, strict=True)
        order = np.argsort(np.concatenate(rounds))
        joined = Trees.join(trees).take(order)
        return (
            count_patterns(joined, self.spec) if self.spec.with_parent else Counts.join(counts).take(order),
            np.concatenate(sizes)[order],
            np.concatenate(last_times)[order],
            joined if self.spec.with_trees else None,
        )

    def _update_trees(self, slots: Array, cutoffs: Array) -> tuple[Counts, Array, Array]:
        self._sums = grown(self._sums, self._nodes.count)
        start = self._counts_end
        ends = np.full(len(slots) + 1, start, np.int64)
        sizes, last_times = np.empty(len(slots), np.int64), np.empty(len(slots), np.int64)
        self._counts = update_trees(
            *(self._cascades.rows, self._nodes.rows, self._nodes.index, self._sums, self.spec.tags, self._counts),
            *(slots, cutoffs, ends, sizes, last_times),
        )
        counts = Counts(concatenated([self._counts[start : ends[-1]]]), ends - start)
        self._keep_counts(slots, counts)
        return counts, sizes, last_times

    def _keep_counts(self, slots: Array, counts: Counts) -> None:
        """Keeps only the counts at each cascade's last cutoff, from which its next update starts."""
        is_kept = np.diff(slots, append=-1) != 0
        cascades, kept, start = self.cascades, counts.take(np.flatnonzero(is_kept)), self._counts_end
        slots, self._counts_end = slots[is_kept], start + len(kept.entries)
        cascades["counts_start"][slots] = start + kept.ends[:-1]
        self._counts[start : self._counts_end] = kept.entries
        if len(self._counts) > 4 * self._counts_end + _SPARE_COUNTS:
            self._counts = self._counts[: self._counts_end].copy()

    def wl_states(self, slots: Array) -> list[bytes]:
        """Returns the WL state of each of these cascades, which must have been materialized, as `wl_state` packs it."""
        words, ends = pack_states(
            self._cascades.rows, self._nodes.rows, self._sums, self.spec.tags, self._counts, slots
        )
        data = words.astype(WORD, copy=False).tobytes()
        return [data[start:end] for start, end in pairwise([0, *(ends * WORD.itemsize).tolist()])]

    def resume_wl(self, slots: Array, states: list[bytes]) -> None:
        """Gives cascades that were just added the states that `wl_states` returned. A state may be empty."""
        words = np.frombuffer(bytearray().join(states), WORD)
        ends = np.fromiter(map(len, states), np.int64, len(states)).cumsum() // WORD.itemsize
        self._sums = grown(self._sums, self._nodes.count)
        self._counts = grown(self._counts, self._counts_end + len(words) // 2)
        self._counts_end = resume_states(
            *(self._cascades.rows, self._nodes.rows, self._nodes.index, self._sums, self.spec.tags),
            *(self._counts, self._counts_end, slots, words, ends),
        )

    def roots_deleted_at(self, slots: Array) -> Array:
        """Returns the time at which each cascade's root was deleted, or END_OF_TIME if it was not."""
        return node_times(self._nodes.index, self._nodes.rows, slots, ~self.cascades["key"][slots], END_OF_TIME)

    def free(self, slots: Array) -> None:
        """Marks cascades as freed. Their memory is reclaimed only by loading `live_rows` into a new forest."""
        self.cascades["owner"][slots] = FREED
        self.live_nodes -= int(self.cascades["stored"][slots].sum())

    @property
    def is_mostly_waste(self) -> bool:
        """Whether freed nodes and outdated counts take so much memory that rebuilding the forest is worth it."""
        outdated_counts = self._counts_end - 16 * self.live_nodes
        return self._nodes.count > 2 * self.live_nodes or outdated_counts > 0

    def live_rows(self) -> Array:
        """Returns the rows that rebuild the live cascades in a new forest, in their present order."""
        nodes = self.nodes.compress(self.cascades["owner"][self.nodes["owner"]] == LIVE)
        rows = np.zeros(len(nodes), ROW)
        rows["cascade"] = self.cascades["key"][nodes["owner"]]
        rows["id"], rows["parent"], rows["time"] = nodes["key"], nodes["parent_key"], nodes["time"]
        for name in ("kind", "followers", "followees", "author"):
            rows[name] = nodes[name]
        return rows
