import random

import pytest

from rumorwatch.engine.changes import Changes
from rumorwatch.errors import RumorwatchError
from rumorwatch.stream.state.journal import PAGE_BYTES, CheckpointDelta, Journal, Key


def step(events, first_live=0, next_serial=1):
    return CheckpointDelta(Changes(events, b"", {}, 0, 0, first_live, next_serial), [], [], 0)


def noise(size):
    """What compression cannot shrink."""
    return random.Random(0).randbytes(size)


def reopen(table, now=0):
    journal = Journal(0, "", dict(table), now)
    return journal, [recovered.changes.events for recovered in journal.take_recovered()[0]]


def test_a_trickle_shares_entries_and_a_flood_is_cut_into_pages():
    journal, table = Journal(0, "", {}, 0), {}
    written = [b"%d" % number for number in range(500)] + [noise(3 * PAGE_BYTES), b"after"]
    for events in written:
        table.update(journal.append(step(events)))
    assert len(table) < 50
    assert max(map(len, table.values())) == PAGE_BYTES
    assert reopen(table)[1] == written


@pytest.mark.parametrize("lost", range(3))
def test_a_step_that_lacks_a_page_is_lost_whole_and_written_over(lost):
    journal = Journal(0, "", {}, 0)
    table = dict(journal.append(step(b"first")))
    pages = journal.append(step(noise(2 * PAGE_BYTES)))
    del pages[lost]
    table.update(pages)

    journal, recovered = reopen(table)
    assert recovered == [b"first"]
    assert journal.take_obsolete() == [key for key, _ in pages]
    table.update(journal.append(step(b"again")))
    assert reopen(table)[1] == [b"first", b"again"]


def test_a_former_owner_that_writes_on_changes_nothing():
    former = Journal(0, "", {}, 5)
    table = dict(former.append(step(b"shared")))
    owner, _ = reopen(table)
    table.update(owner.append(step(b"right")))
    for _ in range(3):
        table.update(former.append(step(b"stale")))
    assert reopen(table)[1] == [b"shared", b"right"]


def test_entries_go_when_their_cascades_have_and_a_gap_is_an_error():
    journal, table = Journal(0, "", {}, 0), {}
    for serial in range(20):
        table.update(journal.append(step(bytes([serial]) + noise(5000), max(0, serial - 3), serial + 1)))
        for key in journal.take_obsolete():
            del table[key]
    assert [events[0] for events in reopen(table)[1]] == [16, 17, 18, 19]
    del table[min(table)]
    with pytest.raises(RumorwatchError, match="gaps"):
        reopen(table)


def test_state_of_a_later_format_is_refused():
    with pytest.raises(RumorwatchError, match="format version 4"):
        Key.decode(b'[4,"anything"]')
