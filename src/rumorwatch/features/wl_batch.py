"""Computes the WL labels of whole trees from scratch. The incremental form is in `wl`.

This form is needed when a node's parent counts as a neighbour. One new child then relabels all its siblings, so there
is no cheap update.
"""

import numpy as np

from rumorwatch.features.compiled import Array, compiled
from rumorwatch.features.hashing import mix, u64
from rumorwatch.features.layout import COUNT
from rumorwatch.features.ragged import Counts
from rumorwatch.features.snapshot import Trees
from rumorwatch.features.tags import Spec, tag_code
from rumorwatch.features.tally import add_count, open_tally
from rumorwatch.features.wl import pattern_of, refine


def node_patterns(trees: Trees, spec: Spec) -> tuple[Array, Array]:
    """Returns each node's tag code, and a matrix of its patterns with a column for each iteration."""
    codes, patterns = np.empty(len(trees.entries), np.int64), np.empty((len(trees.entries), spec.iterations + 1), u64)
    _label(trees.entries, trees.ends, spec.tags, spec.with_parent, codes, patterns)
    return codes, patterns


def count_patterns(trees: Trees, spec: Spec) -> Counts:
    """Returns the pattern counts of each tree."""
    patterns = node_patterns(trees, spec)[1].ravel()
    entries, ends = np.empty(len(patterns), COUNT), np.zeros(len(trees) + 1, np.int64)
    _count(patterns, trees.ends * (spec.iterations + 1), entries, ends)
    return Counts(entries[: ends[-1]].copy(), ends)


@compiled
def _label(nodes: Array, ends: Array, tags: int, with_parent: bool, codes: Array, patterns: Array) -> None:
    labels, sums = np.empty(len(nodes), np.uint64), np.zeros(len(nodes), np.uint64)
    for at, node in enumerate(nodes):
        codes[at] = tag_code(tags, node.children, node.followees, node.followers, node.kind, node.delay)
        labels[at] = mix(u64(codes[at]))
        patterns[at, 0] = pattern_of(0, labels[at])
    for iteration in range(1, patterns.shape[1]):
        for tree in range(len(ends) - 1):
            for at in range(ends[tree] + 1, ends[tree + 1]):
                parent = ends[tree] + nodes[at].parent
                sums[parent] += labels[at]
                if with_parent:
                    sums[at] += labels[parent]
        for at in range(len(nodes)):
            labels[at], sums[at] = refine(labels[at], sums[at]), 0
            patterns[at, iteration] = pattern_of(iteration, labels[at])


@compiled
def _count(patterns: Array, bounds: Array, entries: Array, ends: Array) -> None:
    for tree in range(len(bounds) - 1):
        own = patterns[bounds[tree] : bounds[tree + 1]]
        tally, used = open_tally(entries[ends[tree] : ends[tree] + len(own)]), 0
        for pattern in own:
            used = add_count(tally, used, pattern, 1)
        ends[tree + 1] = ends[tree] + used
