"""Hash functions in fixed-width integer arithmetic, which give the same values in every process and on every platform.

Stored state and models depend on these values, so changing a function needs a new version of both formats.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rumorwatch.features.compiled import Array, compiled, inlined

u64 = np.uint64
_SEARCHES = 512


class PackedIds(NamedTuple):
    """Ids as concatenated UTF-8 bytes, with the offset at which each id ends."""

    data: Array
    ends: Array


def pack_ids(ids: Sequence[str | int]) -> PackedIds:
    texts: Sequence[str]
    try:
        texts = ids  # type: ignore[assignment]
        joined = "".join(texts)
    except TypeError:
        texts = list(map(str, ids))
        joined = "".join(texts)
    lengths = map(len, texts if joined.isascii() else map(str.encode, texts))
    ends = np.fromiter(lengths, np.int64, len(texts)).cumsum()
    return PackedIds(np.frombuffer(joined.encode(), np.uint8), ends)


def keys_of(ids: Sequence[str | int]) -> Array:
    """Returns the 64-bit key of each id. The ids 7 and "7" have the same key."""
    return hash_ids(*pack_ids(ids))


def positions(keys: Array, wanted: Array) -> Array:
    """Returns the position of each wanted key in the sorted array `keys`, or -1 if it is absent."""
    return _search(*(np.require(each, u64, ["C", "W"]) for each in (keys, wanted)))


@compiled
def _search(keys: Array, wanted: Array) -> Array:
    """Runs many binary searches in lockstep and without branches, because random keys defeat branch prediction."""
    places = np.zeros(len(wanted), np.uint64)
    for start in range(0, len(wanted), _SEARCHES):
        at, some, left = places[start : start + _SEARCHES], wanted[start : start + _SEARCHES], len(keys)
        while left > 1:
            half = u64(left // 2)
            for number in range(len(some)):
                at[number] += half * u64(keys[at[number] + half] <= some[number])
            left -= left // 2
        for number in range(len(some)):
            if not left or keys[at[number]] != some[number]:
                at[number] = ~u64(0)
    return places.view(np.int64)


@compiled
def mix(value: np.uint64) -> np.uint64:
    """One step of SplitMix64: a bijection in which every input bit reaches every output bit."""
    value += u64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> u64(27))) * u64(0x94D049BB133111EB)
    return value ^ (value >> u64(31))


@compiled
def hash_ids(data: Array, ends: Array) -> Array:
    keys = np.empty(len(ends), np.uint64)
    for row, end in enumerate(ends):
        keys[row] = hash_span(data, ends[row - 1] if row else 0, end)
    return keys


@inlined
def hash_span(data: Array, start: int, end: int) -> np.uint64:
    """Returns the 64-bit key of the id in `data[start:end]`."""
    key, word = mix(u64(end - start)), u64(0)
    while start + 8 <= end:
        for byte in range(8):
            word = word << u64(8) | u64(data[u64(start + byte)])
        key, word, start = mix(key ^ word), u64(0), start + 8
    for at in range(start, end):
        word = word << u64(8) | u64(data[u64(at)])
    return mix(key ^ word) if start < end else key


@inlined
def murmur2_span(data: Array, start: int, end: int) -> int:
    """Returns the non-negative MurmurHash2 of `data[start:end]`, by which Kafka's Java client picks a partition."""
    multiplier, low32 = 0x5BD1E995, 0xFFFFFFFF
    state = 0x9747B28C ^ (end - start)
    for word_start in range(start, end, 4):
        word = 0
        for byte in range(min(4, end - word_start)):
            word |= int(data[u64(word_start + byte)]) << 8 * byte
        if end - word_start >= 4:
            word = word * multiplier & low32
            word = (word ^ word >> 24) * multiplier & low32
            state = (state * multiplier & low32) ^ word
        else:
            state = (state ^ word) * multiplier & low32
    state = (state ^ state >> 13) * multiplier & low32
    return (state ^ state >> 15) & 0x7FFFFFFF
