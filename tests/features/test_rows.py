from datetime import UTC, datetime, timedelta, timezone

import numpy as np
from aiokafka.partitioner import murmur2
from hypothesis import example, given
from hypothesis import strategies as st

from rumorwatch.events import Event
from rumorwatch.features.hashing import keys_of
from rumorwatch.features.rows import KINDS, to_rows
from rumorwatch.windows import TIMELESS

edges = st.sampled_from(
    [sign * 2**bits + step for sign in (1, -1) for bits in (0, 5, 7, 8, 15, 16, 31, 32, 62) for step in (-1, 0)]
)
numbers = edges | st.integers(-(2**63), 2**64 - 1)
ids = numbers | st.text(max_size=40) | st.just("é" * 200)
zones = st.sampled_from([UTC, timezone(timedelta(hours=-7))])
moments = st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1), timezones=zones) | st.datetimes(
    datetime(2000, 1, 1), datetime(2200, 1, 1), timezones=zones
)
events = st.builds(
    Event,
    cascade=ids,
    id=ids,
    parent=st.none() | ids,
    kind=st.sampled_from(KINDS),
    time=st.none()
    | moments
    | moments.map(lambda time: time.replace(microsecond=0))
    | st.floats(0, 1e11)
    | st.integers(0, 10**11),
    author=st.none() | ids,
    text=st.none() | st.text() | st.just("x" * 70_000),
    followers=st.none() | numbers,
    followees=st.none() | numbers,
)


def expected_row(event):
    def key(name):
        return int(keys_of([str(name)])[0])

    if isinstance(event.time, datetime) and event.time.tzinfo:
        time = (event.time - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
    else:
        time = TIMELESS if event.time is None else round(event.time * 1_000_000)
    counts = [
        -1 if count is None or count < 0 else min(count, 2**31 - 1) for count in (event.followers, event.followees)
    ]
    parent = event.cascade if event.parent is None else event.parent
    author = 0 if event.author in (None, "") else key(event.author) >> 32
    return key(event.cascade), key(event.id), key(parent), time, KINDS.index(event.kind), *counts, author


@given(st.lists(events, max_size=20))
@example([Event(cascade=10**30, id=np.int64(7), kind="reply", time=np.float64(1.5), text="\ud800", followers=10**30)])
@example([Event(cascade="c", id="a", kind="reply", time=2, followers=3.0)])
@example([Event(cascade="c", id="a", kind="quote", time=2)] * 2**16)
def test_rows_hold_what_the_events_do(events):
    rows, partitions = to_rows(events, with_authors=True, partitions=7)
    assert rows[:20].tolist() == list(map(expected_row, events[:20]))
    assert partitions[:20].tolist() == [
        (murmur2(str(event.cascade).encode()) & 0x7FFFFFFF) % 7 for event in events[:20]
    ]
