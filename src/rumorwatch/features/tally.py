"""Counts one tree's patterns, straight into the array that is to hold them."""

import numpy as np

from rumorwatch.features.compiled import Array, compiled, inlined
from rumorwatch.features.hashing import u64
from rumorwatch.features.layout import NONE

Tally = tuple[Array, Array]
"""Entries of COUNT, and an open-addressing index of them."""


@compiled
def open_tally(entries: Array) -> Tally:
    size = 4
    while 4 * size <= 5 * len(entries):
        size *= 2
    return entries, np.full(size, NONE, np.int32)


@inlined
def add_count(tally: Tally, used: int, pattern: np.uint64, count: int) -> int:
    """Returns how many entries are now used."""
    entries, index = tally
    mask = u64(len(index) - 1)
    place = pattern & mask  # it is a hash already
    while index[place] != NONE and entries[index[place]].pattern != pattern:
        place = (place + u64(1)) & mask
    if index[place] != NONE:
        entries[index[place]].count += count
        return used
    index[place], entries[used].pattern, entries[used].count = used, pattern, count
    return used + 1


@inlined
def drop_zeros(entries: Array) -> int:
    """Returns how many are left."""
    kept = 0
    for at in range(len(entries)):
        if entries[at].count:
            entries[kept] = entries[at]
            kept += 1
    return kept
