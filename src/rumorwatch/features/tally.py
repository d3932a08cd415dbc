"""A hash table that counts one tree's patterns directly in the array that will store them."""

import numpy as np

from rumorwatch.features.compiled import Array, compiled, inlined
from rumorwatch.features.hashing import u64
from rumorwatch.features.layout import NONE

Tally = tuple[Array, Array]
"""An array of COUNT entries, and an open-addressing index into it. The caller tracks how many entries are in use."""


@compiled
def open_tally(entries: Array) -> Tally:
    """Starts an empty tally that writes into `entries`, which must have room for every distinct pattern."""
    size = 4
    while 4 * size <= 5 * len(entries):
        size *= 2
    return entries, np.full(size, NONE, np.int32)


@inlined
def add_count(tally: Tally, used: int, pattern: np.uint64, count: int) -> int:
    """Adds `count`, which may be negative, to a pattern's entry. Returns the new number of entries in use."""
    entries, index = tally
    mask = u64(len(index) - 1)
    place = pattern & mask  # a pattern is already a hash
    while index[place] != NONE and entries[index[place]].pattern != pattern:
        place = (place + u64(1)) & mask
    if index[place] != NONE:
        entries[index[place]].count += count
        return used
    index[place], entries[used].pattern, entries[used].count = used, pattern, count
    return used + 1


@inlined
def drop_zeros(entries: Array) -> int:
    """Moves the entries with a nonzero count to the front, and returns their number."""
    kept = 0
    for at in range(len(entries)):
        if entries[at].count:
            entries[kept] = entries[at]
            kept += 1
    return kept
