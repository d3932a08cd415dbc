"""Keeps a local store equal to its partition of the changelog, and notices when it cannot be.

Every transaction ends with a *stamp*, and the store remembers the offset of the last one that it has. To catch up, it
reads on from there. That is not enough if Kafka has since compacted tombstones away, or if the topic was made anew.
The next stamp reveals both, because it names its changelog and counts all tombstones that were ever written.
"""

import secrets

import msgspec

from rumorwatch.stream.fetch import Fetch
from rumorwatch.stream.state import keys
from rumorwatch.stream.state.table import Store, Writes
from rumorwatch.stream.wire import Sendable


class Stamp(msgspec.Struct, array_like=True):
    changelog: bytes
    """A random name, which the first writer of this partition chose."""
    tombstones: int
    written_at: int


_FOREIGN = "it is a copy of another changelog"
_decode = msgspec.msgpack.Decoder(Stamp).decode


class Replica:
    """One partition's local store, with its place in the changelog. An empty store is rebuilt from the start."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._stamp_offset = store.offset
        self.is_rebuilding = self._stamp_offset is None
        self.position = self._stamp_offset or 0
        """The offset to read next."""
        (stored,) = store.get([keys.STAMP])
        self._stamp = _decode(stored) if stored else None
        self._tombstones = self._stamp.tombstones if self._stamp else 0
        self._is_confirmed = False
        self._goal: int | None = None

    @property
    def is_level(self) -> bool:
        """Whether it has reached the end that `catch_up_to` was given."""
        return self._goal is None

    def catch_up_to(self, end: int) -> None:
        """Sets the changelog's present end. This and `follow` raise DamagedStoreError if the store cannot get there."""
        if self.position > end:
            raise self.store.damaged(_FOREIGN)
        self._goal = end
        self._check_goal()

    def follow(self, fetch: Fetch) -> None:
        """Applies the next records of the changelog."""
        if fetch.next_offset < self.position:
            raise self.store.damaged(_FOREIGN)
        records = list(zip([key or b"" for key in fetch.column("key")], fetch.column("value"), strict=True))
        for offset, (key, value) in zip(fetch.spans["offset"].tolist(), records, strict=True):
            if value is None:
                self._tombstones += 1
            elif key == keys.STAMP:
                self._check_stamp(_decode(value), offset)
            elif not key.startswith(keys.KNOWN):
                raise keys.unknown_format(key)
        self.store.write(records, None if self.is_rebuilding else self._stamp_offset)
        self.position = fetch.next_offset
        self._check_goal()

    def _check_stamp(self, stamp: Stamp, offset: int) -> None:
        if self._stamp and not self.is_rebuilding:
            if stamp.changelog != self._stamp.changelog or (offset == self._stamp_offset and stamp != self._stamp):
                raise self.store.damaged(_FOREIGN)
            if stamp.tombstones != self._tombstones:
                raise self.store.damaged("it is so stale that Kafka has compacted away deletions that it lacks")
        self._stamp, self._stamp_offset, self._tombstones, self._is_confirmed = stamp, offset, stamp.tombstones, True

    def _check_goal(self) -> None:
        if self._goal is None or self.position < self._goal:
            return
        if not (self.is_rebuilding or self._is_confirmed):
            raise self.store.damaged(_FOREIGN)
        if self.is_rebuilding:
            self.store.write([], self._stamp_offset)
        self._goal, self.is_rebuilding, self._is_confirmed = None, False, True

    def stamped(self, writes: Writes, now: int) -> list[Sendable]:
        """Returns the records of one transaction. Pass them to `apply` once it is committed."""
        tombstones = self._tombstones + list(writes.values()).count(None)
        stamp = Stamp(self._stamp.changelog if self._stamp else secrets.token_bytes(8), tombstones, now)
        # RocksDB takes keys faster in order.
        return [*((key, writes[key], ()) for key in sorted(writes)), (keys.STAMP, msgspec.msgpack.encode(stamp), ())]

    def apply(self, records: list[Sendable], last_offset: int) -> None:
        self.store.write(((key or b"", value) for key, value, _ in records), last_offset)
        self._stamp = _decode(records[-1][1] or b"")
        self._stamp_offset, self._tombstones, self.position = last_offset, self._stamp.tombstones, last_offset + 1
