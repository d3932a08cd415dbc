"""A window's tree as it stood when the window closed, for features that cannot be kept up node by node."""

import numpy as np

from rumorwatch.features.compiled import Array, compiled
from rumorwatch.features.layout import NONE, OUTSIDE
from rumorwatch.features.ragged import Ragged
from rumorwatch.features.tags import delay_of
from rumorwatch.windows import SECOND, TIMELESS

# It has no id of a post and no clock time, so nothing that is computed from it can depend on one.
TREE_NODE = np.dtype(
    [
        ("delay", "i8"),
        ("parent", "i4"),  # its position in its own tree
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
    """In each tree the root comes first, and a parent before its children."""

    def spread_seconds(self) -> Array:
        """How long each took to reach nine tenths of its size."""
        sizes, delays = np.diff(self.ends), np.where(self.entries["delay"] == TIMELESS, 0, self.entries["delay"])
        in_order = delays[np.lexsort((delays, np.repeat(np.arange(len(self)), sizes)))]
        return np.asarray(in_order[self.ends[:-1] + (9 * sizes - 1) // 10] // SECOND)

    def to_depth(self, depth: int) -> "Trees":
        """Without the nodes that are further from the root."""
        is_kept = self.entries["depth"] <= depth
        before = np.concatenate([[0], is_kept.cumsum()])
        starts = np.repeat(self.ends[:-1], np.diff(self.ends))[is_kept]
        nodes = self.entries[is_kept]
        nodes["parent"] = np.where(nodes["depth"] > 0, before[starts + nodes["parent"]] - before[starts], NONE)
        nodes["children"][nodes["depth"] == depth] = 0
        return Trees(nodes, before[self.ends])


def snapshot(cascades: Array, nodes: Array, slots: Array) -> Trees:
    """Of each cascade's latest cut."""
    ends = np.concatenate([[0], cascades["size"][slots].cumsum()])
    trees = Trees(np.empty(ends[-1], TREE_NODE), ends)
    _copy(cascades, nodes, slots, trees.entries, ends)
    return trees


@compiled
def _copy(cascades: Array, nodes: Array, slots: Array, out: Array, ends: Array) -> None:
    path = [0 for _ in range(0)]
    for number, slot in enumerate(slots):
        cascade, tree, placed = cascades[slot], out[ends[number] : ends[number + 1]], 0
        node = np.int64(cascade.newest)
        while node != NONE:
            # Its ancestors are placed before it. Meanwhile `walk` holds each node's place.
            above = node
            while above != NONE and nodes[above].parent != OUTSIDE and nodes[above].walk == NONE:
                path.append(above)  # type: ignore[arg-type]
                above = np.int64(nodes[above].parent)
            while path:
                source, copy = nodes[path.pop()], tree[placed]
                copy.parent = NONE if source.parent == NONE else nodes[source.parent].walk
                copy.depth = 0 if source.parent == NONE else tree[copy.parent].depth + 1
                copy.delay, copy.kind = delay_of(source.time, cascade.root_time), source.kind
                copy.children, copy.followers, copy.followees = source.children, source.followers, source.followees
                copy.author = source.author
                source.walk, placed = placed, placed + 1
            node = np.int64(nodes[node].older)
        node = np.int64(cascade.newest)
        while node != NONE:
            nodes[node].walk = NONE
            node = np.int64(nodes[node].older)
