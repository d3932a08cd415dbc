import random

import pytest

from rumorwatch.engine.changes import Changes
from rumorwatch.errors import RumorwatchError
from rumorwatch.stream.state.journal import PAGE_BYTES, CheckpointDelta, Journal, Key


def delta(events, first_live=0, next_serial=1):
    return CheckpointDelta(Changes(events, b"", {}, 0, 0, first_live, next_serial), [], [], 0)


def noise(size):
    """Bytes that compression cannot shrink."""
    return random.Random(0).randbytes(size)


def reopen(table, now=0):
    journal = Journal(0, "", dict(table), now)
    return journal, [recovered.changes.events for recovered in journal.drain_recovered()[0]]


def test_small_deltas_share_entries_and_a_large_one_is_split_into_pages():
    journal, table = Journal(0, "", {}, 0), {}
    written = [b"%d" % number for number in range(500)] + [noise(3 * PAGE_BYTES), b"after"]
    for events in written:
        table.update(journal.append(delta(events)))
    assert len(table) < 50
    assert max(map(len, table.values())) == PAGE_BYTES
    assert reopen(table)[1] == written


@pytest.mark.parametrize("lost", range(3))
def test_a_delta_that_lacks_a_page_is_dropped_and_replaced(lost):
    journal = Journal(0, "", {}, 0)
    table = dict(journal.append(delta(b"first")))
    pages = journal.append(delta(noise(2 * PAGE_BYTES)))
    del pages[lost]
    table.update(pages)

    journal, recovered = reopen(table)
    assert recovered == [b"first"]
    assert journal.drain_obsolete() == [key for key, _ in pages]
    table.update(journal.append(delta(b"again")))
    assert reopen(table)[1] == [b"first", b"again"]


def test_writes_by_a_former_owner_are_ignored():
    former = Journal(0, "", {}, 5)
    table = dict(former.append(delta(b"shared")))
    owner, _ = reopen(table)
    table.update(owner.append(delta(b"right")))
    for _ in range(3):
        table.update(former.append(delta(b"stale")))
    assert reopen(table)[1] == [b"shared", b"right"]


def test_entries_are_deleted_once_their_cascades_are_freed_and_a_gap_is_an_error():
    journal, table = Journal(0, "", {}, 0), {}
    for serial in range(20):
        table.update(journal.append(delta(bytes([serial]) + noise(5000), max(0, serial - 3), serial + 1)))
        for key in journal.drain_obsolete():
            del table[key]
    assert [events[0] for events in reopen(table)[1]] == [16, 17, 18, 19]
    del table[min(table)]
    with pytest.raises(RumorwatchError, match="gaps"):
        reopen(table)


def test_state_of_a_later_format_is_refused():
    with pytest.raises(RumorwatchError, match="format version 4"):
        Key.decode(b'[4,"anything"]')
