"""Ragged arrays: many sequences of different lengths, stored end to end in one array."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rumorwatch.features.compiled import Array, compiled


@dataclass(frozen=True)
class Ragged:
    """A list of sequences, such as the nodes of several trees. Sequence k is `entries[ends[k]:ends[k + 1]]`."""

    entries: Array
    ends: Array

    def __len__(self) -> int:
        return len(self.ends) - 1

    def take(self, trees: Array) -> Self:
        """Selects sequences by index, as `numpy.take` does."""
        starts = self.ends[trees]
        ends = np.concatenate([[0], (self.ends[trees + 1] - starts).cumsum()])
        entries, size = np.empty(ends[-1], self.entries.dtype), self.entries.itemsize
        _gather(_as_bytes(self.entries), starts * size, entries.view(np.uint8), ends * size)
        return type(self)(entries, ends)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        lengths = np.concatenate([[0], *(np.diff(part.ends) for part in parts)])
        return cls(concatenated([part.entries for part in parts]), lengths.cumsum())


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
