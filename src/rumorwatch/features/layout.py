"""The rows that hold cascades and their nodes, and the hash index that finds them."""

import numpy as np

from rumorwatch.features.compiled import Array, compiled, inlined
from rumorwatch.features.hashing import mix, u64

NONE = -1
OUTSIDE = -2
LIVE, FREED = 0, -1

NODE = np.dtype(
    [
        ("key", "u8"),
        ("parent_key", "u8"),
        ("time", "i8"),
        ("owner", "i4"),  # its cascade's slot
        ("older", "i4"),  # the node of the same cascade that arrived before it
        ("parent", "i4"),  # OUTSIDE the tree, NONE for the root, or the node that it hangs on
        ("children", "i4"),
        ("next_stray", "i4"),
        ("walk", "i4"),  # during a search for cycles, the walk that came by
        ("followers", "i4"),
        ("followees", "i4"),
        ("author", "u4"),
        ("kind", "u1"),
        ("touched", "?"),  # during an update, whether it is listed for relabelling
    ],
    align=True,
)

CASCADE = np.dtype(
    [
        ("key", "u8"),
        ("root_time", "i8"),
        ("changed_from", "i8"),  # the earliest time at which its events changed since this was reset
        ("cutoff", "i8"),  # the tree holds the nodes up to this time
        ("last_time", "i8"),  # of the latest node in the tree
        ("counts_start", "i8"),
        ("patterns", "i4"),  # how many counts it has from there on
        ("owner", "i4"),  # LIVE or FREED
        ("root", "i4"),
        ("newest", "i4"),  # the node that arrived last
        ("newest_seen", "i4"),  # the same, when the tree was last brought up to date
        ("first_stray", "i4"),  # strays hang on the root while their parent is not in the tree
        ("stored", "i4"),  # nodes in all
        ("size", "i4"),  # nodes in the tree
    ],
    align=True,
)

COUNT = np.dtype([("pattern", "u8"), ("count", "i8")])


@inlined
def locate(index: Array, rows: Array, owner: int, key: np.uint64) -> int:
    """Where the row with this owner and key stands in an open-addressing index, or where it would."""
    mask = len(index) - 1
    place = int(np.int64(mix(key + u64(owner)) & u64(mask)))
    while index[place] != NONE and (rows[index[place]].key != key or rows[index[place]].owner != owner):
        place = (place + 1) & mask
    return place


@compiled
def node_times(index: Array, nodes: Array, owners: Array, keys: Array, absent: int) -> Array:
    """The time of each node that has this owner and key, or `absent` where there is none."""
    times = np.full(len(keys), absent, np.int64)
    for row in range(len(keys)):
        node = index[locate(index, nodes, owners[row], keys[row])]
        if node != NONE:
            times[row] = nodes[node].time
    return times


@compiled
def fill_index(index: Array, rows: Array) -> None:
    for row in range(len(rows)):
        if rows[row].owner != FREED:
            index[locate(index, rows, int(np.int64(rows[row].owner)), rows[row].key)] = row
