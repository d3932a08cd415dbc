"""Copies of trees as they stood when a window closed, for the features that cannot be updated incrementally."""

import numpy as np

from rumorwatch.features.compiled import Array, compiled
from rumorwatch.features.layout import NONE, OUTSIDE
from rumorwatch.features.ragged import Ragged
from rumorwatch.features.tags import delay_of
from rumorwatch.windows import SECOND, TIMELESS

# A copied node has no absolute time, so no feature computed from it can depend on one.
TREE_NODE = np.dtype(
    [
        ("key", "u8"),  # the hash of its id, which only joins the node to its text and is never a feature
        ("delay", "i8"),
        ("parent", "i4"),  # the parent's position within the same tree
        ("depth", "i4"),
        ("children", "i4"),
        ("followers", "i4"),
        ("followees", "i4"),
        ("author", "u4"),
        ("kind", "u1"),
    ],
    align=True,
)


class Trees(Ragged):
    """The nodes of several trees. In each tree the root comes first, and every parent comes before its children."""

    def spread_seconds(self) -> Array:
        """Returns the number of seconds that each tree took to reach nine tenths of its size."""
        sizes, delays = np.diff(self.ends), np.where(self.entries["delay"] == TIMELESS, 0, self.entries["delay"])
        in_order = delays[np.lexsort((delays, np.repeat(np.arange(len(self)), sizes)))]
        return np.asarray(in_order[self.ends[:-1] + (9 * sizes - 1) // 10] // SECOND)

    def delays_at_sizes(self, counts: list[int]) -> list[Array]:
        """For each count, returns when each tree reached that many nodes, or else its last node that has a time."""
        sizes = np.diff(self.ends)
        delays = self.entries["delay"][np.lexsort((self.entries["delay"], np.repeat(np.arange(len(self)), sizes)))]
        timed = np.add.reduceat(delays != TIMELESS, self.ends[:-1], dtype=np.int64)
        return [delays[self.ends[:-1] + np.minimum(timed, count) - 1] for count in counts]

    def to_depth(self, depth: int) -> Trees:
        """Returns the trees without the nodes that are deeper than `depth`."""
        is_kept = self.entries["depth"] <= depth
        before = np.concatenate([[0], is_kept.cumsum()])
        starts = np.repeat(self.ends[:-1], np.diff(self.ends))[is_kept]
        nodes = self.entries[is_kept]
        nodes["parent"] = np.where(nodes["depth"] > 0, before[starts + nodes["parent"]] - before[starts], NONE)
        nodes["children"][nodes["depth"] == depth] = 0
        return Trees(nodes, before[self.ends])


def snapshot(cascades: Array, nodes: Array, slots: Array) -> Trees:
    """Copies the tree of each cascade in `slots`, as it stands at its latest cutoff."""
    ends = np.concatenate([[0], cascades["size"][slots].cumsum()])
    trees = Trees(np.empty(ends[-1], TREE_NODE), ends)
    _copy(cascades, nodes, slots, trees.entries, ends)
    return trees


@compiled
def _copy(cascades: Array, nodes: Array, slots: Array, out: Array, ends: Array) -> None:
    most = 0
    for slot in slots:
        most = max(most, cascades[slot].stored)
    members, path = np.empty(most, np.int32), np.empty(most, np.int32)
    for number, slot in enumerate(slots):
        cascade, tree, placed = cascades[slot], out[ends[number] : ends[number + 1]], 0
        node, count = np.int64(cascade.newest), 0
        while node != NONE:
            members[count] = node
            count += nodes[node].parent != OUTSIDE
            node = np.int64(nodes[node].previous)
        # A node's ancestors are copied before it. Most arrived before it, so the oldest nodes are taken first. Until
        # the tree is done, `walk` holds each node's new position.
        for at in range(count - 1, -1, -1):
            above, length = members[at], 0
            while above != NONE and nodes[above].walk == NONE:
                path[length], length = above, length + 1
                above = nodes[above].parent
            for step in range(length - 1, -1, -1):
                source, copy = nodes[path[step]], tree[placed]
                copy.parent = NONE if source.parent == NONE else nodes[source.parent].walk
                copy.delay, copy.kind = delay_of(source.time, cascade.root_time), source.kind
                copy.children, copy.followers, copy.followees = source.children, source.followers, source.followees
                copy.key, copy.author = source.key, source.author
                source.walk, placed = placed, placed + 1
        for at in range(count):
            nodes[members[at]].walk = NONE
            tree[at].depth = tree[tree[at].parent].depth + 1 if at else 0
