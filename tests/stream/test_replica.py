"""A local store either catches up to exactly the changelog's state, or is condemned. The changelog is a list here."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from batches import batch_of
from rumorwatch.errors import RumorwatchError
from rumorwatch.stream.fetch import read_fetch
from rumorwatch.stream.state import keys
from rumorwatch.stream.state.replica import Replica
from rumorwatch.stream.state.table import DamagedStoreError
from states import MemoryStore


class Changelog:
    def __init__(self):
        self.records, self.end, self.owner = {}, 0, Replica(MemoryStore())

    def write(self, writes):
        records = self.owner.stamped({keys.RUNS + key: value for key, value in writes.items()}, self.end)
        self.records |= dict(enumerate(records, self.end))
        self.end += len(records)
        self.owner.apply(records, self.end - 1)

    def compact(self, drops_tombstones):
        latest = {key: offset for offset, (key, *_) in self.records.items()}
        kept = sorted(offset for offset in latest.values() if self.records[offset][1] or not drops_tombstones)
        self.records = {offset: self.records[offset] for offset in kept}

    def copy(self):
        store = MemoryStore(self.owner.store)
        store.offset = self.owner.store.offset
        return store

    def bring_level(self, store, at_a_time=1000):
        (replica := Replica(store)).catch_up_to(self.end)
        while not replica.is_level:
            unread = [batch_of([one], offset) for offset, one in self.records.items() if offset >= replica.position]
            replica.follow(read_fetch("state", 0, b"".join(unread[:at_a_time]), replica.position))


transactions = st.lists(st.dictionaries(st.sampled_from([b"a", b"b", b"c", b"d"]), st.sampled_from([b"1", b"2", None])))


@given(transactions, transactions, st.sampled_from([None, False, True]), st.integers(1, 9))
def test_a_stale_store_catches_up_whole_or_is_condemned(before, after, drops_tombstones, at_a_time):
    changelog = Changelog()
    for writes in before:
        changelog.write(writes)
    stale = changelog.copy()
    for writes in after:
        changelog.write(writes)
    if drops_tombstones is not None:
        changelog.compact(drops_tombstones)
    try:
        changelog.bring_level(stale, at_a_time)
    except DamagedStoreError:
        assert drops_tombstones is not None
        assert any(None in writes.values() for writes in after)
        changelog.bring_level(stale := MemoryStore(), at_a_time)
    assert (stale, stale.offset) == (changelog.owner.store, changelog.owner.store.offset)


@pytest.mark.parametrize("length", [0, 1, 2, 3])
def test_a_store_of_a_topic_that_was_made_anew_is_condemned(length):
    old, new = Changelog(), Changelog()
    for changelog, count in ((old, 2), (new, length)):
        for _ in range(count):
            changelog.write({b"a": b"1"})
    with pytest.raises(DamagedStoreError, match="another changelog"):
        new.bring_level(old.copy())


def test_a_store_has_no_offset_until_it_is_rebuilt_whole():
    changelog, store = Changelog(), MemoryStore()
    for _ in range(2):
        changelog.write({b"a": b"1"})
    (replica := Replica(store)).catch_up_to(changelog.end)
    replica.follow(read_fetch("state", 0, batch_of(list(changelog.records.values())[:2]), 0))
    assert (len(store), store.offset) == (2, None)


def test_state_of_a_later_format_is_refused():
    with pytest.raises(RumorwatchError, match="format version 5"):
        Replica(MemoryStore()).follow(read_fetch("state", 0, batch_of([(b"\x05anything", b"", ())]), 0))
