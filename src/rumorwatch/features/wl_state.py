"""Packs a cascade's WL state for storing, and resumes from it without relabelling any node.

The state is a sequence of 64-bit words, which is a stored format:

    the labelling (iterations and tags), the cutoff, the number of patterns
    each pattern and its count
    for each node that has children: its key, and the sum of its children's labels at each iteration

A leaf's sums are zero, and the links between nodes follow from the events, so neither is stored.
"""

import numpy as np

from rumorwatch.features.compiled import Array, compiled
from rumorwatch.features.hashing import u64
from rumorwatch.features.layout import COUNT, NONE, OUTSIDE, locate
from rumorwatch.features.tree import link_tree
from rumorwatch.features.wl import TOUCHED

WORD = np.dtype("<u8")
_HEADER = 3


@compiled
def pack_states(
    cascades: Array, nodes: Array, sums: Array, tags: int, counts: Array, slots: Array
) -> tuple[Array, Array]:
    """Returns the states of these cascades end to end, and the position at which each one ends."""
    iterations, room = sums.shape[1], 0
    for slot in slots:
        room += _HEADER + 2 * cascades[slot].patterns + (1 + iterations) * cascades[slot].size
    words, ends, at = np.empty(room, np.uint64), np.empty(len(slots), np.int64), 0
    for number, slot in enumerate(slots):
        cascade = cascades[slot]
        words[at], words[at + 1], words[at + 2] = tags << 8 | iterations, cascade.cutoff, cascade.patterns
        at += _HEADER
        for entry in range(cascade.counts_start, cascade.counts_start + cascade.patterns):
            words[at], words[at + 1] = counts[entry].pattern, counts[entry].count
            at += 2
        node = np.int64(cascade.newest)
        while node != NONE:
            if nodes[node].parent != OUTSIDE and nodes[node].children:
                words[at] = nodes[node].key
                for iteration in range(iterations):
                    words[at + 1 + iteration] = sums[node, iteration]
                at += 1 + iterations
            node = np.int64(nodes[node].previous)
        ends[number] = at
    return words[:at], ends


@compiled
def resume_states(
    cascades: Array,
    nodes: Array,
    node_index: Array,
    sums: Array,
    tags: int,
    counts: Array,
    counts_end: int,
    slots: Array,
    words: Array,
    ends: Array,
) -> int:
    """Gives each cascade its packed state, and appends its counts at `counts_end`. Returns the new end of the counts.

    A state is skipped if it has another labelling, or if its tree has changed since. That tree is rebuilt when needed.
    """
    iterations, touched = sums.shape[1], np.empty(0, TOUCHED)
    for number, slot in enumerate(slots):
        cascade, at = cascades[slot], ends[number - 1] if number else 0
        if at == ends[number] or words[at] != u64(tags << 8 | iterations):
            continue
        cutoff, patterns = np.int64(words[at + 1]), np.int64(words[at + 2])
        if cascade.changed_from <= cutoff:
            continue
        if len(touched) < cascade.stored:
            touched = np.empty(cascade.stored, TOUCHED)
        link_tree(cascades, nodes, node_index, sums, slot, cutoff, touched)  # type: ignore[arg-type]
        cascade.cutoff, cascade.counts_start, cascade.patterns = cutoff, counts_end, patterns
        at += _HEADER
        for _ in range(patterns):
            counts[counts_end].pattern, counts[counts_end].count = words[at], words[at + 1]
            counts_end, at = counts_end + 1, at + 2
        while at < ends[number]:
            node = node_index[locate(node_index, nodes, slot, words[at])]
            for iteration in range(iterations):
                sums[node, iteration] = words[at + 1 + iteration]
            at += 1 + iterations
    return counts_end


def read_state(state: bytes) -> tuple[int, Array, int]:
    """Returns a packed state's cutoff, its pattern counts, and its number of nodes with children."""
    labelling, cutoff, patterns = np.frombuffer(state, "<i8", _HEADER).tolist()
    counts = np.frombuffer(state, COUNT, patterns, _HEADER * WORD.itemsize)
    return cutoff, counts, (len(state) // WORD.itemsize - _HEADER - 2 * patterns) // (1 + labelling % 256)
