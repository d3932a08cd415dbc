"""Ragged arrays: many sequences of different lengths, stored end to end in one array."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Self

import numpy as np

from rumorwatch.features.compiled import Array, compiled

_SHORT = 24
_MOST_KEPT_BY_A_VIEW = 4


@dataclass(frozen=True)
class Ragged:
    """A list of sequences, such as the nodes of several trees. Sequence k is `entries[ends[k]:ends[k + 1]]`."""

    entries: Array
    ends: Array

    @classmethod
    def of_lists(cls, lists: Sequence[list[int]], dtype: type[np.integer]) -> Self:
        return cls(np.fromiter(chain.from_iterable(lists), dtype), ends_of(lists))

    def __len__(self) -> int:
        return len(self.ends) - 1

    def take(self, trees: Array) -> Self:
        """Selects sequences by index. The result may share its entries with this array, so neither may be changed."""
        starts = self.ends[trees]
        ends = np.zeros(len(trees) + 1, np.int64)
        np.add.accumulate(self.ends[trees + 1] - starts, out=ends[1:])
        # A view saves a copy, but it keeps all the entries in memory. So only a large part is taken as one.
        if 0 < len(self.entries) <= _MOST_KEPT_BY_A_VIEW * ends[-1] and (starts - starts[0] == ends[:-1]).all():
            return type(self)(self.entries[starts[0] : starts[0] + ends[-1]], ends)
        entries, size = np.empty(ends[-1], self.entries.dtype), self.entries.itemsize
        _gather(_as_bytes(self.entries), starts * size, entries.view(np.uint8), ends * size)
        return type(self)(entries, ends)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        lengths = np.concatenate([[0], *(np.diff(part.ends) for part in parts)])
        return cls(concatenated([part.entries for part in parts]), lengths.cumsum())


def ends_of(sequences: Sequence[Sized]) -> Array:
    """Returns the `ends` of these sequences, if they were stored end to end."""
    return np.fromiter(accumulate(map(len, sequences), initial=0), np.int64, len(sequences) + 1)


def sort_each(values: Array, ends: Array) -> None:
    """Sorts each sequence of a ragged array in place. No value may be NaN.

    The long sequences are left to NumPy. Its sort is many times as fast as Numba's, and never takes quadratic time.
    """
    for start, end in _sort_short(values, ends).tolist():
        values[start:end].sort()


@compiled
def _sort_short(values: Array, ends: Array) -> Array:
    """Sorts the short sequences by insertion. Returns the start and the end of each long one that is out of order."""
    left, count = np.empty((len(values) // _SHORT, 2), np.int64), 0
    for number in range(len(ends) - 1):
        own = values[ends[number] : ends[number + 1]]
        for at in range(1, len(own)):
            value, place = own[at], at
            if value >= own[at - 1]:
                continue
            if len(own) > _SHORT:
                left[count, 0], left[count, 1] = ends[number], ends[number + 1]
                count += 1
                break
            while place and own[place - 1] > value:
                own[place] = own[place - 1]
                place -= 1
            own[place] = value
    return left[:count]


def concatenated(parts: Sequence[Array]) -> Array:
    """Concatenates arrays of one dtype. The result is always a copy, even of a single part."""
    return np.concatenate(list(map(_as_bytes, parts))).view(parts[0].dtype)


def _as_bytes(entries: Array) -> Array:
    """Views an array as read-only bytes.

    NumPy would copy records field by field, which is slow, and Numba would compile again for each type of array.
    """
    data = np.ascontiguousarray(entries).view(np.uint8)
    data.flags.writeable = False
    return data


@compiled
def _gather(source: Array, starts: Array, target: Array, ends: Array) -> None:
    for run, start in enumerate(starts):
        copy, original = target[ends[run] : ends[run + 1]], source[start:]
        for at in range(len(copy)):
            copy[at] = original[at]


class Counts(Ragged):
    """The WL pattern counts of several trees. Each entry has a `pattern` and its `count`."""

    def fingerprints(self) -> Array:
        """Returns a 64-bit hash of each tree's counts. Patterns are already hashes, so a weighted sum is enough."""
        weighted = self.entries["pattern"] * self.entries["count"].astype(np.uint64)
        return np.add.reduceat(weighted, self.ends[:-1])


class PackedLines(Ragged):
    """Lines of bytes, each with its newline.

    They are packed because a Python object for each line would cost more than all the rest of sorting them.
    """

    @classmethod
    def of(cls, data: bytes = b"") -> Self:
        entries = np.frombuffer(data, np.uint8)
        return cls(entries, np.concatenate([[0], np.flatnonzero(entries == ord("\n")) + 1]))

    def split(self) -> list[bytes]:
        """Returns the lines without their newlines."""
        data = self.entries.tobytes()
        return [
            data[start:end] for start, end in zip(self.ends[:-1].tolist(), (self.ends[1:] - 1).tolist(), strict=True)
        ]
