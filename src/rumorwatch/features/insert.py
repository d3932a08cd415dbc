"""Inserts events into the forest's arrays, and decides between duplicates of an event."""

from typing import Any

import numpy as np

from rumorwatch.features.batch import DELETE, TOMBSTONE
from rumorwatch.features.compiled import Array, compiled
from rumorwatch.features.layout import LIVE, NONE, OUTSIDE, locate
from rumorwatch.windows import END_OF_TIME, START_OF_TIME

OUTCOMES = ("applied", "repeated", "after_windows", "expired", "deleted", "oversized")
APPLIED, REPEATED, AFTER_WINDOWS, EXPIRED, DELETED, OVERSIZED, REPLACING, TIED = range(len(OUTCOMES) + 2)
# REPLACING is a duplicate that beats the stored copy, and TIED is one that equals it. Only a node's text depends on
# these two outcomes, so metrics count them as applied and repeated.
COUNTED_AS = np.array([*range(len(OUTCOMES)), APPLIED, REPEATED], np.uint8)


@compiled
def insert_events(
    rows: Array,
    cascades: Array,
    cascade_index: Array,
    cascade_count: int,
    nodes: Array,
    node_index: Array,
    node_count: int,
    last_window: int,
    oldest_root: int,
    max_size: int,
    outcomes: Array,
    slots: Array,
) -> tuple[int, int]:
    """Stores each row as a node of its cascade. The nodes are linked into a tree later, by `tree.update_trees`.

    A row is skipped if it is a new root older than `oldest_root`, if it is more than `last_window` after its root,
    or if its cascade already has `max_size` nodes. Fills in `outcomes` and `slots` for the rows, and returns the new
    numbers of cascades and nodes.
    """
    for position in range(len(rows)):
        row = rows[position]
        is_root = row.id == row.cascade
        if row.kind == DELETE:
            # A deleted post stays in the tree. A delete that must be remembered arrives as a tombstone instead.
            outcomes[position] = DELETED
            continue
        place = locate(cascade_index, cascades, np.int64(LIVE), row.cascade)  # type: ignore[arg-type]
        is_too_old = is_root and row.time < oldest_root
        if is_too_old and (cascade_index[place] == NONE or cascades[cascade_index[place]].root == NONE):
            outcomes[position] = EXPIRED
            continue

        if cascade_index[place] == NONE:
            cascade_index[place] = cascade_count
            _init_cascade(cascades, cascade_count, row.cascade)
            cascade_count += 1
        slot = slots[position] = np.int64(cascade_index[place])
        cascade = cascades[slot]
        if cascade.root != NONE and row.time > cascade.root_time + last_window and row.kind != TOMBSTONE:
            outcomes[position] = AFTER_WINDOWS
            continue

        place = locate(node_index, nodes, slot, row.id)  # type: ignore[arg-type]
        if node_index[place] == NONE:
            # A full cascade still accepts its root, and a tombstone for each of its nodes.
            if not is_root and cascade.stored >= (2 * max_size if row.kind == TOMBSTONE else max_size):
                outcomes[position] = OVERSIZED
                continue
            node_index[place] = node_count
            node = nodes[node_count]
            node.key, node.owner, node.previous, node.parent = row.id, slot, cascade.newest, OUTSIDE
            node.walk = NONE
            cascade.newest = node_count
            cascade.stored += 1
            node_count += 1
            outcomes[position] = APPLIED
        else:
            node = nodes[node_index[place]]
            rank = compare_copies(row, node)
            outcomes[position] = REPLACING if rank < 0 else REPEATED if rank else TIED
            if rank >= 0:
                continue
            if row.time <= cascade.cutoff:
                cascade.cutoff = END_OF_TIME  # every cutoff is earlier, so the next update rebuilds the tree

        node.time, node.parent_key, node.author = row.time, row.parent, row.author
        node.kind, node.followers, node.followees = row.kind, row.followers, row.followees
        cascade.changed_from = min(cascade.changed_from, row.time)
        if is_root:
            cascade.root, cascade.root_time = node_index[place], row.time
    return cascade_count, node_count


@compiled
def compare_copies(row: Any, node: Any) -> int:
    """Compares a row with the stored node of the same id. Returns -1 if the row wins, 1 if it loses and 0 if equal.

    The earlier time wins. Ties are broken by the parent's key and then by the other fields, so the result does not
    depend on the order of arrival.
    """
    if row.time != node.time:
        return -1 if row.time < node.time else 1
    if row.parent != node.parent_key and row.id != row.cascade:
        return -1 if row.parent < node.parent_key else 1
    if row.followers != node.followers:
        return -1 if row.followers > node.followers else 1  # so a known count beats an unknown one
    if row.followees != node.followees:
        return -1 if row.followees > node.followees else 1
    if row.author != node.author:
        return -1 if row.author > node.author else 1
    return 0 if row.kind == node.kind else -1 if row.kind < node.kind else 1


@compiled
def _init_cascade(cascades: Array, slot: int, key: np.uint64) -> None:
    cascade = cascades[slot]
    cascade.key, cascade.owner, cascade.stored = key, LIVE, 0
    cascade.root = cascade.newest = NONE
    cascade.root_time = START_OF_TIME
    cascade.changed_from = cascade.cutoff = END_OF_TIME
