"""Brings a cascade's tree and its pattern counts up to a cutoff time.

A tree normally only grows: a later cutoff or a late event adds nodes to the tree of the previous cutoff. It is rebuilt
for an earlier cutoff, or when a duplicate has replaced one of its nodes.
"""

import numpy as np

from rumorwatch.features.batch import TOMBSTONE
from rumorwatch.features.compiled import Array, compiled, inlined
from rumorwatch.features.layout import COUNT, NONE, OUTSIDE, locate
from rumorwatch.features.tally import add_count, drop_zeros, open_tally
from rumorwatch.features.wl import TOUCHED, relabel, touch, touch_ancestors
from rumorwatch.windows import START_OF_TIME, TIMELESS


@compiled
def update_trees(
    cascades: Array,
    nodes: Array,
    node_index: Array,
    sums: Array,
    tags: int,
    counts: Array,
    slots: Array,
    cutoffs: Array,
    ends: Array,
    sizes: Array,
    last_times: Array,
) -> Array:
    """Brings the tree of cascade `slots[k]` to the time `cutoffs[k]`, for each k.

    Appends that tree's pattern counts to `counts`, from `ends[k]` to `ends[k + 1]`, and fills in `sizes[k]` and
    `last_times[k]`. Returns `counts`, or a larger copy if it ran out of room.
    """
    iterations, touched = sums.shape[1], np.empty(0, TOUCHED)
    for k in range(len(slots)):
        slot, cutoff, end = slots[k], cutoffs[k], ends[k]
        cascade = cascades[slot]
        if cutoff < cascade.cutoff:
            _clear(cascades, nodes, slot)
        # Link the new nodes, and list every node whose labels may change.
        new = count = 0
        if cascade.size < cascade.stored:
            if len(touched) < cascade.stored:
                touched = np.empty(cascade.stored, TOUCHED)
            new = _add_nodes(cascades, nodes, sums, slot, cutoff, touched)
            count = _choose_parents(cascades, nodes, node_index, slot, touched, new)
            count = touch_ancestors(nodes, touched, count, iterations)

        # Start from the counts at the previous cutoff, and relabel only the listed nodes.
        room = cascade.patterns + (iterations + 1) * count
        counts = _with_room(counts, end, room)
        tally, used = open_tally(counts[end : end + room]), 0
        for at in range(cascade.counts_start, cascade.counts_start + cascade.patterns):
            used = add_count(tally, used, counts[at].pattern, counts[at].count)
        used = relabel(nodes, sums, touched[:count], new, (tags, cascade.root_time), tally, used)
        cascade.cutoff, cascade.counts_start, cascade.patterns = cutoff, end, drop_zeros(counts[end : end + used])
        ends[k + 1], sizes[k], last_times[k] = end + cascade.patterns, cascade.size, cascade.last_time
    return counts


@inlined
def link_tree(
    cascades: Array, nodes: Array, node_index: Array, sums: Array, slot: int, cutoff: int, touched: Array
) -> None:
    """Links a cascade's nodes up to the cutoff from scratch, and labels none. `touched` is scratch space."""
    _clear(cascades, nodes, slot)
    new = _add_nodes(cascades, nodes, sums, slot, cutoff, touched)
    for at in range(_choose_parents(cascades, nodes, node_index, slot, touched, new)):
        node = nodes[touched[at].node]
        node.touched = False
        if node.parent != NONE:
            nodes[node.parent].children += 1


@compiled
def _with_room(counts: Array, used: int, more: int) -> Array:
    if used + more <= len(counts):
        return counts
    grown = np.empty(2 * (used + more), COUNT)
    for at in range(used):
        grown[at] = counts[at]
    return grown


@inlined
def _clear(cascades: Array, nodes: Array, slot: int) -> None:
    cascade = cascades[slot]
    node = cascade.newest
    while node != NONE:
        nodes[node].parent = OUTSIDE
        node = nodes[node].previous
    cascade.size = cascade.counts_start = cascade.patterns = 0
    cascade.first_stray = NONE
    cascade.cutoff = cascade.last_time = START_OF_TIME


@inlined
def _add_nodes(cascades: Array, nodes: Array, sums: Array, slot: int, cutoff: int, touched: Array) -> int:
    """Adds the stored nodes up to the cutoff to the tree, still unlinked, and touches them. Returns their number."""
    cascade, count = cascades[slot], 0
    stop = cascade.newest_seen if cutoff == cascade.cutoff else NONE
    node = np.int64(cascade.newest)
    while node != stop:
        if nodes[node].parent == OUTSIDE and nodes[node].time <= cutoff and nodes[node].kind != TOMBSTONE:
            nodes[node].parent, nodes[node].children, nodes[node].touched = NONE, 0, False
            for i in range(sums.shape[1]):
                sums[node, i] = 0
            if nodes[node].time != TIMELESS:
                cascade.last_time = max(cascade.last_time, nodes[node].time)
            count = touch(nodes, touched, count, node)  # type: ignore[arg-type]
        node = np.int64(nodes[node].previous)
    cascade.newest_seen = cascade.newest
    cascade.size += count
    return count


@inlined
def _choose_parents(cascades: Array, nodes: Array, node_index: Array, slot: int, touched: Array, new: int) -> int:
    """Links the new nodes, and touches each older node whose parent changes. Returns the number of touched nodes.

    A node whose parent is not in the tree, or that lies on a cycle, is attached to the root.
    """
    cascade, count = cascades[slot], new
    stray, cascade.first_stray = np.int64(cascade.first_stray), NONE
    while stray != NONE:
        node, stray = stray, np.int64(nodes[stray].next_stray)
        parent = _find_parent(cascades, nodes, node_index, slot, node)  # type: ignore[arg-type]
        if parent != cascade.root:
            count = touch(nodes, touched, count, node)  # type: ignore[arg-type]
            nodes[node].parent = parent
    for at in range(new):
        node = np.int64(touched[at].node)
        if node != cascade.root:
            nodes[node].parent = _find_parent(cascades, nodes, node_index, slot, node)  # type: ignore[arg-type]
    return _break_cycles(nodes, cascade.root, touched, count, count > new)


@inlined
def _find_parent(cascades: Array, nodes: Array, node_index: Array, slot: int, node: int) -> int:
    """Returns a node's parent. If that is not in the tree, lists the node as a stray and returns the root."""
    cascade = cascades[slot]
    parent: int = node_index[locate(node_index, nodes, slot, nodes[node].parent_key)]
    if parent == NONE or nodes[parent].parent == OUTSIDE:
        nodes[node].next_stray, cascade.first_stray, parent = cascade.first_stray, node, cascade.root
    return parent


@inlined
def _break_cycles(nodes: Array, root: int, touched: Array, count: int, adopted: bool) -> int:
    """Attaches every node that lies on a cycle to the root. Returns the number of touched nodes.

    It walks up from each touched node and passes no node twice, so even a chain takes linear time. `adopted` says
    whether any stray has just found its parent.
    """
    for at in range(count):
        node = start = touched[at].node
        # An untouched node is known to lead to the root, unless a stray above it has just found its parent.
        while node != root and nodes[node].walk == NONE and (adopted or nodes[node].touched):
            nodes[node].walk, node = start, nodes[node].parent
        if nodes[node].walk == start:
            while nodes[node].parent != root:
                count = touch(nodes, touched, count, np.int64(node))  # type: ignore[arg-type]
                nodes[node].parent, node = root, nodes[node].parent
    for at in range(count):
        node = touched[at].node
        while nodes[node].walk != NONE:
            nodes[node].walk, node = NONE, nodes[node].parent
    return count
