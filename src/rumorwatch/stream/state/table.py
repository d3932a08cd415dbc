"""One partition of the table, as the state sees it: the local store, and the writes that are on their way to it."""

from collections.abc import Iterable
from typing import Protocol

Writes = dict[bytes, bytes | None]
"""New values by key. The value None deletes the entry."""
EVERYTHING = 2**62
"""A limit that no scan reaches."""


class DamagedStoreError(Exception):
    """The local store cannot be read, or does not match the changelog. It must be rebuilt from the changelog."""


class Store(Protocol):
    """The local copy of one partition of the changelog."""

    def get(self, keys: list[bytes], /) -> list[bytes | None]: ...

    def scan(self, prefix: bytes, limit: int, start: bytes = b"") -> list[tuple[bytes, bytes]]:
        """Returns the first entries, in order of key, that have the prefix and are not before `start`."""

    def write(self, writes: Iterable[tuple[bytes, bytes | None]], offset: int | None) -> None:
        """Applies the writes all at once. With an `offset`, the store also notes that it is complete up to there."""

    @property
    def offset(self) -> int | None: ...

    def damaged(self, cause: str) -> DamagedStoreError:
        """Condemns the store, and returns the error to raise."""


class Table:
    """Collects writes for the next checkpoint. The store gets them only once the changelog has them."""

    def __init__(self, store: Store) -> None:
        self.writes: Writes = {}
        self.scan = store.scan
        """A scan does not see the writes that have yet to reach the store."""
        self._store = store
        self._in_flight: Writes = {}

    def get(self, keys: list[bytes]) -> list[bytes | None]:
        values = self._store.get(keys)
        for newer in filter(None, (self._in_flight, self.writes)):
            values = list(map(newer.get, keys, values, strict=True))
        return values

    def drain_writes(self) -> Writes:
        """Returns the writes since the last call. They must be in the store before the next call."""
        self._in_flight, self.writes = self.writes, {}
        return self._in_flight
