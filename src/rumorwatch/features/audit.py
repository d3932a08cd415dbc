"""Reports how each event was placed in its cascade's whole tree: which duplicate won, and how its parent resolved."""

from dataclasses import dataclass

import numpy as np

from rumorwatch.features.batch import DELETE
from rumorwatch.features.compiled import Array, compiled
from rumorwatch.features.forest import Forest
from rumorwatch.features.insert import compare_copies
from rumorwatch.features.layout import NONE, locate
from rumorwatch.features.snapshot import snapshot
from rumorwatch.features.tags import Spec
from rumorwatch.windows import FOREVER


@dataclass(frozen=True)
class Audit:
    """The result of `audit`. Every array has an entry for each input row, except `sizes` and `depths`."""

    node: Array
    """The stored node that equals the row. It is NONE for a delete, and for a duplicate that lost to another."""
    has_root: Array
    root_time: Array
    lacks_parent: Array
    is_on_cycle: Array
    sizes: Array
    """This and `depths` have an entry for each cascade that has a root. Both are empty without `with_shapes`."""
    depths: Array


def audit(rows: Array, with_shapes: bool = False) -> Audit:
    """Builds the whole tree of every cascade in `rows`, and reports what became of each row."""
    forest = Forest(Spec(iterations=0))
    slots = forest.add(rows)[1]
    cascades = forest.cascades
    rooted = np.flatnonzero(cascades["root"] != NONE)
    sizes = forest.materialize(rooted, np.full(len(rooted), FOREVER))[1]

    node, root_time = np.full(len(rows), NONE, np.int32), np.zeros(len(rows), np.int64)
    has_root, lacks_parent, is_on_cycle = np.zeros((3, len(rows)), bool)
    tables = (cascades, forest.nodes, forest.node_index)
    _trace(np.require(rows, None, ["C", "W"]), slots, *tables, node, has_root, root_time, lacks_parent, is_on_cycle)
    shaped = slice(None if with_shapes else 0)
    trees = snapshot(cascades, forest.nodes, rooted[shaped])
    depths = np.maximum.reduceat(trees.entries["depth"], trees.ends[:-1])
    return Audit(node, has_root, root_time, lacks_parent, is_on_cycle, sizes[shaped], depths)


@compiled
def _trace(
    rows: Array,
    slots: Array,
    cascades: Array,
    nodes: Array,
    index: Array,
    matches: Array,
    has_root: Array,
    root_time: Array,
    lacks_parent: Array,
    is_on_cycle: Array,
) -> None:
    for at in range(len(rows)):
        row, slot = rows[at], slots[at]
        if row.kind == DELETE:
            continue
        node, root = index[locate(index, nodes, slot, row.id)], cascades[slot].root
        has_root[at], root_time[at] = root != NONE, cascades[slot].root_time
        if compare_copies(row, nodes[node]) == 0:
            matches[at] = node
            if root != NONE and node != root:
                named = index[locate(index, nodes, slot, row.parent)]
                lacks_parent[at] = named == NONE
                is_on_cycle[at] = named != NONE and named != nodes[node].parent
