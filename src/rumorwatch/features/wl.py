"""Incremental Weisfeiler-Lehman labels, with a node's children as its neighbours.

    label 0     = hash(floor(log2(1 + children)))
    label i + 1 = hash(label i, the wrapping sum of the children's label i)

A node stores only its number of children and those sums. A sum changes by one addition, so a
new node reaches its `iterations + 1` nearest ancestors, however many children they have.
"""

import numpy as np

from rumorwatch.features.compiled import Array, compiled
from rumorwatch.features.hashing import mix, u64
from rumorwatch.features.layout import NONE

MAX_ITERATIONS = 4
# A pattern is a label's top 60 bits, below its iteration.
_ID_BITS = 60

Tally = dict[np.uint64, int]


def pattern_name(pattern: int) -> str:
    return f"{pattern >> _ID_BITS}:{pattern % (1 << _ID_BITS):015x}"


def parse_pattern(name: str) -> int:
    iteration, _, digits = name.partition(":")
    return int(iteration) << _ID_BITS | int(digits, 16)


@compiled
def _tag(children: int) -> np.uint64:
    log2 = 0
    while (children + 1) >> (log2 + 1):
        log2 += 1
    return mix(u64(log2))


@compiled
def _refine(label: np.uint64, children_sum: np.uint64) -> np.uint64:
    return mix(mix(label) + children_sum)


@compiled
def relink(nodes: Array, sums: Array, child: int, parent: int, tally: Tally, touched: list[int], delta: Array) -> None:
    """Hangs an unlinked child on `parent`, or takes a linked one off if `parent` is NONE.

    Each node whose labels may change is first taken out of `tally` and put on `touched`.
    """
    iterations = sums.shape[1]
    sign = -1 if parent == NONE else 1
    node = nodes[child].parent if parent == NONE else parent
    nodes[child].parent = parent

    label = _tag(nodes[child].children)
    for i in range(iterations):
        delta[i] = label * u64(sign)
        label = _refine(label, sums[child, i])

    gained = sign
    for _ in range(iterations + 1):
        if not nodes[node].touched:
            nodes[node].touched = True
            touched.append(node)
            count_labels(nodes, sums, node, -1, tally)
        old = _tag(nodes[node].children)
        nodes[node].children += gained
        new = _tag(nodes[node].children)
        for i in range(iterations):
            before = sums[node, i]
            sums[node, i] += delta[i]
            delta[i] = new - old  # what the next ancestor's sum gains
            old, new = _refine(old, before), _refine(new, sums[node, i])
        node, gained = nodes[node].parent, 0
        if node == NONE:
            break


@compiled
def count_labels(nodes: Array, sums: Array, node: int, weight: int, tally: Tally) -> None:
    label = _tag(nodes[node].children)
    for i in range(sums.shape[1] + 1):
        if i:
            label = _refine(label, sums[node, i - 1])
        pattern = u64(i) << u64(_ID_BITS) | label >> u64(64 - _ID_BITS)
        tally[pattern] = tally.get(pattern, 0) + weight
