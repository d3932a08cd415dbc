"""The record types in which the forest stores cascades and nodes, and the hash index that finds them."""

import numpy as np

from rumorwatch.features.compiled import Array, compiled, inlined
from rumorwatch.features.hashing import mix, u64

NONE = -1
OUTSIDE = -2  # the `parent` of a node that is stored but not yet in its cascade's tree
LIVE, FREED = 0, -1

# A stray is a node whose named parent is not in the tree. It is attached to the root until that parent is added.
NODE = np.dtype(
    [
        ("key", "u8"),
        ("parent_key", "u8"),
        ("time", "i8"),
        ("owner", "i4"),  # the slot of its cascade
        ("previous", "i4"),  # the node of the same cascade that arrived just before it
        ("parent", "i4"),  # the node that it is attached to, NONE for the root, or OUTSIDE
        ("children", "i4"),
        ("next_stray", "i4"),  # the next node in its cascade's list of strays
        ("walk", "i4"),  # scratch space for cycle detection and snapshots; NONE at other times
        ("followers", "i4"),
        ("followees", "i4"),
        ("author", "u4"),
        ("kind", "u1"),
        ("touched", "?"),  # whether the current update has listed it for relabelling
    ],
    align=True,
)

CASCADE = np.dtype(
    [
        ("key", "u8"),
        ("root_time", "i8"),
        ("changed_from", "i8"),  # the earliest event time that has changed since the engine reset this field
        ("cutoff", "i8"),  # the tree holds the nodes up to this time
        ("last_time", "i8"),  # the time of the latest node in the tree
        ("counts_start", "i8"),  # where its pattern counts start in the forest's array of counts
        ("patterns", "i4"),  # the number of its pattern counts
        ("owner", "i4"),  # LIVE or FREED
        ("root", "i4"),
        ("newest", "i4"),  # the node that arrived last
        ("newest_seen", "i4"),  # the value of `newest` when the tree was last updated
        ("first_stray", "i4"),  # the head of its list of strays
        ("stored", "i4"),  # the number of stored nodes, in the tree or not
        ("size", "i4"),  # the number of nodes in the tree
    ],
    align=True,
)

COUNT = np.dtype([("pattern", "u8"), ("count", "i8")])


@inlined
def locate(index: Array, rows: Array, owner: int, key: np.uint64) -> int:
    """Returns the position in an open-addressing index that holds this owner and key, or the empty one that would."""
    mask = len(index) - 1
    place = int(np.int64(mix(key + u64(owner)) & u64(mask)))
    while index[place] != NONE and (rows[index[place]].key != key or rows[index[place]].owner != owner):
        place = (place + 1) & mask
    return place


@compiled
def node_times(index: Array, nodes: Array, owners: Array, keys: Array, absent: int) -> Array:
    """Returns the time of the node with each owner and key, or `absent` where there is no such node."""
    times = np.full(len(keys), absent, np.int64)
    for row in range(len(keys)):
        node = index[locate(index, nodes, owners[row], keys[row])]
        if node != NONE:
            times[row] = nodes[node].time
    return times


@compiled
def find_slots(index: Array, cascades: Array, keys: Array) -> Array:
    """Returns the slot of the live cascade with each key, or NONE."""
    slots = np.empty(len(keys), np.int64)
    for row in range(len(keys)):
        slots[row] = index[locate(index, cascades, np.int64(LIVE), keys[row])]  # type: ignore[arg-type]
    return slots


@compiled
def fill_index(index: Array, rows: Array) -> None:
    """Enters every row that is not freed into an empty index."""
    for row in range(len(rows)):
        if rows[row].owner != FREED:
            index[locate(index, rows, int(np.int64(rows[row].owner)), rows[row].key)] = row
