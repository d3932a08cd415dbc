"""Incremental Weisfeiler-Lehman labels, with a node's children as its neighbours.

    label 0     = hash(the node's tag, by default floor(log2(1 + children)))
    label i + 1 = hash(label i, the wrapping sum of the children's label i)

A node stores only its number of children and those sums. A sum changes by one addition, so a
new node reaches its `iterations + 1` nearest ancestors, however many children they have.
"""

from typing import Any

import numpy as np

from rumorwatch.features.compiled import Array, compiled
from rumorwatch.features.hashing import mix, u64
from rumorwatch.features.layout import NONE
from rumorwatch.features.tags import delay_of, tag_code

# A pattern is a label's top 60 bits, below its iteration.
_ID_BITS = 60

Tally = dict[np.uint64, int]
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
def _first_label(node: Any, tagging: Tagging) -> np.uint64:
    tags, root_time = tagging
    delay = delay_of(node.time, root_time)
    return mix(u64(tag_code(tags, node.children, node.followees, node.followers, node.kind, delay)))


@compiled
def refine(label: np.uint64, neighbours_sum: np.uint64) -> np.uint64:
    return mix(mix(label) + neighbours_sum)


@compiled
def relink(
    nodes: Array, sums: Array, child: int, parent: int, tagging: Tagging, tally: Tally, touched: list[int], delta: Array
) -> None:
    """Hangs an unlinked child on `parent`, or takes a linked one off if `parent` is NONE.

    Each node whose labels may change is first taken out of `tally` and put on `touched`.
    """
    iterations = sums.shape[1]
    sign = -1 if parent == NONE else 1
    node = nodes[child].parent if parent == NONE else parent
    nodes[child].parent = parent

    label = _first_label(nodes[child], tagging)
    for i in range(iterations):
        delta[i] = label * u64(sign)
        label = refine(label, sums[child, i])

    gained = sign
    for _ in range(iterations + 1):
        if not nodes[node].touched:
            nodes[node].touched = True
            touched.append(node)
            count_labels(nodes, sums, node, -1, tagging, tally)
        old = _first_label(nodes[node], tagging)
        nodes[node].children += gained
        new = _first_label(nodes[node], tagging)
        for i in range(iterations):
            before = sums[node, i]
            sums[node, i] += delta[i]
            delta[i] = new - old  # what the next ancestor's sum gains
            old, new = refine(old, before), refine(new, sums[node, i])
        node, gained = nodes[node].parent, 0
        if node == NONE:
            break


@compiled
def count_touched(nodes: Array, sums: Array, touched: list[int], tagging: Tagging, tally: Tally) -> None:
    """Puts them into the tally. Most are leaves, and a run of leaves with one tag is counted at once."""
    leaf, leaves = 0, 0
    for node in touched:
        nodes[node].touched = False
        if nodes[node].children:
            count_labels(nodes, sums, node, 1, tagging, tally)
        elif leaves and _first_label(nodes[node], tagging) == _first_label(nodes[leaf], tagging):
            leaves += 1
        else:
            if leaves:
                count_labels(nodes, sums, leaf, leaves, tagging, tally)
            leaf, leaves = node, 1
    if leaves:
        count_labels(nodes, sums, leaf, leaves, tagging, tally)


@compiled
def count_labels(nodes: Array, sums: Array, node: int, weight: int, tagging: Tagging, tally: Tally) -> None:
    label = _first_label(nodes[node], tagging)
    for i in range(sums.shape[1] + 1):
        if i:
            label = refine(label, sums[node, i - 1])
        pattern = pattern_of(i, label)
        tally[pattern] = tally.get(pattern, 0) + weight
