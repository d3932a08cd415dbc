"""The incremental Weisfeiler-Lehman (WL) update. `relabel` performs it, and `tree.update_trees` calls that.

A node's neighbours are its children, and it has one label for each iteration:

    label 0     = hash(the node's tag, by default floor(log2(1 + children)))
    label i + 1 = hash(label i, the sum of the children's label i, modulo 2**64)

A pattern is a label together with its iteration. A tree's features are the counts of its nodes' patterns.

Labels are not stored. A node stores its number of children and the sums above, from which its labels follow. When a
child's label changes, one subtraction and one addition correct the sum, however many siblings it has. So a new node
changes only the labels of its `iterations + 1` nearest ancestors. These nodes are "touched": they are listed first, and
then relabelled once for all the new nodes of an update.
"""

import numpy as np

from rumorwatch.features.compiled import Array, compiled, inlined
from rumorwatch.features.hashing import mix, u64
from rumorwatch.features.layout import NONE
from rumorwatch.features.tags import delay_of, tag_code
from rumorwatch.features.tally import Tally, add_count

# A pattern has its iteration in the top 4 bits, and the top 60 bits of its label below them.
_ID_BITS = 60

TOUCHED = np.dtype([("node", "i4"), ("parent", "i4")], align=True)
"""A node to relabel, and the parent whose sums include its labels at present."""
Tagging = tuple[int, int]
"""What a node's tag depends on besides the node: the bit mask of the tags in use, and the time of the root."""


@inlined
def relabel(nodes: Array, sums: Array, touched: Array, new: int, tagging: Tagging, tally: Tally, used: int) -> int:
    """Updates the sums and the pattern counts after the touched nodes were added or moved to another parent.

    `sums[node, i]` is the sum of label i over the node's children. The first `new` touched nodes have just been added,
    so they have no old labels. `used` is the number of entries in use in `tally`, and its new value is returned.
    """
    # 1. Subtract the old labels. A label is computed from the sums of lower iterations, so those are undone last.
    for iteration in range(sums.shape[1], -1, -1):
        used = _add_labels(nodes, sums, touched[new:], iteration, -1, tagging, tally, used)
    # 2. Move each node from its old parent to its new one, which changes the parents' tags.
    for at in range(len(touched)):
        node, old_parent = nodes[touched[at].node], touched[at].parent
        if old_parent != NONE:
            nodes[old_parent].children -= 1
        if node.parent != NONE:
            nodes[node.parent].children += 1
        touched[at].parent, node.touched = node.parent, False
    # 3. Add the new labels, lowest iteration first.
    for iteration in range(sums.shape[1] + 1):
        used = _add_labels(nodes, sums, touched, iteration, 1, tagging, tally, used)
    return used


@inlined
def _add_labels(
    nodes: Array, sums: Array, touched: Array, iteration: int, sign: int, tagging: Tagging, tally: Tally, used: int
) -> int:
    """Adds each node's label at one iteration to its parent's sum and to the tally, or subtracts it if `sign` is -1."""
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


@inlined
def touch(nodes: Array, touched: Array, count: int, node: int) -> int:
    """Appends a node and its present parent to `touched[:count]`, unless it is listed. Returns the new count."""
    if node == NONE or nodes[node].touched:
        return count
    nodes[node].touched = True
    touched[count].node, touched[count].parent = node, nodes[node].parent
    return count + 1


@inlined
def touch_ancestors(nodes: Array, touched: Array, count: int, iterations: int) -> int:
    """Touches the ancestors, old and new, whose labels the listed nodes can change. Returns the new count."""
    start = 0
    for _ in range(iterations + 1):
        end = count
        for at in range(start, end):
            count = touch(nodes, touched, count, np.int64(touched[at].parent))  # type: ignore[arg-type]
            count = touch(nodes, touched, count, np.int64(nodes[touched[at].node].parent))  # type: ignore[arg-type]
        start = end
    return count


@compiled
def pattern_of(iteration: int, label: np.uint64) -> np.uint64:
    return u64(iteration) << u64(_ID_BITS) | label >> u64(64 - _ID_BITS)


@compiled
def refine(label: np.uint64, neighbours_sum: np.uint64) -> np.uint64:
    """Returns a node's label at the next iteration."""
    return mix(mix(label) + neighbours_sum)


def pattern_name(pattern: int) -> str:
    """Returns a pattern as users see it, such as `1:238275bc38fcbe9`. `parse_pattern` is the inverse."""
    return f"{pattern >> _ID_BITS}:{pattern % (1 << _ID_BITS):015x}"


def parse_pattern(name: str) -> int:
    iteration, _, digits = name.partition(":")
    return int(iteration) << _ID_BITS | int(digits, 16)
