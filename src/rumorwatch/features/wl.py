"""Incremental Weisfeiler-Lehman labels, with a node's children as its neighbours.

    label 0     = hash(the node's tag, by default floor(log2(1 + children)))
    label i + 1 = hash(label i, the wrapping sum of the children's label i)

A node stores only its number of children and those sums. A sum changes by one addition, so a
new node reaches its `iterations + 1` nearest ancestors, however many children they have. Each of them
is relabelled once for all the nodes that a cut adds.
"""

import numpy as np

from rumorwatch.features.compiled import Array, compiled, inlined
from rumorwatch.features.hashing import mix, u64
from rumorwatch.features.layout import NONE
from rumorwatch.features.tags import delay_of, tag_code
from rumorwatch.features.tally import Tally, add_count

# A pattern is a label's top 60 bits, below its iteration.
_ID_BITS = 60

TOUCHED = np.dtype([("node", "i4"), ("parent", "i4")], align=True)
Tagging = tuple[int, int]
"""The tags in use, and the time of the root."""


def pattern_name(pattern: int) -> str:
    return f"{pattern >> _ID_BITS}:{pattern % (1 << _ID_BITS):015x}"


def parse_pattern(name: str) -> int:
    iteration, _, digits = name.partition(":")
    return int(iteration) << _ID_BITS | int(digits, 16)


@compiled
def pattern_of(iteration: int, label: np.uint64) -> np.uint64:
    return u64(iteration) << u64(_ID_BITS) | label >> u64(64 - _ID_BITS)


@compiled
def refine(label: np.uint64, neighbours_sum: np.uint64) -> np.uint64:
    return mix(mix(label) + neighbours_sum)


@inlined
def touch(nodes: Array, touched: Array, count: int, node: int) -> int:
    """Lists a node once, with the parent that the sums and counts know it by. Returns the list's new length."""
    if node == NONE or nodes[node].touched:
        return count
    nodes[node].touched = True
    touched[count].node, touched[count].parent = node, nodes[node].parent
    return count + 1


@inlined
def touch_ancestors(nodes: Array, touched: Array, count: int, iterations: int) -> int:
    """Adds all whose labels may change now that the listed nodes have other parents."""
    start = 0
    for _ in range(iterations + 1):
        end = count
        for at in range(start, end):
            count = touch(nodes, touched, count, np.int64(touched[at].parent))  # type: ignore[arg-type]
            count = touch(nodes, touched, count, np.int64(nodes[touched[at].node].parent))  # type: ignore[arg-type]
        start = end
    return count


@inlined
def relabel(nodes: Array, sums: Array, touched: Array, new: int, tagging: Tagging, tally: Tally, used: int) -> int:
    """Brings sums and counts in line with the touched nodes' parents. The first `new` nodes are in neither yet.

    Returns how many of the tally's entries are now used.
    """
    # A label depends on the sums of lower iterations, so those are the last to be undone and the first to be redone.
    for iteration in range(sums.shape[1], -1, -1):
        used = _add_labels(nodes, sums, touched[new:], iteration, -1, tagging, tally, used)
    for at in range(len(touched)):
        node, before = nodes[touched[at].node], touched[at].parent
        if before != NONE:
            nodes[before].children -= 1
        if node.parent != NONE:
            nodes[node.parent].children += 1
        touched[at].parent, node.touched = node.parent, False
    for iteration in range(sums.shape[1] + 1):
        used = _add_labels(nodes, sums, touched, iteration, 1, tagging, tally, used)
    return used


@inlined
def _add_labels(
    nodes: Array, sums: Array, touched: Array, iteration: int, sign: int, tagging: Tagging, tally: Tally, used: int
) -> int:
    tags, root_time = tagging
    for at in range(len(touched)):
        number, parent = touched[at].node, touched[at].parent
        node = nodes[number]
        delay = delay_of(node.time, root_time)
        label = mix(u64(tag_code(tags, node.children, node.followees, node.followers, node.kind, delay)))
        for lower in range(iteration):
            label = refine(label, sums[number, lower])
        if parent != NONE and iteration < sums.shape[1]:
            sums[parent, iteration] += label * u64(sign)
        used = add_count(tally, used, pattern_of(iteration, label), sign)
    return used
