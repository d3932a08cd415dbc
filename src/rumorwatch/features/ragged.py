"""Several runs of rows in one array."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rumorwatch.features.compiled import Array


@dataclass(frozen=True)
class Ragged:
    """The rows of tree k are entries[ends[k]:ends[k + 1]]."""

    entries: Array
    ends: Array

    def __len__(self) -> int:
        return len(self.ends) - 1

    def take(self, trees: Array) -> Self:
        starts, lengths = self.ends[trees], self.ends[trees + 1] - self.ends[trees]
        ends = np.concatenate([[0], lengths.cumsum()])
        # On records `take` copies whole rows, and is several times as fast as an index.
        return type(self)(self.entries.take(np.repeat(starts - ends[:-1], lengths) + np.arange(ends[-1])), ends)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        lengths = np.concatenate([[0], *(np.diff(part.ends) for part in parts)])
        return cls(np.concatenate([part.entries for part in parts]), lengths.cumsum())


class Counts(Ragged):
    """The count of each pattern in each tree."""

    def fingerprints(self) -> Array:
        """A 64-bit hash for each tree. Patterns are hashes already, so a weighted sum will do."""
        weighted = self.entries["pattern"] * self.entries["count"].astype(np.uint64)
        return np.add.reduceat(weighted, self.ends[:-1])
