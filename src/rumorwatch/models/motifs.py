"""Motifs describe WL patterns so that they can be drawn. A pattern's name is only a hash."""

from collections import Counter

import msgspec
import numpy as np

from rumorwatch.features.compiled import Array
from rumorwatch.features.snapshot import Trees
from rumorwatch.features.tags import Spec, describe_tag
from rumorwatch.features.wl import pattern_name
from rumorwatch.features.wl_batch import node_patterns


class Motif(msgspec.Struct, omit_defaults=True):
    """One WL pattern: the tag of its node, and the counts of its neighbours' patterns from the iteration before."""

    tag: str
    neighbours: dict[str, int] = {}


def find_motifs(patterns: Array, trees: Trees, spec: Spec) -> dict[str, Motif]:
    """Returns the motifs of these patterns and of all their parts, by name. Each pattern must occur in the trees."""
    codes, found = node_patterns(trees, spec)
    starts = np.repeat(trees.ends[:-1], np.diff(trees.ends))
    parents = np.where(trees.entries["depth"] > 0, starts + trees.entries["parent"], -1)
    by_parent = np.argsort(parents, kind="stable")
    bounds = np.searchsorted(parents[by_parent], np.arange(len(parents) + 1))

    motifs: dict[str, Motif] = {}
    wanted = set(patterns.tolist())
    for iteration in reversed(range(spec.iterations + 1)):
        distinct, first = np.unique(found[:, iteration], return_index=True)
        for pattern, node in zip(distinct.tolist(), first.tolist(), strict=True):
            if pattern in wanted:
                around = by_parent[bounds[node] : bounds[node + 1]].tolist()
                around += [parents[node]] if spec.with_parent and parents[node] >= 0 else []
                parts = Counter(sorted(found[around, iteration - 1].tolist()) if iteration else [])
                wanted.update(parts)
                named = {pattern_name(part): count for part, count in parts.items()}
                motifs[pattern_name(pattern)] = Motif(describe_tag(spec.tags, int(codes[node])), named)
    return motifs
