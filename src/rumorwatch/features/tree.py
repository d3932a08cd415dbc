"""Brings a cascade's tree, and its pattern counts, up to a cutoff time.

A tree only grows: a later cutoff, or a late event, adds nodes to the tree of the last cut. It is
built anew only for an earlier cutoff, or when a better copy has replaced one of its nodes.
"""

import numpy as np

from rumorwatch.features.batch import TOMBSTONE
from rumorwatch.features.compiled import Array, compiled
from rumorwatch.features.layout import COUNT, NONE, OUTSIDE, locate
from rumorwatch.features.wl import count_touched, relink
from rumorwatch.windows import START_OF_TIME, TIMELESS


@compiled
def cut_trees(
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
    """Appends the counts of cut k to `counts`, from ends[k] to ends[k + 1]. Returns it, grown if need be."""
    delta = np.empty(sums.shape[1], np.uint64)
    for cut in range(len(slots)):
        slot, cutoff = slots[cut], cutoffs[cut]
        cascade = cascades[slot]
        if cutoff < cascade.cutoff:
            _clear(cascades, nodes, slot)
        if cascade.size == cascade.stored:  # nothing is left to add, as with most tiny cascades
            start, cascade.cutoff = cascade.counts_start, cutoff
            counts = _with_room(counts, ends[cut], cascade.counts_end - start)
            ends[cut + 1] = ends[cut] + cascade.counts_end - start
            for at in range(ends[cut], ends[cut + 1]):
                counts[at] = counts[start + at - ends[cut]]
            sizes[cut], last_times[cut] = cascade.size, cascade.last_time
            continue
        tagging = (tags, cascade.root_time)
        tally = {np.uint64(0): 0}
        for at in range(cascade.counts_start, cascade.counts_end):
            tally[counts[at].pattern] = counts[at].count

        touched = _admit(cascades, nodes, sums, slot, cutoff)
        moving = _choose_parents(cascades, nodes, node_index, slot, touched)
        # All leave before any joins, so that the links never form a cycle.
        for node in moving:
            if nodes[node].parent != NONE:
                relink(nodes, sums, node, np.int64(NONE), tagging, tally, touched, delta)  # type: ignore[arg-type]
        for node in moving:
            relink(nodes, sums, node, np.int64(nodes[node].wanted), tagging, tally, touched, delta)  # type: ignore[arg-type]
        count_touched(nodes, sums, touched, tagging, tally)

        end = cascade.counts_start = ends[cut]
        counts = _with_room(counts, end, len(tally))
        for pattern, count in tally.items():
            if count:
                counts[end].pattern, counts[end].count = pattern, count
                end += 1
        ends[cut + 1] = cascade.counts_end = end
        sizes[cut], last_times[cut] = cascade.size, cascade.last_time
    return counts


@compiled
def _with_room(counts: Array, used: int, more: int) -> Array:
    if used + more <= len(counts):
        return counts
    grown = np.empty(2 * (used + more), COUNT)
    for at in range(used):
        grown[at] = counts[at]
    return grown


@compiled
def _clear(cascades: Array, nodes: Array, slot: int) -> None:
    cascade = cascades[slot]
    node = cascade.newest
    while node != NONE:
        nodes[node].parent = OUTSIDE
        node = nodes[node].older
    cascade.size = cascade.counts_start = cascade.counts_end = 0
    cascade.first_stray = NONE
    cascade.cutoff = cascade.last_time = START_OF_TIME


@compiled
def _admit(cascades: Array, nodes: Array, sums: Array, slot: int, cutoff: int) -> list[int]:
    """Takes in the nodes up to the cutoff, still unlinked, and returns them in order of arrival."""
    cascade = cascades[slot]
    admitted = []
    stop = cascade.newest_seen if cutoff == cascade.cutoff else NONE
    node = np.int64(cascade.newest)
    while node != stop:
        if nodes[node].parent == OUTSIDE and nodes[node].time <= cutoff and nodes[node].kind != TOMBSTONE:
            nodes[node].parent, nodes[node].children, nodes[node].touched = NONE, 0, True
            for i in range(sums.shape[1]):
                sums[node, i] = 0
            if nodes[node].time != TIMELESS:
                cascade.last_time = max(cascade.last_time, nodes[node].time)
            admitted.append(node)
        node = np.int64(nodes[node].older)
    cascade.cutoff, cascade.newest_seen = cutoff, cascade.newest
    cascade.size += len(admitted)
    admitted.reverse()
    return admitted  # type: ignore[return-value]


@compiled
def _choose_parents(cascades: Array, nodes: Array, node_index: Array, slot: int, admitted: list[int]) -> list[int]:
    """Sets `wanted` for the nodes that need a link or another link, and returns them.

    A node whose parent is not in the tree, or that lies on a cycle, hangs on the root.
    """
    cascade = cascades[slot]
    root = cascade.root
    candidates = [node for node in admitted if node != root]
    while cascade.first_stray != NONE:
        candidates.append(cascade.first_stray)
        cascade.first_stray = nodes[cascade.first_stray].next_stray

    moving = []
    adopted = False
    for node in candidates:
        is_new = nodes[node].parent == NONE
        parent = node_index[locate(node_index, nodes, slot, nodes[node].parent_key)]
        is_stray = parent == NONE or nodes[parent].parent == OUTSIDE
        if is_stray:
            nodes[node].next_stray, cascade.first_stray = cascade.first_stray, node
        nodes[node].wanted = root if is_stray else parent
        if is_new or not is_stray:
            moving.append(node)
            adopted |= not is_new
    _break_cycles(nodes, root, moving, adopted)
    return moving


@compiled
def _break_cycles(nodes: Array, root: int, moving: list[int], adopted: bool) -> None:
    """Walks up from each moving node; no node is passed twice, so even a chain takes linear time."""
    passed = []
    for position in range(len(moving)):
        node = start = moving[position]
        # Linked nodes lead to the root, unless a stray among them has just found its parent.
        while node != root and nodes[node].walk == NONE and (adopted or nodes[node].parent == NONE):
            nodes[node].walk = start
            passed.append(node)
            node = nodes[node].wanted
        if nodes[node].walk == start:
            while nodes[node].wanted != root:
                if nodes[node].parent == nodes[node].wanted:
                    moving.append(node)
                following, nodes[node].wanted = nodes[node].wanted, root
                node = following
    for node in passed:
        nodes[node].walk = NONE
